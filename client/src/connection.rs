//! The key and the URL, checked once so that no request has to.

use std::{fmt, str::FromStr};

use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

/// The hosted service.
pub const DEFAULT_URL: &str = "https://lizard.build";

/// Why a client cannot be made. The messages never repeat the input, which may be a key in the wrong place.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// There is no key.
    #[error("the API key is empty")]
    EmptyKey,
    /// The key cannot be sent in a header.
    #[error("the API key has spaces, line breaks or non-ASCII characters inside it: give the key alone")]
    MalformedKey,
    /// The URL cannot be a base for routes.
    #[error("write an http or https URL with no user, query or fragment, such as {DEFAULT_URL}")]
    MalformedUrl,
    /// The HTTP client cannot be built.
    #[error("cannot set up TLS: install CA certificates, or name a bundle in SSL_CERT_FILE")]
    Tls(#[source] reqwest::Error),
}

/// An API key. It does not print.
#[derive(Clone, Debug)]
pub struct ApiKey(SecretString);

impl ApiKey {
    /// Its text, for a request that this client does not make.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub(crate) fn header(&self) -> HeaderValue {
        let mut value = HeaderValue::from_str(self.expose()).expect("a key is visible ASCII");
        value.set_sensitive(true);
        value
    }
}

impl FromStr for ApiKey {
    type Err = SetupError;

    /// Ignores what editors and `echo` put around a key: white space, line ends and a byte order mark.
    fn from_str(text: &str) -> Result<Self, SetupError> {
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(SetupError::EmptyKey),
            key if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self(key.into())),
            _ => Err(SetupError::MalformedKey),
        }
    }
}

impl PartialEq for ApiKey {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

/// Where the API is: the part before `/api/`. It may have a path, and a trailing slash makes no difference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaseUrl(Url);

impl BaseUrl {
    /// The URL of a route, with each segment escaped. `None` if a segment would vanish and so name another route.
    pub(crate) fn route(&self, segments: &[&str]) -> Option<Url> {
        if segments.iter().any(|segment| matches!(*segment, "" | "." | "..") || segment.contains(['\t', '\n', '\r'])) {
            return None;
        }
        let mut url = self.0.clone();
        url.path_segments_mut().ok()?.pop_if_empty().push("api").extend(segments);
        Some(url)
    }
}

impl FromStr for BaseUrl {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let url = Url::parse(text.trim().trim_end_matches('/')).map_err(|_| SetupError::MalformedUrl)?;
        let has_extras =
            !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some();
        if has_extras || !matches!(url.scheme(), "http" | "https") {
            return Err(SetupError::MalformedUrl);
        }
        Ok(Self(url))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}
