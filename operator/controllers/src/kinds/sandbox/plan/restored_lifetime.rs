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
    let known = bound.live().filter(|known| was_settled && !known.has_seen_deadline_set)?;
    later_deadline(observed, intent, known)
}

/// The status for a sandbox whose lifetime was extended after the backup. The backup's lifetime might end it at once.
pub fn later_deadline(observed: &Observed, intent: &Intent, known: &RemoteSandbox) -> Option<Plan> {
    let (status, settings, term) = (&observed.object.status, observed.settings, LifetimeState::of(observed, intent));
    // It may have been paused in the backup, and resumed since.
    let was_resumed = term.clock.is_paused() && known.sandbox.state == lizard_client::State::Running;
    let term =
        if was_resumed { LifetimeState { clock: term.clock.resumed(observed.occasion.now), ..term } } else { term };
    let skew = known.sandbox.started_at.map(|started| started.duration_since(term.start)).unwrap_or_default();
    let extension = known.deadline()?.minus(skew).duration_since(deadline::place(&term, settings)?);
    let held = Lifetime::Limited(Duration::saturating_from(limit(term.lifetime)?.saturating_add(extension)));
    let lifetime = held.min(settings.max_lifetime).min(settings.rules.max_lifetime());
    if extension < LEAST_EXTENSION || lifetime <= term.lifetime || status.lifetime != Some(term.lifetime) {
        return None;
    }
    let fields = SandboxStatus {
        lifetime: Some(lifetime),
        overridden_lifetime: term.overridden.or(Some(term.lifetime)),
        expiration_time: if was_resumed { None } else { LifetimeState { lifetime, cutoff: None, ..term }.expiry() },
        ..status.clone()
    };
    let message = format!("Lizard holds a later deadline than lifetime gives, so the lifetime in force is {lifetime}");
    Some(Plan::report(State::Progressing, Cause::new(Reason::LifetimeDiffers, message), fields))
}
