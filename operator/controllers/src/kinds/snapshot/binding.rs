//! Choosing among the snapshots that an object's creates have made, and binding one.

use lizard_client::{Snapshot, SnapshotState};
use lizard_crds::Reason;

use super::{Observed, Plan};
use crate::{kinds::common::PlanExt, ownership::snapshot::Intent, remote::Sighting};

/// The best of what its creates have made.
pub(super) fn found<'a>(observed: &'a Observed) -> Option<&'a Snapshot> {
    let rank = |snapshot: &&Snapshot| {
        (snapshot.state != SnapshotState::Ready, matches!(snapshot.state, SnapshotState::Failed(_)))
    };
    observed.others.iter().filter_map(Sighting::live).min_by_key(rank)
}

/// The id goes into the intent before the status, so that no backup has a snapshot and no record of it.
pub(super) fn bind(observed: &Observed, intent: &Intent, id: &str) -> Plan {
    let mut own = intent.taken_over_by(observed.object);
    own.detail.snapshot_id = Some(id.to_owned());
    let plan = Plan::record(own.held());
    if intent.is_for(observed.object) {
        plan
    } else {
        plan.noting(Reason::Restored, format!("Took back snapshot {id}"))
    }
}
