//! A restored object whose sandbox was given a longer lifetime after the backup was taken.

use jiff::SignedDuration;
use lizard_crds::{Duration, Lifetime, Reason, SandboxStatus, names::condition};
use lizard_daemon::time::{Moment, seconds};

use super::{deadline, lifetime::LifetimeState, time_limits::limit};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Observed, Plan},
    },
    object::{Cause, State},
    ownership::sandbox::Intent,
    remote::{RemoteSandbox, Sighting},
};

/// A deadline that is later by less than this comes from a slow request, and not from an extension.
const LEAST_EXTENSION: SignedDuration = seconds(10);

/// Notices a restore of etcd, which keeps UIDs. `Ready` is written only while Lizard's deadline is where the spec
/// wants it, so a later one that this process did not see being set is from after the backup.
pub fn after_rewind(observed: &Observed, intent: &Intent, bound: &Sighting<RemoteSandbox>) -> Option<Plan> {
    let object = observed.object;
    let was_settled = !object.is_edited() && object.status.summary.holding(condition::READY).is_some();
    let remote = bound.live().filter(|remote| was_settled && !remote.has_seen_deadline_set)?;
    later_deadline(observed, intent, remote)
}

/// The status for a sandbox whose lifetime was extended after the backup. The backup's lifetime might end it at once.
pub fn later_deadline(observed: &Observed, intent: &Intent, remote: &RemoteSandbox) -> Option<Plan> {
    let status = &observed.object.status;
    let settings = observed.settings;
    let lifetime_state = LifetimeState::of(observed, intent);
    if lifetime_state.idle_timeout.is_some() {
        // Each wake moves the deadline, and a lifetime that is too short costs a sleep and no disk.
        return None;
    }
    // It may have been paused in the backup, and resumed since.
    let was_resumed = lifetime_state.clock.is_paused() && remote.sandbox.state == lizard_client::State::Running;
    let lifetime_state = if was_resumed {
        LifetimeState { clock: lifetime_state.clock.resumed(observed.occasion.now), ..lifetime_state }
    } else {
        lifetime_state
    };
    let skew =
        remote.sandbox.started_at.map(|started| started.duration_since(lifetime_state.start)).unwrap_or_default();
    let extension = remote.deadline()?.minus(skew).duration_since(deadline::final_deadline(&lifetime_state, settings)?);
    let held = Lifetime::Limited(Duration::saturating_from(limit(lifetime_state.lifetime)?.saturating_add(extension)));
    let lifetime = held.min(settings.max_lifetime).min(settings.rules.max_lifetime());
    if extension < LEAST_EXTENSION
        || lifetime <= lifetime_state.lifetime
        || status.lifetime != Some(lifetime_state.lifetime)
    {
        return None;
    }
    let fields = SandboxStatus {
        lifetime: Some(lifetime),
        overridden_lifetime: lifetime_state.overridden.or(Some(lifetime_state.lifetime)),
        expiration_time: if was_resumed {
            None
        } else {
            LifetimeState { lifetime, cutoff: None, ..lifetime_state }.expiry()
        },
        ..status.clone()
    };
    let message = format!("Lizard holds a later deadline than lifetime gives, so the lifetime in force is {lifetime}");
    Some(Plan::report(State::Progressing, Cause::new(Reason::LifetimeDiffers, message), fields))
}
