//! The way into one sandbox: where the gateway is, and a SandboxSession to show it.
//!
//! The user's own credentials go to the API server and nowhere else. The session's token is only ever in memory.

use std::{cell::Cell, net::IpAddr, rc::Rc, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Method, Request, Response, StatusCode, header, request::Builder};
use http_body_util::BodyExt;
use hyper::{body::Bytes, upgrade::Upgraded};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Config, ResourceExt, client::Body};
use lizard_crds::{Sandbox, SandboxSession, naming::is_object_name};
use lizard_gateway::local::ClusterGateway;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::client::generate_key, protocol::Role},
};

use crate::{
    args::{Usage, hint},
    cleanup::Cleanup,
    cluster::{Cluster, Refused, cause, status_of},
    retry::{self, Broken},
    session,
};

/// The gateway may wait 50 s for a sandbox, and no script of ours is silent for as long as this.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// Far more than any reply that is asked for.
const LARGEST_REPLY: usize = 16 << 20;

pub const NO_GATEWAY: &str = "no gateway for this namespace is open to you through the API server: the chart needs \
                              gateway.enabled=true, and one of your groups in gateway.proxyGroups (`kubectl auth \
                              whoami` lists them). Or set --gateway-url";

#[derive(Clone)]
pub struct Gateway {
    client: kube::Client,
    /// What comes before each path.
    prefix: String,
}

impl Gateway {
    /// The chart says where it is, in `kube-public`.
    pub async fn find(cluster: &Cluster) -> Result<Option<Self>> {
        if let Some(url) = &cluster.gateway_url {
            let is_http = |url: &http::Uri| matches!(url.scheme_str(), Some("http" | "https"));
            let url: http::Uri = url
                .parse()
                .ok()
                .filter(is_http)
                .ok_or_else(|| Usage("write --gateway-url as http://HOST or https://HOST".to_owned()))?;
            if url.scheme_str() == Some("http") && !url.host().is_some_and(is_loopback) && !cluster.allows_plain_http {
                let why = "--gateway-url is http, so commands and files would cross the network in the clear: write \
                           https://, or add --plain-http if a mesh encrypts them";
                return Err(Usage(why.to_owned()).into());
            }
            let mut config = Config::new(url);
            config.default_retry = false;
            let client = config.try_into().map_err(|error| anyhow!("cannot use --gateway-url: {}", cause(&error)))?;
            return Ok(Some(Self { client, prefix: String::new() }));
        }
        let api = Api::<ConfigMap>::namespaced(cluster.kube.clone(), "kube-public");
        for name in ["lizard-gateway".to_owned(), format!("lizard-gateway.{}", cluster.namespace)] {
            let address = match cluster.repeat(|| api.get(&name)).await {
                // The chart grants only the names that it makes.
                Err(error) if matches!(status_of(&error), Some(403 | 404)) => continue,
                found => found?.data.unwrap_or_default(),
            };
            let field = |key: &str| address.get(key).filter(|value| value.split(':').all(is_object_name));
            let (namespace, service) = (field("namespace").zip(field("service")))
                .with_context(|| format!("the ConfigMap kube-public/{name} names no Service: upgrade the chart"))?;
            let prefix = format!("/api/v1/namespaces/{namespace}/services/{service}/proxy");
            return Ok(Some(Self { client: cluster.kube.clone(), prefix }));
        }
        Ok(None)
    }

    pub async fn require(cluster: &Cluster) -> Result<Self> {
        Self::find(cluster).await?.context(NO_GATEWAY)
    }

    /// For the gateway's own service, when that runs in this process.
    pub fn into_upstream(self) -> ClusterGateway {
        ClusterGateway { client: self.client, prefix: self.prefix, explain }
    }

    /// Makes a session, which the cleanup deletes.
    pub async fn enter(&self, cluster: &Cluster, sandbox: &Sandbox, cleanup: &Cleanup) -> Result<Session> {
        let (object, token) = session::open(cluster, sandbox, cleanup).await?;
        let mut token = HeaderValue::try_from(token)?;
        token.set_sensitive(true);
        let (namespace, sandbox) = (cluster.namespace.clone(), sandbox.name_any());
        Ok(Session {
            object: Rc::new(object),
            gateway: self.clone(),
            namespace,
            sandbox,
            token,
            is_out_of_reach: Rc::default(),
            was_let_in: Rc::default(),
        })
    }
}

#[derive(Clone)]
pub struct Session {
    pub object: Rc<SandboxSession>,
    gateway: Gateway,
    namespace: String,
    sandbox: String,
    token: HeaderValue,
    is_out_of_reach: Rc<Cell<bool>>,
    was_let_in: Rc<Cell<bool>>,
}

impl Session {
    /// Notes that the sandbox no longer runs or cannot be reached, so that no cleanup is tried in it.
    pub fn note_out_of_reach(&self) {
        self.is_out_of_reach.set(true);
    }

    pub fn is_out_of_reach(&self) -> bool {
        self.is_out_of_reach.get()
    }

    /// One of our commands for this sandbox. `rest` follows its name.
    pub fn hint(&self, verb: &str, rest: &str) -> String {
        hint(&format!("{verb} {} {rest}", self.sandbox), Some(&self.namespace))
    }

    /// A request to a route of the sandbox, such as `exec`.
    pub fn request(&self, method: Method, route: &str) -> Builder {
        let uri = format!("{}/api/sandboxes/{}/{route}", self.gateway.prefix, self.sandbox);
        let request = Request::builder().method(method).uri(uri);
        request.header(SandboxSession::HEADER, &self.token).header(header::CONTENT_TYPE, "application/json")
    }

    /// Sends a request once. The reply, if it is a success, is returned as soon as it begins.
    pub async fn send(&self, request: Builder, body: Option<&Value>) -> Result<Response<Body>> {
        let body = body.map(serde_json::to_vec).transpose()?.unwrap_or_default();
        let reply = timeout(LONGEST_SILENCE, self.gateway.client.send(request.body(body.into())?)).await;
        let reply = reply.map_err(|_| Broken(format!("the gateway did not answer in {LONGEST_SILENCE:?}")))?;
        let reply = reply.map_err(|error| {
            let message = format!("the connection to the gateway failed: {}", cause(&error));
            if retry::is_about_the_network(&error) { Broken(message).into() } else { anyhow!(message) }
        })?;
        let status = reply.status();
        if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
            self.was_let_in.set(true);
            return Ok(reply);
        }
        if matches!(status.as_u16(), 402 | 403) && !self.was_let_in.get() {
            self.note_out_of_reach();
        }
        let body: Value =
            serde_json::from_slice(&whole(reply.into_body()).await.unwrap_or_default()).unwrap_or_default();
        // The gateway has waited for room to wake the sandbox, so this 429 is no failure to ride out.
        if body["code"] == "SANDBOX_LIMIT_REACHED" {
            self.note_out_of_reach();
            bail!(explain(status, &body));
        }
        Err(Refused { status: status.as_u16(), message: explain(status, &body) }.into())
    }

    /// The whole body of the reply to a request that is safe to repeat.
    pub async fn call(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Vec<u8>> {
        retry::repeat(async || whole(self.send(self.request(method.clone(), route), body).await?.into_body()).await)
            .await
    }

    /// `path` is one of ours, which needs no escaping.
    pub async fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        self.call(Method::GET, &format!("files?path={path}"), None).await
    }

    pub async fn write_file(&self, path: &str, content: &[u8]) -> Result<()> {
        let body = json!({"path": path, "content": BASE64_STANDARD.encode(content), "encoding": "base64"});
        self.call(Method::POST, "files", Some(&body)).await.map(drop)
    }

    pub async fn terminal(&self) -> Result<WebSocketStream<TokioIo<Upgraded>>> {
        retry::repeat(async || self.open_terminal().await).await
    }

    /// A connection that carries HTTP to a port of the sandbox.
    pub async fn forward(&self, port: u16) -> Result<TokioIo<Upgraded>> {
        retry::repeat(async || {
            let request = (self.request(Method::GET, &format!("port-forward/{port}")))
                .header(header::CONNECTION, "Upgrade")
                .header(header::UPGRADE, SandboxSession::PORT_FORWARD_PROTOCOL);
            let upgraded = hyper::upgrade::on(self.send(request, None).await?).await;
            Ok(TokioIo::new(
                upgraded.context("something on the way to the gateway does not pass upgraded connections")?,
            ))
        })
        .await
    }

    async fn open_terminal(&self) -> Result<WebSocketStream<TokioIo<Upgraded>>> {
        let request = (self.request(Method::GET, "terminal"))
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key());
        let upgraded = hyper::upgrade::on(self.send(request, None).await?).await;
        let upgraded = upgraded.context("something on the way to the gateway does not pass WebSockets")?;
        Ok(WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Client, None).await)
    }
}

/// Takes a host as a URL has it, with an IPv6 address in brackets.
fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// The gateway's errors have `error`, and the API server's `message`.
fn explain(status: StatusCode, body: &Value) -> String {
    match (lizard_client::error_words(body), body["message"].as_str()) {
        (Some(error), _) => error.to_owned(),
        (None, Some(message)) if status == StatusCode::FORBIDDEN => {
            format!("{message}\nAsk for your group in the chart's gateway.proxyGroups, which binds the Role for that")
        }
        (None, Some(message)) if status.is_server_error() => format!(
            "the API server cannot reach the gateway: {message}\nCheck that its pods are ready and that no firewall or \
             NetworkPolicy keeps the API server out, or set --gateway-url"
        ),
        (None, Some(message)) => format!("the API server did not pass the call on to the gateway: {message}"),
        (None, None) => format!("something answered {status} in the gateway's place"),
    }
}

/// The next piece of a reply. One that breaks off or falls silent is an error.
pub async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>> {
    match timeout(LONGEST_SILENCE, body.frame()).await {
        Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
        Ok(None) => Ok(None),
        Ok(Some(Err(error))) => bail!(Broken(format!("the connection to the sandbox broke: {}", cause(&error)))),
        Err(_) => bail!(Broken(format!("the connection to the sandbox has been silent for {LONGEST_SILENCE:?}"))),
    }
}

async fn whole(mut body: Body) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        bytes.extend(chunk);
        ensure!(bytes.len() <= LARGEST_REPLY, "the sandbox sent more than it was asked for");
    }
    Ok(bytes)
}
