//! Every decision about a Volume. Nothing here does I/O or reads a clock.
//!
//! A create is idempotent by name, so it can simply be repeated. What has to be guarded is the data: a volume that
//! may once have existed is never made again, empty.

use lizard_client as lizard;
use lizard_client::NewVolume;
use lizard_crds::{DeletionPolicy, Reason, Volume, VolumeSpec, VolumeStatus, names::phase};
use lizard_daemon::time::Moment;

use super::{
    Observed, Record,
    record::{Claim, Intent},
};
use crate::{
    account::{Call, Remote, Sighting},
    policy::VolumeWish,
    provenance::guard,
    runner::{self, Attempt, Cause, Listing, Marks, OnFailure, State, Status},
};

pub type Plan = runner::Plan<Volume>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Create(NewVolume),
    /// List the project's volumes.
    Look,
    Get(String),
    Resize {
        id: String,
        size_gb: i32,
    },
    Delete(String),
}

impl runner::Action for Action {
    fn call(&self) -> Call {
        match self {
            Self::Create(new) => Call::CreateVolume { region: new.region.clone() },
            Self::Get(_) | Self::Resize { .. } => Call::Upkeep,
            Self::Delete(id) => Call::Delete(id.clone()),
            Self::Look => Call::None,
        }
    }
}

impl Listing for Action {
    const LOOK: Self = Self::Look;
}

pub fn plan(observed: &Observed) -> Plan {
    let object = observed.object;
    if object.is_deleting() {
        return guard::volume(observed, super::deletion::plan(observed));
    }
    match (&observed.record, &object.spec, &observed.bound) {
        (Record::Barred(barrier), ..) => Plan::stall(object, barrier.cause.clone()),
        (Record::Lost(intent), ..) => lost(observed, intent.as_ref()),
        (_, Err(cause), _) => Plan::stall(object, cause.clone()),
        (record, Ok(spec), Some(bound)) => tend(observed, spec, record.intent(), bound),
        (_, Ok(spec), None) if spec.existing_name.is_some() => super::existing::adopt(observed, spec),
        (record, Ok(spec), None) => provide(observed, spec, record.intent()),
    }
}

fn provide(observed: &Observed, spec: &VolumeSpec, intent: Option<&Intent>) -> Plan {
    let Observed { object, settings, now, .. } = *observed;
    if let Some(cause) = region_obstacle(observed, spec) {
        return Plan::pending(State::Stalled, cause);
    }
    if let Some(intent) = intent {
        // A row of the list may be that of a namesake which has just been deleted, so a create has to have answered.
        let is_restored = !intent.is_for(object);
        let found = observed.namesake.as_ref().filter(|it| is_restored || it.heard_at >= Some(intent.attempted_at));
        if let Some(found) = found {
            return bind(observed, intent, &found.id);
        }
        if is_restored {
            let recent_enough = observed.began.max(intent.attempted_at.plus(settings.create_window));
            let cause = Cause::new(Reason::Restoring, "This object was restored. Looking for the volume that it had");
            let pending = OnFailure::Report(VolumeStatus::default().in_phase(phase::PENDING));
            return match observed.search.continue_until(intent.attempted_at, recent_enough, now) {
                Some(inquiry) => Plan::follow(inquiry, Action::Look, pending, Plan::pending(State::Progressing, cause)),
                None => report_lost(observed),
            };
        }
    }
    if let Some(cause) = object.refusal() {
        return Plan::pending(State::Stalled, cause);
    }
    if let Some((state, cause)) = settings.standing.start_obstacle() {
        return Plan::pending(state, cause);
    }
    let retained = observed.namesake.as_ref().and_then(Sighting::live);
    let region =
        spec.region.clone().or_else(|| retained.map_or_else(|| settings.rules.region(), |it| it.region.clone()));
    if let Some(cause) = breach(observed, spec, spec.size_gb, region.as_deref()) {
        return Plan::pending(State::Stalled, cause);
    }
    let mut claim = Claim::default();
    if object.is_made_by_agent() && intent.is_none() {
        // The reply to a create does not tell a new volume from one that was there.
        if observed.search.at < Some(observed.began) {
            return Plan::act(Action::Look, OnFailure::Report(VolumeStatus::default().in_phase(phase::PENDING)));
        }
        claim.inherited_id = retained.map(|volume| volume.id.to_string());
    }
    let new = NewVolume { name: observed.name.clone(), size_gb: spec.size_gb, region, get_or_create: true };
    let next = intent.map_or_else(|| Intent::new(object, settings, claim, now), |it| it.with_another_attempt(now));
    let plan = Plan::create(next.held(), intent.map_or_else(Marks::default, Intent::held), Action::Create(new));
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

/// Why the policies do not allow a volume of this size in this region, if so.
pub(super) fn breach(observed: &Observed, spec: &VolumeSpec, size_gb: i32, region: Option<&str>) -> Option<Cause> {
    let (settings, namespace) = (observed.settings, observed.object.namespace());
    // Where there is no policy, what is bound already goes on.
    let needs_leave = observed.bound.is_none() || settings.rules.govern();
    let existing_name = if needs_leave { spec.existing_name.as_deref() } else { None };
    let wish = VolumeWish { namespace, size_gb, region, account: settings.account_name(), existing_name };
    settings.rules.judge_volume(&wish).err()
}

/// A retained volume stays where it is. It is not bound, so that `region` can still be corrected.
pub(super) fn region_obstacle(observed: &Observed, spec: &VolumeSpec) -> Option<Cause> {
    let actual = observed.namesake.as_ref()?.last.as_ref()?.region.as_ref()?;
    spec.region.as_ref().filter(|wanted| *wanted != actual).map(|wanted| {
        let message = format!(
            "The volume {} already exists in {actual}, not in {wanted}: write that region, or give this Volume \
             another name",
            observed.name
        );
        Cause::new(Reason::SpecMismatch, message)
    })
}

/// The id goes into the intent before the status, so that no backup has a Volume with data and no record of it.
pub(super) fn bind(observed: &Observed, intent: &Intent, id: &str) -> Plan {
    let mut own = intent.taken_over_by(observed.object);
    own.detail = Claim { volume_id: Some(id.to_owned()), lost: false, ..own.detail };
    let plan = Plan::mark(own.held());
    if intent.is_for(observed.object) { plan } else { plan.noting(Reason::Restored, format!("Took back volume {id}")) }
}

fn tend(observed: &Observed, spec: &VolumeSpec, intent: Option<&Intent>, bound: &Sighting<lizard::Volume>) -> Plan {
    let Observed { object, settings, now, .. } = *observed;
    let volume = match (bound.remote, &bound.last) {
        (Remote::Unknown(doubt), _) => {
            // An outage shows on a settled Volume only if it keeps an edit from taking effect.
            let fields = object.status.clone().in_phase(object.status.phase().unwrap_or(phase::PENDING));
            let on_failure = if object.is_edited() { OnFailure::Report(fields) } else { OnFailure::Retry };
            return Plan::follow(doubt.inquiry(now), Action::Get(bound.id.clone()), on_failure, Plan::rest());
        }
        (Remote::Present, Some(volume)) => volume,
        _ => return report_lost(observed),
    };
    let is_on_record = |it: &&Intent| it.is_for(object) && it.detail.volume_id.as_ref() == Some(&volume.id.to_string());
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
        if let Some(cause) = settings.standing.growth_obstacle().or_else(by_policy) {
            return Plan::report(State::Stalled, cause, fields);
        }
        let resize = Action::Resize { id: volume.id.to_string(), size_gb: spec.size_gb };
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
    Plan { marks: Some(intent.released()), ..report_lost(observed) }
}

/// An intent in place of one that was lost, as `kubectl replace` loses it.
fn rebuild(observed: &Observed) -> Intent {
    let created = observed.object.meta.creation_timestamp.as_ref().map_or(observed.now, |time| time.0);
    Intent::new(observed.object, observed.settings, Claim::default(), created)
}
