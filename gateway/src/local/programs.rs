//! How a person's programs find the proxy, and how it knows them from whatever else reaches its port.

use std::net::SocketAddr;

use axum::extract::Request;
use http::{HeaderValue, Uri};

use super::key::Key;
use crate::{protocols::e2b, proxy::ApiError, sidecar::guard};

/// A name, and its value. One without a value has to be unset.
pub type Variable = (&'static str, Option<String>);

pub fn variables(address: SocketAddr, key: &Key, namespace: &str) -> Vec<Variable> {
    let (url, key) = (format!("http://{address}"), key.expose());
    // A proxy of the person's network can reach neither this port nor be trusted with the key.
    let others = ["no_proxy", "NO_PROXY"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|hosts| !hosts.is_empty()));
    let no_proxy = match others {
        Some(all) if all == "*" => all,
        Some(others) => format!("{others},{}", address.ip()),
        None => address.ip().to_string(),
    };
    vec![
        ("LIZARD_API_URL", Some(url.clone())),
        ("LIZARD_API_KEY", Some(key.to_owned())),
        ("LIZARD_PROJECT_ID", Some(namespace.to_owned())),
        ("LIZARD_MCP_URL", Some(format!("{url}/mcp"))),
        // Lizard's CLI would prefer it to the key.
        ("LIZARD_TOKEN", None),
        ("E2B_API_URL", Some(url.clone())),
        // Some of the SDKs' calls into a sandbox have no secret of their own.
        ("E2B_SANDBOX_URL", Some(format!("{url}/{key}"))),
        ("E2B_VOLUME_API_URL", Some(format!("{url}/{key}"))),
        ("E2B_API_KEY", Some(key.to_owned())),
        ("E2B_DOMAIN", Some(e2b::NO_DOMAIN.to_owned())),
        // With this the SDKs would skip the create, and call a fixed port.
        ("E2B_DEBUG", None),
        ("NO_PROXY", Some(no_proxy.clone())),
        ("no_proxy", Some(no_proxy)),
    ]
}

/// Refuses what has no key, and web pages as the sidecar does. What passes has the key in `X-API-Key`.
pub fn admit(request: &mut Request, key: &Key) -> Result<(), ApiError> {
    let is_in_access_token = e2b::key(request.headers()).is_some_and(|text| key.is(text.as_bytes()));
    if let Some(uri) = without_key(request.uri(), key) {
        *request.uri_mut() = uri;
    } else if !key.is_in(request.headers()) && !is_in_access_token {
        let message =
            "This is not the key that kubectl lizard proxy has made: take it from LIZARD_API_KEY or E2B_API_KEY";
        return Err(ApiError::new(401, message));
    }
    request
        .headers_mut()
        .extend(HeaderValue::from_str(key.expose()).ok().map(|key| (http::HeaderName::from_static("x-api-key"), key)));
    guard::admit(request)
}

/// The rest of a URL whose path begins with the key, which is how a client that sends no header of ours can have it.
fn without_key(uri: &Uri, key: &Key) -> Option<Uri> {
    let (first, rest) = uri.path_and_query()?.as_str().strip_prefix('/')?.split_once('/')?;
    if key.is(first.as_bytes()) { format!("/{rest}").parse().ok() } else { None }
}
