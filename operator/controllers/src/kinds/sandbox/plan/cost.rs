//! What a Sandbox has cost, over all of its starts.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{SandboxStatus, names::phase};

use crate::{object::Status, ownership::sandbox::LifetimeClock, quota::dollars};

/// The `estimatedCost` at `at`. It is never less than the status has shown.
pub fn total(status: &SandboxStatus, at: Timestamp) -> Option<String> {
    let spent = status.start_time.map(|start| LifetimeClock::of(status).spent(start, at));
    let own = spent.and_then(|spent| price_of(status, spent));
    let sum = own.map(|own| own + amount(&status.earlier_cost).unwrap_or(0.0));
    sum.into_iter().chain(amount(&status.estimated_cost)).reduce(f64::max).map(dollars)
}

/// The `earlierCost` of a sandbox that has just been bound. After a loss its clock runs on, and has that part already.
pub fn earlier(status: &SandboxStatus) -> Option<String> {
    let on_the_clock = price_of(status, LifetimeClock::of(status).banked()).unwrap_or(0.0);
    let rest = amount(&status.estimated_cost)? - on_the_clock;
    (rest > 0.0).then(|| dollars(rest))
}

/// The `earlierCost` once a stretch awake that lasted for `spent` is taken off the clock.
pub fn with_stretch(status: &SandboxStatus, spent: SignedDuration) -> Option<String> {
    let sum = price_of(status, spent).unwrap_or(0.0) + amount(&status.earlier_cost).unwrap_or(0.0);
    (sum > 0.0).then(|| dollars(sum))
}

fn price_of(status: &SandboxStatus, time: SignedDuration) -> Option<f64> {
    Some(amount(&status.price_per_hour)? * time.as_secs_f64() / 3600.0)
}

fn amount(text: &Option<String>) -> Option<f64> {
    text.as_ref()?.parse().ok()
}

/// `fields` in `phase`.
///
/// The cost is brought up to date only with the phase, since it would otherwise be a write every second. At the start it
/// is left out: a 0 beside a running sandbox would read as free.
pub fn enter_phase(mut fields: SandboxStatus, phase: &str, at: Timestamp) -> SandboxStatus {
    let is_first_run = fields.phase() == Some(phase::STARTING) && phase == phase::RUNNING;
    if fields.phase().is_some_and(|before| before != phase && !is_first_run) || fields.completion_time.is_some() {
        fields.estimated_cost = total(&fields, at);
    }
    fields.in_phase(phase)
}
