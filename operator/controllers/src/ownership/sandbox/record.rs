//! What a Sandbox's status and intent, read together, say that it has at Lizard.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{
    Lifetime, Reason, Sandbox, UpdatePolicy,
    names::{RESTART_ANNOTATION, condition, phase},
};
use serde::{Deserialize, Serialize};

use super::{Clock, desired::has_hash, guest::WorkStep};
use crate::{
    account::Tags,
    intent::{self, Barrier},
    naming::fit,
    runner::{Object, State},
    settings::{Defaults, Settings},
};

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
    /// Recorded only under a budget, for the same reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_asked: Option<DeadlineRequest>,
    /// The project environment that the create names, if Lizard has to confirm it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The Volume that the create names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<String>,
    /// The value of the restart annotation that this start answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    /// Once it is cancelled, this and `succession` are what the next start inherits.
    #[serde(flatten)]
    pub clock: Clock,
    /// Present if an earlier start came before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succession: Option<Succession>,
    /// The start that is to replace this one. Its creates are sent while this one's sandbox is still there, paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<Box<Successor>>,
    /// Nothing of this start may be bound, or stay so. It is recorded before anything is deleted, so that no other
    /// replica can bind what this one is deleting.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// Here as well as in the status, because backups leave the status out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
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
        (next.attempts, next.attempted_at, next.detail) = (attempts, attempted_at, Start { successor: None, ..start });
        Some(next)
    }

    pub fn with_successor(&self, next: Option<Self>) -> Self {
        let successor =
            next.map(|next| Successor { attempts: next.attempts, attempted_at: next.attempted_at, start: next.detail });
        let mut intent = self.clone();
        intent.detail.successor = successor.map(Box::new);
        intent
    }

    /// The nonce of this start, and that of its successor.
    pub fn nonces(&self) -> impl Iterator<Item = &str> {
        let next = self.detail.successor.as_ref().map(|successor| successor.start.nonce.as_str());
        [self.detail.nonce.as_str()].into_iter().chain(next)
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

/// What `restartPolicy: Always` has done since the object last started afresh.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Succeeded,
    Failed,
    Expired,
    Lost,
    OverBudget,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// No create is open.
    Unbound,
    /// A create was sent, or was about to be, and nothing is bound.
    Creating(Intent),
    Bound {
        intent: Intent,
        id: String,
    },
    /// Restored, copied or stripped of its intent. Nothing that it names is touched until Lizard's tags agree.
    Inherited {
        intent: Option<Intent>,
        id: Option<String>,
    },
    Finished {
        intent: Option<Intent>,
        outcome: Outcome,
    },
    Barred(Barrier),
}

impl Start {
    pub fn restarts(&self) -> u32 {
        self.succession.map_or(0, |it| it.restarts)
    }

    /// The same, as the status has it.
    pub fn restart_count(&self) -> Option<i32> {
        Some(self.restarts().try_into().unwrap_or(i32::MAX)).filter(|count| *count > 0)
    }
}

impl Ending {
    /// Its state, phase and reason, for work that was last at `step`.
    pub fn shown(self, step: Option<WorkStep>, timed_out: bool) -> (State, &'static str, Reason) {
        match self {
            Self::Succeeded => (State::Finished, phase::SUCCEEDED, Reason::Succeeded),
            Self::Failed if step == Some(WorkStep::Command) => (State::Failed, phase::FAILED, Reason::CommandFailed),
            Self::Failed => (State::Failed, phase::FAILED, Reason::SetupFailed),
            Self::Expired if timed_out => (State::Failed, phase::EXPIRED, Reason::DeadlineExceeded),
            Self::Expired => (State::Finished, phase::EXPIRED, Reason::Expired),
            Self::Lost => (State::Failed, phase::LOST, Reason::Lost),
            Self::OverBudget => (State::Failed, phase::FAILED, Reason::DeletedByBudget),
        }
    }
}

impl Record {
    pub fn read(object: &Object<Sandbox>, settings: &Settings) -> Self {
        let id = object.status.sandbox_id.clone();
        // With a binding to go by, an intent that cannot be read is no obstacle: it is written anew.
        let stored = Intent::read(object).or_else(|barrier| if id.is_some() { Ok(None) } else { Err(barrier) });
        let intent = stored.clone().ok().flatten().filter(|intent| intent.attempts > 0);
        let barrier = intent.as_ref().and_then(|intent| intent.barrier(object, settings));

        // Only we write the status, so an outcome in the annotation never ends something that is bound.
        let recorded = intent.as_ref().and_then(|intent| intent.detail.outcome.clone()).filter(|_| id.is_none());
        if let Some(outcome) = Outcome::of(object).or(recorded) {
            return Self::Finished { intent: intent.filter(|_| barrier.is_none()), outcome };
        }
        let (account, project) = (object.status.account.as_deref(), object.status.project_id.as_ref());
        let barrier = barrier.or_else(|| Barrier::of_account(account, project.filter(|_| id.is_some())?, settings));
        if let Some(barrier) = stored.err().or(barrier) {
            return Self::Barred(barrier);
        }
        match (intent, id) {
            (None, None) => Self::Unbound,
            (Some(intent), None) if intent.is_for(object) => Self::Creating(intent),
            (Some(intent), Some(id)) if intent.is_for(object) => Self::Bound { intent, id },
            (intent, id) => Self::Inherited { intent, id },
        }
    }

    pub fn intent(&self) -> Option<&Intent> {
        match self {
            Self::Creating(intent) | Self::Bound { intent, .. } => Some(intent),
            Self::Inherited { intent, .. } | Self::Finished { intent, .. } => intent.as_ref(),
            Self::Unbound | Self::Barred(_) => None,
        }
    }

    /// The id that it binds, or would like to.
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Bound { id, .. } | Self::Inherited { id: Some(id), .. } => Some(id),
            _ => None,
        }
    }

    pub fn barrier(&self) -> Option<&Barrier> {
        if let Self::Barred(barrier) = self { Some(barrier) } else { None }
    }
}

impl Outcome {
    fn of(object: &Object<Sandbox>) -> Option<Self> {
        let status = &object.status;
        let reason = object.cause(condition::FINISHED).map(|cause| cause.reason);
        let result = match reason {
            Some(Reason::Succeeded) => Ending::Succeeded,
            Some(Reason::CommandFailed | Reason::SetupFailed) => Ending::Failed,
            Some(Reason::Expired | Reason::DeadlineExceeded) => Ending::Expired,
            Some(Reason::DeletedByBudget) => Ending::OverBudget,
            _ => Ending::Lost,
        };
        Some(Self {
            result,
            timed_out: reason == Some(Reason::DeadlineExceeded),
            sandbox_id: status.sandbox_id.clone(),
            start_time: status.start_time,
            completion_time: status.completion_time?,
            region: status.region.clone(),
            step: status.step.clone(),
            exit_code: status.exit_code.and_then(|code| code.try_into().ok()),
        })
    }
}

impl Object<Sandbox> {
    /// The intent that an earlier start has left for the next. It has no attempt, and so names nothing at Lizard.
    pub fn vacant_intent(&self) -> Option<Intent> {
        Intent::read(self).ok().flatten().filter(|intent| intent.attempts == 0)
    }

    /// The value of the restart annotation. A blank one, as a template renders an unset value, asks for nothing.
    pub fn restart(&self) -> Option<String> {
        self.annotation(RESTART_ANNOTATION).filter(|value| !value.trim().is_empty()).map(|value| fit(value, 255))
    }

    /// Whether the restart annotation has another value than `answered`. Removing it asks for nothing.
    pub fn asks_for_restart(&self, answered: Option<&String>) -> bool {
        self.restart().is_some_and(|value| Some(&value) != answered)
    }

    /// Why the user wants the start of `intent` replaced, if so. The text completes "It …".
    pub fn replacement_asked_for(&self, intent: &Intent) -> Option<&'static str> {
        let (spec, start) = (self.spec.as_ref().ok()?, &intent.detail);
        if self.asks_for_restart(start.restart.as_ref()) {
            return Some("is to restart, as its annotation asks");
        }
        let region = self.status.region.as_ref().or(start.outcome.as_ref().and_then(|outcome| outcome.region.as_ref()));
        let is_edited = spec.update_policy == Some(UpdatePolicy::Recreate)
            && !has_hash(spec, &start.defaults, region, &start.spec_hash);
        is_edited.then_some("was started from an earlier spec, and updatePolicy is Recreate")
    }

    /// Whether it answers for the sandbox with this id and these tags, which already name it.
    pub fn claims(&self, settings: &Settings, id: &str, tags: &Tags) -> bool {
        match Record::read(self, settings) {
            _ if self.is_released() => false,
            Record::Barred(_) => true,
            Record::Unbound | Record::Finished { .. } => false,
            record
                if record.intent().and_then(Intent::successor).is_some_and(|next| next.detail.nonce == tags.nonce) =>
            {
                true
            }
            record => match record.id() {
                Some(bound) => bound == id,
                None => record.intent().is_some_and(|intent| intent.detail.nonce == tags.nonce),
            },
        }
    }

    /// The id of the sandbox that it has bound and will clean up.
    pub fn bound_id(&self, settings: &Settings) -> Option<String> {
        match Record::read(self, settings) {
            Record::Bound { id, .. } if !self.is_released() => Some(id),
            _ => None,
        }
    }

    pub fn uses_volume(&self, name: &str, settings: &Settings) -> bool {
        // A binding fixes the spec, which spares reading the intent of every Sandbox in the namespace.
        let is_settled = self.status.summary.holding(condition::READY).is_some();
        (!is_settled || self.volume_name() == Some(name)) && self.volume_in_use(settings).as_deref() == Some(name)
    }

    /// The name of the Volume that it has, or that its open create names.
    pub fn volume_in_use(&self, settings: &Settings) -> Option<String> {
        match Record::read(self, settings) {
            _ if self.is_released() => None,
            Record::Creating(intent) | Record::Bound { intent, .. } => intent.detail.volume,
            Record::Inherited { .. } => self.volume_name().map(str::to_owned),
            Record::Unbound | Record::Finished { .. } | Record::Barred(_) => None,
        }
    }
}
