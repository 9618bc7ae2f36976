//! Plans the start that is to replace a bound sandbox, on a view of the object as it will be once that sandbox is gone.

use lizard_client::{NewSandbox, SandboxId, State as Power, sizes};
use lizard_crds::{Reason, Sandbox, SandboxStatus, Summary};
use lizard_daemon::time::Moment;
use lizard_runtime::FinalizerAndIntent;

use super::{
    creating::{self, Creation},
    next_intent::{self, is_trial},
    replacement, start,
};
use crate::{
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{Action, Observed, Plan, observe::VolumeState},
    },
    object::{Cause, Object, State},
    ownership::sandbox::{Intent, Record},
    remote::{Call, RECHECK, RemoteSandbox, Sighting},
};

/// How far the next start has come.
pub enum NextStart {
    /// Lizard has its sandbox, so the old one can be given up.
    Exists(SandboxId),
    /// This is its next step, or what it waits for.
    Pending(Box<Plan>),
}

/// `intent` is that of the old sandbox.
pub fn plan(observed: &Observed, intent: &Intent) -> NextStart {
    let object = observed.object;
    let next = intent.successor();
    let has_create_open = next.as_ref().is_some_and(|next| next.attempts > 0);
    if !has_create_open && let Some(cause) = replacement::refusal(observed, intent) {
        return NextStart::Pending(Box::new(Plan::pending(State::Stalled, cause)));
    }

    let is_its_summary = was_refused(observed, intent) || (next.is_some() && object.refusal().is_none());
    plan_from(observed, intent, if is_its_summary { object.status.summary.clone() } else { Summary::default() })
}

/// The object as it will be once the sandbox of `intent` is gone, with the conditions of its next start.
pub fn vacated(observed: &Observed, intent: &Intent, summary: Summary) -> Object<Sandbox> {
    let next = intent.successor();
    let mut vacated = observed.object.clone();
    vacated.intent = next
        .as_ref()
        .map_or_else(|| next_intent::vacant(&next_intent::intent_for_restart(intent)), Intent::held)
        .intent;
    vacated.status = SandboxStatus {
        account: observed.object.status.account.clone(),
        observed_restart: next.and_then(|next| next.detail.restart),
        summary,
        ..SandboxStatus::default()
    };
    vacated
}

/// What the planner would know of `vacated`.
pub fn view<'a>(observed: &Observed<'a>, vacated: &'a Object<Sandbox>) -> Observed<'a> {
    Observed {
        object: vacated,
        record: Record::read(vacated, observed.settings),
        bound: None,
        others: observed.successors.clone(),
        search: observed.successor_search,
        ..observed.clone()
    }
}

/// `plan`, which is for the next start, with each intent that it writes kept inside `intent`.
pub fn nested(intent: &Intent, mut plan: Plan) -> Plan {
    plan.metadata = plan.metadata.map(|metadata| nest(intent, &metadata));
    if let Some(attempt) = &mut plan.attempt {
        attempt.undo = attempt.undo.take().map(|metadata| nest(intent, &metadata));
    }
    plan
}

/// `intent` and the finalizer, with the intent in `metadata` as its successor.
pub fn nest(intent: &Intent, metadata: &FinalizerAndIntent) -> FinalizerAndIntent {
    let next = metadata.intent.as_deref().and_then(|text| serde_json::from_str(text).ok());
    intent.with_successor(next).held()
}

/// `summary` is what the next start has shown last.
pub fn plan_from(observed: &Observed, intent: &Intent, summary: Summary) -> NextStart {
    let object = observed.object;
    let vacated = vacated(observed, intent, summary);
    let is_trial = is_trial(intent, object.volume_name());
    let volume = match &observed.volume {
        Some(VolumeState::Taken(_)) if is_trial => {
            Some(VolumeState::Free { id: String::new(), region: object.status.region.clone() })
        }
        other => other.clone(),
    };
    let view = Observed { volume, ..view(observed, &vacated) };
    let mut plan = match &view.record {
        Record::Creating(next) => match creating::recover(&view, next) {
            Creation::Made(made, _) => match wait_until_running(&view, next, made) {
                Some(plan) => plan,
                None => return NextStart::Exists(made.id.clone()),
            },
            Creation::Open(plan) => *plan,
        },
        _ => start::attempt(&view, None),
    };
    match plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        // The old sandbox may be what fills the account, and it is paused only after these have been read.
        Some(Action::ReadSources { create, .. }) => *create = Call::None,
        Some(Action::Create(new)) if is_trial => {
            if let Some(cause) = volume_mismatch(observed, new) {
                return NextStart::Pending(Box::new(Plan::pending(State::Stalled, cause)));
            }
            new.volume_id = None;
        }
        _ => {}
    }
    NextStart::Pending(Box::new(plan))
}

/// The plan for as long as Lizard has accepted the sandbox `made` and may yet fail to start it.
fn wait_until_running(view: &Observed, next: &Intent, made: &Sighting<RemoteSandbox>) -> Option<Plan> {
    let id = &made.id;
    let now = view.occasion.now;
    match made.last.as_ref().map(|remote| &remote.sandbox.state) {
        Some(Power::Ended(word)) => {
            let message = format!("Lizard reports the new sandbox {id} as {word:?}. Edit the spec for another try");
            Some(Plan::pending(State::Stalled, Cause::new(Reason::Refused, message)))
        }
        Some(Power::Other(word)) if now < next.attempted_at.plus(view.settings.create_window) => {
            let cause = Cause::new(Reason::Replacing, format!("Lizard reports the new sandbox {id} as {word:?}"));
            match made.heard_at.map(|at| at.plus(RECHECK)).filter(|due| now < *due) {
                Some(due) => Some(Plan::pending(State::Progressing, cause).until(due)),
                None => Some(Plan::rest().asking(Action::Get(id.as_str().into()))),
            }
        }
        _ => None,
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

/// What the old sandbox shows while a replacement is asked for: what the next start waits for, or stalls on.
pub fn obstacle(observed: &Observed, intent: &Intent) -> Option<Obstacle> {
    if observed.object.is_rolling(intent) {
        return None;
    }
    let why = observed.object.replacement_asked_for(intent)?;
    let id = observed.record.id().unwrap_or_default();
    let kept = format!(". Sandbox {id} is not replaced until then, and stays if the edit is undone");
    let verdict = match plan(observed, intent) {
        NextStart::Exists(_) => None,
        NextStart::Pending(plan) => plan.verdict,
    };
    Some(match verdict {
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
        && !observed.object.is_rolling(intent)
        && matches!(reason, Some(Reason::Refused | Reason::NetworkNotEnforced | Reason::EnvironmentNotConfirmed))
}
