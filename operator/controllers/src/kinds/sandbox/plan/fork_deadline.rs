//! The first deadline of a fork, from its binding until it has been moved.

use lizard_client::State as Power;
use lizard_crds::{Reason, names::phase};
use lizard_daemon::time::Moment;

use super::{deadline, draft::Draft};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Observed, Plan},
    },
    object::{Cause, State, Status},
    ownership::sandbox::Intent,
    remote::RemoteSandbox,
};

/// The status that binds a fork whose first deadline has yet to be moved. Nobody is to rely on it before then.
pub fn bind_as_starting(draft: &Draft, intent: &Intent) -> Option<Plan> {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let is_ticking =
        matches!(remote.sandbox.state, Power::Running | Power::Other(_)) && !lifetime_state.clock.is_paused();
    if !is_ticking || !has_first_deadline(observed, intent, remote) {
        return None;
    }
    if observed.occasion.now < deadline::renewal(observed, lifetime_state, remote)? {
        return None;
    }
    let message = format!("Sandbox {} is forked, and is being given its deadline", remote.sandbox.id);
    let fields = draft.fields.clone().in_phase(phase::STARTING);
    Some(Plan::report(State::Progressing, Cause::new(Reason::Starting, message), fields))
}

/// Whether a move of the deadline goes before all else, however often it has failed.
pub fn awaits_first_move(observed: &Observed, intent: &Intent, remote: &RemoteSandbox) -> bool {
    let status = &observed.object.status;
    status.phase() == Some(phase::STARTING) && status.step.is_none() && has_first_deadline(observed, intent, remote)
}

fn has_first_deadline(observed: &Observed, intent: &Intent, remote: &RemoteSandbox) -> bool {
    let latest = intent.attempted_at.plus(intent.detail.window(observed.settings.create_window));
    intent.detail.fork.is_some() && remote.deadline().is_none_or(|held| held <= latest)
}
