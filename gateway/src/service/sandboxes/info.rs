//! What callers are told of a sandbox.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use lizard_client::ProjectId;
use lizard_crds::{
    Egress, Lifetime, Network, Sandbox,
    names::{REQUESTED_AT_ANNOTATION, REQUESTED_TEMPLATE_ANNOTATION},
};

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
    pub uid: String,
    /// Its `status.account`.
    pub account: Option<String>,
    /// See [`super::NewSandbox::requested_template`].
    pub requested_template: Option<String>,
    pub requested_at: Option<Timestamp>,
    /// The name of its Volume.
    pub volume: Option<String>,
    pub can_sleep: bool,
    /// Whether the end of its lifetime pauses it.
    pub keeps_disk: bool,
    pub paused_at: Option<Timestamp>,
    pub keep_paused_for: Option<Lifetime>,
}

impl SandboxInfo {
    pub(super) fn new(sandbox: &Sandbox, project: ProjectId) -> Self {
        let spec = &sandbox.spec;
        let status = sandbox.status.clone().unwrap_or_default();
        Self {
            uid: sandbox.uid().unwrap_or_default(),
            account: status.account.clone(),
            requested_template: sandbox.annotations().get(REQUESTED_TEMPLATE_ANNOTATION).cloned(),
            requested_at: sandbox.annotations().get(REQUESTED_AT_ANNOTATION).and_then(|time| time.parse().ok()),
            volume: spec.volume_ref.as_ref().map(|volume| volume.name.clone()),
            can_sleep: sandbox.activity().can_sleep(),
            keeps_disk: spec.keeps_disk_at_expiry(&status),
            paused_at: status.paused_since(),
            keep_paused_for: spec.keep_paused_for.or(status.keep_paused_for),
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
