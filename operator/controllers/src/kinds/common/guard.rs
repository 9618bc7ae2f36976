//! The last stage of each planner: it takes out a deletion that could take something from another cluster with our id.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::Reason;
use lizard_daemon::time::Moment;

use super::{OtherCluster, Survey};
use crate::{
    account::{Call, RECHECK, Remote, Sighting},
    runner::{Action, Attempt, Cause, Kind, Object, Plan},
    sandbox,
    settings::Settings,
    snapshot, volume,
};

/// The first list takes a moment, and no change announces its end.
const SURVEY_POLL: SignedDuration = SignedDuration::from_millis(250);

/// A sandbox bills while it waits, so the mere sign of an unrelated cluster, which a restore leaves too, does not count.
pub fn sandbox(observed: &sandbox::Observed, plan: sandbox::Plan) -> sandbox::Plan {
    let (provenance, now) = (&observed.settings.provenance, observed.occasion.now);
    let Some(id) = deleted_by(&plan) else { return plan };
    let mut sightings = observed.bound.iter().chain(&observed.others).chain(&observed.successors);
    let target = sightings.find(|sighting| sighting.id == id);
    let tagged = target.and_then(|sighting| sighting.last.as_ref()?.tags()).map(|tags| &tags.nonce);
    let nonce = tagged.or(observed.record.intent().map(|intent| &intent.detail.nonce)).map_or("", String::as_str);
    match provenance.other_cluster(now) {
        _ if provenance.is_of_this_term(nonce) => plan,
        None if provenance.survey == Survey::Pending => Plan::rest().until(now.plus(SURVEY_POLL)),
        Some(other) if (other.is_clone || other.proved_until.is_some()) && provenance.may_share(nonce, other) => {
            let read = is_in_doubt(target).then_some(sandbox::Action::Get(id));
            withhold(plan, observed.object, shared_with(other, observed.settings), read, now)
        }
        _ => plan,
    }
}

/// A volume's name follows from the cluster id, so the other cluster may have any of them.
pub fn volume(observed: &volume::Observed, plan: volume::Plan) -> volume::Plan {
    let Some(id) = deleted_by(&plan) else { return plan };
    let target = observed.bound.iter().chain(&observed.namesake).find(|sighting| sighting.id == id);
    let read = is_in_doubt(target).then_some(volume::Action::Get(id));
    storage(plan, observed.object, observed.settings, read, observed.now)
}

/// A snapshot's name has a nonce, so one that this very process took is no other cluster's.
pub fn snapshot(observed: &snapshot::Observed, plan: snapshot::Plan) -> snapshot::Plan {
    let taken_in = observed.record.intent().zip(observed.settings.provenance.term.as_ref());
    if taken_in.is_some_and(|(intent, term)| intent.attempted_at >= term.began) {
        return plan;
    }
    let Some(id) = deleted_by(&plan) else { return plan };
    let target = observed.bound.iter().chain(&observed.others).find(|sighting| sighting.id == id);
    let read = is_in_doubt(target).then_some(snapshot::Action::Get(id));
    storage(plan, observed.object, observed.settings, read, observed.occasion.now)
}

fn storage<K: Kind>(
    plan: Plan<K>,
    object: &Object<K>,
    settings: &Settings,
    read: Option<K::Action>,
    now: Timestamp,
) -> Plan<K> {
    match settings.provenance.other_cluster(now) {
        Some(other) => withhold(plan, object, shared_with(other, settings), read, now),
        None if settings.provenance.survey == Survey::Pending => Plan::rest().until(now.plus(SURVEY_POLL)),
        None => plan,
    }
}

fn shared_with(other: &OtherCluster, settings: &Settings) -> Cause {
    let message = format!("Not deleting what another cluster may be using: {}", other.explain(&settings.cluster_id));
    Cause::new(Reason::DuplicateClusterID, message)
}

fn deleted_by<K: Kind>(plan: &Plan<K>) -> Option<String> {
    if let Call::Delete(id) = plan.attempt.as_ref()?.action.call() { Some(id) } else { None }
}

fn is_in_doubt<T>(target: Option<&Sighting<T>>) -> bool {
    target.is_some_and(|sighting| matches!(sighting.remote, Remote::Unknown(_)))
}

/// `plan` without its deletion. Planners also delete to learn that something has gone, which `read` then does instead.
fn withhold<K: Kind>(
    plan: Plan<K>,
    object: &Object<K>,
    cause: Cause,
    read: Option<K::Action>,
    now: Timestamp,
) -> Plan<K> {
    let attempt = plan.attempt.zip(read).map(|(deletion, read)| Attempt::new(read, deletion.on_failure));
    let plan = Plan { attempt, marks: None, note: None, ..plan };
    match plan.attempt {
        Some(_) => plan,
        None if object.is_deleting() => Plan::terminating(object, cause).until(now.plus(RECHECK)),
        None => plan.until(now.plus(RECHECK)),
    }
}
