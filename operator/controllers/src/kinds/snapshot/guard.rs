//! The planner's last stage: it takes out a deletion that could take something from another cluster with our id.

use super::{Action, Observed, Plan};
use crate::kinds::common::guard::{deleted_by, is_in_doubt, storage};

/// A snapshot's name has a nonce, so one that this very process took is no other cluster's.
pub fn apply(observed: &Observed, plan: Plan) -> Plan {
    let taken_in = observed.record.intent().zip(observed.settings.provenance.term.as_ref());
    if taken_in.is_some_and(|(intent, term)| intent.attempted_at >= term.began) {
        return plan;
    }
    let Some(id) = deleted_by(&plan) else { return plan };
    let target = observed.bound.iter().chain(&observed.others).find(|sighting| sighting.id == id);
    let read = is_in_doubt(target).then_some(Action::Get(id.into()));
    storage(plan, observed.object, observed.settings, read, observed.occasion.now)
}
