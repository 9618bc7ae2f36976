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
pub fn record_end(observed: &Observed, lifetime_state: &LifetimeState) -> Option<Plan> {
    if lifetime_state.clock.is_paused() {
        return None;
    }
    let spent = observed.settings.rules.orders(OnExceeded::Delete)?;
    let cause = Cause::new(Reason::DeletedByBudget, format!("{}. It has onExceeded: Delete", spent.message));
    Some(Plan::report(State::Progressing, cause, observed.object.status.clone().in_phase(phase::TERMINATING)))
}

/// The end that is on record, if any.
pub fn recorded_end(observed: &Observed) -> Option<Cause> {
    observed.object.cause(condition::RECONCILING).filter(|cause| cause.reason == Reason::DeletedByBudget)
}
