//! The metrics of passes.

use std::time::Duration;

use lizard_daemon::metrics::{counters, timings};
use prometheus::{HistogramVec, IntCounterVec, Registry};

#[derive(Clone)]
pub struct PassMetrics {
    passes: IntCounterVec,
    duration: HistogramVec,
}

impl PassMetrics {
    pub fn new(registry: &Registry) -> Self {
        Self {
            passes: counters(
                registry,
                "lizard_reconciles_total",
                "Reconciles of objects, by how they ended.",
                &["kind", "result"],
            ),
            duration: timings(registry, "lizard_reconcile_duration_seconds", "How long a pass took.", &["kind"]),
        }
    }

    pub(crate) fn count(&self, kind: &str, result: &str, took: Duration) {
        self.passes.with_label_values(&[kind, result]).inc();
        self.duration.with_label_values(&[kind]).observe(took.as_secs_f64());
    }
}
