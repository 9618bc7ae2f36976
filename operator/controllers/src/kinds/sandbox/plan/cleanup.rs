//! Ending sandboxes, and knowing when none is left.

use super::{
    named::{Named, identify},
    step::Step,
};
use crate::{
    kinds::{
        common::OpenCreate,
        sandbox::{Action, Observed, source::CopyState},
    },
    ownership::sandbox::{Intent, Record},
    remote::{RemoteSandbox, Search, Sighting},
};

/// The next step towards deleting `sandboxes`, or `None` once all are gone.
pub fn of<'a>(observed: &Observed, sandboxes: impl IntoIterator<Item = &'a Sighting<RemoteSandbox>>) -> Option<Step> {
    let (inquiry, sandbox) = Sighting::next_removal(sandboxes, observed.occasion.now)?;
    Some(Step::of(inquiry, Action::Delete(sandbox.id.clone())))
}

/// Deleting the SandboxSnapshot that was made for a copy, if there is one. Its own controller does the rest.
pub fn of_copy(observed: &Observed) -> Option<Step> {
    let CopyState::Ours { uid, .. } = &observed.copy else { return None };
    (observed.notes.deleted_copy.as_ref() != Some(uid)).then(|| Step::Act(Action::DeleteCopy(uid.clone())))
}

/// The next step towards leaving nothing of a start, or `None` once that is sure.
pub fn of_start(observed: &Observed, intent: &Intent) -> Option<Step> {
    if let Some(step) = of(observed, observed.bound.iter().chain(&observed.others)) {
        return Some(step);
    }
    Step::soonest([of_predecessor(observed, intent), of_twins(observed, intent)])
}

/// The next step towards deleting the sandbox that a rolling update has replaced.
pub fn of_predecessor(observed: &Observed, intent: &Intent) -> Option<Step> {
    let sighting = observed.predecessor.as_ref()?;
    match identify(observed, sighting, &intent.detail.predecessor.as_ref()?.nonce) {
        Named::Ours(_) => of(observed, [sighting]),
        Named::Gone => None,
        Named::Unsure(step) => Some(step),
    }
}

/// The next step towards leaving nothing of a start but the sandbox that it has bound.
pub fn of_twins(observed: &Observed, intent: &Intent) -> Option<Step> {
    if let Some(step) = of(observed, &observed.others) {
        return Some(step);
    }
    let was_bound = match &observed.record {
        Record::Finished { outcome, .. } => outcome.sandbox_id.as_deref(),
        record => record.id(),
    };
    let seen = observed.others.iter().filter(|other| Some(other.id.as_str()) != was_bound).count();
    search(observed, intent, seen + usize::from(was_bound.is_some()), observed.search)
}

/// The next step towards leaving nothing of the start that was to replace that of `intent`.
pub fn of_successor(observed: &Observed, intent: &Intent) -> Option<Step> {
    let next = intent.successor()?;
    let made = &observed.successors;
    of(observed, made).or_else(|| search(observed, &next, made.len(), observed.successor_search))
}

pub fn of_both_starts(observed: &Observed, intent: &Intent) -> Option<Step> {
    Step::soonest([of_start(observed, intent), of_successor(observed, intent)])
}

fn search(observed: &Observed, intent: &Intent, seen: usize, search: Search) -> Option<Step> {
    let inquiry = OpenCreate { search, ..observed.open_create(intent) }.search_for_leftovers(seen)?;
    Some(Step::of(inquiry, Action::Look))
}
