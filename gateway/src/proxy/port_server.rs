//! Passing a visitor's request on to a server in a sandbox, through the host that Lizard has for its port.
//!
//! Only the path and the query of the destination come from the request. Lizard's token goes out in a header that Lizard
//! removes, and no header of the reply that has it is passed back.

use std::io;

use axum::{body::Body, response::Response};
use futures::{TryStreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode, header};
use lizard_client::Exposure;
use secrecy::{ExposeSecret, SecretString};
use tokio_util::task::TaskTracker;
use url::Url;

use super::{
    api_error::ApiError,
    credentials::{name_of, remove_mentions, take_cookie, take_parameter},
    stream::{download, tunnel},
    upload::Upload,
};

const LIZARD_HEADER: &str = "x-lizard-access-token";
const LIZARD_PARAMETER: &str = "lizard_token";
const LIZARD_COOKIE: &str = "lizard_access";
/// These describe one connection, and not the message.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// The server sees Lizard's host, and may write that into these.
const WITH_URLS: [HeaderName; 4] = [header::LOCATION, header::CONTENT_LOCATION, header::REFRESH, header::LINK];

/// One published port of one sandbox.
pub struct PortServer {
    http: reqwest::Client,
    /// Where to connect.
    url: Url,
    /// Lizard's host for the port.
    host: String,
    token: SecretString,
}

impl PortServer {
    /// `api_url` is that of the Lizard which gave `exposure`. `None` if that is of no use.
    pub fn new(http: reqwest::Client, api_url: &str, exposure: Exposure) -> Option<Self> {
        let published = Url::parse(&exposure.url).ok()?;
        // The emulator's hosts end so. They mean its own machine, which need not be this one.
        let is_local = published.host_str()?.ends_with(".localhost");
        let url = if is_local { Url::parse(api_url).ok()? } else { published };
        let host = exposure.url.split_once("://")?.1.to_owned();
        Some(Self { http, url, host, token: exposure.token })
    }

    /// `origin` is the URL under which the visitor knows the port. The reply, or the WebSocket, breaks off when
    /// `cut_off` comes, and keeps `cut_off` for as long as it lasts.
    pub async fn forward(
        &self,
        mut request: Request<Upload>,
        origin: &str,
        tasks: &TaskTracker,
        cut_off: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Response, ApiError> {
        if !request.uri().path().starts_with('/') {
            return Err(ApiError::new(400, "Ask for a path that begins with a slash"));
        }
        let visitor = hyper::upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        take_parameter(&mut head.uri, LIZARD_PARAMETER);
        let mut url = self.url.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let is_websocket = asks_for_websocket(&head.headers);
        let headers = self.request_headers(head.headers, origin);
        let headers = headers.ok_or_else(|| ApiError::new(502, "Lizard's host or token for this port is not valid"))?;

        let stall_timeout = body.stall_timeout();
        let sent = body.without_limit().send(self.http.request(head.method, url).headers(headers)).await;
        let reply = sent.map_err(|error| error.into_api_error("the sandbox"))?;
        let (status, mut headers) = (reply.status(), self.reply_headers(reply.headers().clone(), origin));
        let mut response = match status {
            StatusCode::SWITCHING_PROTOCOLS if is_websocket => {
                upgrade_to_websocket(&mut headers);
                tunnel(visitor, reply, stall_timeout, tasks, cut_off)
            }
            _ if status.is_informational() => {
                return Err(ApiError::new(502, "The server switched to a protocol that was not asked for"));
            }
            _ => Response::new(body_until(reply, cut_off)),
        };
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }

    fn request_headers(&self, mut headers: HeaderMap, origin: &str) -> Option<HeaderMap> {
        let is_websocket = asks_for_websocket(&headers);
        remove_hop_by_hop(&mut headers);
        if is_websocket {
            upgrade_to_websocket(&mut headers);
        }
        // `Upload` writes the length of a body that there is.
        if headers.get(header::CONTENT_LENGTH).is_some_and(|length| length != "0") {
            headers.remove(header::CONTENT_LENGTH);
        }
        take_cookie(&mut headers, LIZARD_COOKIE);
        headers.remove(header::FORWARDED);

        let (scheme, host) = origin.split_once("://")?;
        let mut token = HeaderValue::from_str(self.token.expose_secret()).ok()?;
        token.set_sensitive(true);
        headers.insert(LIZARD_HEADER, token);
        headers.insert(header::HOST, self.host.parse().ok()?);
        headers.insert("x-forwarded-host", host.parse().ok()?);
        headers.insert("x-forwarded-proto", scheme.parse().ok()?);
        Some(headers)
    }

    fn reply_headers(&self, mut headers: HeaderMap, origin: &str) -> HeaderMap {
        remove_hop_by_hop(&mut headers);
        remove_mentions(&mut headers, self.token.expose_secret());
        let pass_on = |(name, value): (&HeaderName, &HeaderValue)| {
            let value = match value.to_str() {
                _ if name == header::SET_COOKIE => host_only(value)?,
                Ok(text) if WITH_URLS.contains(name) => {
                    let [secure, plain] = ["https", "http"].map(|scheme| format!("{scheme}://{}", self.host));
                    text.replace(&secure, origin).replace(&plain, origin).parse().ok()?
                }
                _ => value.clone(),
            };
            Some((name.clone(), value))
        };
        headers.iter().filter_map(pass_on).collect()
    }
}

pub fn asks_for_websocket(headers: &HeaderMap) -> bool {
    headers.get(header::UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

fn upgrade_to_websocket(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    // The length of a chunked message says nothing.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|names| names.to_str().ok());
    let listed: Vec<_> = listed.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// The cookie without its `Domain`, by which it would reach the routes of other tenants. `None` if it is Lizard's.
fn host_only(cookie: &HeaderValue) -> Option<HeaderValue> {
    let mut parts = cookie.as_bytes().split(|byte| *byte == b';');
    let pair = parts.next().filter(|pair| name_of(pair) != LIZARD_COOKIE.as_bytes())?;
    let attributes = parts.filter(|attribute| !name_of(attribute).eq_ignore_ascii_case(b"domain"));
    HeaderValue::from_bytes(&std::iter::once(pair).chain(attributes).collect::<Vec<_>>().join(&b';')).ok()
}

/// A body that `cut_off` ends with an error, so that it cannot be taken for a whole one.
fn body_until(reply: reqwest::Response, cut_off: impl Future<Output = ()> + Send + 'static) -> Body {
    let state = (Box::pin(download(reply)), Box::pin(cut_off));
    Body::from_stream(stream::try_unfold(state, |(mut chunks, mut cut_off)| async {
        let chunk = tokio::select! {
            biased;
            () = &mut cut_off => return Err(io::Error::other("the visitor's access ended")),
            chunk = chunks.try_next() => chunk.map_err(io::Error::other)?,
        };
        Ok(chunk.map(|chunk| (chunk, (chunks, cut_off))))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(url: &str) -> PortServer {
        let secret = || "lizards-token".into();
        let exposure = Exposure { hostname: String::new(), url: url.into(), url_with_token: secret(), token: secret() };
        PortServer::new(crate::proxy::client().tls_certs_only([]).build().unwrap(), "http://api", exposure).unwrap()
    }

    #[test]
    fn only_a_local_host_is_reached_at_the_address_of_the_api() {
        for (url, address) in [("https://a-80.example.com", "a-80.example.com"), ("http://a-80.localhost:1", "api")] {
            assert_eq!(server(url).url.host_str(), Some(address));
        }
    }

    #[test]
    fn a_reply_names_neither_lizards_host_nor_its_token() {
        for (name, sent, passed_on) in [
            ("location", "https://a-80.example.com/next?a=b", Some("https://web.test/next?a=b")),
            ("location", "http://a-80.example.com/", Some("https://web.test/")),
            ("location", "https://elsewhere.test/", Some("https://elsewhere.test/")),
            ("location", "/?lizard_token=lizards-token", None),
            ("x-debug", "lizards-token", None),
            ("set-cookie", "lizard_access=signed; Path=/", None),
            ("set-cookie", "domain=1; DOMAIN =test; Secure", Some("domain=1; Secure")),
            ("keep-alive", "timeout=5", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), sent.parse().unwrap())]);
            let headers = server("https://a-80.example.com").reply_headers(headers, "https://web.test");
            assert_eq!(headers.get(name).map(|value| value.to_str().unwrap()), passed_on, "{name}: {sent}");
        }
    }
}
