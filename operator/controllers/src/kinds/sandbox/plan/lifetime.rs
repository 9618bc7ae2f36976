//! A sandbox's time: how much it has, and when it ends.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Duration, Lifetime, OnExpiry, Reason};
use lizard_daemon::time::Moment;

use super::{budget_claims, time_limits::limit};
use crate::{
    kinds::sandbox::{
        Observed,
        desired::{lifetime_obstacle, lifetime_of},
    },
    object::Cause,
    ownership::sandbox::{Intent, LifetimeClock, has_hash},
};

/// How long before a sleep a dependent may have been created without the operator having seen it.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone)]
pub struct LifetimeState {
    /// The lifetime in force.
    pub lifetime: Lifetime,
    pub start: Timestamp,
    pub clock: LifetimeClock,
    pub pauses_at_expiry: bool,
    /// How long it may run beyond that, for its outputs to be saved. Zero if it has neither outputs nor a store.
    pub saving_time: SignedDuration,
    /// Whether its work has ended, so that `saving_time` counts as part of its lifetime.
    pub is_saving: bool,
    /// The spec's lifetime, if `lifetime` stands in for it.
    pub overridden: Option<Lifetime>,
    /// The expiry in the status. It is earlier than the clock says if Lizard has refused to make up for a pause.
    pub cutoff: Option<Timestamp>,
    /// What the spec says in `paused` and `onExpiry`.
    pub asks_for_pause: bool,
    pub asks_for_pause_at_expiry: bool,
    pub idle_timeout: Option<Duration>,
    /// If it sleeps and is to wake, until when that is wanted.
    pub wake_wanted_until: Option<Timestamp>,
    /// The `keepPausedFor` in force, and why that is not the spec's, if so.
    pub keep_paused_for: Lifetime,
    pub keep_obstacle: Option<Cause>,
    /// What Lizard or the operator has refused, if anything. While it holds, nothing grows.
    pub obstacle: Option<Cause>,
}

impl LifetimeState {
    pub fn of(observed: &Observed, intent: &Intent) -> Self {
        let Observed { object, settings, occasion, .. } = *observed;
        let status = &object.status;
        let spec = object.spec.as_ref().ok();
        let clock = recorded_clock(observed, intent);
        let start = status.start_time.unwrap_or(intent.attempted_at.whole());

        let granted = status.lifetime.unwrap_or(intent.detail.lifetime);
        let defaults = &intent.detail.defaults;
        let idle_timeout = match spec {
            Some(spec) => spec.sleeps_after(defaults.idle_timeout),
            None => status.idle_timeout.and_then(Lifetime::limit),
        };
        let written = match spec {
            // A bound that is tightened holds from the next stretch on.
            Some(spec) if idle_timeout.is_some() && spec.lifetime.is_none() && !clock.is_paused() => {
                lifetime_of(spec, defaults, settings).max(granted)
            }
            Some(spec) => lifetime_of(spec, defaults, settings),
            None => granted,
        };
        // Nothing else would ever end it, and its caller cannot see that its pod has let go.
        let needs_bound = written == Lifetime::Unlimited && object.is_unowned() && idle_timeout.is_none();
        let is_overridden = status.overridden_lifetime == Some(written) && granted != Lifetime::Unlimited;
        let (wanted, overridden) = match written {
            Lifetime::Unlimited if !needs_bound => (written, None),
            _ if is_overridden => (granted, Some(written)),
            Lifetime::Unlimited => {
                let more = limit(defaults.lifetime).unwrap_or(settings.deadline_horizon);
                let spent = clock.spent(start, occasion.now);
                (Lifetime::Limited(Duration::saturating_from(spent.saturating_add(more))), Some(written))
            }
            // A shorter lifetime is meant for the successor, and must not cost the disk before that exists.
            _ if written < granted && object.difference_from(intent).is_some() => (granted, None),
            _ => (written, None),
        };

        let saving_time = if has_results(observed, intent) { settings.saving_time() } else { SignedDuration::ZERO };
        let is_saving = !saving_time.is_zero() && status.has_work_ended();
        let overtime = if is_saving { saving_time } else { SignedDuration::ZERO };

        // Someone else may have paused or resumed it since.
        let moot = if clock.is_paused() { Reason::PauseFailed } else { Reason::ResumeFailed };
        let mut obstacle = object.refusal().filter(|cause| cause.reason != moot);
        // A lower --max-lifetime or a tighter policy holds back growth only.
        if obstacle.is_none() && wanted > granted {
            let spent = clock.spent(start, occasion.now).saturating_sub(saving_time);
            obstacle = growth_obstacle(observed, intent, granted, wanted, spent);
        }
        let lifetime = if obstacle.is_some() { wanted.min(granted) } else { wanted };
        let is_spent = |lifetime| limit(lifetime).is_some_and(|limit| clock.banked() >= limit.saturating_add(overtime));
        // A paused disk is not lost because its lifetime is used up, whatever edit or refusal has brought that about. Nor
        // is it without a spec, which leaves no telling whether it is to be kept.
        let is_kept =
            (is_spent(lifetime) && (clock.is_paused() || !is_spent(wanted))) || (spec.is_none() && clock.is_paused());
        let asks_for_pause_at_expiry = spec.is_some_and(|spec| spec.on_expiry == Some(OnExpiry::Pause));
        let keeps_disk = idle_timeout.is_some() || spec.is_some_and(|spec| spec.keeps_disk_at_expiry(status));
        let pauses_at_expiry = is_kept || needs_bound || keeps_disk;
        let (keep_paused_for, keep_obstacle) = keep_paused_for(observed, intent);
        let lifetime_state = Self {
            lifetime,
            start,
            clock,
            pauses_at_expiry,
            saving_time,
            is_saving,
            overridden,
            cutoff: if lifetime <= granted && !pauses_at_expiry && !is_saving { status.expiration_time } else { None },
            asks_for_pause: spec.is_some_and(|spec| spec.paused == Some(true)),
            asks_for_pause_at_expiry,
            idle_timeout,
            wake_wanted_until: wake_wanted_until(observed, clock, idle_timeout),
            keep_paused_for,
            keep_obstacle,
            obstacle,
        };
        lifetime_state.with_clock(clock, occasion.now)
    }

    /// `keepPausedFor` counts only while the owner asks for the pause, so a budget or an unpaid invoice costs no disk.
    #[must_use]
    pub fn with_clock(self, mut clock: LifetimeClock, now: Timestamp) -> Self {
        // Until the pause has landed, only the record of the sleep keeps calls away from it.
        if self.asks_for_pause && clock.is_paused() {
            clock = clock.not_asleep();
        }
        let is_spent = self.obstacle.is_none() && self.allowance().is_some_and(|limit| clock.banked() >= limit);
        let sleeps_on = clock.is_asleep() && self.wake_wanted_until.is_none();
        let is_requested =
            clock.is_paused() && (sleeps_on || self.asks_for_pause || (self.asks_for_pause_at_expiry && is_spent));
        let is_counted = is_requested && self.keep_paused_for != Lifetime::Unlimited;
        clock.requested_pause_time = is_counted.then(|| clock.requested_pause_time.unwrap_or(now.whole()));
        Self { clock, ..self }
    }

    /// Whether it sleeps, and a call or another object waits for it.
    pub fn is_waking(&self) -> bool {
        self.clock.is_asleep() && self.wake_wanted_until.is_some()
    }

    /// When it last began to run.
    pub fn booted(&self) -> Timestamp {
        self.clock.resume_time.unwrap_or(self.start)
    }

    pub fn spent(&self, now: Timestamp) -> SignedDuration {
        self.clock.spent(self.start, now)
    }

    pub fn has_results(&self) -> bool {
        !self.saving_time.is_zero()
    }

    /// How long it may run in all, unless that is unlimited.
    pub fn allowance(&self) -> Option<SignedDuration> {
        limit(self.lifetime).map(|limit| if self.is_saving { limit.saturating_add(self.saving_time) } else { limit })
    }

    /// The time after its expiry that is kept for saving the outputs of a job which still runs.
    pub fn reserve(&self) -> SignedDuration {
        if self.is_saving || self.pauses_at_expiry { SignedDuration::ZERO } else { self.saving_time }
    }

    /// When a job that still runs is to be stopped, so that its outputs can be saved.
    pub fn stop_time(&self) -> Option<Timestamp> {
        if self.reserve().is_zero() { None } else { self.expiry() }
    }

    pub fn is_used_up(&self, now: Timestamp) -> bool {
        self.allowance().is_some_and(|limit| self.spent(now) >= limit)
    }

    /// When its lifetime runs out. `None` if that is unlimited or stands still.
    pub fn expiry(&self) -> Option<Timestamp> {
        if self.clock.is_paused() {
            return None;
        }
        let limit = self.allowance()?;
        let by_the_clock = self.booted().plus(limit.saturating_sub(self.clock.banked()));
        Some(by_the_clock.min(self.cutoff.unwrap_or(Timestamp::MAX)))
    }

    /// When the operator is to delete it.
    pub fn end(&self) -> Option<Timestamp> {
        match self.clock.pause_time {
            Some(_) => Some(self.clock.requested_pause_time?.plus(limit(self.keep_paused_for)?)),
            None if self.pauses_at_expiry => None,
            None => self.expiry().map(|expiry| expiry.plus(self.reserve())),
        }
    }

    pub fn is_held_by(&self, reason: Reason) -> bool {
        self.obstacle.as_ref().is_some_and(|cause| cause.reason == reason)
    }
}

/// Whether it has outputs or a store. Nothing is saved for a spec that the sandbox was not started from.
fn has_results(observed: &Observed, intent: &Intent) -> bool {
    let (status, start) = (&observed.object.status, &intent.detail);
    let Ok(spec) = &observed.object.spec else { return false };
    if status.sandbox_id.is_none() {
        return !spec.outputs.is_empty() || spec.store(start.defaults.output_store.as_deref()).is_some();
    }
    (!spec.outputs.is_empty() || status.output_store.is_some())
        && has_hash(spec, &start.defaults, status.region.as_ref(), &start.spec_hash)
}

/// Only a new dependent wakes it, or else an old one would undo the sleep at the end of each lifetime.
fn wake_wanted_until(observed: &Observed, clock: LifetimeClock, idle_timeout: Option<Duration>) -> Option<Timestamp> {
    let unseen_from = clock.sleep_time?.minus(CACHE_LAG);
    if idle_timeout.is_none() {
        return Some(Timestamp::MAX);
    }
    let dependents = observed.dependents.iter().filter(|dependent| dependent.since >= unseen_from);
    let until = dependents.map(|dependent| dependent.until).chain(observed.object.activity().wake_asked_until()).max();
    until.filter(|until| observed.occasion.now < *until)
}

/// Why the lifetime cannot grow from `granted` to `wanted`, if so. `spent` of it is used.
fn growth_obstacle(
    observed: &Observed,
    intent: &Intent,
    granted: Lifetime,
    wanted: Lifetime,
    spent: SignedDuration,
) -> Option<Cause> {
    let Observed { object, settings, .. } = *observed;
    if let Some(cause) = lifetime_obstacle(wanted, settings).or_else(|| settings.access.growth_obstacle()) {
        return Some(cause);
    }
    let cause = object
        .breach(intent, wanted, settings)
        .or_else(|| budget_claims::extension_obstacle(observed, wanted, spent))?;
    Some(cause.reworded(cause.reason, format!("The lifetime stays at {granted}. {}", cause.message)))
}

/// The clock in the status, or in the intent until there is a status.
pub fn recorded_clock(observed: &Observed, intent: &Intent) -> LifetimeClock {
    let status = &observed.object.status;
    if status.start_time.is_some() {
        LifetimeClock::of(status)
    } else {
        intent.detail.clock.no_later_than(observed.occasion.now)
    }
}

/// As with the lifetime, a policy holds back only growth, so that tightening one deletes no disk.
fn keep_paused_for(observed: &Observed, intent: &Intent) -> (Lifetime, Option<Cause>) {
    let Ok(spec) = &observed.object.spec else { return (Lifetime::Unlimited, None) };
    let granted = observed.object.status.keep_paused_for.unwrap_or(Lifetime::Unlimited);
    let rules = &observed.settings.rules;
    let defaults = &observed.settings.defaults;
    // A default that has grown since the start counts, so that correcting a policy saves the disks that exist.
    let default = |pinned: Lifetime| {
        let present = rules.defaults(defaults).keep_paused_for.unwrap_or(Lifetime::Unlimited);
        pinned.max(present.min(rules.max_paused_for()))
    };
    let wanted =
        spec.keep_paused_for.or(intent.detail.defaults.keep_paused_for.map(default)).unwrap_or(Lifetime::Unlimited);
    match rules.judge_keep_paused_for(wanted) {
        Err(Cause { reason, message, .. }) if wanted > granted => {
            (granted, Some(Cause::new(reason, format!("keepPausedFor stays at {granted}. {message}"))))
        }
        _ => (wanted, None),
    }
}
