//! What each kind's `guard` is made of. It holds back a deletion that could take something from another cluster with our id.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::Reason;
use lizard_daemon::time::Moment;
use lizard_runtime::Attempt;

use super::{KindPlan, PlanExt};
use crate::{
    admission::{EffectiveSettings, LizardAction},
    object::{Cause, Kind, Object},
    ownership::provenance::{OtherCluster, Survey},
    remote::{Call, Existence, Item, RECHECK, Sighting},
};

/// The first list takes a moment, and no change announces its end.
const SURVEY_POLL: SignedDuration = SignedDuration::from_millis(250);

pub fn await_survey<K: Kind, A>(now: Timestamp) -> KindPlan<K, A> {
    KindPlan::rest().until(now.plus(SURVEY_POLL))
}

/// For a volume or a snapshot, whose data no deletion is worth.
pub fn storage<K: Kind, A>(
    plan: KindPlan<K, A>,
    object: &Object<K>,
    settings: &EffectiveSettings,
    read: Option<A>,
    now: Timestamp,
) -> KindPlan<K, A> {
    match settings.provenance.other_cluster(now) {
        Some(other) => withhold(plan, object, shared_with(other, settings), read, now),
        None if settings.provenance.survey == Survey::Pending => await_survey(now),
        None => plan,
    }
}

pub fn shared_with(other: &OtherCluster, settings: &EffectiveSettings) -> Cause {
    let message = format!("Not deleting what another cluster may be using: {}", other.explain(&settings.cluster_id));
    Cause::new(Reason::DuplicateClusterID, message)
}

pub fn deleted_by<K: Kind, A: LizardAction>(plan: &KindPlan<K, A>) -> Option<String> {
    if let Call::Delete(id) = plan.attempt.as_ref()?.action.call() { Some(id) } else { None }
}

pub fn is_in_doubt<T: Item>(target: Option<&Sighting<T>>) -> bool {
    target.is_some_and(|sighting| matches!(sighting.existence, Existence::Unknown(_)))
}

/// `plan` without its deletion. Planners also delete to learn that something has gone, which `read` then does instead.
pub fn withhold<K: Kind, A>(
    plan: KindPlan<K, A>,
    object: &Object<K>,
    cause: Cause,
    read: Option<A>,
    now: Timestamp,
) -> KindPlan<K, A> {
    let attempt = plan.attempt.zip(read).map(|(deletion, read)| Attempt::new(read, deletion.on_failure));
    let plan = KindPlan { attempt, metadata: None, note: None, ..plan };
    match plan.attempt {
        Some(_) => plan,
        None if object.is_deleting() => KindPlan::terminating(object, cause).until(now.plus(RECHECK)),
        None => plan.until(now.plus(RECHECK)),
    }
}
