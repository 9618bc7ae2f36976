//! Calls that act inside a sandbox. Large bodies are streamed both ways, and only a command is ever parsed.

use std::{io, sync::Arc};

use axum::{body::Body, response::IntoResponse};
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, request::Parts};
use lizard_guest::KEEPS_AWAKE;
use serde_json::Value;

use super::{
    endpoint::Reply,
    exit_event,
    request::{Request, SandboxPath, SandboxQuery, query},
};
use crate::{
    proxy::{self, ApiError, SMALL_BODY, SendError, Upload, WEBSOCKET_HEADERS, copy_headers},
    service::{Call, Service, sandboxes::Connection},
    upstream::PreparedRequest,
};

/// Linux gives a program 2 MiB of arguments and variables, which JSON's escapes can make six times as long.
const LARGEST_COMMAND: u64 = 16 << 20;

#[derive(Clone)]
pub struct GuestRoute {
    /// Its name in the audit log and in metrics.
    pub name: &'static str,
    pub method: Method,
    /// What follows the sandbox's id.
    pub path: &'static str,
    /// The parameters that its query may have.
    pub parameters: &'static [&'static str],
}

pub async fn relay(service: Arc<Service>, call: Call, request: Request<SandboxPath>, route: GuestRoute) -> Reply {
    let Request { target, head, body } = request;
    let query = query(&head.uri, route.parameters)?;
    body.check_length()?;
    let connection = service.sandboxes.connect(&call, &target.sandbox).await?;
    let body = if route.path == "exec" && connection.can_sleep { keeping_awake(body).await? } else { body };
    let path = format!("{}/{}", connection.id, route.path);
    let PreparedRequest { builder, key } = connection.account.request(route.method, &path, &query);
    let builder = builder.headers(copy_headers(&head.headers, &[header::ACCEPT, header::CONTENT_TYPE]));
    let reply = body.send(builder).await.map_err(|error| error.into_api_error("Lizard"))?;
    let status = reply.status();
    if !status.is_success() {
        return Err(refusal(&connection, reply, &key).await);
    }

    let mut headers = copy_headers(reply.headers(), &[header::CONTENT_TYPE, header::CONTENT_LENGTH]);
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    let is_events =
        names_event_stream(&head.headers, header::ACCEPT) || names_event_stream(&headers, header::CONTENT_TYPE);
    let is_html = headers.get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"text/html"));
    if is_html && call.has_session() {
        // A session's calls come through the API server's proxy, which rewrites the links in HTML.
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    }
    let is_streamed_command = route.path == "exec" && is_events;
    if !is_streamed_command && reply.content_length().is_some_and(|length| length <= SMALL_BODY) {
        let whole = reply.bytes().await.map_err(|error| SendError::Peer(error).into_api_error("Lizard"))?;
        return Ok((status, headers, Body::from(whole)).into_response());
    }
    let chunks = if is_streamed_command {
        headers.remove(header::CONTENT_LENGTH);
        exit_event::ensure(proxy::download(reply), key).map(Ok).left_stream()
    } else {
        proxy::download(reply).map_err(io::Error::other).right_stream()
    };
    let chunks = connection.keep_awake.during(call.until_session_ends(chunks));
    Ok((status, headers, Body::from_stream(chunks)).into_response())
}

/// The command in `body`, with the variable by which the operator knows what it leaves running. A body of any other
/// shape goes on as it is, for Lizard to refuse.
async fn keeping_awake(body: Upload) -> Result<Upload, ApiError> {
    let stall_timeout = body.stall_timeout();
    let mut bytes = body.collect(LARGEST_COMMAND).await?;
    if let Ok(mut command @ Value::Object(_)) = serde_json::from_slice(&bytes)
        && let envs @ (Value::Null | Value::Object(_)) = &mut command["envs"]
        && envs.get(KEEPS_AWAKE).is_none()
    {
        envs[KEEPS_AWAKE] = "1".into();
        bytes = command.to_string().into_bytes();
    }
    Ok(Upload::new(bytes.into(), stall_timeout))
}

pub async fn terminal_by_path(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    terminal(&service, &call, &request.target.sandbox, request.head, request.body).await
}

pub async fn terminal_by_query(service: Arc<Service>, call: Call, request: Request<SandboxQuery>) -> Reply {
    terminal(&service, &call, &request.target.sandbox, request.head, request.body).await
}

async fn terminal(service: &Service, call: &Call, sandbox: &str, head: Parts, body: Upload) -> Reply {
    let upgrade = head.headers.get(header::UPGRADE);
    if !upgrade.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(ApiError::new(400, "The terminal is a WebSocket: connect with a WebSocket client"));
    }
    let connection = service.sandboxes.connect(call, sandbox).await?;
    let query = [("id".to_owned(), connection.id.to_string())];
    let PreparedRequest { builder, key } = connection.account.request(Method::GET, "terminal", &query);
    let builder = builder.headers(copy_headers(&head.headers, &WEBSOCKET_HEADERS));
    let stall_timeout = body.stall_timeout();
    let reply = body.send(builder).await.map_err(|error| error.into_api_error("Lizard"))?;
    if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(refusal(&connection, reply, &key).await);
    }
    let caller = hyper::upgrade::on(http::Request::from_parts(head, ()));
    Ok(proxy::tunnel(caller, reply, stall_timeout, call.tasks(), connection.keep_awake.until(call.session_ended())))
}

/// A reply that is no success may quote the request, so it is rebuilt and not passed on.
async fn refusal(connection: &Connection<'_>, reply: reqwest::Response, key: &lizard_client::ApiKey) -> ApiError {
    let error = connection.account.read_error(reply, key).await;
    connection.explain(error).await.into()
}

fn names_event_stream(headers: &HeaderMap, name: HeaderName) -> bool {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.is_some_and(|value| value.contains("text/event-stream"))
}
