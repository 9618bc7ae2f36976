//! A Secret that cannot be written: the sandbox is paused, so that it keeps its result and does not bill for compute.
//!
//! Only the status records that. `secret_retry` finds out when the Secret can be written again.

use lizard_crds::{Reason, names::condition};

use crate::{
    kinds::{
        common::Obstacle,
        sandbox::{Observed, secret::Purpose},
    },
    object::{Cause, State},
};

/// The Secret that the sandbox cannot go on without, and what the status says of it.
pub fn blocked(observed: &Observed) -> Option<(Purpose, Obstacle)> {
    let object = observed.object;
    let purpose = match (object.status.exit_code, &object.status.step) {
        (Some(_), _) => Purpose::Output,
        (None, None) => Purpose::Desktop,
        // Someone may be using it, so a Secret that has gone missing is no reason to end its processes.
        (None, Some(_)) => return None,
    };
    let cause = object.cause(condition::STALLED).or_else(|| object.cause(condition::RECONCILING))?;
    match cause.reason {
        Reason::SecretConflict => Some((purpose, (State::Stalled, cause))),
        Reason::SecretRefused => Some((purpose, (State::Progressing, cause))),
        _ => None,
    }
}

pub fn conflict(observed: &Observed, purpose: Purpose) -> Cause {
    let name = purpose.name(observed.object);
    Cause::new(Reason::SecretConflict, format!("Secret {name:?} exists and is not this Sandbox's: delete it"))
}
