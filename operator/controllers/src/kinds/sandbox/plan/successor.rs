//! Making sure of the next sandbox before the old one and its disk are given up.
//!
//! ```text
//! check what can be checked --> pause the old one --> create the next --> Lizard has it --> `replacement`
//! ```
//!
//! Up to the last arrow the old sandbox stays bound, so undoing the edit brings it back. The next start is planned by
//! `start` and `binding`, on a view of the object as it will be once the old one is gone, and its intent is kept inside
//! the old one's. A paused sandbox keeps its volume. So if the next needs that volume, what is created first is a
//! *trial*: the same request without the volume, which is deleted together with the old sandbox.

use lizard_client::{NewSandbox, State as Power, sizes};
use lizard_crds::{Reason, SandboxStatus, Summary};
use lizard_daemon::time::Moment;
use lizard_runtime::FinalizerAndIntent;

use super::{binding, cleanup, draft::Draft, power, replacement, start};
use crate::{
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{Action, Observed, Plan, observe::VolumeState},
    },
    object::{Cause, State},
    ownership::sandbox::{Intent, Record},
    remote::{Call, RECHECK, RemoteSandbox, Sighting},
};

/// `otherwise` is the plan for the old sandbox, for as long as there is nothing to do for a next one.
pub fn plan(draft: &Draft, intent: &Intent, bound: &Sighting<RemoteSandbox>, otherwise: impl FnOnce() -> Plan) -> Plan {
    let observed = draft.observed;
    let Some(why) = observed.object.replacement_asked_for(intent) else {
        return call_off(draft, intent).unwrap_or_else(otherwise);
    };
    let next = next_step(observed, intent);
    if next.verdict.as_ref().is_some_and(|verdict| verdict.fields.sandbox_id.is_some()) {
        return replacement::begin(observed, &replacement::intent_for_restart(intent), why);
    }
    if next.attempt.is_none() && next.metadata.is_none() {
        return otherwise().until(next.wake_at);
    }

    let replacing =
        Cause::new(Reason::Replacing, format!("Sandbox {} {why}. It is kept until another exists", bound.id));
    let showing = Plan::report(State::Progressing, replacing.clone(), draft.phased());
    let create = next.attempt.as_ref().filter(|attempt| matches!(attempt.action, Action::Create(_)));
    if let Some(create) = create.filter(|_| intent.detail.successor.is_none()) {
        // The two never run side by side, and the next gets the old one's room under any limit. A successor on record
        // says that the pause is done with, even if it failed.
        let recorded = Plan { metadata: create.undo.as_ref().map(|metadata| nest(intent, metadata)), ..showing };
        return power::make_way(draft, bound, replacing).unwrap_or(recorded);
    }

    let mut plan = next.with_fields(|fields| *fields = draft.phased());
    plan.metadata = plan.metadata.map(|metadata| nest(intent, &metadata));
    if let Some(attempt) = &mut plan.attempt {
        attempt.undo = attempt.undo.take().map(|metadata| nest(intent, &metadata));
    }
    if plan.verdict.is_none() && draft.has_news() {
        plan.verdict = draft.show(State::Progressing, replacing).verdict;
    }
    plan
}

/// What the old sandbox shows while a replacement is asked for: what the next start waits for, or stalls on.
pub fn obstacle(observed: &Observed, intent: &Intent) -> Option<Obstacle> {
    let why = observed.object.replacement_asked_for(intent)?;
    let id = observed.record.id().unwrap_or_default();
    let kept = format!(". Sandbox {id} is not replaced until then, and stays if the edit is undone");
    Some(match next_step(observed, intent).verdict.filter(|verdict| verdict.fields.sandbox_id.is_none()) {
        Some(verdict) if verdict.state == State::Paused => return None,
        // The status is the memory of a refusal, so that one comes back as it was written.
        Some(verdict) if verdict.cause.message.ends_with(&kept) => (verdict.state, verdict.cause),
        Some(verdict) => {
            (verdict.state, verdict.cause.reworded(verdict.cause.reason, format!("{}{kept}", verdict.cause.message)))
        }
        None => (State::Progressing, Cause::new(Reason::Replacing, format!("Sandbox {id} {why}"))),
    })
}

/// Whether the status has a refusal that is about the next start, and not about the old sandbox.
pub fn was_refused(observed: &Observed, intent: &Intent) -> bool {
    let reason = observed.object.refusal().map(|cause| cause.reason);
    intent.detail.successor.is_some()
        && matches!(reason, Some(Reason::Refused | Reason::NetworkNotEnforced | Reason::EnvironmentNotConfirmed))
}

/// Whether a start that mounts the Volume `wanted` has to be tried without it, since that of `intent` has it.
pub fn is_trial(intent: &Intent, wanted: Option<&str>) -> bool {
    wanted.is_some() && wanted == intent.detail.volume.as_deref()
}

/// The plan for the object as it will be once the old sandbox is gone.
fn next_step(observed: &Observed, intent: &Intent) -> Plan {
    let (object, next) = (observed.object, intent.successor());
    let has_create_open = next.as_ref().is_some_and(|next| next.attempts > 0);
    if !has_create_open && let Some(cause) = replacement::refusal(observed, intent) {
        return Plan::pending(State::Stalled, cause);
    }

    let is_its_summary = was_refused(observed, intent) || (next.is_some() && object.refusal().is_none());
    let mut vacated = object.clone();
    vacated.intent = next
        .as_ref()
        .map_or_else(|| replacement::vacant(&replacement::intent_for_restart(intent)), Intent::held)
        .intent;
    vacated.status = SandboxStatus {
        observed_restart: next.and_then(|next| next.detail.restart),
        summary: if is_its_summary { object.status.summary.clone() } else { Summary::default() },
        ..SandboxStatus::default()
    };
    let is_trial = is_trial(intent, object.volume_name());
    let volume = match &observed.volume {
        Some(VolumeState::Taken(_)) if is_trial => {
            Some(VolumeState::Free { id: String::new(), region: object.status.region.clone() })
        }
        other => other.clone(),
    };
    let view = Observed {
        object: &vacated,
        record: Record::read(&vacated, observed.settings),
        bound: None,
        others: observed.successors.clone(),
        search: observed.successor_search,
        volume,
        ..observed.clone()
    };
    let mut plan = match &view.record {
        Record::Creating(next) => until_it_runs(&view, next, creating::plan(&view, next)),
        _ => start::attempt(&view, None),
    };
    match plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        // The old sandbox may be what fills the account, and it is paused only after these have been read.
        Some(Action::ReadSources { create, .. }) => *create = Call::None,
        Some(Action::Create(new)) if is_trial => {
            if let Some(cause) = volume_mismatch(observed, new) {
                return Plan::pending(State::Stalled, cause);
            }
            new.volume_id = None;
        }
        _ => {}
    }
    plan
}

/// `plan`, unless that binds a sandbox which Lizard has accepted and may yet fail to start.
fn until_it_runs(view: &Observed, next: &Intent, plan: Plan) -> Plan {
    let bound = plan.verdict.as_ref().and_then(|verdict| verdict.fields.sandbox_id.as_ref());
    let Some(made) = view.others.iter().find(|made| Some(&made.id) == bound) else { return plan };
    let (id, now) = (&made.id, view.occasion.now);
    match made.last.as_ref().map(|known| &known.sandbox.state) {
        Some(Power::Ended(word)) => {
            let message = format!("Lizard reports the new sandbox {id} as {word:?}. Edit the spec for another try");
            Plan::pending(State::Stalled, Cause::new(Reason::Refused, message))
        }
        Some(Power::Other(word)) if now < next.attempted_at.plus(view.settings.create_window) => {
            let cause = Cause::new(Reason::Replacing, format!("Lizard reports the new sandbox {id} as {word:?}"));
            match made.heard_at.map(|at| at.plus(RECHECK)).filter(|due| now < *due) {
                Some(due) => Plan::pending(State::Progressing, cause).until(due),
                None => Plan::rest().asking(Action::Get(id.clone())),
            }
        }
        _ => plan,
    }
}

/// What Lizard refuses only together with the volume, so that a trial would not show it.
fn volume_mismatch(observed: &Observed, new: &NewSandbox) -> Option<Cause> {
    let message = match (&new.region, &observed.object.status.region) {
        _ if observed.disk().is_some_and(|disk| disk.has_volume) => {
            "The snapshot holds a copy of a volume, so Lizard mounts no other: remove volumeRef".to_owned()
        }
        _ if sizes::takes_no_volume(&new.size) => {
            format!("Lizard gives no volume to size {}: write small, medium or large", new.size)
        }
        (Some(wanted), Some(actual)) if wanted != actual => {
            format!("The volume is in region {actual}, and the spec asks for {wanted}: remove region")
        }
        _ => return None,
    };
    Some(Cause::new(Reason::InvalidSpec, message))
}

/// The marks that record `marks` as those of the successor of `intent`.
fn nest(intent: &Intent, metadata: &FinalizerAndIntent) -> FinalizerAndIntent {
    let next = metadata.intent.as_deref().and_then(|text| serde_json::from_str(text).ok());
    intent.with_successor(next).held()
}

/// The edit was undone. `None` if there is no successor, and while what it made is being deleted.
fn call_off(draft: &Draft, intent: &Intent) -> Option<Plan> {
    let mut next = intent.successor()?;
    if next.attempts > 0 && !next.detail.cancelled {
        next.detail.cancelled = true;
        let metadata = intent.with_successor(Some(next)).held();
        return Some(Plan { metadata: Some(metadata), ..kept(draft) });
    }
    let is_gone = cleanup::of_successor(draft.observed, intent).is_none();
    is_gone.then(|| Plan { metadata: Some(intent.with_successor(None).held()), ..kept(draft) })
}

/// This write also ends the memory of a refusal of the successor.
fn kept(draft: &Draft) -> Plan {
    let message = format!("Sandbox {} is not replaced, since that is no longer asked for", draft.known.sandbox.id);
    Plan::report(State::Progressing, Cause::new(Reason::Starting, message), draft.phased())
}
