//! Creating the new sandbox of an update, up to the record of its id. Nothing runs in it before that.

use super::report::{self, UpdatePlan};
use crate::{
    kinds::sandbox::{
        Observed, Plan,
        plan::{
            cleanup,
            next_start::{self, NextStart},
        },
    },
    ownership::sandbox::Intent,
};

/// `intent` is that of the old sandbox.
pub fn plan(observed: &Observed, intent: &Intent) -> UpdatePlan {
    // After the switch, nothing would look for the old sandbox's twins.
    if intent.detail.successor.is_none()
        && let Some(step) = cleanup::of_twins(observed, intent)
    {
        return UpdatePlan::after_cleanup(observed, step.quietly());
    }
    let plan = match next_start::plan_from(observed, intent, report::summary(observed)) {
        NextStart::Exists(id) => {
            let mut next = intent.successor();
            if let Some(next) = &mut next {
                next.detail.sandbox_id = Some(id.to_string());
            }
            let mut recorded = intent.with_successor(next);
            recorded.detail.bound_id = observed.record.id().map(str::to_owned);
            Plan::record(recorded.held())
        }
        NextStart::Pending(plan) => next_start::nested(intent, *plan),
    };
    UpdatePlan::of(observed, None, plan)
}
