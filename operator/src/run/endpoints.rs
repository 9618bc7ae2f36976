//! What the operator says of itself at `/metrics`, `/healthz` and `/readyz`.

use std::sync::{Arc, OnceLock};

use lizard_controllers::{
    kinds::sandbox::CostLabels,
    metrics::{Metrics, Scraper},
};
use lizard_daemon::{health::Health, metrics::Observable};
use prometheus::proto::MetricFamily;

#[derive(Clone)]
pub struct Endpoints {
    pub metrics: Metrics,
    pub health: Arc<Health>,
    /// Set once this replica leads and its caches are full.
    pub scraper: Arc<OnceLock<Scraper>>,
}

impl Endpoints {
    pub fn new(cost_labels: CostLabels) -> Self {
        Self { metrics: Metrics::new(cost_labels), health: Arc::default(), scraper: Arc::default() }
    }
}

impl Observable for Endpoints {
    fn gather(&self) -> Vec<MetricFamily> {
        self.scraper.get().map_or_else(|| self.metrics.registry.gather(), Scraper::gather)
    }

    fn liveness(&self) -> Result<(), String> {
        self.health.liveness()
    }

    fn readiness(&self) -> Result<(), String> {
        self.health.readiness()
    }
}
