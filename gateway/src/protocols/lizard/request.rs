//! Reading a request: what its URL names, its query, and its JSON body.

use http::{Uri, request::Parts};
use serde::de::DeserializeOwned;

use crate::{
    proxy::{ApiError, Upload},
    service::{is_plain_name, not_a_plain_name},
};

/// What a Secret holds, which is where the bulk of a create goes.
const LARGEST_JSON: u64 = 1 << 20;

pub struct Request<T = ()> {
    pub target: T,
    pub head: Parts,
    pub body: Upload,
}

/// What a route's URL names. Each name has only letters, digits, `-`, `_` and `.`.
///
/// Names are taken by their place in the path, since a sandbox may be called like a fixed part of another route.
pub trait Target: Sized + Send + 'static {
    /// After an error, the request counts as one for no route.
    fn parse(uri: &Uri) -> Result<Self, ApiError>;

    /// The sandbox that it names, for the audit log.
    fn sandbox(&self) -> Option<&str> {
        None
    }
}

impl Target for () {
    fn parse(_: &Uri) -> Result<Self, ApiError> {
        Ok(())
    }
}

/// `/api/sandboxes/{sandbox}`, and the paths below it.
pub struct SandboxPath {
    pub sandbox: String,
}

impl Target for SandboxPath {
    fn parse(uri: &Uri) -> Result<Self, ApiError> {
        Ok(Self { sandbox: segments(uri).nth(2).unwrap_or_default().to_owned() })
    }

    fn sandbox(&self) -> Option<&str> {
        Some(&self.sandbox)
    }
}

/// `/api/sandboxes/{sandbox}/expose/{port}`.
pub struct PortPath {
    pub sandbox: String,
    pub port: u16,
}

impl Target for PortPath {
    fn parse(uri: &Uri) -> Result<Self, ApiError> {
        match segments(uri).last().unwrap_or_default().parse() {
            Ok(port @ 1..) => Ok(Self { sandbox: SandboxPath::parse(uri)?.sandbox, port }),
            _ => Err(ApiError::new(400, "Write a port from 1 to 65535")),
        }
    }

    fn sandbox(&self) -> Option<&str> {
        Some(&self.sandbox)
    }
}

/// `?id={sandbox}`.
pub struct SandboxQuery {
    pub sandbox: String,
}

impl Target for SandboxQuery {
    fn parse(uri: &Uri) -> Result<Self, ApiError> {
        match query(uri, &["id"])?.pop() {
            Some((_, sandbox)) if is_plain_name(&sandbox) => Ok(Self { sandbox }),
            _ => Err(not_a_plain_name("The parameter id").into()),
        }
    }

    fn sandbox(&self) -> Option<&str> {
        Some(&self.sandbox)
    }
}

/// A path that ends with the id of a volume or a snapshot.
pub struct IdPath {
    pub id: String,
}

impl Target for IdPath {
    fn parse(uri: &Uri) -> Result<Self, ApiError> {
        Ok(Self { id: segments(uri).last().unwrap_or_default().to_owned() })
    }
}

/// The parts of the path, not decoded.
pub fn segments(uri: &Uri) -> impl Iterator<Item = &str> {
    uri.path().trim_start_matches('/').split('/')
}

/// The query, decoded, if it has only these parameters.
pub fn query(uri: &Uri, allowed: &[&str]) -> Result<Vec<(String, String)>, ApiError> {
    let pairs: Vec<_> = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    match pairs.iter().find(|(name, _)| !allowed.contains(&name.as_str())) {
        Some((name, _)) => Err(ApiError::new(400, format!("This route takes no parameter {name:?}: leave it out"))),
        None => Ok(pairs),
    }
}

/// A body that is a JSON object. No body reads as `{}`.
pub async fn read_json<T: DeserializeOwned>(body: Upload) -> Result<T, ApiError> {
    body.json(LARGEST_JSON).await
}
