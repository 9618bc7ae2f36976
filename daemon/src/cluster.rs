//! Talking to the API server: the client, a deadline on every request, and errors fit for one line.

use std::{fmt, str::FromStr, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{Namespace, Secret},
};
use kube::{
    Api, Resource,
    api::{DeleteParams, PatchParams, PostParams, Preconditions},
};
use lizard_kubeconfig::{Connection, Overrides};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::OnceCell;

use crate::backoff;

/// Our name as a field manager and as the source of Events.
pub const MANAGER: &str = "lizard-operator";

const LONGEST_REQUEST: Duration = Duration::from_secs(20);
const QUOTA_CONFLICT_PAUSES: ExponentialBuilder =
    backoff::exponential(Duration::from_millis(50), Duration::from_secs(1));

/// A client for the cluster that kubectl would reach. However many there are, the process logs in once.
pub async fn connect() -> anyhow::Result<kube::Client> {
    static CONNECTION: OnceCell<Connection> = OnceCell::const_new();
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that kube builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(CONNECTION.get_or_try_init(|| Connection::open(Overrides::default())).await?.client())
}

/// Where to watch: one namespace, or all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    Namespace(String),
}

impl Scope {
    /// The scopes for `--namespaces`.
    pub fn all_of(namespaces: &[String]) -> Vec<Self> {
        let distinct: std::collections::BTreeSet<_> = namespaces.iter().cloned().collect();
        if distinct.is_empty() { vec![Self::Cluster] } else { distinct.into_iter().map(Self::Namespace).collect() }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Cluster => None,
            Self::Namespace(name) => Some(name),
        }
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace().is_none_or(|own| own == namespace)
    }

    pub fn api<R: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, kube: &kube::Client) -> Api<R> {
        self.namespace().map_or_else(|| Api::all(kube.clone()), |name| Api::namespaced(kube.clone(), name))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("all namespaces"),
            Self::Namespace(name) => write!(f, "namespace {name}"),
        }
    }
}

/// A request to the API server that failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The HTTP status, if the server answered.
    pub code: Option<u16>,
    /// How long the server asked us to wait, if it did.
    pub retry_after_seconds: Option<u32>,
    message: String,
}

impl Error {
    pub fn other(message: impl Into<String>) -> Self {
        Self { code: None, retry_after_seconds: None, message: message.into() }
    }

    /// Whether RBAC, a quota, an admission policy or a limit on size turned it down, so that it fails again until
    /// something changes.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, Some(400 | 403 | 413 | 422))
    }
}

pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() }
}

pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() }
}

/// For a deletion that is refused with a 409 if the object has another UID or version than the one given.
pub fn only_if(uid: Option<String>, resource_version: Option<String>) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions { uid, resource_version })
}

/// Awaits a request, which would otherwise have no deadline.
pub async fn request<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    match tokio::time::timeout(LONGEST_REQUEST, call).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(Error {
            code: Some(status.code),
            retry_after_seconds: status.details.map(|details| details.retry_after_seconds).filter(|wait| *wait > 0),
            message: status.message,
        }),
        // The parser's error quotes what it read, which may be a Secret.
        Ok(Err(kube::Error::SerdeError(_))) => Err(Error::other("the API server's reply cannot be read")),
        Ok(Err(error)) => Err(Error::other(describe(&error))),
        Err(_) => Err(Error::other(format!("the API server did not answer within {LONGEST_REQUEST:?}"))),
    }
}

/// Creates an object. A 409 from this means that the name is taken.
///
/// Under a ResourceQuota each create also writes the quota's status, and the API server answers `Conflict` when it loses
/// that race a few times. Nothing was stored then, so the create is sent again.
pub async fn create<K>(api: &Api<K>, params: &PostParams, object: &K) -> Result<K, Error>
where
    K: Clone + fmt::Debug + Serialize + DeserializeOwned,
{
    let is_conflict = |error: &kube::Error| matches!(error, kube::Error::Api(status) if status.is_conflict());
    request((|| api.create(params, object)).retry(QUOTA_CONFLICT_PAUSES).when(is_conflict)).await
}

/// Replaces an object that was read, under the version that it had, or else creates it.
pub async fn create_or_replace<R>(api: &Api<R>, object: &R) -> Result<R, Error>
where
    R: Resource + Clone + fmt::Debug + Serialize + DeserializeOwned,
{
    match (&object.meta().name, &object.meta().resource_version) {
        (Some(name), Some(_)) => request(api.replace(name, &post_params(), object)).await,
        _ => create(api, &post_params(), object).await,
    }
}

/// The API key in the entry `key` of a Secret, or what is wrong with that Secret.
pub async fn read_key<T>(
    kube: &kube::Client,
    namespace: &str,
    name: &str,
    key: &str,
) -> Result<Result<T, String>, Error>
where
    T: FromStr<Err: fmt::Display>,
{
    let Some(secret) = request(Api::<Secret>::namespaced(kube.clone(), namespace).get_opt(name)).await? else {
        return Ok(Err(format!(
            "There is no Secret {name:?} in namespace {namespace}: create it, with the API key under {key:?}"
        )));
    };
    let Some(value) = secret.data.unwrap_or_default().remove(key) else {
        return Ok(Err(format!(
            "Secret {name:?} in namespace {namespace} has no entry {key:?}: add it, or correct secretRef.key"
        )));
    };
    let parsed = String::from_utf8_lossy(&value.0).parse();
    Ok(parsed.map_err(|error| format!("Secret {name:?} in namespace {namespace} has no usable {key:?}: {error}")))
}

/// Whether the API server says that the namespace has gone, or is going. Its RoleBindings go with it.
pub async fn is_namespace_deleted(kube: &kube::Client, name: &str) -> bool {
    let found = request(Api::<Namespace>::all(kube.clone()).get_opt(name)).await;
    found.is_ok_and(|namespace| namespace.is_none_or(|namespace| namespace.metadata.deletion_timestamp.is_some()))
}

/// The innermost cause. kube's outer errors repeat it, wrapped in the names of its own types.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
