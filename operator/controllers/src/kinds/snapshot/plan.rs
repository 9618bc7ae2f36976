//! Every decision about a SandboxSnapshot. Nothing here does I/O, reads a clock or draws a random number.
//!
//! A create is not idempotent, so it is guarded as a sandbox's is: an intent first, a search by name before each further
//! attempt, one binding, and every twin deleted. A snapshot that may once have existed is never taken again, since the
//! sandbox has moved on.

use jiff::SignedDuration;
use lizard_client::{Snapshot, SnapshotState};
use lizard_crds::{
    Reason, SandboxSnapshotStatus,
    names::{condition, phase},
    naming::fit,
};
use lizard_daemon::time::{Moment, pace, seconds};
use lizard_runtime::FinalizerAndIntent;

use super::{
    Action, Observed, Plan,
    binding::{bind, found},
    deletion::{self, leftovers, removal, with_fresh_object},
    guard,
};
use crate::{
    kinds::common::{PlanExt, Recovery, Retry},
    object::{Cause, OnFailure, State, Status},
    ownership::snapshot::{Ending, Intent, Record, SnapshotIntent},
    remote::{Existence, Inquiry, Sighting},
};

const LONGEST_PAUSE: SignedDuration = seconds(120);
const SLOWEST_POLL: SignedDuration = seconds(30);
const TO_TAKE_ANOTHER: &str = "To take another, delete this SandboxSnapshot and apply its original manifest";

pub fn plan(observed: &Observed) -> Plan {
    guard::apply(observed, by_record(observed))
}

fn by_record(observed: &Observed) -> Plan {
    let object = observed.object;
    if object.is_deleting() {
        return deletion::plan(observed);
    }
    match (&observed.record, &observed.bound) {
        (Record::Barred(barrier), _) => Plan::stall(object, barrier.cause.clone()),
        (Record::Over { intent, ending }, _) => over(observed, intent, *ending),
        (Record::Bound { intent, .. }, Some(bound)) => tend(observed, intent, bound),
        (record, _) => record.intent().map_or_else(|| take(observed, None), |intent| find(observed, intent)),
    }
}

/// The first attempt, or the one after those of `earlier`.
fn take(observed: &Observed, earlier: Option<&Intent>) -> Plan {
    let Observed { object, settings, occasion, .. } = *observed;
    let sandbox = match &object.spec {
        Ok(spec) => &spec.sandbox_ref.name,
        Err(cause) => return Plan::pending(State::Stalled, cause.clone()),
    };
    if let Some(cause) = object.refusal() {
        return Plan::pending(State::Stalled, cause);
    }
    // Until its Sandbox names an account it has the operator's own, which need not exist.
    if settings.account.is_some()
        && let Some((state, cause)) = settings.access.start_obstacle()
    {
        return Plan::pending(state, cause);
    }
    let original = match &observed.original {
        Ok(original) => original,
        Err(why) => {
            let message = format!("Waiting for Sandbox {sandbox:?}, which {why}");
            return Plan::pending(State::Progressing, Cause::new(Reason::WaitingForSandbox, message));
        }
    };
    if let Err(cause) = settings.rules.judge_snapshot(settings.account_name()) {
        return Plan::pending(State::Stalled, cause);
    }
    let mut intent = earlier.map(|intent| intent.with_another_attempt(occasion.now)).unwrap_or_else(|| {
        let detail = SnapshotIntent {
            nonce: format!("{:016x}", occasion.nonce as u64),
            sandbox: sandbox.clone(),
            ..SnapshotIntent::default()
        };
        Intent::new(object, settings, detail, occasion.now)
    });
    intent.detail.template = original.template.clone();
    intent.detail.size = original.size.clone();
    let create = Action::Create {
        sandbox_id: original.id.as_str().into(),
        name: object.remote_name(settings, &intent.detail.nonce),
    };
    let claim = settings.rules.govern().then(|| object.claim(&intent, settings));
    Plan::create(intent.held(), earlier.map_or_else(FinalizerAndIntent::default, Intent::held), create).claiming(claim)
}

/// An open create: bind what it made, or look for that, and only then send another.
fn find(observed: &Observed, intent: &Intent) -> Plan {
    let open = observed.open_create(intent);
    // What was asked for before an edit is a copy of another Sandbox than the one that is wanted now.
    if observed.object.sandbox_name().is_some_and(|name| name != intent.detail.sandbox) {
        return match leftovers(observed, intent, None) {
            Some((inquiry, ask)) => with_fresh_object(open.follow(inquiry, ask)),
            None => Plan::record(FinalizerAndIntent::default()),
        };
    }
    let retry = Retry::AfterSearch(LONGEST_PAUSE);
    let take_again = || take(observed, Some(intent));
    match open.find_or_create(found(observed), retry, take_again, FinalizerAndIntent::default()) {
        Recovery::Found(found) => bind(observed, intent, &found.id),
        Recovery::Lost => lost(observed),
        Recovery::Plan(plan) => plan,
    }
}

fn tend(observed: &Observed, intent: &Intent, bound: &Sighting<Snapshot>) -> Plan {
    let object = observed.object;
    let now = observed.occasion.now;
    let id = &bound.id;
    let snapshot = match (bound.existence, &bound.last) {
        (Existence::Unknown(doubt), _) => {
            // An outage shows on a settled object only if it keeps an edit from taking effect.
            let fields = object.status.clone().in_phase(object.status.phase().unwrap_or(phase::PENDING));
            let on_failure = if object.is_edited() { OnFailure::Report(fields) } else { OnFailure::Retry };
            return Plan::follow(doubt.inquiry(now), Action::Get(id.clone()), on_failure, Plan::rest());
        }
        (Existence::Present, Some(snapshot)) => snapshot,
        _ => return lost(observed),
    };
    if object.finalizer_and_intent() != intent.taken_over_by(object).held() {
        return bind(observed, intent, id);
    }
    // The status fixes `sandboxRef`, and an edit came before it. It stays unbound, so that the edit can be undone.
    let original = &intent.detail.sandbox;
    if object.status.snapshot_id.is_none() && object.sandbox_name().is_some_and(|name| name != original) {
        let message = format!("Snapshot {id} was taken of Sandbox {original:?}: undo the edit. {TO_TAKE_ANOTHER}");
        return Plan::pending(State::Stalled, Cause::new(Reason::SpecMismatch, message));
    }

    let fields = SandboxSnapshotStatus {
        snapshot_id: Some(id.to_string()),
        name: Some(snapshot.name.clone()),
        region: snapshot.region.clone(),
        source_volume: snapshot.source_volume,
        template: intent.detail.template.as_deref().map(|template| fit(template, 255)),
        size: intent.detail.size.as_deref().map(|size| fit(size, 255)),
        ..SandboxSnapshotStatus::default()
    };
    let plan = match &snapshot.state {
        SnapshotState::Ready => {
            let cause = Cause::new(Reason::Available, format!("Snapshot {id} is available"));
            Plan::report(State::Ready, cause, fields.in_phase(phase::AVAILABLE))
        }
        SnapshotState::Failed(why) => {
            let why = why.as_deref().unwrap_or("it gave no reason");
            let message = format!("Lizard could not build snapshot {id} ({why}). {TO_TAKE_ANOTHER}");
            return Plan::report(
                State::Failed,
                Cause::new(Reason::SnapshotFailed, message),
                fields.in_phase(phase::FAILED),
            );
        }
        SnapshotState::Building => {
            let cause = Cause::new(Reason::Building, format!("Lizard is building snapshot {id}"));
            poll(observed, intent, bound, Plan::report(State::Progressing, cause, fields.in_phase(phase::BUILDING)))
        }
    };
    match removal(observed, &observed.others) {
        None => plan,
        Some((Inquiry::Wait(until), _)) => plan.until(until),
        Some((Inquiry::Ask, Action::Delete(twin))) => {
            let message = format!("Deleted snapshot {twin}, the twin of an unanswered create");
            plan.asking(Action::Delete(twin)).noting(Reason::TwinDeleted, message)
        }
        Some(_) => plan.asking(Action::Look),
    }
}

/// `plan`, and another look at a snapshot that is being built, whenever that is due.
fn poll(observed: &Observed, intent: &Intent, bound: &Sighting<Snapshot>, plan: Plan) -> Plan {
    match bound.heard_at.map(|at| at.plus(pace(intent.attempted_at, at, SLOWEST_POLL))) {
        Some(due) if observed.occasion.now < due => plan.until(due),
        _ => plan.asking(Action::Get(bound.id.clone())),
    }
}

fn lost(observed: &Observed) -> Plan {
    let message = format!("The snapshot that this object had is gone from Lizard. {TO_TAKE_ANOTHER}");
    Plan::report(State::Failed, Cause::new(Reason::Lost, message), observed.object.status.clone().in_phase(phase::LOST))
}

/// It stays as it ended. What is left of it is deleted, and then it gives up its finalizer.
fn over(observed: &Observed, intent: &Intent, ending: Ending) -> Plan {
    let object = observed.object;
    let report = match (ending, object.cause(condition::FINISHED)) {
        (Ending::Lost, _) => lost(observed),
        (Ending::Failed, shown) => {
            let message = format!("The snapshot had failed before this object was restored. {TO_TAKE_ANOTHER}");
            let cause = shown.unwrap_or_else(|| Cause::new(Reason::SnapshotFailed, message));
            Plan::report(State::Failed, cause, object.status.clone().in_phase(phase::FAILED))
        }
    };
    // Another leader has seen it fail, and what this one knows of it is older.
    if let Some(bound) = &observed.bound
        && ending == Ending::Failed
        && object.has_finalizer()
        && bound.existence == Existence::Present
        && bound.last.as_ref().is_some_and(|snapshot| snapshot.state == SnapshotState::Building)
    {
        return poll(observed, intent, bound, report);
    }
    // An annotation's word that it has failed is no ground to delete one that is fine.
    let has_failed = |sighting: &&Sighting<Snapshot>| {
        sighting.last.as_ref().is_none_or(|snapshot| matches!(snapshot.state, SnapshotState::Failed(_)))
    };
    let failed = observed.bound.as_ref().filter(|sighting| ending == Ending::Failed && has_failed(sighting));
    let left =
        if object.has_finalizer() { leftovers(observed, intent, failed) } else { removal(observed, &observed.others) };
    match left {
        Some((inquiry, ask)) => {
            Plan { verdict: report.verdict, ..Plan::follow(inquiry, ask, OnFailure::Retry, Plan::rest()) }
        }
        None => Plan { metadata: Some(intent.released()), ..report },
    }
}
