//! A call as it arrived, and typed access to its parts.

use std::collections::HashMap;

use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Refusal;
use super::route::Route;
use crate::control::Operation;

/// Room for 256 variables of 32 KB, the most that a create is known to carry.
const BODY_LIMIT_MIB: usize = 16;
/// Lizard takes about 150 MB.
const FILE_BODY_LIMIT_MIB: usize = 144;

pub struct Request {
    pub route: Route,
    head: Parts,
    /// Unset if it was too large, or broke off.
    body: Option<Bytes>,
    /// Unset unless the body is a JSON object.
    fields: Option<Map<String, Value>>,
    /// The body of traffic to a port, which is passed on unread.
    stream: Mutex<Body>,
}

impl Request {
    pub async fn read(request: axum::extract::Request, route: Route) -> Self {
        let (head, body) = request.into_parts();
        if route.operation == Operation::PortTraffic {
            return Self { route, head, body: Some(Bytes::new()), fields: None, stream: Mutex::new(body) };
        }
        let body = axum::body::to_bytes(body, body_limit_mib(&route) << 20).await.ok();
        let fields = body.as_deref().and_then(|body| serde_json::from_slice(body).ok());
        let mut request = Self { route, head, body, fields, stream: Mutex::default() };
        if request.route.operation == Operation::OpenTerminal
            && let Some(id) = request.query("id")
        {
            request.route.add_param("sandbox", id);
        }
        request
    }

    /// The checks that come before every handler.
    pub fn admit(&self, key: &str) -> Result<(), Refusal> {
        // These two turn strangers away in their own manner.
        if ![Operation::OpenTerminal, Operation::PortTraffic].contains(&self.route.operation) {
            self.check_key(key)?;
        }
        if self.body.is_none() {
            let message = format!("The body is incomplete, or larger than {} MiB", body_limit_mib(&self.route));
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        Ok(())
    }

    pub fn check_key(&self, key: &str) -> Result<(), Refusal> {
        let is_right = bears_key(&self.head.headers, key);
        is_right.then_some(()).ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "Unauthorized"))
    }

    pub fn head(&self) -> &Parts {
        &self.head
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub fn has_body(&self) -> bool {
        self.body.as_ref().is_some_and(|body| !body.is_empty())
    }

    pub fn take_stream(&self) -> Body {
        std::mem::take(&mut self.stream.lock())
    }

    /// A field of the body. As at Lizard, it may be left out, but `null` is refused.
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let fields = self.fields.as_ref().ok_or_else(|| Refusal::invalid("The body must be a JSON object"))?;
        let value = fields.get(name).map(T::deserialize).transpose();
        value.map_err(|error| Refusal::invalid(format!("Invalid {name}: {error}")))
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, Refusal> {
        self.optional(name)?.ok_or_else(|| Refusal::invalid(format!("{name} is required")))
    }

    pub fn query(&self, name: &str) -> Option<String> {
        Query::<HashMap<String, String>>::try_from_uri(&self.head.uri).ok()?.remove(name)
    }

    /// The method and path.
    pub fn line(&self) -> String {
        format!("{} {}", self.head.method, self.head.uri.path())
    }

    /// All of it as text, secrets included.
    pub fn transcript(&self) -> String {
        let text = String::from_utf8_lossy;
        let headers = self.head.headers.iter().map(|(name, value)| format!("{name}: {}", text(value.as_bytes())));
        let headers = headers.collect::<Vec<_>>().join(", ");
        format!("{} with headers [{headers}] and body {}", self.line(), text(self.body.as_deref().unwrap_or_default()))
    }
}

fn body_limit_mib(route: &Route) -> usize {
    if route.operation == Operation::WriteFile { FILE_BODY_LIMIT_MIB } else { BODY_LIMIT_MIB }
}

/// Lizard takes the key in either header.
pub fn bears_key(headers: &HeaderMap, key: &str) -> bool {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    header("x-api-key") == Some(key)
        || header("authorization").and_then(|value| value.strip_prefix("Bearer ")) == Some(key)
}
