//! A Sandbox's part of the intent annotation. It is stored, so fields may only be added.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Lifetime, Network, Reason, names::phase};
use lizard_guest::WorkStep;
use serde::{Deserialize, Serialize};

use super::{Boot, FailedUpdate, LifetimeClock, Predecessor};
use crate::{object::State, ownership::intent, remote::Results, settings::Defaults};

pub type Intent = intent::Intent<Start>;

/// A Sandbox's own part of its intent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// The value of the `k8s-start` tag, the same for every attempt.
    pub nonce: String,
    /// When the first attempt was about to be sent.
    pub since: Timestamp,
    pub defaults: Defaults,
    /// The lifetime that the last attempt asked for.
    pub lifetime: Lifetime,
    /// Of the fields that are fixed at the start.
    pub spec_hash: String,
    /// The size that it asked for, and when a resume was last about to be sent. They are recorded only under a policy,
    /// for the next leader to count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume_asked: Option<Timestamp>,
    /// Recorded only under a budget, for the next leader to count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_asked: Option<DeadlineRequest>,
    /// The project environment that the create names, if Lizard has to confirm it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The Volume that the create names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<String>,
    /// What the last attempt forked, if the start is a fork.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<Box<ForkSource>>,
    /// The value of the restart annotation that this start answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    /// Once it is cancelled, this and `succession` are what the next start inherits.
    #[serde(flatten)]
    pub clock: LifetimeClock,
    /// Present if an earlier start came before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succession: Option<Succession>,
    /// The start that is to replace this one. Its creates are sent while this one's sandbox is still there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<Box<Successor>>,
    /// Only in the successor of a rolling update: the one of its sandboxes in which the steps run.
    #[serde(rename = "sandboxID", default, skip_serializing_if = "Option::is_none")]
    pub sandbox_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Box<Predecessor>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_update: Option<Box<FailedUpdate>>,
    /// Absent if it has neither steps nor a desktop, or was started by a release that did not record this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<Box<Boot>>,
    /// Only beside a successor with `sandbox_id`: the id of this start's own sandbox, which the status will not keep.
    #[serde(rename = "boundID", default, skip_serializing_if = "Option::is_none")]
    pub bound_id: Option<String>,
    /// Nothing of this start may be bound, or stay so. It is recorded before anything is deleted, so that no other
    /// replica can bind what this one is deleting.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// Here as well as in the status, because backups leave the status out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

/// The sandbox that is forked, and what a fork inherits from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForkSource {
    #[serde(rename = "sandboxID")]
    pub sandbox_id: String,
    pub template: String,
    pub size: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    /// The project environment whose variables it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
}

/// The parts in which the intent of the next start differs from this one's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Successor {
    attempts: u32,
    attempted_at: Timestamp,
    start: Start,
}

impl Intent {
    pub fn successor(&self) -> Option<Self> {
        let Successor { attempts, attempted_at, start } = self.detail.successor.as_deref()?.clone();
        let mut next = self.clone();
        next.attempts = attempts;
        next.attempted_at = attempted_at;
        next.detail = Start { successor: None, ..start };
        Some(next)
    }

    pub fn with_successor(&self, next: Option<Self>) -> Self {
        let successor =
            next.map(|next| Successor { attempts: next.attempts, attempted_at: next.attempted_at, start: next.detail });
        let mut intent = self.clone();
        if successor.is_none() {
            intent.detail.bound_id = None;
        }
        intent.detail.successor = successor.map(Box::new);
        intent
    }

    /// The id of the new sandbox of a rolling update, once that is on record.
    pub fn successor_id(&self) -> Option<&str> {
        self.detail.successor.as_ref()?.start.sandbox_id.as_deref()
    }

    /// The intent of the successor, once its sandbox has taken the place of this start's.
    pub fn after_switch(&self) -> Option<Self> {
        let mut next = self.successor()?;
        next.detail.sandbox_id = None;
        next.detail.predecessor = self.detail.bound_id.clone().map(|sandbox_id| {
            let (nonce, attempted_at) = (self.detail.nonce.clone(), self.attempted_at);
            Box::new(Predecessor { sandbox_id, nonce, attempted_at, replaced_at: None, drain_until: None })
        });
        Some(next)
    }

    /// The nonce of this start, and those of its successor and its predecessor.
    pub fn nonces(&self) -> impl Iterator<Item = &str> {
        let next = self.detail.successor.as_ref().map(|successor| successor.start.nonce.as_str());
        let last = self.detail.predecessor.as_ref().map(|predecessor| predecessor.nonce.as_str());
        [self.detail.nonce.as_str()].into_iter().chain(next).chain(last)
    }
}

/// The last create, resume or move that set Lizard's deadline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadlineRequest {
    pub at: Timestamp,
    pub deadline: Timestamp,
    /// The price at which the budgets let it in.
    #[serde(rename = "pricePerHour")]
    pub usd_per_hour: f64,
}

impl DeadlineRequest {
    pub fn timeout(self) -> SignedDuration {
        self.deadline.duration_since(self.at)
    }
}

/// What `restartPolicy: Always` has done since the object was created, edited or restarted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Succession {
    /// The `restartCount` that this start begins with.
    pub restarts: u32,
    /// How many sandboxes in a row were lost soon after their start.
    pub losses: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub result: Ending,
    /// It expired before its work had ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    #[serde(rename = "sandboxID", default, skip_serializing_if = "Option::is_none")]
    pub sandbox_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    pub completion_time: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Box<Results>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Succeeded,
    Failed,
    Expired,
    Lost,
    OverBudget,
}

impl Start {
    /// The network limits that it has unless its spec names some.
    pub fn network(&self) -> Option<&Network> {
        self.fork.as_ref().map_or(self.defaults.network.as_ref(), |source| source.network.as_ref())
    }

    /// For how long after an attempt there may be a sandbox that has not been found. A fork may be made at the end of
    /// `create_window`, and cannot be found, so it then runs for as long again.
    pub fn window(&self, create_window: SignedDuration) -> SignedDuration {
        if self.fork.is_some() { create_window.saturating_mul(2) } else { create_window }
    }

    pub fn restarts(&self) -> u32 {
        self.succession.map_or(0, |succession| succession.restarts)
    }

    /// The restarts as the status has them, where zero is left out.
    pub fn restart_count(&self) -> Option<i32> {
        Some(self.restarts().try_into().unwrap_or(i32::MAX)).filter(|count| *count > 0)
    }
}

impl Ending {
    /// Its state, phase and reason, for work that was last at `step`.
    pub fn shown(
        self,
        step: Option<WorkStep>,
        timed_out: bool,
        exit_code: Option<i32>,
    ) -> (State, &'static str, Reason) {
        match self {
            Self::Succeeded => (State::Finished, phase::SUCCEEDED, Reason::Succeeded),
            Self::Failed if exit_code == Some(0) => (State::Failed, phase::FAILED, Reason::OutputNotSaved),
            Self::Failed if step == Some(WorkStep::Command) => (State::Failed, phase::FAILED, Reason::CommandFailed),
            Self::Failed => (State::Failed, phase::FAILED, Reason::SetupFailed),
            Self::Expired if timed_out => (State::Failed, phase::EXPIRED, Reason::DeadlineExceeded),
            Self::Expired => (State::Finished, phase::EXPIRED, Reason::Expired),
            Self::Lost => (State::Failed, phase::LOST, Reason::Lost),
            Self::OverBudget => (State::Failed, phase::FAILED, Reason::DeletedByBudget),
        }
    }
}
