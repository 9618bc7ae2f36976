//! Every decision about a Sandbox. Nothing here does I/O, reads a clock or draws a random number.
//!
//! ```text
//!            start               binding                 ending
//! Unbound ----------> Creating -----------> Bound ------------------> Finished
//!    ^                   |                  |  ^                        ^  |
//!    +---- cancelled ----+                  |  +------ Inherited -------+  |
//!    |                                      |           restore            |
//!    +-------------------- replacement -----+------------------------------+
//! ```
//!
//! Deletion, expiry, a job's exit, replacement and cancelling all end sandboxes through `cleanup`.
//!
//! Begin with `by_record` below, which picks the module for the state that the object is in: `start`, `creating`,
//! `bound`, `restore` or `finished`. `rolling` wraps `bound`, and adds the update that runs beside it. The other modules are their stages and their parts.

mod binding;
mod boot;
mod bound;
mod budget;
mod budget_claims;
mod budget_pause;
mod cleanup;
mod cost;
mod coverage;
mod creating;
mod deadline;
mod draft;
mod ending;
mod environment;
mod finished;
mod fork;
mod fork_deadline;
mod guard;
mod lifetime;
mod named;
mod next_intent;
mod next_start;
mod outcome;
mod owner;
mod power;
mod prepared;
mod replacement;
mod restore;
mod restored_lifetime;
mod restored_secrets;
mod results;
mod rolling;
mod secret_retry;
mod secrets;
mod sleep;
mod start;
mod start_disks;
mod start_store;
mod step;
mod successor;
#[cfg(test)]
mod tests;
mod time_limits;

use lizard_crds::Reason;

use crate::kinds::common::PlanExt;

use self::creating::Creation;
pub use self::{prepared::prepare_start, time_limits::FURTHEST_DEADLINE};
use crate::{
    kinds::sandbox::{Observed, Plan},
    ownership::sandbox::{Intent, Record},
};

pub fn plan(observed: &Observed) -> Plan {
    let plan = owner::plan(observed, || results::before_giving_up(observed, by_record(observed)));
    guard::apply(observed, plan)
}

fn by_record(observed: &Observed) -> Plan {
    let object = observed.object;
    if let (Record::Creating(intent), true) = (&observed.record, observed.is_unsent) {
        return with_history(observed, None, prepared::plan(observed, intent));
    }
    if object.is_deleting()
        && let Some(plan) = deletion(observed)
    {
        return plan.with_fields(|fields| fields.update = None);
    }
    match &observed.record {
        Record::Unbound => with_history(observed, object.vacant_intent().as_ref(), start::attempt(observed, None)),
        Record::Creating(intent) => {
            let plan = match creating::recover(observed, intent) {
                Creation::Made(found, made) => binding::bind(observed, intent, found, made, intent.detail.lifetime),
                Creation::Open(plan) => *plan,
            };
            with_history(observed, Some(intent), plan)
        }
        Record::Bound { intent, .. } => rolling::plan(observed, intent),
        Record::Inherited { intent, .. } => restore::plan(observed, intent.as_ref()),
        Record::Finished { intent, outcome } => finished::plan(observed, intent.as_ref(), outcome),
        Record::Barred(barrier) => Plan::stall(object, barrier.cause.clone()),
    }
}

/// `plan`, with what the status keeps of earlier starts for as long as no sandbox is bound.
fn with_history(observed: &Observed, intent: Option<&Intent>, plan: Plan) -> Plan {
    plan.with_fields(|fields| {
        if fields.sandbox_id.is_none() {
            replacement::remember(observed, intent, fields);
        }
    })
}

/// `None` while it is not known whether what the object names is its own.
fn deletion(observed: &Observed) -> Option<Plan> {
    let Observed { object, record, .. } = observed;
    let what = object.status.sandbox_id.as_ref().map_or_else(|| "its sandbox".to_owned(), |id| format!("sandbox {id}"));
    if let Some(plan) = Plan::let_go(object, record.barrier(), &what) {
        return Some(plan);
    }
    if matches!(record, Record::Inherited { .. }) {
        return None;
    }
    let left = record.intent().and_then(|intent| cleanup::of_both_starts(observed, intent));
    Some(match left {
        Some(step) if matches!(record, Record::Finished { .. }) => step.quietly(),
        Some(step) => observed.terminate(step),
        None => {
            match observed.bound.iter().chain(&observed.others).map(|sighting| sighting.id.as_str()).collect::<Vec<_>>()
            {
                gone if gone.is_empty() => Plan::release(object),
                gone => Plan::release(object)
                    .noting(Reason::Deleted, format!("Sandbox {} is gone from Lizard", gone.join(" and "))),
            }
        }
    })
}
