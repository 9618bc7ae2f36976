//! Every decision about a Sandbox. Nothing here does I/O, reads a clock or draws a random number.
//!
//! ```text
//!            start               binding                 ending
//! Unbound ----------> Creating -----------> Bound ------------------> Finished
//!    ^                   |                  |  ^                        ^  |
//!    +---- cancelled ----+                  |  +------ Inherited -------+  |
//!    |                                      |           restore            |
//!    +-------------------- replacement -----+------------------------------+
//! ```
//!
//! Deletion, expiry, a job's exit, replacement and cancelling all end sandboxes through `cleanup`.

mod binding;
mod boot;
mod bound;
mod budget;
mod cleanup;
mod cost;
mod coverage;
mod deadline;
mod ending;
mod environment;
mod finished;
mod owner;
mod power;
mod replacement;
mod report;
mod restore;
mod secrets;
mod start;
mod successor;
mod term;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::Timestamp;
use lizard_client::NewSandbox;
use lizard_crds::{
    Desktop, Reason, Sandbox, SandboxStatus,
    names::{phase, tag},
};

pub use self::{cost::dollars, deadline::FURTHEST_DEADLINE};
use lizard_daemon::time::pace;

use super::{
    Observed, Record,
    env::Source,
    guest::{Guest, InspectOptions, Work, WorkStep},
    record::Intent,
    secret::Purpose,
};
use crate::{
    account::{Call, Inquiry, PowerRequest},
    provenance::guard,
    runner::{self, Cause, OnFailure, Status},
};

pub type Plan = runner::Plan<Sandbox>;

#[derive(Clone, Debug)]
pub enum Action {
    /// Read the Secrets and ConfigMaps. For a create, it waits for the account as that would, so that a queue
    /// does not read them over and over.
    ReadSources {
        sources: BTreeSet<Source>,
        create: Call,
    },
    /// Find out what the project would give to a sandbox, and make the empty environment if it is missing.
    ReadEnvironments,
    /// Read the Pod that owns it.
    ReadPod,
    /// Remove that Pod from its owners.
    Disown,
    Create(Box<NewSandbox>),
    /// List the project, and read the tags of what is new.
    Look,
    Get(String),
    SetDeadline {
        id: String,
        deadline: Timestamp,
    },
    Pause {
        id: String,
        request: PowerRequest,
    },
    Resume {
        id: String,
        request: PowerRequest,
        namespace: String,
        size: String,
        region: Option<String>,
    },
    /// Ask the guest how far its work is, which also launches that after a resume.
    Inspect {
        guest: Guest,
        orders: InspectOptions,
    },
    /// Upload the work, and inspect.
    Install {
        guest: Guest,
        orders: InspectOptions,
        work: Work,
    },
    ReadSecret(Purpose),
    /// Write that Secret with no values, to see whether the cluster takes it.
    ReserveSecret(Purpose),
    /// Copy a step's output into its Secret, with `stamp` to say which it is.
    SaveOutput {
        guest: Guest,
        step: WorkStep,
        stamp: String,
    },
    /// Start the desktop, and write its URLs into their Secret.
    StartDesktop {
        guest: Guest,
        screen: Desktop,
        stamp: String,
    },
    /// Create the SandboxSnapshot for a copy of the Sandbox with this name.
    MakeCopy(String),
    /// Delete it again, by its UID.
    DeleteCopy(String),
    Delete(String),
    /// Delete the Sandbox object itself.
    DeleteObject,
}

impl runner::Action for Action {
    fn call(&self) -> Call {
        match self {
            Self::ReadSources { create, .. } => create.clone(),
            Self::Create(new) => Call::Start {
                namespace: new.tags.get(tag::NAMESPACE).cloned().unwrap_or_default(),
                size: new.size.clone(),
                region: new.region.clone(),
                volume_id: new.volume_id.clone().map(Into::into),
                has_disk: new.snapshot_id.is_some(),
            },
            Self::Resume { namespace, size, region, .. } => Call::Start {
                namespace: namespace.clone(),
                size: size.clone(),
                region: region.clone(),
                volume_id: None,
                has_disk: true,
            },
            Self::Get(_) | Self::SetDeadline { .. } | Self::Pause { .. } => Call::Upkeep,
            Self::Inspect { .. } | Self::Install { .. } | Self::SaveOutput { .. } | Self::StartDesktop { .. } => {
                Call::Upkeep
            }
            Self::Delete(id) => Call::Delete(id.clone()),
            // A list is shared, and admitted by whoever takes it.
            Self::Look | Self::ReadEnvironments => Call::None,
            Self::ReadPod | Self::Disown | Self::DeleteObject => Call::None,
            Self::ReadSecret(_) | Self::ReserveSecret(_) | Self::MakeCopy(_) | Self::DeleteCopy(_) => Call::None,
        }
    }
}

pub fn plan(observed: &Observed) -> Plan {
    guard::sandbox(observed, owner::plan(observed, || by_record(observed)))
}

fn by_record(observed: &Observed) -> Plan {
    let object = observed.object;
    if object.is_deleting()
        && let Some(plan) = deletion(observed)
    {
        return plan;
    }
    match &observed.record {
        Record::Unbound => between(observed, object.vacant_intent().as_ref(), start::attempt(observed, None)),
        Record::Creating(intent) => between(observed, Some(intent), binding::plan(observed, intent)),
        Record::Bound { intent, .. } => bound::plan(observed, intent),
        Record::Inherited { intent, .. } => restore::plan(observed, intent.as_ref()),
        Record::Finished { intent, outcome } => finished::plan(observed, intent.as_ref(), outcome),
        Record::Barred(barrier) => Plan::stall(object, barrier.cause.clone()),
    }
}

/// `plan`, for an object that has no sandbox.
fn between(observed: &Observed, intent: Option<&Intent>, plan: Plan) -> Plan {
    plan.with_fields(|fields| {
        if fields.sandbox_id.is_none() {
            replacement::remember(observed, intent, fields);
        }
    })
}

/// `None` while it is not known whether what the object names is its own.
fn deletion(observed: &Observed) -> Option<Plan> {
    let Observed { object, record, .. } = observed;
    let what = object.status.sandbox_id.as_ref().map_or_else(|| "its sandbox".to_owned(), |id| format!("sandbox {id}"));
    if let Some(plan) = Plan::let_go(object, record.barrier(), &what) {
        return Some(plan);
    }
    if matches!(record, Record::Inherited { .. }) {
        return None;
    }
    let left = record.intent().and_then(|intent| cleanup::of_both_starts(observed, intent));
    Some(match left {
        Some(step) if matches!(record, Record::Finished { .. }) => step.quietly(),
        Some(step) => observed.terminate(step),
        None => match observed.bound.iter().chain(&observed.others).map(|it| it.id.as_str()).collect::<Vec<_>>() {
            gone if gone.is_empty() => Plan::release(object),
            gone => Plan::release(object)
                .noting(Reason::Deleted, format!("Sandbox {} is gone from Lizard", gone.join(" and "))),
        },
    })
}

/// An inquiry, with the action that asking stands for.
enum Step {
    Act(Action),
    Wait(Timestamp),
}

impl Step {
    fn of(inquiry: Inquiry, ask: Action) -> Self {
        match inquiry {
            Inquiry::Ask => Self::Act(ask),
            Inquiry::Look => Self::Act(Action::Look),
            Inquiry::Wait(until) => Self::Wait(until),
        }
    }

    /// An action, or else the shortest wait, so that one step that has to wait delays no other.
    fn soonest(steps: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        steps.into_iter().flatten().min_by_key(|step| if let Self::Wait(until) = step { Some(*until) } else { None })
    }

    /// `meanwhile` is the plan for as long as it waits.
    fn into_plan(self, on_failure: OnFailure<SandboxStatus>, meanwhile: Plan) -> Plan {
        match self {
            Self::Act(action) => Plan::act(action, on_failure),
            Self::Wait(until) => meanwhile.until(until),
        }
    }

    /// The step, with nothing to show for it in the status.
    fn quietly(self) -> Plan {
        self.into_plan(OnFailure::Retry, Plan::rest())
    }
}

impl Observed<'_> {
    /// Whether the status that `plan` wants is not the one that the object has.
    fn is_news(&self, plan: &Plan) -> bool {
        let Self { object, occasion, .. } = self;
        let rendered =
            plan.verdict.as_ref().map(|verdict| verdict.render(&object.status, object.generation(), occasion.now));
        rendered.is_some_and(|status| status != object.status)
    }

    /// A step of cleanup, shown as `Terminating` if it fails or has to wait.
    fn terminate(&self, step: Step) -> Plan {
        let message = match self.record.id() {
            Some(id) => format!("Waiting for proof that sandbox {id} is gone: Lizard may answer 404 for a new one"),
            None => "Waiting for --create-window to end: a create got no answer, and its sandbox may yet appear".into(),
        };
        let waiting = Plan::terminating(self.object, Cause::new(Reason::Deleting, message));
        step.into_plan(OnFailure::Report(self.object.status.clone().in_phase(phase::TERMINATING)), waiting)
    }
}
