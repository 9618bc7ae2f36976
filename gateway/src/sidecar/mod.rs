//! `lizard-operator sidecar`: passes a pod's calls to the gateway, with the pod's current token.
//!
//! The SDK reads its key once, and the kubelet replaces a token every hour or sooner. So the SDK gets any text as its
//! key, and the token is read here, for each call. What the pod may do is for the gateway to decide.

mod guard;

use std::{future::ready, sync::Arc};

use anyhow::{Context as _, ensure};
use axum::{Router, body::Body, response::IntoResponse, routing::get};
use http::{HeaderValue, StatusCode, header};
use lizard_daemon::signals::Signals;
use tokio_util::task::TaskTracker;

use crate::{
    flags,
    proxy::{self, Followed, Refusal, Request, Response, Server, WEBSOCKET_HEADERS, copy_headers},
};

const NEEDS_HTTPS: &str = "This sidecar has a certificate, and serves only HTTPS: write https:// in LIZARD_API_URL";

struct Sidecar {
    /// Without a slash at its end.
    gateway_url: String,
    token: Followed<HeaderValue>,
    client: Followed<reqwest::Client>,
    tasks: TaskTracker,
}

pub async fn run(flags: &flags::Sidecar) -> anyhow::Result<()> {
    let mut signals = Signals::catch().context("cannot catch signals")?;
    ensure!(
        flags.addr.ip().is_loopback(),
        "--addr is not on loopback, so other pods could act as this one: write an address such as 127.0.0.1:8787"
    );
    let gateway_url = flags.gateway_url.to_string();
    let is_https = gateway_url.starts_with("https:");
    let is_local = reqwest::Url::parse(&gateway_url)?.host_str().is_some_and(guard::is_loopback);
    ensure!(
        is_https || is_local || flags.plain_http,
        "--gateway-url is http, so the pod's token, commands and files would cross the network in the clear: write \
         https:// in LIZARD_OPERATOR_GATEWAY_URL, mount the ConfigMap lizard-gateway-ca, and name its ca.crt in \
         LIZARD_OPERATOR_GATEWAY_CA. Or, if the chart has gateway.plainHTTP, set --plain-http"
    );
    ensure!(
        !(is_https && flags.plain_http),
        "--plain-http has no effect on https: unset it, or write an http --gateway-url"
    );
    ensure!(is_https || flags.gateway_ca.is_none(), "--gateway-ca has no effect on http: write an https --gateway-url");
    let token = Followed::new("token", vec![flags.token_file.clone()], |files| bearer(&files[0]))
        .context("--token-file must name a projected ServiceAccount token with the audience lizard-gateway")?;
    let client = Followed::new(
        "gateway's CA",
        flags.gateway_ca.iter().cloned().collect(),
        if is_https { https_client } else { http_client },
    )
    .context("cannot set up TLS: name the PEM certificate of the gateway's CA in --gateway-ca")?;

    let server = Server::bind(flags.addr, &flags.serving, NEEDS_HTTPS).await?;
    if let Some(address) = flags.http_addr {
        let listener = proxy::bind(address, "--http-addr").await?;
        tracing::info!(addr = %listener.local_addr()?, "serving health");
        let health = Router::new().route("/healthz", get(|| ready("ok\n")));
        tokio::spawn(axum::serve(listener, health).into_future());
    }
    let sidecar = Arc::new(Sidecar { gateway_url, token, client, tasks: server.tasks.clone() });
    let answer = move |request| {
        let sidecar = sidecar.clone();
        async move { sidecar.pass_on(request).await.into_response() }
    };
    server.serve(&mut signals, answer).await
}

fn bearer(file: &[u8]) -> anyhow::Result<HeaderValue> {
    let token = file.trim_ascii();
    ensure!(!token.is_empty() && token.iter().all(u8::is_ascii_graphic), "it holds no token");
    let mut value = HeaderValue::from_bytes(&[b"Bearer ", token].concat())?;
    value.set_sensitive(true);
    Ok(value)
}

/// The token is for the gateway alone, so a proxy that the pod has for the internet is not used.
fn https_client(authorities: &[Vec<u8>]) -> anyhow::Result<reqwest::Client> {
    let mut builder = proxy::client().no_proxy();
    if let Some(bundle) = authorities.first() {
        let certificates = reqwest::Certificate::from_pem_bundle(bundle).unwrap_or_default();
        ensure!(!certificates.is_empty(), "the file holds no certificate");
        builder = builder.tls_certs_only(certificates);
    }
    Ok(builder.build()?)
}

fn http_client(_: &[Vec<u8>]) -> anyhow::Result<reqwest::Client> {
    Ok(proxy::client().no_proxy().tls_certs_only([]).build()?)
}

/// rustls says only `UnknownIssuer`. Its error arrives wrapped too deeply to be told by its type.
fn explain_distrust(mut refusal: Refusal) -> Refusal {
    if refusal.message.contains("UnknownIssuer") {
        refusal.message +=
            ". Name the ca.crt of the ConfigMap lizard-gateway-ca in the sidecar's LIZARD_OPERATOR_GATEWAY_CA";
    }
    refusal
}

impl Sidecar {
    async fn pass_on(&self, mut request: Request) -> Result<Response, Refusal> {
        guard::admit(&request).inspect_err(|refusal| tracing::warn!(why = refusal.message, "refused a call"))?;
        let path = request.uri().path();
        let url = reqwest::Url::parse(&format!("{}{path}", self.gateway_url)).ok();
        // Parsing resolves `..`, and the gateway would then judge another call than the one that was made.
        let mut url = url
            .filter(|url| path.starts_with('/') && url.as_str().strip_prefix(&self.gateway_url) == Some(path))
            .ok_or_else(|| Refusal::new(400, "The path is not in its plain form: write it without dots or escapes"))?;
        url.set_query(request.uri().query());

        let mut headers = copy_headers(request.headers(), &[header::ACCEPT, header::CONTENT_TYPE]);
        if request.headers().contains_key(header::SEC_WEBSOCKET_KEY) {
            headers.extend(copy_headers(request.headers(), &WEBSOCKET_HEADERS));
        }
        headers.insert(header::AUTHORIZATION, self.token.current());
        let outgoing = self.client.current().request(request.method().clone(), url).headers(headers);
        let (caller, patience) = (hyper::upgrade::on(&mut request), request.body().patience());
        let reply = request.into_body().send(outgoing, "the gateway").await.map_err(explain_distrust)?;

        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(proxy::tunnel(caller, reply, patience, &self.tasks, std::future::pending()));
        }
        let names = [header::CONTENT_TYPE, header::CONTENT_LENGTH, header::CACHE_CONTROL, header::RETRY_AFTER];
        let (status, headers) = (reply.status(), copy_headers(reply.headers(), &names));
        Ok((status, headers, Body::from_stream(proxy::download(reply))).into_response())
    }
}
