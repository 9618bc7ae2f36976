//! The gateway's metrics.

use std::time::Duration;

use lizard_daemon::metrics::{build_info, counters, timings};
use prometheus::{HistogramVec, IntCounterVec, Registry, proto::MetricFamily};

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    duration: HistogramVec,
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
            registry,
        }
    }
}

impl Metrics {
    pub(super) fn record(&self, verb: &str, status: u16, duration: Duration) {
        self.requests.with_label_values(&[verb, &status.to_string()]).inc();
        self.duration.with_label_values(&[verb]).observe(duration.as_secs_f64());
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}
