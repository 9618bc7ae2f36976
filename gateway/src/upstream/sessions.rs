//! The way into sandboxes for a person who has no key: the cluster's gateway, with a SandboxSession for each sandbox.
//!
//! The person's own credentials go to the API server and nowhere else. A session's token is only ever in memory.

use std::{collections::BTreeMap, time::Duration};

use axum::body::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, ObjectMeta},
    client::Body,
    core::DeserializeGuard,
};
use lizard_crds::{
    PinnedReference, Sandbox, SandboxSession, SandboxSessionSpec, names::PROXY_LABEL, naming::with_suffix,
};
use lizard_daemon::cluster;
use serde_json::{Value, json};

use crate::{cache::Cache, proxy::ApiError, secret_word::secret_word};

/// For how long a session takes new calls. A stream that it has opened can go on for the rest of its lifetime.
const TIME_IN_USE: Duration = Duration::from_secs(3600);
const LARGEST_ERROR: usize = 64 << 10;

/// How a person reaches the cluster's gateway.
pub struct ClusterGateway {
    pub client: kube::Client,
    /// What comes before each path.
    pub prefix: String,
    /// The message for a reply that came from something on the way, and not from the gateway.
    pub explain: fn(StatusCode, &Value) -> String,
}

pub struct Sessions {
    gateway: ClusterGateway,
    kube: kube::Client,
    namespace: String,
    /// The value of [`PROXY_LABEL`] on each session.
    proxy_id: String,
    /// By the id at Lizard.
    sandboxes: Cache<String, PinnedReference>,
    /// By the Sandbox's UID.
    tokens: Cache<String, HeaderValue>,
}

impl Sessions {
    pub fn new(gateway: ClusterGateway, kube: kube::Client, namespace: String, proxy_id: String) -> Self {
        Self { gateway, kube, namespace, proxy_id, sandboxes: Cache::new(TIME_IN_USE), tokens: Cache::new(TIME_IN_USE) }
    }

    /// The Sandbox that has this id at Lizard.
    pub async fn find(&self, id: &str) -> Result<PinnedReference, ApiError> {
        let load = async {
            let api = Api::<DeserializeGuard<Sandbox>>::namespaced(self.kube.clone(), &self.namespace);
            let all = cluster::request(api.list(&Default::default())).await.map_err(kubernetes_failed)?;
            let has_the_id = |sandbox: &Sandbox| {
                sandbox.status.as_ref().is_some_and(|status| status.sandbox_id.as_deref() == Some(id))
            };
            let sandbox = all.into_iter().filter_map(|sandbox| sandbox.0.ok()).find(has_the_id);
            sandbox.as_ref().map(pinned).ok_or_else(|| ended(id))
        };
        self.sandboxes.get_or_load(id.to_owned(), load).await
    }

    /// Sends a request to a route of the sandbox, such as `files?path=a`. Whatever the reply is, it is the gateway's own.
    pub async fn send(
        &self,
        sandbox: &PinnedReference,
        method: Method,
        route: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>, ApiError> {
        let uri = format!("{}/api/sandboxes/{}/{route}", self.gateway.prefix, sandbox.name);
        let send = async || {
            let token = self.tokens.get_or_load(sandbox.uid.clone(), self.open(sandbox)).await?;
            let mut request = Request::new(Body::from(body.clone()));
            *request.method_mut() = method.clone();
            *request.uri_mut() = uri.parse().map_err(|_| ApiError::new(400, "The path or the query is too long"))?;
            *request.headers_mut() = headers.clone();
            request.headers_mut().insert(SandboxSession::HEADER, token);
            self.send_once(request).await
        };
        let mut reply = send().await?;
        if reply.status() == StatusCode::UNAUTHORIZED {
            // The session has gone, with its Sandbox or while this machine slept. Nothing was done.
            self.tokens.invalidate(&sandbox.uid).await;
            self.ensure_exists(sandbox).await?;
            reply = send().await?;
        }
        if reply.status() == StatusCode::UNAUTHORIZED {
            let message = "The cluster's gateway does not accept a new SandboxSession: check that it serves this \
                           namespace, and that --gateway-url is of this cluster";
            return Err(ApiError::new(403, message));
        }
        Ok(reply)
    }

    /// Has the gateway make the Secret with a new Sandbox's variables, which the person has no right to make.
    pub async fn supply_env(
        &self,
        sandbox: &Sandbox,
        secret_name: &str,
        env: BTreeMap<String, String>,
    ) -> Result<(), ApiError> {
        let body = json!({"secretName": secret_name, "envs": env}).to_string();
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let reply = self.send(&pinned(sandbox), Method::PUT, "env", headers, body.into()).await?;
        let status = reply.status();
        if status.is_success() {
            return Ok(());
        }
        let body = serde_json::from_slice(&error_body(reply.into_body()).await).unwrap_or_default();
        let words = lizard_client::error_words(&body).unwrap_or_default();
        Err(ApiError::new(status.as_u16(), format!("The cluster's gateway did not store the variables: {words}")))
    }

    pub async fn delete_all(&self) -> Result<(), cluster::Error> {
        let ours = ListParams::default().labels(&format!("{PROXY_LABEL}={}", self.proxy_id));
        cluster::request(self.api().delete_collection(&Default::default(), &ours)).await.map(drop)
    }

    async fn send_once(&self, request: Request<Body>) -> Result<Response<Body>, ApiError> {
        let reply = self.gateway.client.send(request).await.map_err(|error| {
            let cause = cluster::describe(&error);
            ApiError::new(
                502,
                format!("No answer from the cluster's gateway, which may have carried the call out: {cause}"),
            )
        })?;
        let status = reply.status();
        if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(reply);
        }
        let (head, body) = reply.into_parts();
        let body = error_body(body).await;
        let json = serde_json::from_slice(&body).unwrap_or_default();
        if lizard_client::error_words(&json).is_some() {
            return Ok(Response::from_parts(head, body.into()));
        }
        // A 404 from something on the way must not read as a file or a sandbox that is missing.
        let ours = if matches!(status.as_u16(), 401 | 403) { 403 } else { 502 };
        Err(ApiError::new(ours, (self.gateway.explain)(status, &json)))
    }

    /// Makes a session, and returns its token.
    async fn open(&self, sandbox: &PinnedReference) -> Result<HeaderValue, ApiError> {
        let no_token = || ApiError::new(503, "This machine has no randomness for a session's token");
        let (secret, suffix) = secret_word().zip(secret_word()).ok_or_else(no_token)?;
        let name = with_suffix(&sandbox.name, &suffix[..8]);
        let token = SandboxSession::token(&self.namespace, &name, &secret);
        let owner = OwnerReference {
            api_version: Sandbox::api_version(&()).into_owned(),
            kind: Sandbox::kind(&()).into_owned(),
            name: sandbox.name.clone(),
            uid: sandbox.uid.clone(),
            ..Default::default()
        };
        let metadata = ObjectMeta {
            name: Some(name),
            labels: Some([(PROXY_LABEL.to_owned(), self.proxy_id.clone())].into()),
            owner_references: Some(vec![owner]),
            ..Default::default()
        };
        let spec = SandboxSessionSpec {
            sandbox_ref: sandbox.clone(),
            token_sha256: SandboxSession::hash(&token),
            lifetime: SandboxSession::LONGEST,
            output_key: None,
            all_outputs: None,
            batch_items: None,
        };
        let session = SandboxSession { metadata, spec, status: None };
        cluster::create(&self.api(), &Default::default(), &session).await.map_err(kubernetes_failed)?;
        let mut token = HeaderValue::try_from(token).map_err(|_| no_token())?;
        token.set_sensitive(true);
        Ok(token)
    }

    async fn ensure_exists(&self, sandbox: &PinnedReference) -> Result<(), ApiError> {
        let api = Api::<Sandbox>::namespaced(self.kube.clone(), &self.namespace);
        match cluster::request(api.get_opt(&sandbox.name)).await.map_err(kubernetes_failed)? {
            Some(found) if pinned(&found) == *sandbox => Ok(()),
            _ => Err(ended(&sandbox.name)),
        }
    }

    fn api(&self) -> Api<SandboxSession> {
        Api::namespaced(self.kube.clone(), &self.namespace)
    }
}

fn pinned(sandbox: &Sandbox) -> PinnedReference {
    PinnedReference { name: sandbox.name_any(), uid: sandbox.uid().unwrap_or_default() }
}

fn ended(sandbox: &str) -> ApiError {
    ApiError::new(404, format!("Sandbox {sandbox} has just ended. Create another"))
}

fn kubernetes_failed(error: cluster::Error) -> ApiError {
    if error.code == Some(403) {
        return ApiError::new(
            403,
            format!("Kubernetes refused: {error}. Going inside takes the ClusterRole lizard-edit"),
        );
    }
    ApiError::new(503, format!("The Kubernetes API server failed: {error}"))
}

async fn error_body(body: Body) -> Bytes {
    Limited::new(body, LARGEST_ERROR).collect().await.map(|body| body.to_bytes()).unwrap_or_default()
}
