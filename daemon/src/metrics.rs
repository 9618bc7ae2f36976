//! Registering Prometheus metrics, and serving them beside the health checks.

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    routing::get,
};
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
    proto::MetricFamily,
};

const SECONDS: [f64; 13] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];

pub fn register<C: Collector + Clone + 'static>(registry: &Registry, made: prometheus::Result<C>) -> C {
    let metric = made.expect("the metric's name and labels are constants");
    registry.register(Box::new(metric.clone())).expect("each metric is registered once");
    metric
}

pub fn gauges(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(registry, IntGaugeVec::new(Opts::new(name, help), labels))
}

pub fn counters(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(registry, IntCounterVec::new(Opts::new(name, help), labels))
}

pub fn build_info(registry: &Registry) {
    let build = gauges(registry, "lizard_build_info", "Always 1; the label gives the version.", &["version"]);
    build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
}

pub fn timings(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> HistogramVec {
    register(registry, HistogramVec::new(HistogramOpts::new(name, help).buckets(SECONDS.into()), labels))
}

/// What a server says of itself. The error of a check is the text of its 503.
pub trait Observable: Clone + Send + Sync + 'static {
    fn gather(&self) -> Vec<MetricFamily>;
    fn liveness(&self) -> Result<(), String>;
    fn readiness(&self) -> Result<(), String>;
}

/// `/metrics`, `/healthz` and `/readyz`.
pub fn endpoints<S: Observable>(server: S) -> Router {
    let metrics = async |State(server): State<S>| {
        let text = TextEncoder::new().encode_to_string(&server.gather()).unwrap_or_default();
        ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async |State(server): State<S>| answer(server.liveness())))
        .route("/readyz", get(async |State(server): State<S>| answer(server.readiness())))
        .with_state(server)
}

fn answer(health: Result<(), String>) -> (StatusCode, String) {
    match health {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}
