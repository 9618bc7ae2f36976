//! A Sandbox that a Pod owns is deleted when that Pod can no longer use it.

use jiff::SignedDuration;
use lizard_crds::{
    Lifetime, Reason,
    names::{ABANDON_ANNOTATION, KEEP_ANNOTATION},
};
use lizard_daemon::time::{Moment, seconds};

use super::bound;
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Observed, Plan, pod::PodLife},
    },
    object::{Cause, OnFailure, State, Switch},
    ownership::sandbox::Record,
};

const REREAD: SignedDuration = seconds(10);

/// `otherwise` is the plan for as long as it is to stay.
pub fn plan(observed: &Observed, otherwise: impl FnOnce() -> Plan) -> Plan {
    let Observed { object, notes, occasion, .. } = *observed;
    let Some(owner) = object.owning_pod() else { return otherwise() };
    if object.is_deleting() {
        return grace_period(observed, &owner.name).unwrap_or_else(otherwise);
    }
    // Whoever pauses a sandbox wants its disk later, and most likely from another pod.
    if object.is_from_gateway() && object.spec.as_ref().is_ok_and(|spec| spec.paused == Some(true)) {
        return disown(observed, Switch::On, otherwise);
    }
    // A pod has taken it over to resume it. Letting go before that shows would bring back the lifetime that it had used up.
    let may_disown = object.status.overridden_lifetime != Some(Lifetime::Unlimited);
    match object.switch(KEEP_ANNOTATION) {
        Switch::Off => {}
        keep if may_disown => return disown(observed, keep, otherwise),
        _ => return otherwise(),
    }
    // A finished one bills nothing, and its result may still be wanted.
    if matches!(observed.record, Record::Finished { .. }) {
        return otherwise();
    }
    let Some(pod) = &notes.pod else { return Plan::act(Action::ReadPod, OnFailure::Retry) };
    let is_paused = object.is_from_gateway() && is_paused(observed);
    let why = match (&pod.keep, pod.life) {
        // Whoever wrote the owner reference has asked for the garbage collector's part.
        (Switch::On, _) if !object.is_from_gateway() => return otherwise(),
        (Switch::On | Switch::Unclear(_), _) if may_disown => return disown(observed, pod.keep.clone(), otherwise),
        (Switch::On | Switch::Unclear(_), _) => return otherwise(),
        // The pause may be just why the pod is ending, and nobody has asked for the disk to go.
        (Switch::Off, PodLife::Over(_) | PodLife::Alive(Some(_))) if is_paused => {
            return disown(observed, Switch::On, otherwise);
        }
        (Switch::Off, PodLife::Over(why)) => why,
        (Switch::Off, PodLife::Alive(Some(end))) if occasion.now >= end => "is being deleted",
        (Switch::Off, PodLife::Alive(end)) => return otherwise().until(end),
        (Switch::Off, PodLife::Unreadable) => return otherwise().until(occasion.now.plus(REREAD)),
    };
    if notes.has_deleted_object {
        return Plan::rest().until(occasion.now.plus(REREAD));
    }
    let message = format!("Deleted this Sandbox, since Pod {:?}, which owns it, {why}", owner.name);
    Plan::act(Action::DeleteObject, OnFailure::Retry).noting(Reason::PodEnded, message)
}

/// A sleep does not count: to its Pod, a sandbox that sleeps is one that runs.
fn is_paused(observed: &Observed) -> bool {
    let status = &observed.object.status;
    status.pause_time.is_some() && status.sleep_time.is_none()
}

/// Takes it out of the garbage collector's reach, because of `keep`.
fn disown(observed: &Observed, keep: Switch, otherwise: impl FnOnce() -> Plan) -> Plan {
    match observed.notes.disowned {
        None => {
            let note = if let Switch::Unclear(cause) = keep { Some(cause) } else { None };
            Plan { note, ..Plan::act(Action::Disown, OnFailure::Retry) }
        }
        Some(true) => otherwise(),
        Some(false) => otherwise().until(observed.occasion.now.plus(REREAD)),
    }
}

/// A deletion in the foreground reaches the Sandbox at once, while the Pod may still be saving its work from there.
fn grace_period(observed: &Observed, pod: &str) -> Option<Plan> {
    let Observed { object, notes, occasion, .. } = *observed;
    let is_running = matches!(observed.record, Record::Bound { .. }) && !is_paused(observed);
    if !is_running || !object.has_finalizer() || object.switch(ABANDON_ANNOTATION) != Switch::Off {
        return None;
    }
    match notes.pod.as_ref().map(|pod| pod.life) {
        None => Some(Plan::act(Action::ReadPod, OnFailure::Retry)),
        Some(PodLife::Alive(Some(end))) if occasion.now < end => {
            let message = format!("Pod {pod:?} is shutting down, and can use the sandbox until it has, or until {end}");
            let cause = Cause::new(Reason::WaitingForPod, message);
            // The Pod may wake it, too.
            let mut plan = match &observed.record {
                Record::Bound { intent, .. } if object.status.sleep_time.is_some() => bound::plan(observed, intent),
                _ => Plan::rest(),
            };
            let fields = plan.verdict.take().map_or_else(|| object.status.clone(), |verdict| verdict.fields);
            if let Some(attempt) = &mut plan.attempt {
                attempt.on_failure = OnFailure::Retry;
            }
            Some(Plan { verdict: Plan::report(State::Progressing, cause, fields).verdict, ..plan }.until(end))
        }
        Some(_) => None,
    }
}
