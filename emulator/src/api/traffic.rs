//! Traffic to a published port: its token is checked and taken out, and the rest goes to the guest.

use axum::body::Body;
use axum::http::header::{COOKIE, HOST, LOCATION, SET_COOKIE, UPGRADE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Version};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::{Outcome, Refusal, Reply, Request, guest, ports};
use crate::world::{RUNNING, World};

const TOKEN_HEADER: &str = "x-lizard-access-token";
const TOKEN_PARAMETER: &str = "lizard_token=";
const TOKEN_COOKIE: &str = "lizard_access=";
const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

pub fn serve(world: &mut World, request: &Request) -> Outcome {
    let sandbox = world.sandboxes.get(request.route.param("sandbox")).filter(|sandbox| sandbox.status == RUNNING);
    let sandbox = sandbox.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "Sandbox is not running"))?;

    let mut head = request.head().clone();
    let is_right = |tokens: Vec<String>| tokens.contains(&sandbox.token);
    let in_header = head.headers.remove(TOKEN_HEADER).is_some_and(|token| token == sandbox.token);
    let (in_query, in_cookie) = (is_right(take_from_query(&mut head)?), is_right(take_from_cookies(&mut head)));
    if !(in_header || in_query || in_cookie) {
        let message = "Send the sandbox's access token in X-Lizard-Access-Token, or as ?lizard_token=";
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, message));
    }
    let port = request.route.param("port").parse().ok().filter(|port| sandbox.ports.contains(port));
    let port = port.ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, "The port is not published"))?;

    if in_query && head.method == Method::GET && !head.headers.contains_key(UPGRADE) {
        // With the host as the caller wrote it, so that a path such as `//other.example` stays a path.
        let host = request.header(HOST.as_str()).map_or_else(|| ports::hostname(world, sandbox, port), Into::into);
        let cookie =
            format!("{TOKEN_COOKIE}{}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax", sandbox.token);
        return Ok(Reply::raw((
            StatusCode::FOUND,
            [(LOCATION, format!("http://{host}{}", head.uri)), (SET_COOKIE, cookie)],
        )));
    }
    let body = request.take_stream();
    guest::inside(world, request, move |boot| async move {
        let stream = boot.connect(port).await?.ok_or_else(|| bad_gateway(format!("Nothing listens on port {port}")))?;
        forward(stream, head, body).await.map_err(|error| bad_gateway(format!("Port {port} gave no answer: {error}")))
    })
}

fn bad_gateway(message: String) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, message)
}

/// Removes the tokens from the query, and returns them. The rest stays as it was written.
fn take_from_query(head: &mut Parts) -> Result<Vec<String>, Refusal> {
    let pairs = head.uri.query().into_iter().flat_map(|query| query.split('&'));
    let (tokens, others): (Vec<_>, Vec<_>) = pairs.partition(|pair| pair.starts_with(TOKEN_PARAMETER));
    let tokens = tokens.iter().map(|pair| pair[TOKEN_PARAMETER.len()..].into()).collect();
    let target = format!("{}{}{}", head.uri.path(), if others.is_empty() { "" } else { "?" }, others.join("&"));
    head.uri = target.parse().map_err(|_| Refusal::invalid("The path is not valid"))?;
    Ok(tokens)
}

/// Removes the tokens from the cookies, and returns them.
fn take_from_cookies(head: &mut Parts) -> Vec<String> {
    let headers = head.headers.get_all(COOKIE).iter();
    let cookies = headers.flat_map(|header| header.as_bytes().split(|byte| *byte == b';')).map(<[u8]>::trim_ascii);
    let (tokens, others): (Vec<_>, Vec<_>) = cookies.partition(|cookie| cookie.starts_with(TOKEN_COOKIE.as_bytes()));
    let tokens = tokens.iter().map(|cookie| String::from_utf8_lossy(&cookie[TOKEN_COOKIE.len()..]).into()).collect();
    match HeaderValue::from_bytes(&others.join(&b"; "[..])) {
        Ok(others) if !others.is_empty() => head.headers.insert(COOKIE, others),
        _ => head.headers.remove(COOKIE),
    };
    tokens
}

async fn forward(stream: TcpStream, mut head: Parts, body: Body) -> hyper::Result<Reply> {
    let caller = head.extensions.remove::<OnUpgrade>();
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    let mut response = sender.send_request(hyper::Request::from_parts(head, body)).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS
        && let Some(caller) = caller
    {
        let server = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            let (caller, server) = tokio::try_join!(caller, server).ok()?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(server)).await.ok()
        });
    }
    *response.version_mut() = Version::HTTP_11;
    Ok(Reply::raw(response))
}
