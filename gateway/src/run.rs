//! `lizard-operator gateway`: the checks at start-up, and the wiring.

use std::sync::Arc;

use anyhow::Context as _;
use futures::future::LocalBoxFuture;
use lizard_daemon::{
    cluster::{self, Scope},
    metrics::{Observable, endpoints},
    preflight::{self, Binding},
    signals::Signals,
};
use prometheus::proto::MetricFamily;
use tokio_util::sync::CancellationToken;

use crate::{
    flags,
    protocols::Protocols,
    proxy::Server,
    router::{Router, Table},
    service::{Config, Limits, Metrics, Mirror, Service},
    upstream::Account,
};

const ROLES: preflight::Roles =
    preflight::Roles { path: "deploy/gateway-rbac.yaml", yaml: include_str!("../../deploy/gateway-rbac.yaml") };

/// What a caller is told that speaks plain HTTP to a gateway with a certificate.
const NEEDS_HTTPS: &str = "The gateway serves only HTTPS. Write https:// in its URL, and trust the ca.crt of the \
    ConfigMap lizard-gateway-ca: mount that in the pod, and name it in the sidecar's LIZARD_OPERATOR_GATEWAY_CA";

/// Boxed, so that it is compiled in this crate, for speed, and not in its caller's, for size.
#[inline(never)]
pub fn run(flags: &flags::Gateway) -> LocalBoxFuture<'_, anyhow::Result<()>> {
    Box::pin(serve(flags))
}

async fn serve(flags: &flags::Gateway) -> anyhow::Result<()> {
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let mut router_signals = Signals::catch().context("cannot catch signals")?;
    let (service, server, router) = tokio::select! {
        started = start(flags) => started?,
        () = signals.next() => return Ok(()),
    };
    let api = Protocols::new(service, server.stall_timeout);
    let serve_routes = async {
        let Some((router, server)) = router else { return Ok(()) };
        server.serve(&mut router_signals, move |request| router.clone().answer(request)).await
    };
    tokio::try_join!(server.serve(&mut signals, move |request| api.answer(request)), serve_routes).map(drop)
}

/// Logs nothing until every check has passed, so that a failed start is one line.
async fn start(flags: &flags::Gateway) -> anyhow::Result<(Arc<Service>, Server, Option<(Arc<Router>, Server)>)> {
    flags.validate()?;
    let own_account = Account::from_env()?;
    let kube = cluster::connect().await?;
    let scopes = Scope::all_of(&flags.namespaces);

    preflight::api_server(&kube).await?;
    preflight::crds(&kube, &lizard_crds::definitions()).await?;
    ROLES.check(&kube, "lizard-gateway-reviews", Binding::ClusterWide).await?;
    for scope in &scopes {
        ROLES.check(&kube, "lizard-gateway", Binding::Watched(scope)).await?;
    }
    let serves_accounts = preflight::serves_accounts(flags.accounts, &scopes, own_account.is_some())?;
    if serves_accounts {
        ROLES.check_accounts(&kube, "lizard-gateway-accounts", own_account.is_some()).await?;
    }
    let server = Server::bind(flags.addr, &flags.serving, NEEDS_HTTPS).await?;
    let listener = lizard_daemon::listener::bind(flags.http_addr, "--http-addr").await?;
    let mirror = Mirror::start(&kube, &scopes).await;
    let mut routes = None;
    if let Some((address, domain)) = flags.router_addr.zip(flags.router_domain.clone()) {
        let listener = lizard_daemon::listener::bind(address, "--router-addr").await?;
        // A replica that was ready before it knew the routes would call their hosts unknown.
        routes = Some((
            domain,
            Table::watch(&kube, &scopes, mirror.clone()).await,
            Server::plain("the router", listener, &flags.serving),
        ));
    }

    let serving = scopes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let project = own_account.as_ref().map(|account| account.project.as_str());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), serving, project, serves_accounts, "starting");
    tracing::info!(addr = %listener.local_addr()?, "serving metrics and health");

    let metrics = Arc::new(Metrics::default());
    let health = Health { metrics: metrics.clone(), draining: server.draining.clone() };
    tokio::spawn(axum::serve(listener, endpoints(health)).into_future());

    let operator_namespace = flags.operator_namespace.as_deref().unwrap_or(kube.default_namespace()).to_owned();
    let service = Service::new(Config {
        kube,
        scopes,
        own_account,
        accounts_namespace: serves_accounts.then_some(operator_namespace),
        operator_timeout: flags.create_wait.signed().unsigned_abs(),
        tasks: server.tasks.clone(),
        metrics: metrics.clone(),
        mirror: Some(mirror),
        limits: Some(Arc::new(Limits::new(flags.calls_per_second, flags.cluster_calls_per_second))),
    });
    let service = Arc::new(service.with_router_domain(flags.router_domain.clone()));
    let router = routes.map(|(domain, table, server)| {
        let (service, stall_timeout, tasks) = (service.clone(), server.stall_timeout, server.tasks.clone());
        (Arc::new(Router { domain, table, service, metrics, stall_timeout, tasks }), server)
    });
    Ok((service, server, router))
}

#[derive(Clone)]
struct Health {
    metrics: Arc<Metrics>,
    draining: CancellationToken,
}

impl Observable for Health {
    fn gather(&self) -> Vec<MetricFamily> {
        self.metrics.gather()
    }

    fn liveness(&self) -> Result<(), String> {
        Ok(())
    }

    /// Readiness does not follow the API server or Lizard: all replicas would leave the Service at once, and callers
    /// would get a refused connection in place of an error that names the cause.
    fn readiness(&self) -> Result<(), String> {
        if self.draining.is_cancelled() { Err("draining".to_owned()) } else { Ok(()) }
    }
}
