//! The user's way to the API server, and its errors in words that say what to do.

use std::{fmt::Debug, time::Duration};

use anyhow::{Context, Result, anyhow};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Secret};
use kube::{Api, Resource, core::DeserializeGuard};
use lizard_crds::{Lifetime, names::GROUP};
use lizard_kubeconfig::Overrides;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::{args::Connection, screen};

/// Long enough for a login plugin that has to ask the person.
const LONGEST_REQUEST: Duration = Duration::from_secs(60);

pub trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

impl<K> Namespaced for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

#[derive(Clone)]
pub struct Cluster {
    pub kube: kube::Client,
    pub namespace: String,
    pub gateway_url: Option<String>,
    pub allows_plain_http: bool,
    /// How long one wait for the operator may last.
    pub wait_limit: Lifetime,
    request_limit: Duration,
    /// The ClusterRole that has all that the command needs.
    role: &'static str,
}

impl Cluster {
    pub async fn connect(flags: &Connection, role: &'static str) -> Result<Self> {
        let login = &flags.login;
        let overrides = Overrides {
            kubeconfig: flags.kubeconfig.clone().unwrap_or_default(),
            context: flags.context.clone().unwrap_or_default(),
            cluster: flags.cluster.clone().unwrap_or_default(),
            user: flags.user.clone().unwrap_or_default(),
            namespace: flags.namespace.clone().unwrap_or_default(),
            as_user: flags.impersonate.clone().unwrap_or_default(),
            server: login.server.clone().unwrap_or_default(),
            tls_server_name: login.tls_server_name.clone().unwrap_or_default(),
            certificate_authority: login.certificate_authority.clone().unwrap_or_default(),
            client_certificate: login.client_certificate.clone().unwrap_or_default(),
            client_key: login.client_key.clone().unwrap_or_default(),
            as_uid: login.as_uid.clone().unwrap_or_default(),
            token: login.bearer_token.clone().unwrap_or_default(),
            insecure_skip_tls_verify: login.insecure_skip_tls_verify,
            as_groups: flags.as_group.clone(),
        };
        let kube = lizard_kubeconfig::Connection::open(overrides).await?.client();
        Ok(Self {
            namespace: kube.default_namespace().to_owned(),
            kube,
            gateway_url: flags.gateway_url.clone().filter(|url| !url.is_empty()),
            allows_plain_http: flags.plain_http,
            wait_limit: flags.timeout.unwrap_or(Lifetime::Unlimited),
            request_limit: login.request_timeout.unwrap_or(LONGEST_REQUEST),
            role,
        })
    }

    pub fn api<K: Namespaced>(&self) -> Api<K> {
        Api::namespaced(self.kube.clone(), &self.namespace)
    }

    /// Awaits a request. The error still has the API server's status, for [`status_of`].
    pub async fn request<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T> {
        let reply = timeout(self.request_limit, call).await;
        reply
            .map_err(|_| anyhow!("the API server did not answer in {:?} (--request-timeout)", self.request_limit))?
            .map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: kube::Error) -> anyhow::Error {
        let kube::Error::Api(status) = error else { return anyhow!("cannot reach the API server: {}", cause(&error)) };
        let (Self { namespace, role, .. }, said) = (self, status.message.trim());
        // A quota or an admission policy also says 403, and no role would help there.
        let is_rbac = status.code == 403 && said.contains(" cannot ") && said.contains(" resource ");
        let message = match status.code {
            401 => "the API server does not accept your credentials: log in again".to_owned(),
            403 if is_rbac && !said.contains(GROUP) => said.to_owned(),
            403 if is_rbac && said.contains("at the cluster scope") => {
                format!("{said}\nAsk for a ClusterRoleBinding to the ClusterRole {role}")
            }
            403 if is_rbac => format!(
                "{said}\nAsk for the ClusterRole {role}: \
                 kubectl -n {namespace} create rolebinding NAME --clusterrole {role} --user USER"
            ),
            404 if status.details.is_none() => {
                "the cluster of this context lacks the resources of lizard-operator: install this version of it"
                    .to_owned()
            }
            _ => lizard_crds::spec_policy::without_preamble(said),
        };
        Refused { status: status.code, message }.into()
    }

    pub async fn get<K: Namespaced>(&self, name: &str) -> Result<K> {
        let (kind, namespace) = (K::kind(&()), &self.namespace);
        self.find(name).await?.with_context(|| format!("there is no {kind} {name} in the namespace {namespace}"))
    }

    pub async fn find<K: Namespaced>(&self, name: &str) -> Result<Option<K>> {
        self.request(self.api().get_opt(name)).await
    }

    /// One object that cannot be read does not hide the others.
    pub async fn list<K: Namespaced>(&self, everywhere: bool) -> Result<Vec<K>> {
        let api: Api<DeserializeGuard<K>> = if everywhere { Api::all(self.kube.clone()) } else { self.api() };
        let mut objects = Vec::new();
        for object in self.request(api.list(&Default::default())).await? {
            match object.0 {
                Ok(object) => objects.push(object),
                Err(invalid) => {
                    let (kind, name) = (K::kind(&()), invalid.metadata.name.unwrap_or_default());
                    screen::warn(&format!("cannot read {kind} {name} ({}): upgrade this plugin", invalid.error));
                }
            }
        }
        Ok(objects)
    }

    /// One value of a Secret, with the user's own rights.
    pub async fn secret_value(&self, name: &str, key: &str) -> Result<Vec<u8>> {
        let secret = self.get::<Secret>(name).await.map_err(|error| match status_of(&error) {
            Some(403) => {
                let message =
                    format!("{error}\nAsk for a Role with get on the Secret {name}, or for the ClusterRole edit");
                Refused { status: 403, message }.into()
            }
            _ => error,
        })?;
        let value = secret.data.and_then(|mut data| data.remove(key));
        Ok(value.with_context(|| format!("the Secret {name} has no key {key}"))?.0)
    }
}

/// An answer of the API server or the gateway that is no success.
#[derive(Debug)]
pub struct Refused {
    pub status: u16,
    pub message: String,
}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refused {}

pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.status)
}

/// The innermost cause. kube's outer errors repeat it, wrapped in the names of its own types.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
