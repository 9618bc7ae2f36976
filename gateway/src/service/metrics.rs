//! The gateway's metrics.

use std::time::Duration;

use lizard_daemon::metrics::{build_info, counters, timings};
use prometheus::{HistogramVec, IntCounterVec, Registry, proto::MetricFamily};

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    duration: HistogramVec,
    wake_duration: HistogramVec,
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

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}
