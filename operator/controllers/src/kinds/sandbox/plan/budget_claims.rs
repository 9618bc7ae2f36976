//! What a sandbox has to claim from its namespace's budgets to run on, and whether they cover that.

use jiff::{SignedDuration, Timestamp};
use lizard_client::sizes;
use lizard_crds::Lifetime;
use lizard_daemon::time::Moment;

use super::time_limits::{FURTHEST_DEADLINE, TOLERANCE, limit};
use crate::{
    kinds::sandbox::Observed,
    object::Cause,
    quota::{Amounts, Charge, Claim, SandboxRequest, Subject},
    remote::RemoteSandbox,
};

/// Why no budget covers the longer lifetime `wanted`, of which `spent` is used, if so. Time for saving outputs counts as
/// less that is used.
pub fn extension_obstacle(observed: &Observed, wanted: Lifetime, spent: SignedDuration) -> Option<Cause> {
    let object = observed.object;
    let rules = &observed.settings.rules;
    if let Some(cause) = rules.shortage() {
        return Some(cause.clone());
    }
    let remote = observed.bound.as_ref()?.last.as_ref()?;
    let needed = needed(observed, limit(wanted).map(|limit| limit.saturating_sub(spent)), asks_for_pause(observed));
    let is_paused = object.status.pause_time.is_some();
    if !is_paused && remote.deadline() >= Some(needed.minus(TOLERANCE)) {
        return None;
    }
    rules.cover(&claim(observed, remote, is_paused, needed, needed)).err()
}

/// Why no budget would cover a successor, even with what the old sandbox gives back when it is paused, if so.
pub fn successor_obstacle(observed: &Observed, request: &SandboxRequest) -> Option<Cause> {
    let rules = &observed.settings.rules;
    if let Some(cause) = rules.shortage() {
        return Some(cause.clone());
    }
    let remote = observed.bound.as_ref()?.last.as_ref()?;
    let needed = needed(observed, limit(request.lifetime), asks_for_pause(observed));
    let usd_per_hour = rules.expected_price(request.account, request.size?);
    let charge = Some(Charge { usd_per_hour, deadline: needed, earliest: needed });
    rules.cover(&Claim { charge, ..claim(observed, remote, true, needed, needed) }).err()
}

/// The earliest deadline with which it can run from now on, for what is `left` of its lifetime.
pub fn needed(observed: &Observed, left: Option<SignedDuration>, pauses_at_expiry: bool) -> Timestamp {
    let margin = observed.settings.pause_margin();
    let length = match left {
        Some(left) if pauses_at_expiry => left.saturating_add(margin),
        Some(left) => left,
        // So that it runs for a while before it is paused again.
        None => margin * 2,
    };
    observed.occasion.now.whole().plus(length.min(FURTHEST_DEADLINE))
}

pub fn price(observed: &Observed, remote: &RemoteSandbox) -> f64 {
    let status = &observed.object.status;
    let shown = || status.price_per_hour.as_ref()?.parse().ok();
    let likely = || sizes::likely_price(status.size.as_deref().unwrap_or_default());
    remote.sandbox.price_per_hour.or_else(shown).unwrap_or_else(likely)
}

/// The claim of a resume, or else of a later deadline.
pub fn claim(
    observed: &Observed,
    remote: &RemoteSandbox,
    is_resume: bool,
    earliest: Timestamp,
    deadline: Timestamp,
) -> Claim {
    let Observed { object, settings, occasion, .. } = *observed;
    let id = remote.sandbox.id.clone();
    let (subject, amounts) = if is_resume {
        (Subject::Resume { id: id.to_string() }, Amounts::sandbox(object.status.size.as_deref().unwrap_or_default()))
    } else {
        (Subject::Deadline { id: id.to_string() }, Amounts::default())
    };
    let charge = Some(Charge { usd_per_hour: price(observed, remote), deadline, earliest });
    Claim { charge, ..Claim::new(object, subject, amounts, occasion.now, settings.create_window) }
}

fn asks_for_pause(observed: &Observed) -> bool {
    observed.object.spec.as_ref().is_ok_and(|spec| spec.keeps_disk_at_expiry(&observed.object.status))
}
