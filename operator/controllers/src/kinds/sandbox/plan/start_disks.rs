//! The Volume and the snapshot that a start waits for, and the region that follows from them.

use lizard_crds::{Reason, SandboxSpec, names::RESTART_ANNOTATION};

use super::step::report_pending;
use crate::{
    kinds::{
        common::Obstacle,
        sandbox::{
            Action, Observed, Plan,
            observe::VolumeState,
            source::{CopyState, SnapshotState},
        },
    },
    object::{Cause, State},
    settings::Defaults,
};

/// The id and the region of the volume to mount, if the spec names one.
pub fn volume(observed: &Observed) -> Result<Option<(String, Option<String>)>, Obstacle> {
    let Some(name) = observed.object.volume_name() else { return Ok(None) };
    let waiting =
        |reason, why: &str| (State::Progressing, Cause::new(reason, format!("Waiting for Volume {name:?}, {why}")));
    Err(match &observed.volume {
        Some(VolumeState::Free { id, region }) => return Ok(Some((id.clone(), region.clone()))),
        None => waiting(Reason::WaitingForVolume, "which does not exist"),
        Some(VolumeState::NotReady) => waiting(Reason::WaitingForVolume, "which is not ready"),
        Some(VolumeState::Deleting) => waiting(Reason::WaitingForVolume, "which is being deleted"),
        Some(VolumeState::Taken(holder)) => waiting(Reason::VolumeInUse, &format!("which is attached to {holder:?}")),
        Some(VolumeState::Lost) => {
            let message = format!("Volume {name:?} is lost. To go on, delete it and apply it again, empty");
            (State::Stalled, Cause::new(Reason::VolumeLost, message))
        }
    })
}

/// `None` once the disk to start from is there, or if there is to be none. It comes last, so that no copy is taken,
/// and left to grow old, for a Sandbox that cannot start.
pub fn source(observed: &Observed) -> Result<Option<Plan>, Obstacle> {
    let Some(name) = observed.object.snapshot_name() else { return Ok(None) };
    let waiting = |why: &str| {
        (
            State::Progressing,
            Cause::new(Reason::WaitingForSnapshot, format!("Waiting for SandboxSnapshot {name:?}{why}")),
        )
    };
    let unusable =
        |why: &str| (State::Stalled, Cause::new(Reason::SnapshotUnusable, format!("SandboxSnapshot {name:?} {why}")));
    match (observed.object.original_name(), &observed.copy) {
        (None, _) | (_, CopyState::Ours { is_current: true, .. }) => {}
        (Some(_), CopyState::Foreign) => {
            return Err(unusable("exists and is not this Sandbox's copy. To go on, give this Sandbox another name"));
        }
        (Some(original), CopyState::Missing) if !observed.notes.has_made_copy => {
            return Ok(Some(Plan::act(Action::MakeCopy(original.to_owned()), report_pending())));
        }
        (Some(_), _) => return Err(waiting("")),
    }
    Err(match &observed.snapshot {
        Some(SnapshotState::Available(_)) => return Ok(None),
        None => waiting(", which does not exist"),
        Some(SnapshotState::NotReady(None)) => waiting(""),
        Some(SnapshotState::NotReady(Some(cause))) => waiting(&format!(": {}", cause.message)),
        Some(SnapshotState::Deleting) => waiting(", which is being deleted"),
        Some(SnapshotState::Unusable(cause)) if observed.object.original_name().is_some() => unusable(&format!(
            "was to be its copy, and shows {}: see its conditions. For another try, give the annotation {RESTART_ANNOTATION} \
             a new value",
            cause.reason
        )),
        Some(SnapshotState::Unusable(cause)) => unusable(&format!("cannot be started from: {}", cause.message)),
    })
}

/// The region for the create. `of_volume` is `None` without a volume, and `Some(None)` if its region is not known.
///
/// A default would contradict a volume or a disk whose region Lizard has not told.
pub fn region(
    observed: &Observed,
    spec: &SandboxSpec,
    defaults: &Defaults,
    of_volume: Option<Option<String>>,
) -> Option<String> {
    let fixed = of_volume.into_iter().chain(observed.disk().map(|disk| disk.region.clone())).reduce(Option::or);
    spec.region
        .clone()
        .or_else(|| fixed.unwrap_or_else(|| defaults.region.clone().or(observed.settings.rules.region())))
}
