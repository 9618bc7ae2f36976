//! Making sure of the next sandbox before the old one and its disk are given up.
//!
//! ```text
//! check what can be checked --> pause the old one --> create the next --> Lizard has it --> `replacement`
//! ```
//!
//! Up to the last arrow the old sandbox stays bound, so undoing the edit brings it back. The next start is planned by
//! `next_start`, and its intent is kept inside the old one's.
//!
//! A paused sandbox keeps its volume. So if the next needs that volume, what is created first is a
//! *trial*: the same request without the volume, which is deleted together with the old sandbox.

use lizard_crds::Reason;

use super::{
    cleanup,
    draft::Draft,
    next_intent,
    next_start::{self, NextStart, nest},
    power, replacement,
};
use crate::{
    kinds::{common::PlanExt, sandbox::Plan},
    object::{Cause, State},
    ownership::sandbox::Intent,
    remote::{RemoteSandbox, Sighting},
};

/// `otherwise` is the plan for the old sandbox, for as long as there is nothing to do for a next one.
pub fn plan(draft: &Draft, intent: &Intent, bound: &Sighting<RemoteSandbox>, otherwise: impl FnOnce() -> Plan) -> Plan {
    let observed = draft.observed;
    if observed.object.is_rolling(intent) {
        return otherwise();
    }
    let Some(why) = observed.object.replacement_asked_for(intent) else {
        return call_off(draft, intent).unwrap_or_else(otherwise);
    };
    let NextStart::Pending(next) = next_start::plan(observed, intent) else {
        return replacement::begin(observed, &next_intent::intent_for_restart(intent), why);
    };
    if next.attempt.is_none() && next.metadata.is_none() {
        return otherwise().until(next.wake_at);
    }

    let replacing =
        Cause::new(Reason::Replacing, format!("Sandbox {} {why}. It is kept until another exists", bound.id));
    let showing = Plan::report(State::Progressing, replacing.clone(), draft.phased());
    let create = next.attempt.as_ref().filter(|attempt| attempt.action.is_start());
    if let Some(create) = create
        && intent.detail.successor.is_none()
    {
        // The two never run side by side, and the next gets the old one's room under any limit. A successor on record
        // says that the pause is done with, even if it failed.
        let recorded = Plan { metadata: create.undo.as_ref().map(|metadata| nest(intent, metadata)), ..showing };
        return power::make_way(draft, bound, replacing).unwrap_or(recorded);
    }

    let mut plan = next_start::nested(intent, next.with_fields(|fields| *fields = draft.phased()));
    if plan.verdict.is_none() && draft.has_news() {
        plan.verdict = draft.show(State::Progressing, replacing).verdict;
    }
    plan
}

/// The edit was undone. `None` if there is no successor, and while what it made is being deleted.
fn call_off(draft: &Draft, intent: &Intent) -> Option<Plan> {
    let mut next = intent.successor()?;
    if next.attempts > 0 && !next.detail.cancelled {
        next.detail.cancelled = true;
        let metadata = intent.with_successor(Some(next)).held();
        return Some(Plan { metadata: Some(metadata), ..kept(draft) });
    }
    let is_gone = cleanup::of_successor(draft.observed, intent).is_none();
    is_gone.then(|| Plan { metadata: Some(intent.with_successor(None).held()), ..kept(draft) })
}

/// This write also ends the memory of a refusal of the successor.
fn kept(draft: &Draft) -> Plan {
    let message = format!("Sandbox {} is not replaced, since that is no longer asked for", draft.remote.sandbox.id);
    Plan::report(State::Progressing, Cause::new(Reason::Starting, message), draft.phased())
}
