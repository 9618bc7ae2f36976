//! The gateway's end of `kubectl lizard port-forward`. It is no route of Lizard's.
//!
//! The API server's proxy drops headers and rewrites pages, but leaves an upgraded connection alone. So the plugin sends
//! the bytes of each local connection through one, and here they are served as HTTP.

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, StatusCode, Uri, header, uri::Authority};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioTimer;
use lizard_crds::SandboxSession;
use tokio::sync::OnceCell;

use super::{
    endpoint::Reply,
    request::{PortPath, Request},
};
use crate::{
    proxy::{ApiError, PortServer, Upload},
    service::{Call, KeepAwake, Service},
    upstream::Account,
};

/// A connection with no request is closed after this long, and then no longer keeps the sandbox awake.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

struct Forwarder {
    service: Arc<Service>,
    call: Call,
    target: PortPath,
    account: Arc<Account>,
    keep_awake: KeepAwake,
    stall_timeout: Duration,
    /// Looked up at the first request. The connection with which the plugin keeps the sandbox awake has none.
    server: OnceCell<PortServer>,
}

pub async fn open(service: Arc<Service>, call: Call, request: Request<PortPath>) -> Reply {
    let Request { target, head, body } = request;
    let protocol = SandboxSession::PORT_FORWARD_PROTOCOL;
    if head.headers.get(header::UPGRADE).is_none_or(|asked| asked != protocol) {
        return Err(ApiError::new(
            400,
            format!("This route is for kubectl lizard port-forward: upgrade to {protocol}"),
        ));
    }
    let connection = service.sandboxes.connect(&call, &target.sandbox).await?;
    let (account, keep_awake, stall_timeout) = (connection.account, connection.keep_awake, body.stall_timeout());
    let (tasks, session_ended) = (call.tasks().clone(), call.session_ended());
    let forwarder = Forwarder { service, call, target, account, keep_awake, stall_timeout, server: OnceCell::new() };
    let forwarder = Arc::new(forwarder);
    let upgrade = hyper::upgrade::on(http::Request::from_parts(head, ()));
    tasks.spawn(async move {
        let Ok(socket) = upgrade.await else { return };
        let answer = service_fn(move |request| forwarder.clone().answer(request));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(LONGEST_IDLE);
        tokio::select! {
            _ = builder.serve_connection(socket, answer).with_upgrades() => {}
            () = session_ended => {}
        }
    });
    let headers = [(header::CONNECTION, "Upgrade"), (header::UPGRADE, protocol)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}

impl Forwarder {
    async fn answer(self: Arc<Self>, request: http::Request<Incoming>) -> Result<Response, Infallible> {
        let request = request.map(|body| Upload::new(Body::new(body), self.stall_timeout));
        let mut response = self.forward(request).await.into_response();
        // Lizard answers so for a sandbox that has been replaced or resumed. The next connection looks it up again.
        if matches!(response.status().as_u16(), 403 | 404 | 500..) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    async fn forward(&self, request: http::Request<Upload>) -> Reply {
        let origin = local_origin(request.headers())?;
        let server = self.server.get_or_try_init(|| self.find_server()).await?;
        let cut_off = self.keep_awake.clone().until(self.call.session_ended());
        server.forward(request, &origin, self.call.tasks(), cut_off).await
    }

    async fn find_server(&self) -> Result<PortServer, ApiError> {
        let exposure = self.service.ports.expose(&self.call, &self.target.sandbox, self.target.port).await?;
        self.account.port_server(exposure).ok_or_else(|| ApiError::new(502, "Lizard gave no usable URL for the port"))
    }
}

/// The URL that a request was sent to. A web page can be led to loopback too, but it then comes with its own name as
/// the `Origin`, or, if that name has been pointed at loopback, as the `Host`.
fn local_origin(headers: &HeaderMap) -> Result<String, ApiError> {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(|host| is_local(host.host())) else {
        return Err(ApiError::new(403, "The Host is not this machine: call the port as 127.0.0.1 or localhost"));
    };
    let is_local_page =
        |page: &HeaderValue| Uri::try_from(page.as_bytes()).is_ok_and(|page| page.host().is_some_and(is_local));
    let is_own_page = headers.get("sec-fetch-site").is_some_and(|site| site == "same-origin");
    if !is_own_page && !headers.get(header::ORIGIN).is_none_or(is_local_page) {
        return Err(ApiError::new(403, "A forwarded port serves only the pages of this machine: open it as localhost"));
    }
    Ok(format!("http://{host}"))
}

fn is_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
