//! The gateway's metrics.

use std::time::Duration;

use lizard_daemon::metrics::{build_info, counters, timings};
use prometheus::{HistogramVec, IntCounterVec, Registry, proto::MetricFamily};

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    duration: HistogramVec,
    wake_duration: HistogramVec,
    visits: IntCounterVec,
    visit_duration: HistogramVec,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        build_info(&registry);
        Self {
            requests: counters(&registry, "lizard_gateway_requests_total", "Calls to the gateway.", &["verb", "code"]),
            duration: timings(
                &registry,
                "lizard_gateway_request_duration_seconds",
                "How long until the answer began.",
                &["verb"],
            ),
            wake_duration: timings(
                &registry,
                "lizard_gateway_wake_duration_seconds",
                "How long a call waited for a sleeping sandbox.",
                &["result"],
            ),
            visits: counters(&registry, "lizard_router_requests_total", "Requests to the router.", &["result", "code"]),
            visit_duration: timings(
                &registry,
                "lizard_router_request_duration_seconds",
                "How long until the router's answer began.",
                &["result"],
            ),
            registry,
        }
    }
}

impl Metrics {
    pub(super) fn record(&self, verb: &str, status: u16, duration: Duration) {
        self.requests.with_label_values(&[verb, &status.to_string()]).inc();
        self.duration.with_label_values(&[verb]).observe(duration.as_secs_f64());
    }

    pub(super) fn record_wake(&self, has_woken: bool, duration: Duration) {
        let result = if has_woken { "woken" } else { "refused" };
        self.wake_duration.with_label_values(&[result]).observe(duration.as_secs_f64());
    }

    /// A server in a sandbox chooses the status, so only its class is kept.
    pub fn record_visit(&self, result: &str, status: u16, duration: Duration) {
        self.visits.with_label_values(&[result, &format!("{}xx", status / 100)]).inc();
        self.visit_duration.with_label_values(&[result]).observe(duration.as_secs_f64());
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}
