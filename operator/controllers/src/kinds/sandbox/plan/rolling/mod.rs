//! `updatePolicy: Rolling`: the next sandbox is started while the bound one serves.
//!
//! ```text
//! create --> record its id --> steps and probe --> the status names it --> the ports move --> drain --> delete the old
//!                                    |
//!                                    +--> save its output --> record the failure --> delete it
//! ```
//!
//! There are two plans at any time: that of `bound` for the sandbox in the status, which knows nothing of the update,
//! and an [`UpdatePlan`] for the other sandbox. `merge` makes one of them.
//!
//! The switch is one write of the status, so it loses to any edit that came first. The intent follows, and
//! [`Record::read`](crate::ownership::sandbox::Record::read) bridges the time in between.

mod drain;
mod merge;
mod readiness;
mod report;
mod start;

use lizard_crds::{Reason, SandboxStatus, Summary};

use self::{readiness::Readiness, report::UpdatePlan};
use super::{
    binding, bound, cleanup, cost, ending,
    named::{Named, identify},
    next_start,
};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Observed, Plan, secret::Purpose},
    },
    ownership::sandbox::{Intent, spec_hash},
    remote::{RemoteSandbox, Sighting},
};

/// The plan for any bound Sandbox, whether or not it rolls.
pub fn plan(observed: &Observed, intent: &Intent) -> Plan {
    let object = observed.object;
    if intent.detail.cancelled {
        return merge::merge(observed, bound::plan(observed, intent), UpdatePlan::idle());
    }
    let is_asked_for = object.is_rolling(intent) && object.replacement_asked_for(intent).is_some();
    let successor = intent.successor().filter(|next| is_asked_for && is_wanted(observed, next));
    let (Some(next), Some(sighting)) = (successor, &observed.successor) else {
        let update = without_a_sandbox(observed, intent, is_asked_for);
        return merge::merge(observed, bound::plan(observed, intent), update);
    };

    let is_old_over = ending::has_come(observed, intent);
    let update = match identify(observed, sighting, &next.detail.nonce) {
        Named::Unsure(step) => UpdatePlan::of(observed, Some(&sighting.id), step.quietly()),
        Named::Gone => readiness::vanished(observed, intent, &next, sighting),
        // With Recreate, which an edit may have set meanwhile, it is enough that the next sandbox exists.
        Named::Ours(remote) => match readiness::of(observed, intent, &next, remote, is_old_over || !object.rolls()) {
            Readiness::Ready => return switch(observed, intent, &next, sighting, remote),
            Readiness::Pending(update) => *update,
        },
    };
    // An old sandbox that has ended would give up the new one, before it is known what has become of that.
    let old = if is_old_over { Plan::rest() } else { bound::plan(observed, intent) };
    merge::merge(observed, old, update)
}

/// Whether the start `next` is still the one that the object asks for.
fn is_wanted(observed: &Observed, next: &Intent) -> bool {
    let object = observed.object;
    let is_its_spec =
        object.spec.as_ref().is_ok_and(|spec| spec_hash(spec) == next.detail.spec_hash && spec.paused != Some(true));
    is_its_spec && !next.detail.cancelled && !object.asks_for_restart(next.detail.restart.as_ref())
}

/// For as long as there is no new sandbox to wait for: clearing up after the last update, and starting the next.
fn without_a_sandbox(observed: &Observed, intent: &Intent, is_asked_for: bool) -> UpdatePlan {
    let object = observed.object;
    let failure = object.failed_update(intent);
    let clearing_up = if failure.is_none() && intent.detail.failed_update.is_some() {
        let mut forgotten = intent.clone();
        forgotten.detail.failed_update = None;
        Some(Plan::record(forgotten.held()))
    } else {
        call_off(observed, intent, is_asked_for).or_else(|| drain::plan(observed, intent))
    };
    match (failure, clearing_up) {
        (Some(failure), plan) => {
            let secret = failure.has_output.then(|| Purpose::UpdateOutput.name(object));
            UpdatePlan::failed(observed, &failure.message, secret, plan.unwrap_or_else(Plan::rest))
        }
        (None, plan) if !is_asked_for => UpdatePlan { plan: plan.unwrap_or_else(Plan::rest), status: None },
        (None, Some(plan)) => UpdatePlan::after_cleanup(observed, plan),
        (None, None) => start::plan(observed, intent),
    }
}

/// Gives up a successor that is not wanted any more. `start` sees to one that has no sandbox yet, while an update is
/// asked for.
fn call_off(observed: &Observed, intent: &Intent, is_asked_for: bool) -> Option<Plan> {
    let mut next = intent.successor()?;
    if !observed.object.is_rolling(intent) || (is_asked_for && next.detail.sandbox_id.is_none()) {
        return None;
    }
    if next.attempts > 0 && !next.detail.cancelled {
        next.detail.cancelled = true;
        return Some(Plan::record(intent.with_successor(Some(next)).held()));
    }
    Some(match cleanup::of_successor(observed, intent) {
        Some(step) => step.quietly(),
        None => Plan::record(intent.with_successor(None).held()),
    })
}

/// The status that binds the new sandbox in place of the old.
fn switch(
    observed: &Observed,
    intent: &Intent,
    next: &Intent,
    sighting: &Sighting<RemoteSandbox>,
    remote: &RemoteSandbox,
) -> Plan {
    let mut vacated = next_start::vacated(observed, intent, Summary::default());
    vacated.status =
        SandboxStatus { estimated_cost: cost::total(&observed.object.status, observed.occasion.now), ..vacated.status };
    let view = next_start::view(observed, &vacated);
    let old = observed.record.id().unwrap_or_default();
    binding::bind(&view, next, sighting, remote, next.detail.lifetime)
        .noting(Reason::Updated, format!("Sandbox {} has taken the place of sandbox {old}", sighting.id))
}
