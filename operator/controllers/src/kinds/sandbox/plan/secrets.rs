//! A Secret or a store that cannot be written: the sandbox is paused, so that it keeps its result and does not bill for compute.
//!
//! Only the status records that. `secret_retry` finds out when the Secret can be written again, and `results` when the
//! store can.

use lizard_crds::{Reason, names::condition};

use crate::{
    kinds::{
        common::Obstacle,
        sandbox::{Observed, secret::Purpose},
    },
    object::State,
};

/// The Secret that the sandbox cannot go on without, and what the status says of it.
pub fn blocked(observed: &Observed) -> Option<(Purpose, Obstacle)> {
    let object = observed.object;
    let purpose = match (object.status.has_work_ended(), &object.status.step) {
        (true, _) => Purpose::Output,
        (false, None) => Purpose::Desktop,
        // Someone may be using it, so a Secret that has gone missing is no reason to end its processes.
        (false, Some(_)) => return None,
    };
    let cause = object.cause(condition::STALLED).or_else(|| object.cause(condition::RECONCILING))?;
    match cause.reason {
        Reason::SecretConflict => Some((purpose, (State::Stalled, cause))),
        Reason::SecretRefused => Some((purpose, (State::Progressing, cause))),
        Reason::OutputStoreRefused if purpose == Purpose::Output => Some((purpose, (State::Stalled, cause))),
        Reason::OutputStoreUnavailable if purpose == Purpose::Output => Some((purpose, (State::Progressing, cause))),
        _ => None,
    }
}

pub fn is_about_store(reason: Reason) -> bool {
    matches!(reason, Reason::OutputStoreRefused | Reason::OutputStoreUnavailable)
}

/// Whether a job that has ended is [`blocked`] once its status has this reason.
pub fn calls_for_pause(reason: Reason) -> bool {
    is_about_store(reason) || matches!(reason, Reason::SecretConflict | Reason::SecretRefused)
}
