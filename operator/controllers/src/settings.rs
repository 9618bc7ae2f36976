//! The operator's configuration, together with the account that an object is in.

use jiff::SignedDuration;
use lizard_crds::{Lifetime, Network, OutputStore, names::OWN_ACCOUNT, naming::digest, route::RouterDomain};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::object::{Cause, State};

/// Each controller holds the settings for the operator's own account, which serve to read any object's record. A planner
/// must use those of its object's account: see `Accounts::settings_for`.
#[derive(Clone, Debug)]
pub struct Settings {
    pub cluster_id: String,
    /// Whether `--cluster-id` was given, so that a rebuilt cluster can have the same one.
    pub cluster_id_is_chosen: bool,
    /// The name of a LizardAccount. `None` is the operator's own.
    pub account: Option<String>,
    pub project: String,
    pub access: AccountAccess,
    pub defaults: Defaults,
    /// `Unlimited` when there is no `--max-lifetime`.
    pub max_lifetime: Lifetime,
    /// How long after a create its sandbox may yet appear.
    pub create_window: SignedDuration,
    /// How far ahead the deadline of an unlimited sandbox is kept.
    pub deadline_horizon: SignedDuration,
    /// `None` if there is no router.
    pub router_domain: Option<RouterDomain>,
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

    /// How long a job's sandbox may run beyond its lifetime, for its outputs to be saved.
    pub fn saving_time(&self) -> SignedDuration {
        self.deadline_horizon.min(SignedDuration::from_mins(30))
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
    #[serde(default, rename = "idleTimeout", skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Lifetime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    #[serde(default, rename = "outputStore", skip_serializing_if = "Option::is_none")]
    pub output_store: Option<Box<OutputStore>>,
}

impl Defaults {
    /// Of those that go into a create in this account. It is stored, so it must not change between versions.
    pub fn hash(&self, account: &str) -> String {
        let sent = json!([account, self.template, self.size, self.lifetime, self.region, self.network]);
        digest(&[&sent.to_string()], 16)
    }
}

/// What an object may do in its account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AccountAccess {
    Open,
    /// Nothing may start yet.
    Waiting(Cause),
    /// What it has is tended, and nothing starts or grows.
    ShutOut(Cause),
    /// It cannot reach the account.
    Cut {
        cause: Cause,
        /// Whether the operator may have made something for it there.
        may_own: bool,
    },
}

impl AccountAccess {
    /// What keeps a create from being sent, if anything.
    pub fn start_obstacle(&self) -> Option<(State, Cause)> {
        match self {
            Self::Waiting(cause) => Some((State::Progressing, cause.clone())),
            _ => self.growth_obstacle().map(|cause| (State::Stalled, cause)),
        }
    }

    /// What keeps something that exists from being resumed, extended, grown or published, if anything.
    pub fn growth_obstacle(&self) -> Option<Cause> {
        match self {
            Self::Open | Self::Waiting(_) => None,
            Self::ShutOut(cause) | Self::Cut { cause, .. } => Some(cause.clone()),
        }
    }
}
