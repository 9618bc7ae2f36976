//! Checking a job's store before its create.

use jiff::SignedDuration;
use lizard_crds::OutputStore;
use lizard_daemon::time::{Moment, seconds};

use super::step::report_pending;
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Observed, Plan},
    },
    object::State,
};

/// How old a check may be for a start, and how soon one that was refused is asked for again.
const CHECK_FOR_START: SignedDuration = seconds(10);

/// What comes before a create, so that nothing is rented for results that cannot be saved. A store that is merely down
/// may be back by the time that the job ends.
pub fn check(observed: &Observed, store: &OutputStore) -> Option<Plan> {
    match observed.notes.check_of(store) {
        None => {
            let check = Action::CheckStore { store: store.clone(), max_age: CHECK_FOR_START.unsigned_abs() };
            Some(Plan::act(check, report_pending()))
        }
        Some(Err((State::Stalled, cause))) => {
            Some(Plan::pending(State::Stalled, cause.clone()).until(observed.occasion.now.plus(CHECK_FOR_START)))
        }
        Some(_) => None,
    }
}
