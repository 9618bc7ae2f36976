//! The routes, and the one function that sends a request.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::RwLock;
use reqwest::{Method, StatusCode, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    ApiKey, BaseUrl, Class, DefaultEnvironment, Desktop, Environments, Error, Exposure, NewSandbox, NewVolume, Output,
    ProjectId, Sandbox, SandboxId, SetupError, Snapshot, SnapshotId, Volume, VolumeId, VolumeLimits,
    environment::{WireDefaultEnvironment, is_switched_off, narrowed},
    error_words,
    guest::WireDesktop,
    port::WireExposure,
    sandbox::{WireSandbox, timeout_millis},
    snapshot::WireSnapshot,
    volume::WireVolume,
};

/// Room for a listing of some 100,000 sandboxes.
const LARGEST_REPLY: usize = 64 << 20;
/// A burst leaves a hundred connections with their buffers, and a create on one that a balancer is closing has no answer.
const LONGEST_IDLE: Duration = Duration::from_secs(20);

/// How long Lizard's SDK waits for a snapshot, which may take ten minutes.
pub const LONGEST_SNAPSHOT: Duration = Duration::from_mins(11);

/// How long each kind of call may take, from the connection to the last byte.
#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    /// To connect. It is part of the others.
    pub connect: Duration,
    /// To create, resize, upload or download. A create blocks for some 20 s while a volume binds.
    pub create: Duration,
    /// To take a snapshot.
    pub snapshot: Duration,
    /// For anything else.
    pub other: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(10),
            create: Duration::from_secs(60),
            snapshot: LONGEST_SNAPSHOT,
            other: Duration::from_secs(20),
        }
    }
}

/// A project that the key reaches.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Project {
    /// Its id, which is what routes take.
    pub id: ProjectId,
    /// Its name in the dashboard.
    pub name: Option<String>,
    /// Its name in URLs.
    pub slug: Option<String>,
}

/// A connection to Lizard. Clones share their connections and their key.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    url: BaseUrl,
    key: Arc<RwLock<ApiKey>>,
    deadlines: Deadlines,
}

struct Request<'a> {
    method: Method,
    route: &'a [&'a str],
    body: Option<Value>,
    deadline: Duration,
    secrets: Vec<&'a str>,
    /// For a download: the file's path, and how much of it to read.
    file: Option<(&'a str, usize)>,
}

impl Client {
    /// A client that honours `HTTPS_PROXY`, `NO_PROXY`, `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    pub fn new(url: BaseUrl, key: ApiKey, deadlines: Deadlines) -> Result<Self, SetupError> {
        Self::with_builder(http_client(), url, key, deadlines)
    }

    /// A client for plain HTTP on loopback, which no proxy of this machine's may see.
    pub fn on_loopback(url: BaseUrl, key: ApiKey, deadlines: Deadlines) -> Result<Self, SetupError> {
        Self::with_builder(http_client().no_proxy().tls_certs_only([]), url, key, deadlines)
    }

    fn with_builder(
        builder: reqwest::ClientBuilder,
        url: BaseUrl,
        key: ApiKey,
        deadlines: Deadlines,
    ) -> Result<Self, SetupError> {
        let http = builder.connect_timeout(deadlines.connect).build().map_err(SetupError::Tls)?;
        Ok(Self { http, url, key: Arc::new(RwLock::new(key)), deadlines })
    }

    /// Uses `key` from the next call on, and says whether it differs from the last.
    pub fn set_key(&self, key: ApiKey) -> bool {
        std::mem::replace(&mut *self.key.write(), key.clone()) != key
    }

    /// Every project that the key reaches.
    pub async fn list_projects(&self) -> Result<Vec<Project>, Error> {
        self.fetch(self.request(Method::GET, &["projects"]), Some).await
    }

    /// Starts a sandbox. After [`Class::OutcomeUnknown`] one may exist, and only its tags will tell.
    pub async fn create_sandbox(&self, new: &NewSandbox) -> Result<Sandbox, Error> {
        let request = self.slow_request(Method::POST, &["sandboxes"], json!(new));
        self.fetch(Request { secrets: new.secrets(), ..request }, WireSandbox::read).await
    }

    /// Copies a running sandbox with its memory. The copy takes no tags, so after [`Class::OutcomeUnknown`] one may exist
    /// that nothing can find, and that only `timeout` ends.
    pub async fn fork_sandbox(&self, id: &SandboxId, timeout: Duration) -> Result<Sandbox, Error> {
        let (route, body) = (["sandboxes", id, "fork"], json!({"count": 1, "timeoutMs": timeout_millis(timeout)}));
        let read =
            |[entry]: [Value; 1]| match WireSandbox::deserialize(&entry["sandbox"]).ok().and_then(WireSandbox::read) {
                Some(made) => Some(Ok(made)),
                None => error_words(&entry).is_some().then(|| Err(self.failed_copy(&entry))),
            };
        self.fetch(self.slow_request(Method::POST, &route, body), read).await?
    }

    /// A copy that Lizard could not make has words and no status. Unless it has a code too, it is worth another try.
    fn failed_copy(&self, entry: &Value) -> Error {
        let error = Error::from_reply(StatusCode::CONFLICT, None, entry.to_string().as_bytes(), &self.key.read(), &[]);
        Error { status: None, ..error }
    }

    /// The sandboxes of a project, without their tags. The list lags behind both creates and deletes.
    pub async fn list_sandboxes(&self, project: &ProjectId) -> Result<Vec<Sandbox>, Error> {
        self.fetch(self.request(Method::GET, &["projects", project, "sandboxes"]), rows(WireSandbox::read)).await
    }

    /// One sandbox, with its tags.
    pub async fn get_sandbox(&self, id: &SandboxId) -> Result<Sandbox, Error> {
        self.fetch(self.request(Method::GET, &["sandboxes", id]), WireSandbox::read).await
    }

    /// Deletes a sandbox and its disk.
    pub async fn delete_sandbox(&self, id: &SandboxId) -> Result<(), Error> {
        self.perform(self.request(Method::DELETE, &["sandboxes", id])).await
    }

    /// Moves a sandbox's deadline to `timeout` from now, or to the nearest that Lizard takes.
    pub async fn set_timeout(&self, id: &SandboxId, timeout: Duration) -> Result<Sandbox, Error> {
        let (route, body) = (["sandboxes", id, "timeout"], Some(json!({"timeoutMs": timeout_millis(timeout)})));
        self.fetch(Request { body, ..self.request(Method::POST, &route) }, WireSandbox::read).await
    }

    /// Asks for a pause, which Lizard queues: read the sandbox until it is paused or has a `pause_error`.
    pub async fn pause_sandbox(&self, id: &SandboxId) -> Result<(), Error> {
        self.perform(self.slow_request(Method::POST, &["sandboxes", id, "pause"], json!({}))).await
    }

    /// Asks for a resume, which Lizard queues: read the sandbox until it runs. If it is paused again, that failed.
    pub async fn resume_sandbox(&self, id: &SandboxId) -> Result<(), Error> {
        self.perform(self.slow_request(Method::POST, &["sandboxes", id, "resume"], json!({}))).await
    }

    /// Runs a program as root, with no shell, for at most `limit`. Children that it detaches live on.
    pub async fn exec(&self, id: &SandboxId, argv: &[&str], limit: Duration) -> Result<Output, Error> {
        let (route, body) = (["sandboxes", id, "exec"], Some(json!({"cmd": argv, "timeoutMs": timeout_millis(limit)})));
        let deadline = limit.saturating_add(self.deadlines.other);
        self.fetch(Request { body, deadline, ..self.request(Method::POST, &route) }, Some).await
    }

    /// Writes a file, and the folders that it lies in. The content is removed from any error that echoes it.
    pub async fn write_file(&self, id: &SandboxId, path: &str, content: &[u8]) -> Result<(), Error> {
        let (route, encoded) = (["sandboxes", id, "files"], BASE64_STANDARD.encode(content));
        let body = json!({"path": path, "content": encoded, "encoding": "base64"});
        let secrets = vec![encoded.as_str(), str::from_utf8(content).unwrap_or_default()];
        self.perform(Request { secrets, ..self.slow_request(Method::POST, &route, body) }).await
    }

    /// The first `length` bytes of a file, or all of a shorter one. Lizard refuses a file of more than 15 MiB, and
    /// answers for a missing one as for a missing sandbox.
    pub async fn read_file(&self, id: &SandboxId, path: &str, length: usize) -> Result<Vec<u8>, Error> {
        let (route, file) = (["sandboxes", id, "files"], Some((path, length)));
        let request = Request { file, deadline: self.deadlines.create, ..self.request(Method::GET, &route) };
        Ok(self.send(request).await?.1)
    }

    /// Starts the desktop. It is idempotent. Lizard chooses a width or height that is not given.
    pub async fn start_desktop(
        &self,
        id: &SandboxId,
        width: Option<i32>,
        height: Option<i32>,
    ) -> Result<Desktop, Error> {
        let given = [("width", width), ("height", height)].into_iter();
        let screen: Value = given.filter_map(|(side, pixels)| Some((side, pixels?))).collect();
        self.fetch(self.slow_request(Method::POST, &["sandboxes", id, "desktop"], screen), WireDesktop::read).await
    }

    /// Copies a sandbox's files. After [`Class::OutcomeUnknown`] a snapshot may exist, and only its name will tell.
    pub async fn create_snapshot(&self, sandbox_id: &SandboxId, name: &str) -> Result<Snapshot, Error> {
        let route = ["sandboxes", sandbox_id, "snapshot"];
        let request = self.slow_request(Method::POST, &route, json!({"name": name}));
        self.fetch(Request { deadline: self.deadlines.snapshot, ..request }, WireSnapshot::read).await
    }

    /// The snapshots of a project.
    pub async fn list_snapshots(&self, project: &ProjectId) -> Result<Vec<Snapshot>, Error> {
        self.fetch(self.request(Method::GET, &["projects", project, "snapshots"]), rows(WireSnapshot::read)).await
    }

    /// One snapshot.
    pub async fn get_snapshot(&self, id: &SnapshotId) -> Result<Snapshot, Error> {
        self.fetch(self.request(Method::GET, &["sandbox-snapshots", id]), WireSnapshot::read).await
    }

    /// Deletes a snapshot. Sandboxes that were started from it run on.
    pub async fn delete_snapshot(&self, id: &SnapshotId) -> Result<(), Error> {
        self.perform(self.request(Method::DELETE, &["sandbox-snapshots", id])).await
    }

    /// Publishes a port. It is idempotent.
    pub async fn expose_port(&self, id: &SandboxId, port: u16) -> Result<Exposure, Error> {
        let route = ["sandboxes", id, "expose", &port.to_string()];
        self.fetch(self.request(Method::POST, &route), WireExposure::read).await
    }

    /// Closes a published port.
    pub async fn unexpose_port(&self, id: &SandboxId, port: u16) -> Result<(), Error> {
        self.perform(self.request(Method::DELETE, &["sandboxes", id, "expose", &port.to_string()])).await
    }

    /// Makes a volume.
    pub async fn create_volume(&self, project: &ProjectId, new: &NewVolume) -> Result<Volume, Error> {
        let route = ["projects", project, "volumes"];
        self.fetch(self.slow_request(Method::POST, &route, json!(new)), WireVolume::read).await
    }

    /// The volumes of a project.
    pub async fn list_volumes(&self, project: &ProjectId) -> Result<Vec<Volume>, Error> {
        self.fetch(self.request(Method::GET, &["projects", project, "volumes"]), rows(WireVolume::read)).await
    }

    /// The sizes that a new volume of this project may have.
    pub async fn volume_limits(&self, project: &ProjectId) -> Result<VolumeLimits, Error> {
        self.fetch(self.request(Method::GET, &["projects", project, "volume-limits"]), Some).await
    }

    /// One volume.
    pub async fn get_volume(&self, project: &ProjectId, volume: &VolumeId) -> Result<Volume, Error> {
        self.fetch(self.request(Method::GET, &["projects", project, "volumes", volume]), WireVolume::read).await
    }

    /// Grows a volume, attached or not.
    pub async fn resize_volume(&self, project: &ProjectId, volume: &VolumeId, size_gb: i32) -> Result<Volume, Error> {
        let route = ["projects", project, "volumes", volume];
        self.fetch(self.slow_request(Method::PATCH, &route, json!({"sizeGb": size_gb})), WireVolume::read).await
    }

    /// Deletes a volume and its data. Lizard refuses while it is attached.
    pub async fn delete_volume(&self, project: &ProjectId, volume: &VolumeId) -> Result<(), Error> {
        self.perform(self.request(Method::DELETE, &["projects", project, "volumes", volume])).await
    }

    /// What a project gives to a sandbox that names no environment. `None` if the account has no environments, which
    /// a wrong URL may look like.
    pub async fn get_default_environment(&self, project: &ProjectId) -> Result<Option<DefaultEnvironment>, Error> {
        let route = ["projects", project, "sandbox-environment"];
        match self.fetch(self.request(Method::GET, &route), WireDefaultEnvironment::read).await {
            Err(error) if is_switched_off(&error) => Ok(None),
            answer => answer.map(Some).map_err(narrowed),
        }
    }

    /// The environments of a project, without their variables.
    pub async fn list_environments(&self, project: &ProjectId) -> Result<Environments, Error> {
        let route = ["projects", project, "sandbox-environments"];
        self.fetch(self.request(Method::GET, &route), Some).await.map_err(narrowed)
    }

    /// Makes an environment that has no variables.
    pub async fn create_environment(&self, project: &ProjectId, name: &str) -> Result<(), Error> {
        let (route, body) = (["projects", project, "sandbox-environments"], Some(json!({"name": name})));
        self.perform(Request { body, ..self.request(Method::POST, &route) }).await.map_err(narrowed)
    }

    fn request<'a>(&self, method: Method, route: &'a [&'a str]) -> Request<'a> {
        Request { method, route, body: None, deadline: self.deadlines.other, secrets: Vec::new(), file: None }
    }

    fn slow_request<'a>(&self, method: Method, route: &'a [&'a str], body: Value) -> Request<'a> {
        Request { body: Some(body), deadline: self.deadlines.create, ..self.request(method, route) }
    }

    async fn fetch<W: DeserializeOwned, T>(
        &self,
        request: Request<'_>,
        read: impl FnOnce(W) -> Option<T>,
    ) -> Result<T, Error> {
        let (status, body) = self.send(request).await?;
        // The parser's own error is dropped, because it quotes the body.
        serde_json::from_slice(&body).ok().and_then(read).ok_or_else(|| unreadable(status))
    }

    async fn perform(&self, request: Request<'_>) -> Result<(), Error> {
        let (status, body) = self.send(request).await?;
        // A login page comes with a 200 too, and deletes nothing.
        let is_lizards = body.trim_ascii().is_empty() || serde_json::from_slice::<Value>(&body).is_ok();
        if is_lizards { Ok(()) } else { Err(unreadable(status)) }
    }

    async fn send(&self, request: Request<'_>) -> Result<(u16, Vec<u8>), Error> {
        let Request { method, route, body, deadline, secrets, file } = request;
        let url = self.url.route(route).ok_or_else(|| Error::new(Class::Refused, "that is not a valid id or name"))?;
        let key = self.key.read().clone();
        let mut builder = self.http.request(method, url).timeout(deadline).header("x-api-key", key.header());
        if let Some(body) = &body {
            builder = builder.json(body);
        }
        if let Some((path, _)) = file {
            builder = builder.query(&[("path", path)]);
        }

        let broken = |error| Error::from_transport(&error, deadline);
        let mut reply = builder.send().await.map_err(broken)?;
        let status = reply.status();
        let wanted = if status.is_success() { file.map(|(_, length)| length) } else { None };
        let mut body = Vec::with_capacity(wanted.unwrap_or_default());
        while let Some(chunk) = reply.chunk().await.map_err(broken)? {
            if let Some(length) = wanted.filter(|length| body.len() + chunk.len() > *length) {
                body.extend_from_slice(&chunk[..length - body.len()]);
                break;
            }
            if body.len() + chunk.len() > LARGEST_REPLY {
                return Err(unreadable(status.as_u16()));
            }
            body.extend_from_slice(&chunk);
        }
        if status.is_success() {
            return Ok((status.as_u16(), body));
        }
        let retry_after = reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        Err(Error::from_reply(status, retry_after, &body, &key, &secrets))
    }
}

/// Reads a list. A row without an id names nothing that could be acted on, so it is left out.
fn rows<W, T>(read: fn(W) -> Option<T>) -> impl FnOnce(Vec<Option<W>>) -> Option<Vec<T>> {
    move |rows| Some(rows.into_iter().flatten().filter_map(read).collect())
}

fn unreadable(status: u16) -> Error {
    let message = "the reply is not what Lizard sends, so a proxy answered or the URL is wrong";
    Error { status: Some(status), ..Error::new(Class::OutcomeUnknown, message) }
}

/// What every client here starts from. It sends each request once, to one place, and over HTTP/1.1.
pub fn http_client() -> reqwest::ClientBuilder {
    install_crypto_provider();
    reqwest::Client::builder()
        .user_agent(concat!("lizard-operator/", env!("CARGO_PKG_VERSION")))
        .pool_idle_timeout(LONGEST_IDLE)
        // A redirect to another host would take the key along.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        // object_store has reqwest built with HTTP/2. That has no upgrade to a WebSocket, and puts all calls on one
        // connection, whose loss would leave every create under way without an answer.
        .http1_only()
}

/// Makes ring the process's TLS provider, unless it has one. [`Client::new`] does this itself.
pub fn install_crypto_provider() {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that kube builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
