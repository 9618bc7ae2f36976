//! The gateway's metrics.

use std::time::Duration;

use prometheus::{HistogramVec, IntCounterVec, Registry, TextEncoder};

use lizard_daemon::metrics::{build_info, counters, timings};

pub struct GatewayMetrics {
    registry: Registry,
    requests: IntCounterVec,
    duration: HistogramVec,
}

impl Default for GatewayMetrics {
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

impl GatewayMetrics {
    pub fn count(&self, verb: &str, status: u16, took: Duration) {
        self.requests.with_label_values(&[verb, &status.to_string()]).inc();
        self.duration.with_label_values(&[verb]).observe(took.as_secs_f64());
    }

    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
