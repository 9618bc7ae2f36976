//! The gateway's connection to Lizard for one account. The key is added here.

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use http::{HeaderValue, Method, header};
use lizard_client::{ApiKey, BaseUrl, Class, Client, Credentials, DEFAULT_URL, Deadlines, Error, Project};
use lizard_crds::LizardAccountSpec;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{cache::Cache, refusals};
use crate::proxy::{self, Followed, Refusal};

const LARGEST_ERROR: usize = 64 << 10;
/// The longest `Retry-After` that keeps every caller of an account waiting.
const LONGEST_QUIET: Duration = Duration::from_secs(60);
const KEY_KEPT_FOR: Duration = Duration::from_secs(1);

pub struct Lizard {
    pub project: String,
    /// The sandboxes that Lizard has been seen to know. An entry outlasts the time in which it might not.
    pub known: Cache<String, ()>,
    url: String,
    key: Key,
    typed: Client,
    http: reqwest::Client,
    description: Cache<(), Project>,
    quiet_until: QuietUntil,
}

/// Until when Lizard has asked that the whole account send nothing.
type QuietUntil = Arc<Mutex<Option<Instant>>>;

enum Key {
    Own(Followed<ApiKey>),
    /// As it was last read from the Secret of a LizardAccount.
    Declared(Mutex<ApiKey>),
}

impl Key {
    fn current(&self) -> ApiKey {
        match self {
            Self::Own(key) => key.no_older_than(KEY_KEPT_FOR),
            Self::Declared(key) => key.lock().clone(),
        }
    }
}

/// From the file, if there is one, and otherwise from the environment.
fn read_key(files: &[Vec<u8>]) -> anyhow::Result<ApiKey> {
    let text = match files.first() {
        Some(file) => String::from_utf8_lossy(file).into_owned(),
        None => std::env::var("LIZARD_API_KEY").unwrap_or_default(),
    };
    Ok(text.parse()?)
}

impl Lizard {
    /// For the gateway's own account, if it has one.
    pub fn from_env() -> anyhow::Result<Option<Self>> {
        let Some(Credentials { client, url, project, key_file }) = Credentials::from_env()? else { return Ok(None) };
        let path = key_file.and(std::env::var("LIZARD_API_KEY_FILE").ok()).map(|path| path.trim().into());
        let key = Followed::new("API key", path.into_iter().collect(), read_key)?;
        Self::new(client, &url, project, Key::Own(key)).map(Some)
    }

    pub fn of_account(spec: &LizardAccountSpec, key: ApiKey) -> anyhow::Result<Self> {
        let url: BaseUrl = spec.api_url.as_deref().unwrap_or(DEFAULT_URL).parse()?;
        let client = Client::new(url.clone(), key.clone(), Deadlines::default())?;
        Self::new(client, &url, spec.project_id.clone(), Key::Declared(key.into()))
    }

    fn new(client: Client, url: &BaseUrl, project: String, key: Key) -> anyhow::Result<Self> {
        Ok(Self {
            project,
            known: Cache::new(super::guest::NEWBORN * 2),
            url: url.to_string(),
            key,
            typed: client,
            http: proxy::client().build().context("cannot set up TLS")?,
            description: Cache::new(Duration::from_secs(60)),
            quiet_until: QuietUntil::default(),
        })
    }

    /// The gateway's own account follows its file instead.
    pub fn set_key(&self, new: ApiKey) {
        if let Key::Declared(key) = &self.key {
            *key.lock() = new;
        }
    }

    /// Refuses in Lizard's place while its `Retry-After` lasts, so that agents do not use up what cleanup needs.
    pub fn admit(&self) -> Result<(), Refusal> {
        let left = self.quiet_until.lock().and_then(|until| until.checked_duration_since(Instant::now()));
        left.map_or(Ok(()), |left| {
            let refusal = Refusal::new(429, "Lizard has asked for fewer requests from this account: try again later");
            Err(Refusal { retry_after_seconds: Some(left.as_secs() + 1), ..refusal })
        })
    }

    pub fn typed(&self) -> &Client {
        self.typed.set_key(self.key.current());
        &self.typed
    }

    pub async fn describe_project(&self) -> Result<Project, Refusal> {
        let ask = async {
            let projects = self.typed().list_projects().await.map_err(refusals::of_lizard)?;
            let own = projects.into_iter().find(|it| it.id == self.project);
            own.ok_or_else(|| {
                Refusal::new(502, "The gateway's key does not reach its project: check LIZARD_PROJECT_ID")
            })
        };
        self.description.get_or((), ask).await
    }

    /// A request with the key, to `/api/sandboxes/` and then `path`, which has to be plain.
    pub fn request(&self, method: Method, path: &str, query: &[(String, String)]) -> Keyed {
        let key = self.key.current();
        let mut builder = self.http.request(method, format!("{}/api/sandboxes/{path}", self.url));
        // The terminal takes the key in no other header.
        if let Ok(mut bearer) = HeaderValue::from_str(&format!("Bearer {}", key.expose())) {
            bearer.set_sensitive(true);
            builder = builder.header(header::AUTHORIZATION, bearer);
        }
        Keyed { builder: builder.query(query), key: SentKey { key, quiet_until: self.quiet_until.clone() } }
    }
}

pub struct Keyed {
    pub builder: reqwest::RequestBuilder,
    pub key: SentKey,
}

/// The key that a request was sent with. It may have been replaced by the time that the reply comes.
pub struct SentKey {
    pub key: ApiKey,
    quiet_until: QuietUntil,
}

impl SentKey {
    /// A reply that is no success, rebuilt from listed fields, since it may quote the request.
    pub async fn refusal(&self, mut reply: reqwest::Response) -> Refusal {
        let mut body = Vec::new();
        while body.len() <= LARGEST_ERROR
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            body.extend(chunk);
        }
        let retry_after = reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        let error = Error::from_reply(reply.status(), retry_after, &body, &self.key, &[]);
        // A 429 with a code is about one sandbox, or about starts.
        if let (Class::RateLimited, None, Some(wait)) = (error.class, &error.code, error.retry_after) {
            *self.quiet_until.lock() = Some(Instant::now() + LONGEST_QUIET.min(wait));
        }
        refusals::relayed(error)
    }
}
