//! One start giving way to the next: after an edit, a new value of the restart annotation, or a loss.
//!
//! ```text
//! Bound --cancel the intent--> Bound --delete, and see it gone--> clear the status, and hand the intent on
//! ```
//!
//! Once the intent is cancelled there is no way back, so a crash or an undone edit cannot leave half a replacement. A
//! sandbox that still has a disk to lose is cancelled only when `successor` has made sure of the next one.

use jiff::SignedDuration;
use lizard_crds::{Reason, RestartPolicy, SandboxStatus, names::phase};
use lizard_daemon::time::{Moment, doubled, seconds};

use super::{budget_claims, cleanup, cost, fork, lifetime::LifetimeState, next_intent, outcome, start};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Observed, Plan, desired::lifetime_of},
    },
    object::{Cause, OnFailure, State, Status},
    ownership::sandbox::{Ending, Intent, LifetimeClock, Succession, spec_hash},
    quota::SandboxRequest,
};

/// A sandbox that lasted this long is replaced at once. After a shorter life the pause grows.
const STEADY: SignedDuration = seconds(600);
const FIRST_PAUSE: SignedDuration = seconds(5);
const LONGEST_PAUSE: SignedDuration = seconds(300);

/// What the next start inherits, if a sandbox that is gone is to be replaced. Its clock runs on.
pub fn after_loss(observed: &Observed, intent: &Intent, lifetime_state: &LifetimeState) -> Option<Intent> {
    let object = observed.object;
    let now = observed.occasion.now;
    let spec = object.spec.as_ref().ok().filter(|spec| spec.restart_policy == Some(RestartPolicy::Always))?;
    if outcome::judge(observed, lifetime_state) != Ending::Lost
        || lifetime_state.is_used_up(now)
        || object.is_deleting()
    {
        return None;
    }
    let ran_steadily = now >= lifetime_state.start.plus(STEADY);
    let recent_losses = match intent.detail.succession {
        Some(succession) if !ran_steadily => succession.losses,
        _ => 0,
    };
    let restarts = object.status.restart_count.map_or(intent.detail.restarts(), i32::unsigned_abs);
    let mut next = intent.clone();
    next.detail.spec_hash = spec_hash(spec);
    next.detail.clock = LifetimeClock::from_spent(lifetime_state.spent(now));
    next.detail.succession = Some(Succession {
        restarts: restarts.saturating_add(1),
        losses: recent_losses.saturating_add(1),
        not_before: recent_losses
            .checked_sub(1)
            .map(|times| now.whole().plus(doubled(FIRST_PAUSE, times, LONGEST_PAUSE))),
    });
    Some(next)
}

/// Why the policies would not let a successor start, if one is asked for. The old sandbox then stays.
pub fn refusal(observed: &Observed, intent: &Intent) -> Option<Cause> {
    let rules = &observed.settings.rules;
    observed.object.replacement_asked_for(intent)?;
    let spec = observed.object.spec.as_ref().ok()?;
    // What a fork inherits is not known before its source is Ready, and its start waits for that.
    fork::source(observed).ok()?;
    let lifetime = lifetime_of(spec, &intent.detail.defaults, observed.settings);
    let request = SandboxRequest { lifetime, ..start::sandbox_request(observed, spec, intent) };
    rules.judge_sandbox(&request).err().or_else(|| budget_claims::successor_obstacle(observed, &request))
}

/// For a bound sandbox that is giving way.
pub fn of_cancelled(observed: &Observed, intent: &Intent) -> Plan {
    let Some(step) = cleanup::of_start(observed, intent) else { return vacate(observed, intent) };
    let cause =
        Cause::new(Reason::Replacing, "Waiting for proof that the old sandbox is gone, before another takes its place");
    let waiting = Plan::report(State::Progressing, cause, leaving(observed));
    step.into_plan(OnFailure::Report(leaving(observed)), waiting)
}

pub fn begin(observed: &Observed, next: &Intent, why: &str) -> Plan {
    let mut cancelled = next.clone();
    cancelled.detail.cancelled = true;
    let id = observed.record.id().unwrap_or_default();
    let cause = Cause::new(Reason::Replacing, format!("Sandbox {id} {why}. Another takes its place once it is gone"));
    Plan { metadata: Some(cancelled.held()), ..Plan::report(State::Progressing, cause, leaving(observed)) }
}

fn leaving(observed: &Observed) -> SandboxStatus {
    observed.object.status.clone().in_phase(phase::TERMINATING)
}

/// Nothing is left of the last start. The status goes first: until the intent follows, it leads back here.
pub fn vacate(observed: &Observed, next: &Intent) -> Plan {
    let plan = Plan::pending(State::Progressing, Cause::new(Reason::Replacing, "Starting another sandbox"));
    let plan = plan.with_fields(|fields| remember(observed, Some(next), fields));
    Plan { metadata: Some(next_intent::vacant(next)), ..plan }
}

/// Adds what the status says between two sandboxes.
pub fn remember(observed: &Observed, intent: Option<&Intent>, fields: &mut SandboxStatus) {
    let status = &observed.object.status;
    let ended = [status.completion_time, status.expiration_time].into_iter().flatten();
    fields.estimated_cost = cost::total(status, ended.fold(observed.occasion.now, Ord::min));
    fields.observed_restart = observed.object.restart();
    fields.restart_count = intent.and_then(|intent| intent.detail.restart_count());
}
