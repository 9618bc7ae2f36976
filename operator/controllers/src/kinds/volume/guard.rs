//! The planner's last stage: it takes out a deletion that could take something from another cluster with our id.

use super::{Action, Observed, Plan};
use crate::kinds::common::guard::{deleted_by, is_in_doubt, storage};

/// A volume's name follows from the cluster id, so the other cluster may have any of them.
pub fn apply(observed: &Observed, plan: Plan) -> Plan {
    let Some(id) = deleted_by(&plan) else { return plan };
    let target = observed.bound.iter().chain(&observed.namesake).find(|sighting| sighting.id == id);
    let read = is_in_doubt(target).then_some(Action::Get(id.into()));
    storage(plan, observed.object, observed.settings, read, observed.now)
}
