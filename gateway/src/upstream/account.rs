//! The connection to Lizard for one account.

use std::time::Duration;

use anyhow::Context as _;
use backon::ExponentialBuilder;
use http::{HeaderValue, Method, StatusCode, header};
use lizard_client::{ApiKey, BaseUrl, Class, Client, Credentials, DEFAULT_URL, Deadlines, Error, ProjectId, SandboxId};
use lizard_crds::LizardAccountSpec;
use lizard_daemon::backoff::{self, Pauses};
use parking_lot::Mutex;
use ring::hmac;
use tokio::time::{Instant, sleep, timeout_at};

use super::key::KeySource;
use crate::{cache::Cache, proxy};

const LARGEST_ERROR: usize = 64 << 10;
/// The longest `Retry-After` that keeps every caller of an account waiting.
const LONGEST_THROTTLE: Duration = Duration::from_secs(60);
/// For how long after its start Lizard may still answer 404 for a sandbox.
const VISIBILITY_LAG: Duration = Duration::from_secs(90);
const VISIBILITY_PAUSES: ExponentialBuilder = backoff::exponential(Duration::from_millis(100), Duration::from_secs(1));

pub struct Account {
    pub project: ProjectId,
    /// Whether it leads to the cluster's gateway, which reaches the sandboxes of every account and nothing else.
    pub is_relay: bool,
    url: String,
    key: KeySource,
    client: Client,
    /// For requests whose bodies are streamed, which `client` cannot do.
    http: reqwest::Client,
    /// The new sandboxes that Lizard has been seen to know. An entry outlasts [`VISIBILITY_LAG`].
    visible: Cache<SandboxId, ()>,
    /// Until when Lizard has asked that the whole account send nothing.
    throttled_until: Mutex<Option<Instant>>,
}

/// A request that has the key, and still takes headers and a body.
pub struct PreparedRequest {
    pub builder: reqwest::RequestBuilder,
    /// The key to redact from the reply. The account may have another by the time that the reply comes.
    pub key: ApiKey,
}

impl Account {
    /// The gateway's own account, if it has one.
    pub fn from_env() -> anyhow::Result<Option<Self>> {
        let Some(Credentials { client, url, project, key_file }) = Credentials::from_env()? else { return Ok(None) };
        let path = key_file.and(std::env::var("LIZARD_API_KEY_FILE").ok()).map(|path| path.trim().into());
        Self::new(client, &url, project.into(), KeySource::from_env(path)?).map(Some)
    }

    pub fn from_spec(spec: &LizardAccountSpec, key: ApiKey) -> anyhow::Result<Self> {
        let url: BaseUrl = spec.api_url.as_deref().unwrap_or(DEFAULT_URL).parse()?;
        let client = Client::new(url.clone(), key.clone(), Deadlines::default())?;
        Self::new(client, &url, spec.project_id.as_str().into(), KeySource::Secret(key.into()))
    }

    /// The relay that listens at `url`, on loopback.
    pub fn relay(url: &BaseUrl, key: ApiKey, namespace: &str) -> anyhow::Result<Self> {
        let client = Client::on_loopback(url.clone(), key.clone(), Deadlines::default())?;
        let http = proxy::client().no_proxy().tls_certs_only([]).build()?;
        Ok(Self {
            is_relay: true,
            ..Self::with_http(client, http, url, namespace.into(), KeySource::Secret(key.into()))
        })
    }

    fn new(client: Client, url: &BaseUrl, project: ProjectId, key: KeySource) -> anyhow::Result<Self> {
        Ok(Self::with_http(client, proxy::client().build().context("cannot set up TLS")?, url, project, key))
    }

    fn with_http(client: Client, http: reqwest::Client, url: &BaseUrl, project: ProjectId, key: KeySource) -> Self {
        Self {
            project,
            is_relay: false,
            url: url.to_string(),
            key,
            client,
            http,
            visible: Cache::new(VISIBILITY_LAG * 2),
            throttled_until: Mutex::default(),
        }
    }

    /// Replaces the key of a LizardAccount. The gateway's own account follows its file instead.
    pub fn set_key(&self, new: ApiKey) {
        if let KeySource::Secret(key) = &self.key {
            *key.lock() = new;
        }
    }

    /// What is left of a `Retry-After` that was about the whole account.
    pub fn throttled_for(&self) -> Option<Duration> {
        self.throttled_until.lock().and_then(|until| until.checked_duration_since(Instant::now()))
    }

    /// The typed client, with the current key.
    pub fn client(&self) -> &Client {
        self.client.set_key(self.key.current());
        &self.client
    }

    /// A secret for this purpose, which every replica agrees on until the key changes. It tells nothing of the key.
    pub fn derive_token(&self, purpose: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.key.current().expose().as_bytes());
        hmac::sign(&key, purpose.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// A request to `/api/sandboxes/` and then `path`, which must need no escaping.
    pub fn request(&self, method: Method, path: &str, query: &[(String, String)]) -> PreparedRequest {
        let key = self.key.current();
        let mut builder = self.http.request(method, format!("{}/api/sandboxes/{path}", self.url));
        // The terminal takes the key in no other header.
        if let Ok(mut bearer) = HeaderValue::from_str(&format!("Bearer {}", key.expose())) {
            bearer.set_sensitive(true);
            builder = builder.header(header::AUTHORIZATION, bearer);
        }
        PreparedRequest { builder: builder.query(query), key }
    }

    /// The way to a port that this account has published. It does not have the key.
    pub fn port_server(&self, exposure: lizard_client::Exposure) -> Option<proxy::PortServer> {
        proxy::PortServer::new(self.http.clone(), &self.url, exposure)
    }

    /// Reads a reply that is no success, to a request that was sent with `key`.
    pub async fn read_error(&self, mut reply: reqwest::Response, key: &ApiKey) -> Error {
        let mut body = Vec::new();
        while body.len() <= LARGEST_ERROR
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            body.extend(chunk);
        }
        let retry_after = reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        let error = Error::from_reply(reply.status(), retry_after, &body, key, &[]);
        // A 429 with a code is about one sandbox, or about starts.
        if let (Class::RateLimited, None, Some(wait)) = (error.class, &error.code, error.retry_after) {
            *self.throttled_until.lock() = Some(Instant::now() + LONGEST_THROTTLE.min(wait));
        }
        error
    }

    /// Waits, at most until `deadline`, for Lizard to stop answering 404 for a sandbox that started `age` ago.
    ///
    /// The caller's own request cannot be what is repeated: its body is a stream, and its 404 may be that of a file.
    pub async fn wait_until_visible(&self, id: &SandboxId, age: Duration, deadline: Instant) {
        if age >= VISIBILITY_LAG || self.visible.has(id).await {
            return;
        }
        let deadline = deadline.min(Instant::now() + (VISIBILITY_LAG - age));
        // Whatever comes of the wait, the caller's own request gets Lizard's answer. Boxed, since it is large and seldom needed.
        let _ = Box::pin(timeout_at(deadline, self.visible.get_or_load(id.clone(), self.poll_until_visible(id)))).await;
    }

    async fn poll_until_visible(&self, id: &SandboxId) -> Result<(), ()> {
        let path = format!("{id}/processes");
        let mut pauses = Pauses::new(VISIBILITY_PAUSES);
        let mut was_not_found = false;
        loop {
            match self.request(Method::GET, &path, &[]).builder.send().await.map(|reply| reply.status()) {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(StatusCode::NOT_FOUND) => was_not_found = true,
                // Any other failure says nothing either way, and is not remembered as an answer.
                _ if !was_not_found => return Err(()),
                _ => {}
            }
            sleep(pauses.next_pause()).await;
        }
    }
}
