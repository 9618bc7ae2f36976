//! One step of finding out about a sandbox, or of deleting it.

use jiff::Timestamp;
use lizard_crds::{Reason, SandboxStatus, names::phase};

use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Observed, Plan},
    },
    object::{Cause, OnFailure, Status},
    remote::Inquiry,
};

/// An inquiry, with the action that asking stands for.
pub enum Step {
    Act(Action),
    Wait(Timestamp),
}

impl Step {
    pub fn of(inquiry: Inquiry, ask: Action) -> Self {
        match inquiry {
            Inquiry::Ask => Self::Act(ask),
            Inquiry::Look => Self::Act(Action::Look),
            Inquiry::Wait(until) => Self::Wait(until),
        }
    }

    /// An action, or else the shortest wait, so that one step that has to wait delays no other.
    pub fn soonest(steps: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        steps.into_iter().flatten().min_by_key(|step| if let Self::Wait(until) = step { Some(*until) } else { None })
    }

    /// `meanwhile` is the plan for as long as it waits.
    pub fn into_plan(self, on_failure: OnFailure<SandboxStatus>, meanwhile: Plan) -> Plan {
        match self {
            Self::Act(action) => Plan::act(action, on_failure),
            Self::Wait(until) => meanwhile.until(until),
        }
    }

    /// The step, with nothing to show for it in the status.
    pub fn quietly(self) -> Plan {
        self.into_plan(OnFailure::Retry, Plan::rest())
    }
}

impl Observed<'_> {
    /// Whether the status that `plan` wants is not the one that the object has.
    pub fn is_news(&self, plan: &Plan) -> bool {
        let Self { object, occasion, .. } = self;
        let rendered =
            plan.verdict.as_ref().map(|verdict| verdict.render(&object.status, object.generation(), occasion.now));
        rendered.is_some_and(|status| status != object.status)
    }

    /// A step of cleanup, shown as `Terminating` if it fails or has to wait.
    pub fn terminate(&self, step: Step) -> Plan {
        let message = match self.record.id() {
            Some(id) => format!("Waiting for proof that sandbox {id} is gone: Lizard may answer 404 for a new one"),
            None => "Waiting for --create-window to end: a create got no answer, and its sandbox may yet appear".into(),
        };
        let waiting = Plan::terminating(self.object, Cause::new(Reason::Deleting, message));
        step.into_plan(OnFailure::Report(self.object.status.clone().in_phase(phase::TERMINATING)), waiting)
    }
}

/// What a failure shows before there is a sandbox.
pub fn report_pending() -> OnFailure<SandboxStatus> {
    OnFailure::Report(SandboxStatus::default().in_phase(phase::PENDING))
}
