//! Ending sandboxes, and knowing when none is left.

use lizard_daemon::time::Moment;

use super::{Action, Step};
use crate::{
    account::{Known, Search, Sighting},
    sandbox::{Observed, Record, record::Intent, source::CopyState},
};

/// The next step towards deleting `sandboxes`, or `None` once all are gone.
pub fn of<'a>(observed: &Observed, sandboxes: impl IntoIterator<Item = &'a Sighting<Known>>) -> Option<Step> {
    let (inquiry, sandbox) = Sighting::next_removal(sandboxes, observed.occasion.now)?;
    Some(Step::of(inquiry, Action::Delete(sandbox.id.clone())))
}

/// Deleting the SandboxSnapshot that was made for a copy, if there is one. Its own controller does the rest.
pub fn of_copy(observed: &Observed) -> Option<Step> {
    let CopyState::Ours { uid, .. } = &observed.copy else { return None };
    (observed.notes.deleted_copy.as_ref() != Some(uid)).then(|| Step::Act(Action::DeleteCopy(uid.clone())))
}

/// The next step towards leaving nothing of a start, or `None` once that is sure.
///
/// Each attempt that Lizard did not refuse may have made a sandbox. Until as many have been seen as were attempted,
/// another may yet appear, so the search goes on to the end of the create window.
pub fn of_start(observed: &Observed, intent: &Intent) -> Option<Step> {
    if let Some(step) = of(observed, observed.bound.iter().chain(&observed.others)) {
        return Some(step);
    }
    let was_bound = match &observed.record {
        Record::Finished { outcome, .. } => outcome.sandbox_id.as_deref(),
        record => record.id(),
    };
    let seen = observed.others.iter().filter(|other| Some(other.id.as_str()) != was_bound).count();
    search(observed, intent, seen + usize::from(was_bound.is_some()), observed.search)
}

/// The same for the start that was to replace that of `intent`.
pub fn of_successor(observed: &Observed, intent: &Intent) -> Option<Step> {
    let (next, made) = (intent.successor()?, &observed.successors);
    of(observed, made).or_else(|| search(observed, &next, made.len(), observed.successor_search))
}

pub fn of_both_starts(observed: &Observed, intent: &Intent) -> Option<Step> {
    Step::soonest([of_start(observed, intent), of_successor(observed, intent)])
}

fn search(observed: &Observed, intent: &Intent, seen: usize, so_far: Search) -> Option<Step> {
    if seen >= intent.attempts as usize {
        return None;
    }
    let window_end = intent.attempted_at.plus(observed.settings.create_window);
    let inquiry = so_far.continue_until(intent.attempted_at, window_end, observed.occasion.now)?;
    Some(Step::of(inquiry, Action::Look))
}
