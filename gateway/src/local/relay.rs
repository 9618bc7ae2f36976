//! Stands where Lizard would, and passes each request into a sandbox on to the cluster's gateway.
//!
//! Only this process has its key. It is a listener, so that the service can use the clients that it has for Lizard.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{StatusCode, Uri, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::key::Key;
use crate::{
    proxy::{ApiError, LARGEST_BODY, Upload, WEBSOCKET_HEADERS, copy_headers},
    upstream::Sessions,
};

pub struct Relay {
    pub sessions: Arc<Sessions>,
    pub key: Key,
    pub stall_timeout: Duration,
}

impl Relay {
    pub async fn forward(&self, mut request: Request) -> Result<Response, ApiError> {
        let caller = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let body = Upload::new(body, self.stall_timeout);
        if !self.key.is_in(&head.headers) {
            return Err(ApiError::new(401, "This port is for kubectl lizard itself"));
        }
        let (id, route) = sandbox_and_route(&head.uri).ok_or_else(|| {
            ApiError::new(501, "This call takes the key, which kubectl lizard does not have: make it from a pod")
        })?;
        let mut headers = copy_headers(&head.headers, &[header::ACCEPT, header::CONTENT_TYPE]);
        if head.headers.contains_key(header::SEC_WEBSOCKET_KEY) {
            headers.extend(copy_headers(&head.headers, &WEBSOCKET_HEADERS));
        }
        // kube's client sends only a body that is whole.
        let body = body.collect(LARGEST_BODY).await?;
        let sandbox = self.sessions.find(id).await?;
        let reply = self.sessions.send(&sandbox, head.method.clone(), route, headers, body.into()).await?;

        let status = reply.status();
        if status == StatusCode::SWITCHING_PROTOCOLS {
            let headers = copy_headers(reply.headers(), &WEBSOCKET_HEADERS);
            tokio::spawn(tunnel(caller, hyper::upgrade::on(reply)));
            return Ok((status, headers).into_response());
        }
        let headers = copy_headers(reply.headers(), &[header::CONTENT_TYPE, header::RETRY_AFTER]);
        Ok((status, headers, Body::new(reply.into_body())).into_response())
    }
}

/// The id at Lizard that a URL names, and what follows that, with its query.
fn sandbox_and_route(uri: &Uri) -> Option<(&str, &str)> {
    let rest = uri.path_and_query()?.as_str().strip_prefix("/api/sandboxes/")?;
    match rest.strip_prefix("terminal?id=") {
        Some(id) => Some((id, "terminal")),
        None => rest.split_once('/'),
    }
}

async fn tunnel(caller: OnUpgrade, gateway: OnUpgrade) {
    if let (Ok(caller), Ok(gateway)) = tokio::join!(caller, gateway) {
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(gateway)).await;
    }
}
