//! What callers are told of a sandbox.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use lizard_client::ProjectId;
use lizard_crds::{Egress, Network, Sandbox};

use super::{
    metadata,
    state::{SandboxState, pause_error},
};

pub struct SandboxInfo {
    pub name: String,
    pub project: ProjectId,
    pub state: SandboxState,
    /// Why the last pause failed.
    pub pause_error: Option<String>,
    pub template: Option<String>,
    pub size: Option<String>,
    pub region: Option<String>,
    /// In US dollars.
    pub price_per_hour: Option<f64>,
    /// Until the sandbox has started, this is when its object was created.
    pub started_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    /// The caller's tags, and the `k8s-` keys that say what only the gateway knows.
    pub metadata: BTreeMap<String, String>,
    /// `None` if it reaches the whole internet.
    pub network_limits: Option<Network>,
    pub project_environment: Option<String>,
}

impl SandboxInfo {
    pub(super) fn new(sandbox: &Sandbox, project: ProjectId) -> Self {
        let spec = &sandbox.spec;
        let status = sandbox.status.clone().unwrap_or_default();
        Self {
            name: sandbox.name_any(),
            project,
            state: SandboxState::of(sandbox),
            pause_error: pause_error(sandbox).map(str::to_owned),
            template: status.template.or_else(|| spec.template.clone()),
            size: status.size,
            region: status.region,
            price_per_hour: status.price_per_hour.and_then(|price| price.parse().ok()),
            started_at: status.start_time.or(sandbox.creation_timestamp().map(|time| time.0)),
            expires_at: status.expiration_time,
            metadata: metadata::of(sandbox),
            network_limits: spec.network.clone().or(status.network).filter(|network| network.egress != Egress::Open),
            project_environment: spec.project_environment.clone(),
        }
    }
}
