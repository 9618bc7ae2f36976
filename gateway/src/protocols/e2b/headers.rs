//! What the SDKs say in headers, and which of those the sidecar passes on.

use std::{collections::BTreeMap, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, Request, header};
use lizard_crds::SandboxSession;

use super::{
    error::{E2bError, SHOULD_RETRY},
    tokens,
};
use crate::auth::Credential;

const API_KEY: &str = "x-api-key";
const SANDBOX_ID: &str = "e2b-sandbox-id";
const ACCESS_TOKEN: &str = "x-access-token";
const TIMEOUT: &str = "connect-timeout-ms";
const KEEPALIVE: &str = "keepalive-ping-interval";
const SDK_VERSION: &str = "package_version";
const METADATA_PREFIX: &str = "x-metadata-";
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// Where the sidecar puts an `Authorization: Basic`, since it needs that header for the pod's token.
const GUEST_AUTHORIZATION: &str = "x-guest-authorization";
pub const NEXT_TOKEN: HeaderName = HeaderName::from_static("x-next-token");

/// Those of a reply that only this protocol has.
pub const REPLY_HEADERS: [HeaderName; 2] = [NEXT_TOKEN, SHOULD_RETRY];

/// Also for a caller that asks for none, since the sidecar gives up on a stream that is silent for minutes.
const LONGEST_SILENCE: Duration = Duration::from_secs(50);
/// SDKs before this version ask for memory to be kept whether or not their caller has.
const FIRST_EXPLICIT_SDK: (u32, u32) = (2, 62);

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|text| !text.is_empty())
}

/// Those that the sidecar passes on for this protocol. No key of the caller's is among them.
pub fn forwarded_headers(headers: &HeaderMap) -> HeaderMap {
    let listed = [TIMEOUT, KEEPALIVE, SDK_VERSION, IDEMPOTENCY_KEY, "content-encoding"];
    let is_passed = |name: &HeaderName| listed.contains(&name.as_str()) || name.as_str().starts_with(METADATA_PREFIX);
    let passed = headers.iter().filter(|(name, _)| is_passed(name));
    let mut passed: HeaderMap = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
    if let Some(Ok(sandbox)) = sandbox(headers).map(str::parse) {
        passed.insert(SANDBOX_ID, sandbox);
    }
    if let Some(basic) = headers.get(header::AUTHORIZATION).filter(|value| value.as_bytes().starts_with(b"Basic ")) {
        passed.insert(GUEST_AUTHORIZATION, basic.clone());
    }
    passed
}

/// Whether a call into a sandbox, which has no key, is one that only the SDK could have made. No fetched URL has these headers, and
/// the gateway serves a URL without them only if its signature is right.
pub fn is_sdk_call<B>(request: &Request<B>) -> bool {
    let mut parameters = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let is_signed = request.uri().path() == "/files" && parameters.any(|(name, _)| name == "signature");
    sandbox(request.headers()).is_some() || is_signed
}

/// No one header is on the calls of every SDK.
pub fn sandbox(headers: &HeaderMap) -> Option<&str> {
    text(headers, SANDBOX_ID).or_else(|| tokens::sandbox_in(text(headers, ACCESS_TOKEN)?))
}

/// The key that the caller has given to its SDK. A call through the sidecar has none.
pub fn key(headers: &HeaderMap) -> Option<&str> {
    text(headers, API_KEY).or_else(|| tokens::key_in(text(headers, ACCESS_TOKEN)?))
}

pub fn guest_user(headers: &HeaderMap) -> Result<Option<String>, E2bError> {
    let basic = |name| text(headers, name)?.strip_prefix("Basic ");
    let Some(encoded) = basic(GUEST_AUTHORIZATION).or_else(|| basic("authorization")) else { return Ok(None) };
    let decoded = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let decoded =
        decoded.ok_or_else(|| E2bError::new(400, "Authorization is not valid: write a user's name in base64"))?;
    Ok(decoded.split(':').next().map(str::to_owned))
}

pub fn remove_guest_user(headers: &mut HeaderMap) {
    headers.remove(GUEST_AUTHORIZATION);
    headers.remove(header::AUTHORIZATION);
}

/// How long a stream, and the command that it starts, may last.
pub fn timeout(headers: &HeaderMap) -> Result<Option<Duration>, E2bError> {
    let Some(value) = text(headers, TIMEOUT) else { return Ok(None) };
    match value.parse::<u64>() {
        Ok(0) => Ok(None),
        // Connect allows ten digits.
        Ok(milliseconds @ ..10_000_000_000) => Ok(Some(Duration::from_millis(milliseconds))),
        _ => Err(E2bError::new(400, "Connect-Timeout-Ms is not valid: write a whole number of at most ten digits")),
    }
}

pub fn keepalive_interval(headers: &HeaderMap) -> Duration {
    let asked = text(headers, KEEPALIVE).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
    asked.unwrap_or(LONGEST_SILENCE).clamp(Duration::from_secs(1), LONGEST_SILENCE)
}

pub fn file_metadata(headers: &HeaderMap) -> BTreeMap<String, String> {
    let entries = headers.iter().filter_map(|(name, value)| {
        Some((
            name.as_str().strip_prefix(METADATA_PREFIX)?.to_owned(),
            String::from_utf8_lossy(value.as_bytes()).into(),
        ))
    });
    entries.collect()
}

/// Refuses to pause without memory where the caller has asked for it to be kept.
pub fn refuse_memory(headers: &HeaderMap, keeps_memory: Option<bool>) -> Result<(), E2bError> {
    let mut numbers = text(headers, SDK_VERSION).unwrap_or_default().split('.').map(|number| number.parse().ok());
    let version: Option<(u32, u32)> = numbers.next().flatten().zip(numbers.next().flatten());
    if keeps_memory == Some(true) && version.is_none_or(|version| version >= FIRST_EXPLICIT_SDK) {
        return Err(E2bError::unsupported(
            "Lizard keeps a sandbox's files, and not its memory or its processes",
            "ask for the mode \"filesystem\", or for none, and start your programs again afterwards",
        ));
    }
    Ok(())
}

/// The headers that may say who is calling.
pub struct Credentials {
    session: Option<String>,
    token: Option<String>,
}

impl Credentials {
    pub fn of(headers: &HeaderMap) -> Self {
        let bearer = || text(headers, "authorization")?.strip_prefix("Bearer ");
        let session = text(headers, SandboxSession::HEADER);
        Self { session: session.map(str::to_owned), token: key(headers).or_else(bearer).map(str::to_owned) }
    }

    pub fn best(&self) -> Credential<'_> {
        match (&self.session, &self.token) {
            (Some(token), _) => Credential::SessionToken(token),
            (None, Some(token)) => Credential::ServiceAccountToken(token),
            (None, None) => Credential::Missing,
        }
    }
}
