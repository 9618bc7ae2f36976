//! Passes one call on to the gateway, with the pod's token in place of the SDK's key.

use std::{error::Error, io, time::Duration};

use axum::{
    body::{Body, Bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};
use reqwest::RequestBuilder;
use rustls::CertificateError;
use tokio_util::task::TaskTracker;

use super::guard;
use crate::{
    protocols::{
        e2b::{self, E2bApi},
        mcp::{self, McpApi, OpenCalls},
    },
    proxy::{self, ApiError, Reloadable, SendError, Upload, WEBSOCKET_HEADERS, copy_headers},
};

pub struct Forwarder {
    /// Without a slash at its end.
    pub gateway_url: String,
    pub token: Reloadable<HeaderValue>,
    pub client: Reloadable<reqwest::Client>,
    pub stall_timeout: Duration,
    pub tasks: TaskTracker,
    pub mcp_calls: OpenCalls,
}

impl Forwarder {
    /// An error of the sidecar's own has the shape of the protocol that was called.
    pub async fn answer(&self, request: Request) -> Response {
        let uri = request.uri().clone();
        match self.forward(request).await {
            Err(error) if E2bApi::claims(&uri) => E2bApi::refusal(&uri, error),
            reply => reply.into_response(),
        }
    }

    async fn forward(&self, request: Request) -> Result<Response, ApiError> {
        let mut request = request.map(|body| Upload::new(body, self.stall_timeout));
        guard::admit(&request).inspect_err(|error| tracing::warn!(why = error.message, "refused a call"))?;
        let path = request.uri().path();
        let url = reqwest::Url::parse(&format!("{}{path}", self.gateway_url)).ok();
        // Parsing resolves `..`, and the gateway would then judge another call than the one that was made.
        let mut url = url
            .filter(|url| path.starts_with('/') && url.as_str().strip_prefix(&self.gateway_url) == Some(path))
            .ok_or_else(|| ApiError::new(400, "The path is not in its plain form: write it without dots or escapes"))?;
        url.set_query(request.uri().query());

        let mut headers = copy_headers(request.headers(), &[header::ACCEPT, header::CONTENT_TYPE]);
        if request.headers().contains_key(header::SEC_WEBSOCKET_KEY) {
            headers.extend(copy_headers(request.headers(), &WEBSOCKET_HEADERS));
        }
        if E2bApi::claims(request.uri()) {
            headers.extend(e2b::forwarded_headers(request.headers()));
        }
        headers.insert(header::AUTHORIZATION, self.token.current());
        let outgoing = self.client.current().request(request.method().clone(), url).headers(headers);
        if McpApi::claims(&request) {
            return self.forward_mcp(request, outgoing).await;
        }
        let caller = hyper::upgrade::on(&mut request);
        let reply = request.into_body().send(outgoing).await.map_err(explain)?;

        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(proxy::tunnel(caller, reply, self.stall_timeout, &self.tasks, std::future::pending()));
        }
        let names = [header::CONTENT_TYPE, header::CONTENT_LENGTH, header::CACHE_CONTROL, header::RETRY_AFTER];
        let (status, mut headers) = (reply.status(), copy_headers(reply.headers(), &names));
        headers.extend(copy_headers(reply.headers(), &e2b::REPLY_HEADERS));
        Ok((status, headers, Body::from_stream(proxy::download(reply))).into_response())
    }

    /// A message is read whole, since it may cancel an earlier call. The gateway takes the hang-up for that as a cancel.
    async fn forward_mcp(&self, request: Request<Upload>, mut outgoing: RequestBuilder) -> Result<Response, ApiError> {
        let (head, body) = request.into_parts();
        let message = Bytes::from(body.collect(mcp::LARGEST_MESSAGE).await?);
        for name in mcp::REQUEST_HEADERS {
            outgoing = head.headers.get_all(name).iter().fold(outgoing, |outgoing, value| outgoing.header(name, value));
        }
        let answer = async {
            let reply = match outgoing.body(message.clone()).send().await {
                Ok(reply) => reply,
                Err(error) => return explain(SendError::Peer(error)).into_response(),
            };
            let (status, headers) = (reply.status(), copy_headers(reply.headers(), &mcp::REPLY_HEADERS));
            (status, headers, Body::from_stream(proxy::download(reply))).into_response()
        };
        Ok(self.mcp_calls.serve(&head.headers, &message, answer).await)
    }
}

/// Adds the remedy if the gateway's CA is not trusted, of which rustls says only `UnknownIssuer`.
fn explain(error: SendError) -> ApiError {
    let is_untrusted = matches!(&error, SendError::Peer(error) if is_unknown_issuer(error));
    let mut error = error.into_api_error("the gateway");
    if is_untrusted {
        error.message +=
            ". Name the ca.crt of the ConfigMap lizard-gateway-ca in the sidecar's LIZARD_OPERATOR_GATEWAY_CA";
    }
    error
}

fn is_unknown_issuer(error: &(dyn Error + 'static)) -> bool {
    if let Some(error) = error.downcast_ref::<rustls::Error>() {
        return *error == rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer);
    }
    match error.downcast_ref::<io::Error>() {
        // The `source` of an `io::Error` skips the error that it wraps.
        Some(error) => error.get_ref().is_some_and(|inner| is_unknown_issuer(inner)),
        None => error.source().is_some_and(is_unknown_issuer),
    }
}
