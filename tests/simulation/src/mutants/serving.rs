//! Planners that are broken for sleep or for rolling updates.

use jiff::Timestamp;
use lizard_controllers::{
    kinds::{
        common::PlanExt,
        sandbox::{self, Action, Notes, Observed, Plan},
    },
    object::OnFailure,
    ownership::sandbox::{Record, Start},
    remote::PowerRequest,
};
use lizard_crds::names::ACTIVE_UNTIL_ANNOTATION;
use lizard_daemon::time::{Moment, seconds};
use lizard_guest::{Progress, Report, WorkStep};

pub type Planner = fn(&Observed) -> Plan;

/// What each does wrong, and how the failure begins.
pub const MUTANTS: &[(&str, &str, Planner)] = &[
    ("pauses without recording its decision", "sleep: a call", pauses_unrecorded),
    ("ignores the annotation", "sleep: a call", |observed| without_annotation(observed, true)),
    ("ignores processes", "sleep: a process", ignores_processes),
    ("never wakes", "sleep: sb", |observed| without_annotation(observed, observed.object.activity().is_asleep())),
    ("never sleeps", "sleep: sb", never_sleeps),
    ("polls a sandbox that sleeps", "sleep: Lizard", polls_sleepers),
    ("wakes without claiming room", "6", wakes_unadmitted),
    ("deletes the old sandbox before the new one is Ready", "rolling: deleted", deletes_early),
    ("switches before the new sandbox is Ready", "rolling: a switched", switches_early),
    ("does not drain", "rolling: deleted", skips_the_drain),
    ("forgets the sandbox that it has replaced", "1", forgets_the_predecessor),
    ("tries a failed update again for ever", "", forgets_failures),
];

fn decides_to_sleep(observed: &Observed, plan: &Plan) -> bool {
    let status = &observed.object.status;
    status.sandbox_id.is_some()
        && status.sleep_time.is_none()
        && plan.verdict.as_ref().is_some_and(|verdict| verdict.fields.sleep_time.is_some())
}

fn pauses_unrecorded(observed: &Observed) -> Plan {
    let (plan, object) = (sandbox::plan(observed), observed.object);
    match observed.record.id() {
        Some(id) if decides_to_sleep(observed, &plan) => {
            let request =
                PowerRequest { is_pause: true, generation: object.generation(), at: observed.occasion.now, tries: 1 };
            Plan::act(Action::Pause { id: id.into(), request }, OnFailure::Retry)
        }
        _ => plan,
    }
}

fn without_annotation(observed: &Observed, is_ignored: bool) -> Plan {
    let mut object = observed.object.clone();
    if is_ignored && let Some(annotations) = &mut object.meta.annotations {
        annotations.remove(ACTIVE_UNTIL_ANNOTATION);
    }
    sandbox::plan(&Observed { object: &object, ..observed.clone() })
}

fn ignores_processes(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    let last = observed.bound.as_mut().and_then(|bound| bound.last.as_mut());
    if let Some(check) = last.and_then(|remote| remote.process_check.as_mut()) {
        check.idle_since = check.idle_since.or(Some(check.at.minus(seconds(60))));
    }
    sandbox::plan(&observed)
}

fn never_sleeps(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    if decides_to_sleep(observed, &plan) { Plan::rest().until(observed.occasion.now.plus(seconds(30))) } else { plan }
}

fn polls_sleepers(observed: &Observed) -> Plan {
    let (plan, now) = (sandbox::plan(observed), observed.occasion.now);
    match &observed.bound {
        Some(bound) if observed.object.activity().is_asleep() && plan.attempt.is_none() && plan.metadata.is_none() => {
            let due = bound.heard_at.map_or(now, |heard| heard.plus(seconds(60)));
            if now < due { plan.until(due) } else { plan.asking(Action::Get(bound.id.clone())) }
        }
        _ => plan,
    }
}

fn wakes_unadmitted(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    let is_wake = plan.attempt.as_ref().and_then(|attempt| attempt.claim.as_ref()).is_some_and(|claim| claim.is_wake);
    if is_wake { plan.claiming(None) } else { plan }
}

fn deletes_early(observed: &Observed) -> Plan {
    match &observed.bound {
        Some(bound) if observed.successor.is_some() && bound.live().is_some() => {
            Plan::act(Action::Delete(bound.id.clone()), OnFailure::Retry)
        }
        _ => sandbox::plan(observed),
    }
}

fn switches_early(observed: &Observed) -> Plan {
    let Some(successor) = &observed.successor else { return sandbox::plan(observed) };
    let report = Report { progress: Progress::Ready(WorkStep::Done), restarts: 0 };
    let notes = Notes { report: Some((successor.id.clone(), report)), ..Notes::default() };
    let hasty = sandbox::plan(&Observed { notes: &notes, ..observed.clone() });
    let id = hasty.verdict.as_ref().and_then(|verdict| verdict.fields.sandbox_id.as_deref());
    if id == Some(successor.id.as_str()) { hasty } else { sandbox::plan(observed) }
}

/// The plan for the intent as `change` leaves it.
fn misreading_intent(observed: &Observed, change: impl FnOnce(&mut Start)) -> Plan {
    let mut observed = observed.clone();
    if let Record::Bound { intent, .. } = &mut observed.record {
        change(&mut intent.detail);
    }
    sandbox::plan(&observed)
}

fn skips_the_drain(observed: &Observed) -> Plan {
    misreading_intent(observed, |start| {
        if let Some(predecessor) = &mut start.predecessor {
            predecessor.drain_until = Some(Timestamp::MIN);
        }
    })
}

fn forgets_the_predecessor(observed: &Observed) -> Plan {
    sandbox::plan(&Observed { predecessor: None, ..observed.clone() })
}

fn forgets_failures(observed: &Observed) -> Plan {
    misreading_intent(observed, |start| start.failed_update = None)
}
