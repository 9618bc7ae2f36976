//! Ending a sandbox for a budget with `onExceeded: Delete`.
//!
//! The status says so before anything is deleted. From then on there is no way back, so neither a crash nor a new
//! period can turn the deletion into a loss, which `restartPolicy: Always` would replace.

use lizard_crds::{
    OnExceeded, Reason,
    names::{condition, phase},
};

use super::lifetime::LifetimeState;
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Observed, Plan},
    },
    object::{Cause, State, Status},
};

/// The plan that puts the end on record, if a budget asks for one.
pub fn sentence(observed: &Observed, term: &LifetimeState) -> Option<Plan> {
    let spent = observed.settings.rules.orders(OnExceeded::Delete).filter(|_| !term.clock.is_paused())?;
    let cause = Cause::new(Reason::DeletedByBudget, format!("{}. It has onExceeded: Delete", spent.message));
    Some(Plan::report(State::Progressing, cause, observed.object.status.clone().in_phase(phase::TERMINATING)))
}

/// The end that is on record, if any.
pub fn sentenced(observed: &Observed) -> Option<Cause> {
    observed.object.cause(condition::RECONCILING).filter(|cause| cause.reason == Reason::DeletedByBudget)
}
