//! Trying again to write the Secret for which a sandbox was paused.
//!
//! A paused sandbox cannot be asked for its output, so the Secret is first written empty, and only then is the sandbox
//! resumed.

use lizard_client::State as Power;
use lizard_crds::Reason;
use lizard_runtime::Attempt;

use super::{draft::Draft, secrets};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Plan, secret::SecretState},
    },
    object::{Cause, OnFailure, State},
};

/// `None` unless the sandbox has been paused for a Secret.
pub fn plan(draft: &Draft) -> Option<Plan> {
    if draft.remote.sandbox.state != Power::Paused {
        return None;
    }
    let (purpose, (state, cause)) = secrets::blocked(draft.observed)?;
    Some(match draft.observed.notes.secrets.get(&purpose) {
        None => {
            let attempt = Attempt::new(Action::ReserveSecret(purpose), OnFailure::Report(draft.phased()));
            Plan { attempt: Some(attempt), ..Plan::report(state, cause, draft.phased()) }
        }
        Some(SecretState::Foreign) => {
            Plan::report(State::Stalled, purpose.conflict(draft.observed.object), draft.phased())
        }
        Some(_) => {
            let message = format!("Secret {:?} can be written", purpose.name(draft.observed.object));
            Plan::report(State::Progressing, Cause::new(Reason::Resuming, message), draft.phased())
        }
    })
}
