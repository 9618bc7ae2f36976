//! `lizard-operator gateway`: Lizard's own HTTP API, for callers that have a ServiceAccount and no key.
//!
//! ```text
//!                                          +- lifecycle -> Sandbox, Volume, ... in the caller's namespace -> operator
//!  SDK --> who is it? --> which route? --> may it?
//!                                          +- guest -----> streamed to Lizard, with the key
//! ```
//!
//! - It keeps no state. What it knows of a sandbox it reads from the API server, at most a second before.
//! - Nothing of a caller's is passed on but listed fields, parameters and headers, and the bodies of guest calls.
//! - No caller can make it name a Secret. The only Secrets that it reads are the keys of LizardAccounts.

mod access;
mod accounts;
mod audit;
mod cache;
mod call;
mod create;
mod exit;
pub mod flags;
mod guest;
mod lizard;
mod metrics;
mod objects;
mod ownership;
mod policies;
mod ports;
mod power;
mod projects;
mod proxy;
mod refusals;
mod route;
mod sandboxes;
mod session;
pub mod sidecar;
mod snapshots;
mod volumes;

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::{Router, response::IntoResponse, routing::get};
use http::{StatusCode, header};
use lizard_crds::Sandbox;
use lizard_daemon::{
    cluster::{self, Scope},
    preflight::{self, Binding},
    signals::Signals,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{access::Access, accounts::Accounts, audit::Entry, cache::Cache, call::Call, lizard::Lizard, route::Route};
use crate::{
    metrics::GatewayMetrics,
    proxy::{Refusal, Request, Response, Server},
};

const ROLES: preflight::Roles =
    preflight::Roles { path: "deploy/gateway-rbac.yaml", yaml: include_str!("../../deploy/gateway-rbac.yaml") };

struct Gateway {
    kube: kube::Client,
    access: Access,
    accounts: Accounts,
    running: Cache<guest::Lookup, Arc<Sandbox>>,
    metrics: GatewayMetrics,
    /// How long one call may wait for the operator.
    patience: Duration,
    tasks: TaskTracker,
}

pub async fn run(flags: &flags::Gateway) -> anyhow::Result<()> {
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let (gateway, server) = tokio::select! {
        started = start(flags) => started?,
        () = signals.next() => return Ok(()),
    };
    server.serve(&mut signals, move |request| gateway.clone().answer(request)).await
}

/// Logs nothing until every check has passed, so that a failed start is one line.
async fn start(flags: &flags::Gateway) -> anyhow::Result<(Arc<Gateway>, Server)> {
    flags.validate()?;
    let (own, kube, scopes) = (Lizard::from_env()?, cluster::connect().await?, Scope::all_of(&flags.namespaces));
    preflight::api_server(&kube).await?;
    preflight::crds(&kube, &lizard_crds::definitions()).await?;
    ROLES.check(&kube, "lizard-gateway-reviews", Binding::ClusterWide).await?;
    for scope in &scopes {
        ROLES.check(&kube, "lizard-gateway", Binding::Watched(scope)).await?;
    }
    let serves_accounts = preflight::serves_accounts(flags.accounts, &scopes, own.is_some())?;
    if serves_accounts {
        ROLES.check_accounts(&kube, "lizard-gateway-accounts", own.is_some()).await?;
    }
    let home = flags.operator_namespace.as_deref().unwrap_or(kube.default_namespace()).to_owned();
    let server = Server::bind(flags.addr, &flags.serving, proxy::GATEWAY_NEEDS_HTTPS).await?;
    let listener = proxy::bind(flags.http_addr, "--http-addr").await?;

    let serving = scopes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let project = own.as_ref().map(|it| it.project.as_str());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), serving, project, serves_accounts, "starting");
    tracing::info!(addr = %listener.local_addr()?, "serving metrics and health");
    let gateway = Arc::new(Gateway {
        access: Access::new(kube.clone(), scopes),
        accounts: Accounts::new(own, kube.clone(), serves_accounts.then_some(home)),
        kube,
        running: Cache::new(guest::RUNNING_KEPT_FOR),
        metrics: GatewayMetrics::default(),
        patience: flags.create_wait.signed().unsigned_abs(),
        tasks: server.tasks.clone(),
    });
    tokio::spawn(axum::serve(listener, endpoints(gateway.clone(), server.draining.clone())).into_future());
    Ok((gateway, server))
}

/// Readiness does not follow the API server or Lizard: all replicas would leave the Service at once, and callers would
/// get a refused connection in place of an error that names the cause.
fn endpoints(gateway: Arc<Gateway>, draining: CancellationToken) -> Router {
    let metrics = async move || ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], gateway.metrics.render());
    let readiness = async move || {
        if draining.is_cancelled() { (StatusCode::SERVICE_UNAVAILABLE, "draining\n") } else { (StatusCode::OK, "ok\n") }
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
}

impl Gateway {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let route = Route::parse(request.method(), request.uri());
        let entry = Entry::begin(&self.metrics, route.as_ref().ok());
        if let Some(id) = route::sandbox_in(request.uri()).filter(|_| route.is_err()) {
            entry.concerns("sandbox", id);
        }
        let response = self.serve(request, route, &entry).await.into_response();
        entry.finish(response.status());
        response
    }

    async fn serve(
        &self,
        request: Request,
        route: Result<Route, Refusal>,
        entry: &Entry<'_>,
    ) -> Result<Response, Refusal> {
        let caller = self.access.authenticate(request.headers()).await?;
        entry.made_by(&caller);
        let call = &Call::new(self, &caller, entry);
        if let Some(session) = &caller.session {
            return Box::pin(session::serve(call, session, route?, request)).await;
        }
        match route? {
            Route::Guest(id, route) => guest::relay(call, &id, route, request).await,
            // Boxed, or else every small call would be as large as the largest of these.
            route => Box::pin(Self::dispatch(call, route, request)).await,
        }
    }

    async fn dispatch(call: &Call<'_>, route: Route, request: Request) -> Result<Response, Refusal> {
        let json = match route {
            Route::Guest(id, route) => return guest::relay(call, &id, route, request).await,
            Route::Terminal(id) => return guest::terminal(call, &id, request).await,
            Route::Create => return create::sandbox(call, request).await.map(call::created),
            Route::CreateVolume => return volumes::create(call, request).await.map(call::created),
            Route::CreateSnapshot(id) => return snapshots::create(call, &id, request).await.map(call::created),
            Route::Projects => projects::list(call).await,
            Route::List => sandboxes::list(call).await,
            Route::Get(id) => sandboxes::get(call, &id).await,
            Route::Kill(id) => sandboxes::kill(call, &id).await.inspect(|_| guest::forget(call, &id)),
            Route::Timeout(id) => sandboxes::set_timeout(call, &id, request).await,
            Route::Pause(id) => sandboxes::pause(call, &id).await.inspect(|_| guest::forget(call, &id)),
            Route::Resume(id) => sandboxes::resume(call, &id).await,
            Route::Expose(id, port) => ports::expose(call, &id, port).await,
            Route::Unexpose(id, port) => ports::unexpose(call, &id, port).await,
            Route::VolumeLimits => volumes::limits(call).await,
            Route::ListVolumes => volumes::list(call).await,
            Route::GetVolume(id) => volumes::get(call, &id).await,
            Route::ResizeVolume(id) => volumes::resize(call, &id, request).await,
            Route::DeleteVolume(id) => volumes::delete(call, &id).await,
            Route::ListSnapshots => snapshots::list(call).await,
            Route::GetSnapshot(id) => snapshots::get(call, &id).await,
            Route::DeleteSnapshot(id) => snapshots::delete(call, &id).await,
        };
        Ok(axum::Json(json?).into_response())
    }
}
