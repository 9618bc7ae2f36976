//! What planners know of the operator's configuration, and of the account and the namespace that the object is in.

use std::sync::Arc;

use jiff::SignedDuration;
use lizard_crds::{Lifetime, Network, names::OWN_ACCOUNT};
use serde::{Deserialize, Serialize};

use crate::{account::Isolation, policy::Rules, provenance::Provenance, tenancy::Standing};

#[derive(Clone, Debug)]
pub struct Settings {
    pub cluster_id: String,
    /// Whether `--cluster-id` was given, so that a rebuilt cluster can have the same one.
    pub cluster_id_is_chosen: bool,
    /// The name of a LizardAccount. `None` is the operator's own.
    pub account: Option<String>,
    pub project: String,
    pub standing: Standing,
    /// What the project would give to a sandbox unasked. `None` if that has to be read first.
    pub isolation: Option<Isolation>,
    /// Those of the object's namespace.
    pub rules: Arc<Rules>,
    /// Which sandboxes this cluster has started, and whether another has its id.
    pub provenance: Provenance,
    pub defaults: Defaults,
    /// `Unlimited` when there is no `--max-lifetime`.
    pub max_lifetime: Lifetime,
    /// How long after a create its sandbox may yet appear.
    pub create_window: SignedDuration,
    /// How far ahead the deadline of an unlimited sandbox is kept.
    pub deadline_horizon: SignedDuration,
}

impl Settings {
    pub fn account_name(&self) -> &str {
        self.account.as_deref().unwrap_or(OWN_ACCOUNT)
    }

    /// How long before Lizard's deadline a sandbox is paused when no budget covers a later one. It is time for a change
    /// of leader and a slow pause.
    pub fn pause_margin(&self) -> SignedDuration {
        (self.deadline_horizon / 4).min(SignedDuration::from_mins(10))
    }
}

/// What a Sandbox gets for the fields that it leaves out. They are copied into its intent when it starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Defaults {
    pub template: String,
    pub size: String,
    pub lifetime: Lifetime,
    /// Only a policy has the rest.
    #[serde(default, rename = "keepPausedFor", skip_serializing_if = "Option::is_none")]
    pub keep_paused_for: Option<Lifetime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
}
