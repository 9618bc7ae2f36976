//! The planner's last stage: it takes out a deletion that could take something from another cluster with our id.

use crate::{
    kinds::{
        common::guard::{await_survey, deleted_by, is_in_doubt, shared_with, withhold},
        sandbox::{Action, Observed, Plan},
    },
    ownership::provenance::Survey,
};

/// A sandbox bills while it waits, so the mere sign of an unrelated cluster, which a restore leaves too, does not count.
pub fn apply(observed: &Observed, plan: Plan) -> Plan {
    let provenance = &observed.settings.provenance;
    let now = observed.occasion.now;
    let Some(id) = deleted_by(&plan) else { return plan };
    let mut sightings =
        observed.bound.iter().chain(&observed.others).chain(&observed.successors).chain(&observed.predecessor);
    let target = sightings.find(|sighting| sighting.id == id);
    let tagged = target.and_then(|sighting| sighting.last.as_ref()?.tags()).map(|tags| tags.nonce.as_str());
    let nonce = tagged.or(observed.record.intent().map(|intent| intent.detail.nonce.as_str())).unwrap_or_default();
    match provenance.other_cluster(now) {
        _ if provenance.is_of_this_term(nonce) => plan,
        None if provenance.survey == Survey::Pending => await_survey(now),
        Some(other) if (other.is_clone || other.proved_until.is_some()) && provenance.may_share(nonce, other) => {
            let read = is_in_doubt(target).then_some(Action::Get(id.into()));
            withhold(plan, observed.object, shared_with(other, observed.settings), read, now)
        }
        _ => plan,
    }
}
