//! `/mcp`: Streamable HTTP. Every reply is one JSON message, since some clients take only small events.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, Bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{
    cancel::{OpenCalls, SESSION_ID},
    server::McpServer,
};
use crate::{
    auth::Credential,
    proxy::{ApiError, Upload},
    service::{Operation, Service},
};

/// More than a model writes, and room for a file of 6 MiB as base64.
pub const LARGEST_MESSAGE: u64 = 8 << 20;

/// The headers of this protocol, which the sidecar passes on.
pub const REQUEST_HEADERS: [&str; 3] = ["mcp-protocol-version", "mcp-method", "mcp-name"];
pub const REPLY_HEADERS: [HeaderName; 4] =
    [header::CONTENT_TYPE, header::CONTENT_LENGTH, header::ALLOW, header::WWW_AUTHENTICATE];

/// JSON-RPC leaves this code to servers.
const SERVER_ERROR: i32 = -32000;

pub struct McpApi {
    service: Arc<Service>,
    open_calls: Arc<OpenCalls>,
    stall_timeout: Duration,
}

impl McpApi {
    pub fn new(service: Arc<Service>, stall_timeout: Duration) -> Self {
        Self { service, open_calls: Arc::default(), stall_timeout }
    }

    pub fn claims<B>(request: &Request<B>) -> bool {
        matches!(request.uri().path(), "/mcp" | "/mcp/")
    }

    /// The body is read only once the caller is authenticated.
    pub fn answer(&self, request: Request) -> impl Future<Output = Response> + Send + use<> {
        let (service, open_calls) = (self.service.clone(), self.open_calls.clone());
        let (mut head, body) = request.into_parts();
        let body = Upload::new(body, self.stall_timeout);
        async move {
            let headers = head.headers.clone();
            head.headers.remove(SESSION_ID);
            let token = token(&headers);
            let server = McpServer::new(service.clone(), token, CancellationToken::new());
            let handle = |_| async {
                if headers.contains_key(header::ORIGIN) {
                    return Err(ApiError::new(403, "The gateway does not serve web pages: send no Origin header"));
                }
                let message = Bytes::from(body.collect(LARGEST_MESSAGE).await?);
                let answer = dispatch(server, Request::from_parts(head, Body::from(message.clone())));
                Ok(open_calls.serve(&headers, &message, answer).await)
            };
            service
                .serve(Operation::Mcp, None, Credential::ServiceAccountToken(token), handle)
                .await
                .unwrap_or_else(refusal)
        }
    }
}

fn token(headers: &HeaderMap) -> &str {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    text("x-api-key").or_else(|| text("authorization")?.strip_prefix("Bearer ")).unwrap_or_default()
}

async fn dispatch(server: McpServer, request: Request) -> Response {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_MESSAGE as usize)
        // The gateway goes by many names, and a web page has no token. What lends a caller one checks the Host itself.
        .disable_allowed_hosts();
    let transport =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    transport.handle(request).await.map(Body::new)
}

/// The request has not been read, so the error has no id.
fn refusal(error: ApiError) -> Response {
    let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_GATEWAY);
    let body = json!({"jsonrpc": "2.0", "id": null, "error": {"code": SERVER_ERROR, "message": error.message}});
    let mut response = (status, Json(body)).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
