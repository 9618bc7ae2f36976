//! The metrics of calls to Lizard.

use std::time::Duration;

use lizard_client::{Class, Error};
use lizard_daemon::metrics::{counters, timings};
use prometheus::{HistogramVec, IntCounterVec, Registry};

#[derive(Clone)]
pub struct CallMetrics {
    pub requests: IntCounterVec,
    pub duration: HistogramVec,
}

impl CallMetrics {
    pub fn new(registry: &Registry) -> Self {
        Self {
            requests: counters(
                registry,
                "lizard_api_requests_total",
                "Requests to Lizard.",
                &["account", "operation", "code"],
            ),
            duration: timings(
                registry,
                "lizard_api_request_duration_seconds",
                "How long Lizard took.",
                &["account", "operation"],
            ),
        }
    }

    pub(super) fn count(&self, account: &str, operation: &str, error: Option<&Error>, took: Duration) {
        let code = match error {
            None => "2xx".to_owned(),
            Some(Error { status: Some(status), .. }) => status.to_string(),
            Some(Error { class: Class::Unreachable, .. }) => "unreachable".to_owned(),
            Some(_) => "no_answer".to_owned(),
        };
        self.requests.with_label_values(&[account, operation, &code]).inc();
        self.duration.with_label_values(&[account, operation]).observe(took.as_secs_f64());
    }
}
