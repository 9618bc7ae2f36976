//! `lizard-operator sidecar`: passes a pod's calls to the gateway, with the pod's current token.
//!
//! The SDK reads its key once, and the kubelet replaces a token every hour or sooner. So the SDK gets any text as its
//! key, and the token is read here, for each call. What the pod may do is for the gateway to decide.

mod forward;
pub(crate) mod guard;

use std::{future::ready, sync::Arc};

use anyhow::{Context as _, ensure};
use axum::{Router, routing::get};
use http::HeaderValue;
use lizard_daemon::signals::Signals;

use self::forward::Forwarder;
use crate::{
    flags,
    proxy::{self, Reloadable, Server},
};

const NEEDS_HTTPS: &str = "This sidecar has a certificate, and serves only HTTPS: write https:// in LIZARD_API_URL";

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
    let token = Reloadable::new("token", vec![flags.token_file.clone()], |files| bearer(&files[0]))
        .context("--token-file must name a projected ServiceAccount token with the audience lizard-gateway")?;
    let client = Reloadable::new(
        "gateway's CA",
        flags.gateway_ca.iter().cloned().collect(),
        if is_https { https_client } else { http_client },
    )
    .context("cannot set up TLS: name the PEM certificate of the gateway's CA in --gateway-ca")?;

    let server = Server::bind(flags.addr, &flags.serving, NEEDS_HTTPS).await?;
    if let Some(address) = flags.http_addr {
        let listener = lizard_daemon::listener::bind(address, "--http-addr").await?;
        tracing::info!(addr = %listener.local_addr()?, "serving health");
        let health = Router::new().route("/healthz", get(|| ready("ok\n")));
        tokio::spawn(axum::serve(listener, health).into_future());
    }
    let forwarder = Arc::new(Forwarder {
        gateway_url,
        token,
        client,
        stall_timeout: server.stall_timeout,
        tasks: server.tasks.clone(),
        mcp_calls: Default::default(),
    });
    let answer = move |request| {
        let forwarder = forwarder.clone();
        async move { forwarder.answer(request).await }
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
