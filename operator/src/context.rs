//! What the controllers and the sweeper share.

use std::sync::Arc;

use lizard_crds::{ExposedPort, Sandbox, SandboxPolicy, SandboxSnapshot, Volume};
use lizard_daemon::health::Health;
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    leader::Leadership,
    metrics::Metrics,
    policy::Policies,
    provenance::HistoryStore,
    runner::{Cache, Events, Topics},
    sandbox::{Bindings, Handovers},
    settings::Settings,
    tenancy::Accounts,
    volume::Adoptions,
};

pub struct Context {
    /// With the operator's own account. They serve to read the record of any object, but a plan needs its tenancy's.
    pub settings: Settings,
    pub kube: kube::Client,
    pub accounts: Accounts,
    pub sandboxes: Cache<Sandbox>,
    pub volumes: Cache<Volume>,
    pub ports: Cache<ExposedPort>,
    pub snapshots: Cache<SandboxSnapshot>,
    pub sandbox_policies: Cache<SandboxPolicy>,
    pub policies: Policies,
    pub bindings: Mutex<Bindings>,
    pub handovers: Mutex<Handovers>,
    pub adoptions: Mutex<Adoptions>,
    pub history: HistoryStore,
    pub topics: Arc<Topics>,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub leadership: Leadership,
    /// Cancelled once the caches are full. Passes begin when their account is warm too.
    pub started: CancellationToken,
    /// Cancelled when the process has been asked to stop.
    pub stopping: CancellationToken,
    /// The passes under way, which a clean stop waits for.
    pub passes: TaskTracker,
}
