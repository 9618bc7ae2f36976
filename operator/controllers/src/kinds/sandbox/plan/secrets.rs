//! A Secret that cannot be written: the sandbox is paused, so that it keeps its result and does not bill for compute.
//!
//! The status is the memory of that. A paused sandbox cannot be asked for its output, so the Secret is first written
//! empty, and only then is the sandbox resumed.

use lizard_client::State as Power;
use lizard_crds::{Reason, names::condition};
use lizard_runtime::Attempt;

use super::draft::Draft;
use crate::{
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{
            Action, Observed, Plan,
            secret::{Purpose, SecretState},
        },
    },
    object::{Cause, OnFailure, State},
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

/// `None` unless the sandbox has been paused for a Secret.
pub fn retry(draft: &Draft) -> Option<Plan> {
    if draft.known.sandbox.state != Power::Paused {
        return None;
    }
    let (purpose, (state, cause)) = blocked(draft.observed)?;
    Some(match draft.observed.notes.secrets.get(&purpose) {
        None => {
            let attempt = Attempt::new(Action::ReserveSecret(purpose), OnFailure::Report(draft.phased()));
            Plan { attempt: Some(attempt), ..Plan::report(state, cause, draft.phased()) }
        }
        Some(SecretState::Foreign) => Plan::report(State::Stalled, conflict(draft.observed, purpose), draft.phased()),
        Some(_) => {
            let message = format!("Secret {:?} can be written", purpose.name(draft.observed.object));
            Plan::report(State::Progressing, Cause::new(Reason::Resuming, message), draft.phased())
        }
    })
}

pub fn conflict(observed: &Observed, purpose: Purpose) -> Cause {
    let name = purpose.name(observed.object);
    Cause::new(Reason::SecretConflict, format!("Secret {name:?} exists and is not this Sandbox's: delete it"))
}
