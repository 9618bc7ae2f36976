//! Tells the pod's own SDK from whatever else can be led to this port.
//!
//! Whoever is let through acts as the pod. A URL that an agent is made to fetch comes with no key. A web page in an
//! agent's browser comes with an `Origin`, or, if its name has been pointed at loopback, with that name as the `Host`.

use std::net::IpAddr;

use http::{HeaderValue, Request, header, uri::Authority};

use crate::{protocols::e2b::E2bApi, proxy::ApiError};

pub fn admit<B>(request: &Request<B>) -> Result<(), ApiError> {
    let headers = request.headers();
    let names_loopback =
        |host: &HeaderValue| Authority::try_from(host.as_bytes()).is_ok_and(|host| is_loopback(host.host()));
    let is_for_us = headers.contains_key(header::HOST)
        && headers.get_all(header::HOST).iter().all(names_loopback)
        && request.uri().host().is_none_or(is_loopback);
    if !is_for_us {
        return Err(ApiError::new(403, "The Host is not this sidecar: call it as 127.0.0.1 or localhost"));
    }
    if headers.contains_key(header::ORIGIN) {
        return Err(ApiError::new(403, "The sidecar does not serve web pages: send no Origin header"));
    }
    // Not `Basic`, which a URL can ask for by naming a user.
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let api_key = headers.get("x-api-key").map(HeaderValue::as_bytes);
    if [api_key, bearer].into_iter().flatten().all(<[u8]>::is_empty) && !E2bApi::is_call_into_sandbox(request) {
        let message = "There is no key: set LIZARD_API_KEY or E2B_API_KEY, or send X-API-Key, with any text";
        return Err(ApiError::new(401, message));
    }
    Ok(())
}

/// Takes a host as a URL has it, with an IPv6 address in brackets.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
