//! Every decision about a Volume. Nothing here does I/O or reads a clock.
//!
//! A create is idempotent by name, so it can simply be repeated. What has to be guarded is the data: a volume that
//! may once have existed is never made again, empty.

use lizard_client as lizard;
use lizard_client::NewVolume;
use lizard_crds::{DeletionPolicy, Reason, VolumeSpec, VolumeStatus, names::phase, naming::digest};
use lizard_runtime::{Attempt, FinalizerAndIntent};

use super::{
    Action, Observed, Plan,
    binding::{bind, breach, region_obstacle},
    deletion, existing, guard,
};
use crate::{
    kinds::common::{PlanExt, Recovery, Retry},
    object::{Cause, OnFailure, State, Status},
    ownership::volume::{Intent, Record, VolumeIntent},
    remote::{Existence, Sighting},
};

pub fn plan(observed: &Observed) -> Plan {
    let object = observed.object;
    if object.is_deleting() {
        return guard::apply(observed, deletion::plan(observed));
    }
    match (&observed.record, &object.spec, &observed.bound) {
        (Record::Barred(barrier), ..) => Plan::stall(object, barrier.cause.clone()),
        (Record::Lost(intent), ..) => lost(observed, intent.as_ref()),
        (_, Err(cause), _) => Plan::stall(object, cause.clone()),
        (record, Ok(spec), Some(bound)) => tend(observed, spec, record.intent(), bound),
        (_, Ok(spec), None) if spec.existing_name.is_some() => existing::adopt(observed, spec),
        (record, Ok(spec), None) => provide(observed, spec, record.intent()),
    }
}

fn provide(observed: &Observed, spec: &VolumeSpec, intent: Option<&Intent>) -> Plan {
    if let Some(cause) = region_obstacle(observed, spec) {
        return Plan::pending(State::Stalled, cause);
    }
    let Some(intent) = intent else { return create(observed, spec, None) };
    let open = observed.open_create(intent);
    // A row of the list may be that of a namesake which has just been deleted, so a create has to have answered.
    let found =
        observed.namesake.as_ref().filter(|found| open.is_restored || found.heard_at >= Some(intent.attempted_at));
    let create_again = || create(observed, spec, Some(intent));
    match open.find_or_create(found, Retry::Idempotent, create_again, FinalizerAndIntent::default()) {
        Recovery::Found(found) => bind(observed, intent, &found.id),
        Recovery::Lost => report_lost(observed),
        Recovery::Plan(plan) => plan,
    }
}

/// The first attempt, or the one after those of `intent`.
fn create(observed: &Observed, spec: &VolumeSpec, intent: Option<&Intent>) -> Plan {
    let Observed { object, settings, now, .. } = *observed;
    let defaults_hash = digest(&[settings.account_name(), &settings.rules.region().unwrap_or_default()], 16);
    match object.refusal() {
        Some(cause) if cause.predates(&defaults_hash) => return Plan::retry_with_new_defaults(),
        Some(cause) => return Plan::pending(State::Stalled, cause),
        None => {}
    }
    if let Some((state, cause)) = settings.access.start_obstacle() {
        return Plan::pending(state, cause);
    }
    let retained = observed.namesake.as_ref().and_then(Sighting::live);
    let region = spec
        .region
        .clone()
        .or_else(|| retained.map_or_else(|| settings.rules.region(), |volume| volume.region.clone()));
    if let Some(cause) = breach(observed, spec, spec.size_gb, region.as_deref()) {
        return Plan::pending(State::Stalled, cause);
    }
    let mut detail = VolumeIntent::default();
    if object.is_made_by_agent() && intent.is_none() {
        // The reply to a create does not tell a new volume from one that was there.
        if observed.search.at < Some(observed.began) {
            return Plan::act(Action::Look, OnFailure::Report(VolumeStatus::default().in_phase(phase::PENDING)));
        }
        detail.inherited_id = retained.map(|volume| volume.id.to_string());
    }
    let new = NewVolume { name: observed.name.clone(), size_gb: spec.size_gb, region, get_or_create: true };
    let next =
        intent.map_or_else(|| Intent::new(object, settings, detail, now), |intent| intent.with_another_attempt(now));
    let plan =
        Plan::create(next.held(), intent.map_or_else(FinalizerAndIntent::default, Intent::held), Action::Create(new))
            .with_defaults(defaults_hash);
    // A retained volume is counted already, and comes back as it is.
    let plan =
        plan.claiming((settings.rules.govern() && retained.is_none()).then(|| object.claim(spec, now, settings)));
    match (&observed.namesake, spec.deletion_policy) {
        (Some(retained), policy) if intent.is_none() => {
            let is_kept = policy == Some(DeletionPolicy::Retain) || object.is_made_by_agent();
            let fate = if is_kept { "keeps" } else { "destroys" };
            let message = format!("Found the retained volume {}. Deleting this object {fate} its data", retained.id);
            plan.noting(Reason::Restored, message)
        }
        _ => plan,
    }
}

fn tend(observed: &Observed, spec: &VolumeSpec, intent: Option<&Intent>, bound: &Sighting<lizard::Volume>) -> Plan {
    let Observed { object, settings, now, .. } = *observed;
    let volume = match (bound.existence, &bound.last) {
        (Existence::Unknown(doubt), _) => {
            // An outage shows on a settled Volume only if it keeps an edit from taking effect.
            let fields = object.status.clone().in_phase(object.status.phase().unwrap_or(phase::PENDING));
            let on_failure = if object.is_edited() { OnFailure::Report(fields) } else { OnFailure::Retry };
            return Plan::follow(doubt.inquiry(now), Action::Get(bound.id.clone()), on_failure, Plan::rest());
        }
        (Existence::Present, Some(volume)) => volume,
        _ => return report_lost(observed),
    };
    let is_on_record =
        |intent: &&Intent| intent.is_for(object) && intent.detail.volume_id.as_ref() == Some(&volume.id.to_string());
    if !object.has_finalizer() || intent.filter(is_on_record).is_none() {
        return bind(observed, intent.unwrap_or(&rebuild(observed)), &volume.id);
    }

    let (phase, reason, mut message) = match &observed.holder {
        Some(holder) => (phase::ATTACHED, Reason::Attached, format!("Volume {} is attached to {holder:?}", volume.id)),
        None => (phase::AVAILABLE, Reason::Available, format!("Volume {} is available", volume.id)),
    };
    let fields = VolumeStatus {
        volume_id: Some(volume.id.to_string()),
        name: Some(volume.name.clone()),
        size_gb: volume.size_gb,
        region: volume.region.clone(),
        attached_to: observed.holder.clone(),
        inherited: observed.is_inherited().then_some(true),
        ..VolumeStatus::default().in_phase(phase)
    };
    if let Some(cause) = object.refusal() {
        return Plan::report(State::Stalled, cause, fields);
    }
    if volume.size_gb.is_some_and(|size| spec.outgrows(size)) {
        let by_policy = || breach(observed, spec, spec.size_gb, volume.region.as_deref());
        if let Some(cause) = settings.access.growth_obstacle().or_else(by_policy) {
            return Plan::report(State::Stalled, cause, fields);
        }
        let resize = Action::Resize { id: volume.id.clone(), size_gb: spec.size_gb };
        let plan = Plan::attempt(Attempt::new(resize, OnFailure::ReportOrStall(fields)));
        let plan = plan.claiming(settings.rules.govern().then(|| object.claim(spec, now, settings)));
        return plan.noting(Reason::Resized, format!("Grew the volume to {} GB", spec.size_gb));
    }

    if let Some(size) = volume.size_gb.filter(|size| *size > spec.size_gb) {
        message += &format!(". It has {size} GB, more than sizeGB, since a volume never shrinks");
    }
    let plan = Plan::report(State::Ready, Cause::new(reason, message), fields);
    let is_edited = object.is_edited() || object.status.volume_id.is_none();
    if is_edited && spec.is_retained() && spec.existing_name.is_none() && !settings.cluster_id_is_chosen {
        let warning = "Only this very cluster can find the retained volume again, since its name follows from the \
                       cluster id. For a rebuilt cluster to find it, run the operator with --cluster-id";
        return plan.noting(Reason::RetainWithoutClusterID, format!("{warning}={}", settings.cluster_id));
    }
    plan
}

fn report_lost(observed: &Observed) -> Plan {
    let otherwise = if observed.object.existing_name().is_some() { "waits for one" } else { "makes it, empty" };
    let message = format!(
        "The volume that this object had is gone from Lizard, with its data, and is not replaced by an empty one. To \
         go on, delete this Volume and apply its original manifest: that takes the volume named {}, if there is a \
         newer one, or else {otherwise}",
        observed.name
    );
    let fields = VolumeStatus { attached_to: None, ..observed.object.status.clone() };
    Plan::report(State::Failed, Cause::new(Reason::Lost, message), fields.in_phase(phase::LOST))
}

fn lost(observed: &Observed, intent: Option<&Intent>) -> Plan {
    let mut intent = intent.cloned().unwrap_or_else(|| rebuild(observed));
    intent.detail.lost = true;
    Plan { metadata: Some(intent.released()), ..report_lost(observed) }
}

/// An intent in place of one that was lost, as `kubectl replace` loses it.
fn rebuild(observed: &Observed) -> Intent {
    let created = observed.object.meta.creation_timestamp.as_ref().map_or(observed.now, |time| time.0);
    Intent::new(observed.object, observed.settings, VolumeIntent::default(), created)
}
