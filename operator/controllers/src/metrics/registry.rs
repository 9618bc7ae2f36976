//! The metrics that last as long as the process. Every replica serves them, whether or not it leads.

use std::sync::Arc;

use lizard_daemon::metrics::{build_info, register};
use lizard_runtime::PassMetrics;
use prometheus::{IntGauge, Registry};

use crate::{
    certificate::CertificateMetrics,
    kinds::sandbox::{CostLabels, SandboxMetrics},
    remote::CallMetrics,
    sweeper::OrphanMetrics,
};

#[derive(Clone)]
pub struct Metrics {
    pub registry: Registry,
    pub leader: IntGauge,
    pub duplicate_cluster_id: IntGauge,
    pub passes: PassMetrics,
    pub calls: CallMetrics,
    pub sandboxes: Arc<SandboxMetrics>,
    pub orphans: Arc<OrphanMetrics>,
    pub certificate: CertificateMetrics,
}

impl Metrics {
    pub fn new(cost_labels: CostLabels) -> Self {
        let registry = Registry::new();
        build_info(&registry);
        let gauge = |name: &str, help: &str| register(&registry, IntGauge::new(name, help));
        Self {
            leader: gauge("lizard_leader", "Whether this replica is the one that acts."),
            duplicate_cluster_id: gauge(
                "lizard_duplicate_cluster_id",
                "Whether another cluster starts sandboxes under our id.",
            ),
            passes: PassMetrics::new(&registry),
            calls: CallMetrics::new(&registry),
            sandboxes: Arc::new(SandboxMetrics::new(&registry, cost_labels)),
            orphans: Arc::new(OrphanMetrics::new(&registry)),
            certificate: CertificateMetrics::new(&registry),
            registry,
        }
    }
}
