//! Pausing and resuming. Lizard queues both, and either may fail later.

use jiff::SignedDuration;
use lizard_client::State as Power;
use lizard_crds::{OnExceeded, Reason, names::condition};
use lizard_daemon::time::{Moment, doubled, pace, seconds};
use lizard_runtime::Attempt;

use super::{budget_pause, cost, draft::Draft, lifetime::LifetimeState, secrets};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Observed, Plan},
    },
    object::{Cause, OnFailure, State, Verdict},
    ownership::sandbox::Intent,
    quota::Claim,
    remote::{PowerRequest, RemoteSandbox, Sighting},
};

/// How long an accepted pause may leave a sandbox running, with no error, before it counts as failed.
const PAUSE_TIMEOUT: SignedDuration = seconds(120);
const FIRST_RESUME_PAUSE: SignedDuration = seconds(5);
const LONGEST_RESUME_PAUSE: SignedDuration = seconds(300);
const SLOWEST_POLL: SignedDuration = seconds(30);
/// A caller waits for a wake, so Lizard is asked this soon, and then whenever the wait has grown by a fifth.
const FASTEST_WAKE_POLL: SignedDuration = SignedDuration::from_millis(20);
/// What is left to a job that has exited and was paused at the very end of its lifetime, to have its output fetched.
const TIME_FOR_OUTPUT: SignedDuration = seconds(300);

/// Whether it was paused or resumed, and the status does not say so yet.
pub fn is_news(lifetime_state: &LifetimeState, remote: &RemoteSandbox) -> bool {
    match remote.sandbox.state {
        Power::Paused | Power::Resuming => !lifetime_state.clock.is_paused(),
        Power::Running | Power::Pausing => lifetime_state.clock.is_paused(),
        Power::Ended(_) | Power::Other(_) => false,
    }
}

/// Stops or starts the clock.
pub fn record(observed: &Observed, intent: &Intent, lifetime_state: &LifetimeState, remote: &RemoteSandbox) -> Plan {
    let status = &observed.object.status;
    let now = observed.occasion.now;
    let id = &remote.sandbox.id;
    let spent = match lifetime_state.allowance() {
        Some(limit) if lifetime_state.is_used_up(now) && status.has_work_ended() => {
            limit.saturating_sub(TIME_FOR_OUTPUT)
        }
        _ => lifetime_state.spent(now),
    };
    let mut fields = status.clone();
    fields.waking = (lifetime_state.clock.is_paused() && lifetime_state.idle_timeout.is_some()).then_some(true);
    let clock = if lifetime_state.clock.is_paused() {
        lifetime_state.clock.resumed(now)
    } else if lifetime_state.idle_timeout.is_some() || lifetime_state.clock.is_asleep() {
        // Its lifetime bounds each stretch awake, and not their sum.
        fields.earlier_cost = cost::with_stretch(status, spent);
        lifetime_state.clock.paused(SignedDuration::ZERO, now)
    } else {
        lifetime_state.clock.paused(spent, now)
    };
    let obstacle = lifetime_state
        .obstacle
        .clone()
        .filter(|cause| !matches!(cause.reason, Reason::PauseFailed | Reason::ResumeFailed));
    let lifetime_state = LifetimeState {
        obstacle,
        lifetime: status.lifetime.unwrap_or(lifetime_state.lifetime),
        ..lifetime_state.clone()
    }
    .with_clock(clock, now);
    let is_kept = clock.is_paused() && lifetime_state.is_used_up(now);
    let lifetime_state =
        LifetimeState { pauses_at_expiry: lifetime_state.pauses_at_expiry || is_kept, ..lifetime_state };
    let mut draft = Draft::new(observed, intent, &lifetime_state, remote, fields);
    draft.fields.overridden_lifetime = status.overridden_lifetime;
    match wanted_pause(&draft, intent) {
        _ if !clock.is_paused() => {
            draft.show(State::Progressing, Cause::new(Reason::Starting, format!("Sandbox {id} has resumed")))
        }
        Some(cause) => draft.show(State::Paused, cause),
        None if clock.is_asleep() => draft.show(State::Progressing, resuming(id)),
        None => {
            let message = format!("Sandbox {id} was paused at Lizard, and the spec wants it to run");
            draft.show(State::Progressing, resuming(id)).noting(Reason::PausedAtLizard, message)
        }
    }
}

/// `None` if it runs, and nothing is to be done about that.
pub fn plan(draft: &Draft, intent: &Intent, bound: &Sighting<RemoteSandbox>) -> Option<Plan> {
    let Draft { observed, lifetime_state, remote, .. } = draft;
    let id = &bound.id;
    let now = observed.occasion.now;
    let wanted = wanted_pause(draft, intent);
    // An edit asks anew.
    let generation = observed.object.generation();
    let asked = remote.request.as_deref().copied().filter(|request| {
        request.generation == generation
            && request.is_pause == wanted.is_some()
            && is_of_this_sleep(lifetime_state, *request)
    });
    let request = PowerRequest {
        is_pause: wanted.is_some(),
        generation,
        at: now,
        tries: asked.map_or(1, |request| request.tries.saturating_add(1)),
    };
    let watch = |cause| poll(draft, bound, draft.show(State::Progressing, cause));
    let pausing = Cause::new(Reason::Pausing, format!("Lizard is pausing sandbox {id}"));
    let failed = Cause::new(
        Reason::ResumeFailed,
        format!("Lizard did not resume sandbox {id}. It is asked again, with backoff"),
    );

    Some(match (&remote.sandbox.state, wanted, asked) {
        (Power::Pausing, ..) => watch(pausing),
        (Power::Resuming, ..) => {
            watch(if asked.is_some_and(|request| request.tries > 1) { failed } else { resuming(id) })
        }

        (Power::Paused, Some(cause), _) => draft.show(State::Paused, cause),
        (Power::Paused, None, _) if lifetime_state.is_held_by(Reason::ResumeFailed) => {
            draft.show(State::Progressing, failed)
        }
        (Power::Paused, None, _) if let Some(cause) = observed.settings.access.growth_obstacle() => {
            draft.show(State::Stalled, cause)
        }
        (Power::Paused, None, _)
            if let Some(cause) = observed.object.breach(intent, lifetime_state.lifetime, observed.settings) =>
        {
            draft.show(State::Stalled, cause)
        }
        (Power::Paused, None, Some(asked)) if now < retry_at(asked) => watch(failed).until(retry_at(asked)),
        (Power::Paused, None, _) => resume(draft, intent, request),

        (_, None, _) => return None,
        (_, Some(_), _) if lifetime_state.is_held_by(Reason::PauseFailed) => return None,
        (_, Some(_), None) => {
            draft.insist(pausing, Action::Pause { id: id.as_str().into(), request }, Reason::PauseFailed)
        }
        (_, Some(_), Some(asked)) => match pause_failure(draft, asked) {
            None => watch(pausing),
            Some(why) => {
                let message = format!(
                    "Lizard did not pause sandbox {id} ({why}), which runs and bills on until Lizard's deadline. Edit \
                     the spec for another try"
                );
                Plan::report(State::Stalled, Cause::new(Reason::PauseFailed, message), draft.phased())
            }
        },
    })
}

/// Why the pause that Lizard accepted as `request` has left the sandbox running, once that is sure.
pub fn pause_failure<'a>(draft: &'a Draft, request: PowerRequest) -> Option<&'a str> {
    let is_overdue = draft.observed.occasion.now >= request.at.plus(PAUSE_TIMEOUT);
    draft.remote.sandbox.pause_error.as_deref().or(is_overdue.then_some("it gave no reason"))
}

/// No edit comes between one sleep and the next, so the generation does not tell their requests apart.
pub fn is_of_this_sleep(lifetime_state: &LifetimeState, request: PowerRequest) -> bool {
    lifetime_state.clock.sleep_time.is_none_or(|decided| request.at >= decided)
}

/// Pauses a sandbox that is to be replaced. `None` once it is paused, or cannot be: a broken sandbox is just what one
/// wants to restart.
pub fn make_way(draft: &Draft, bound: &Sighting<RemoteSandbox>, cause: Cause) -> Option<Plan> {
    let Draft { observed: Observed { object, occasion, .. }, remote, .. } = draft;
    let shown = object.refusal().or_else(|| object.cause(condition::RECONCILING));
    let asked = remote.request.as_deref().copied().filter(|request| request.is_pause);
    let has_failed = shown.is_some_and(|cause| cause.reason == Reason::PauseFailed)
        || asked.is_some_and(|request| occasion.now >= request.at.plus(PAUSE_TIMEOUT))
        || (asked.is_some() && remote.sandbox.state == Power::Running && remote.sandbox.pause_error.is_some());
    let showing = Plan::report(State::Progressing, cause, draft.phased());
    match remote.sandbox.state {
        Power::Paused | Power::Ended(_) | Power::Other(_) => None,
        _ if has_failed => None,
        Power::Running if asked.is_none() => {
            let request = PowerRequest { is_pause: true, generation: object.generation(), at: occasion.now, tries: 1 };
            let message = format!("Lizard does not pause sandbox {}, so it runs until another exists", bound.id);
            let cause = Cause::new(Reason::PauseFailed, message);
            let refused = Box::new(Verdict { state: State::Progressing, cause, fields: draft.phased() });
            let on_failure = OnFailure::Accept { refused, fields: draft.phased() };
            let attempt = Attempt::new(Action::Pause { id: bound.id.clone(), request }, on_failure);
            let verdict = if draft.has_news() { showing.verdict } else { None };
            Some(Plan { verdict, ..Plan::attempt(Attempt { needs_fresh_object: true, ..attempt }) })
        }
        Power::Running | Power::Pausing | Power::Resuming => Some(poll(draft, bound, showing)),
    }
}

/// `plan`, while asking Lizard ever more slowly how far a pause or a resume is.
fn poll(draft: &Draft, bound: &Sighting<RemoteSandbox>, plan: Plan) -> Plan {
    let since = draft.remote.request.as_ref().map_or(draft.lifetime_state.booted(), |request| request.at);
    let pause_after = |at: jiff::Timestamp| {
        if draft.lifetime_state.is_waking() {
            (at.duration_since(since) / 5).clamp(FASTEST_WAKE_POLL, SLOWEST_POLL)
        } else {
            pace(since, at, SLOWEST_POLL)
        }
    };
    match bound.heard_at.map(|at| at.plus(pause_after(at))) {
        Some(due) if draft.observed.occasion.now < due => plan.until(due),
        _ => plan.asking(Action::Get(bound.id.clone())),
    }
}

fn resume(draft: &Draft, intent: &Intent, request: PowerRequest) -> Plan {
    let Observed { object, settings, .. } = draft.observed;
    let id = &draft.remote.sandbox.id;
    let size = draft.fields.size.clone().unwrap_or_default();
    let region = draft.fields.region.clone();
    let action = Action::Resume { id: id.clone(), request, namespace: object.namespace().to_owned(), size, region };
    let is_wake = draft.lifetime_state.is_waking();
    let plan = if is_wake {
        draft.persist(resuming(id), action)
    } else {
        draft.insist(resuming(id), action, Reason::ResumeFailed)
    };
    if !settings.rules.govern() {
        return plan;
    }
    if let Some(attempt) = budget_pause::shorten_before_resume(draft, intent) {
        return Plan { attempt: Some(attempt), ..plan };
    }
    let mut asking = intent.clone();
    asking.detail.resume_asked = Some(request.at);
    let claim = budget_pause::claim_resume(draft, &mut asking).map(|claim| Claim { is_wake, ..claim });
    let attempt = plan.attempt.map(|attempt| Attempt { undo: Some(intent.held()), ..attempt });
    Plan { metadata: Some(asking.held()), attempt, ..plan }.claiming(claim)
}

fn retry_at(asked: PowerRequest) -> jiff::Timestamp {
    asked.at.plus(doubled(FIRST_RESUME_PAUSE, asked.tries.saturating_sub(1), LONGEST_RESUME_PAUSE))
}

fn resuming(id: &str) -> Cause {
    Cause::new(Reason::Resuming, format!("Lizard is resuming sandbox {id}"))
}

/// Why it should be paused, if so.
fn wanted_pause(draft: &Draft, intent: &Intent) -> Option<Cause> {
    let Draft { observed, lifetime_state, remote, .. } = draft;
    let id = &remote.sandbox.id;
    let now = observed.occasion.now;
    let fate = match lifetime_state.end() {
        Some(end) if lifetime_state.clock.is_paused() => {
            format!("Unless it is resumed, keepPausedFor has it deleted at {end}")
        }
        _ => "Its disk bills until it is deleted".to_owned(),
    };
    if observed.object.spec.as_ref().map_or(lifetime_state.clock.is_paused(), |spec| spec.paused == Some(true)) {
        let pending = match observed.object.replacement_asked_for(intent) {
            Some(why) => format!(". It {why}, so resuming it replaces it and deletes its disk"),
            None => String::new(),
        };
        return Some(Cause::new(Reason::Paused, format!("Sandbox {id} is paused{pending}. {fate}")));
    }
    // One that sleeps can be woken for as long as its successor only waits, and during all of a rolling update.
    let makes_way =
        !observed.object.is_rolling(intent) && (!lifetime_state.clock.is_asleep() || intent.detail.successor.is_some());
    if lifetime_state.clock.is_paused() && makes_way && observed.object.replacement_asked_for(intent).is_some() {
        return Some(Cause::new(Reason::Replacing, format!("Sandbox {id} stays paused until it is replaced")));
    }
    // It would bill for nothing.
    if let Some((_, (_, cause))) = secrets::blocked(observed) {
        return Some(cause);
    }
    if lifetime_state.is_held_by(Reason::BootRefused) {
        return lifetime_state.obstacle.clone();
    }
    // A pause that may be on its way cannot be called off, so even a sandbox that is to wake falls asleep first.
    if lifetime_state.clock.is_asleep() && !(lifetime_state.clock.is_paused() && lifetime_state.is_waking()) {
        return Some(Cause::new(Reason::Idle, format!("Sandbox {id} sleeps, and the next call wakes it. {fate}")));
    }
    let by_budget = observed.settings.rules.orders(OnExceeded::Pause).cloned().or_else(|| budget_pause::lapse(draft));
    let by_budget =
        by_budget.map(|cause| Cause::new(cause.reason, format!("Sandbox {id} is paused. {}. {fate}", cause.message)));
    // The stretch of one that can sleep ends in a sleep, which has to be on record first.
    let is_sleep_due = lifetime_state.idle_timeout.is_some() && !lifetime_state.clock.is_paused();
    let at_expiry = (lifetime_state.pauses_at_expiry && lifetime_state.is_used_up(now) && !is_sleep_due).then(|| {
        let spent =
            lizard_crds::Duration::from_secs(lifetime_state.spent(now).as_secs().try_into().unwrap_or(u32::MAX));
        let message = format!(
            "Sandbox {id} used up its lifetime, and is paused. A lifetime longer than {spent} resumes it. {fate}"
        );
        Cause::new(Reason::PausedAtExpiry, message)
    });
    at_expiry.or(by_budget)
}
