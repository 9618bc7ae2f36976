//! Saving the results of a job that has `outputs` or a store. Its sandbox is deleted once the status says that they are.
//!
//! ```text
//! an exit code, or a stopTime --> SaveResults --> saved --> outputSecretName --> `ending`
//!                                    ^   |
//!                                 resume +--> the store fails --> pause --> CheckStore, until it answers
//! ```

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lizard_client::State as Power;
use lizard_crds::{Reason, SandboxSpec, SandboxStatus};
use lizard_daemon::time::{Moment, doubled, pace, seconds};
use lizard_guest::{Guest, WorkStep};

use super::{draft::Draft, secrets};
use crate::{
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{Action, Job, Observed, Plan, desired::describe_step, secret::Purpose},
    },
    object::{Cause, OnFailure, State},
    ownership::sandbox::Intent,
    remote::{Transfer, TransferState},
};

const FIRST_RETRY: SignedDuration = seconds(1);
const SLOWEST_RETRY: SignedDuration = seconds(60);
/// A store may pass its check and still fail a transfer, as a full one does. Each try then costs a resume and a pause,
/// out of the time that there is for saving.
const SLOWEST_RESUME: SignedDuration = seconds(3_600);
/// How old a check may be for a resume.
const CHECK_FOR_RESUME: Duration = Duration::from_secs(1);

/// What the status says while they are being saved.
pub fn saving(status: &SandboxStatus, spec: Option<&SandboxSpec>) -> Cause {
    let step = describe_step(last_step(status), spec);
    let ending = status.exit_code.map_or_else(|| "ran out of time".to_owned(), |code| format!("exited with {code}"));
    let id = status.sandbox_id.as_deref().unwrap_or_default();
    Cause::new(Reason::SavingOutputs, format!("{step} {ending}. Sandbox {id} is deleted once its outputs are saved"))
}

fn last_step(status: &SandboxStatus) -> WorkStep {
    status.step.as_deref().and_then(WorkStep::read).unwrap_or(WorkStep::Command)
}

/// For a sandbox that runs, and whose work has ended.
pub fn plan(draft: &Draft, intent: &Intent, spec: &SandboxSpec) -> Plan {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let saving = saving(&draft.fields, Some(spec));
    let start = || draft.persist(saving.clone(), Action::SaveResults(Box::new(job(draft, intent, spec))));
    let Some(transfer) = remote.transfer.as_deref() else { return start() };
    match &transfer.state {
        TransferState::Running => draft.show(State::Progressing, saving.clone()),
        _ if transfer.boot != lifetime_state.booted() => start(),
        TransferState::Saved(results) => {
            let mut draft = draft.clone();
            draft.fields = results.clone().write_to(draft.fields);
            draft.fields.output_secret_name = Some(Purpose::Output.name(observed.object));
            let message = format!("The outputs are saved, and sandbox {} is being deleted", remote.sandbox.id);
            draft.show(State::Progressing, Cause::new(Reason::Deleting, message))
        }
        TransferState::Failed { obstacle, .. }
            if secrets::calls_for_pause(obstacle.1.reason) && !lifetime_state.is_held_by(Reason::PauseFailed) =>
        {
            hold(draft, obstacle)
        }
        TransferState::Failed { obstacle: (_, cause), .. } => match retry_time(transfer, SLOWEST_RETRY) {
            Some(due) if observed.occasion.now < due => {
                let message = format!("{}. The last try failed: {}", saving.message, cause.message);
                draft.show(State::Progressing, Cause::new(Reason::SavingOutputs, message)).until(due)
            }
            _ => start(),
        },
    }
}

fn job(draft: &Draft, intent: &Intent, spec: &SandboxSpec) -> Job {
    let setup = (0..=u8::MAX).map(WorkStep::Setup).take(spec.setup.len());
    Job {
        guest: Guest::new(&draft.remote.sandbox.id, &intent.detail.nonce),
        boot: draft.lifetime_state.booted(),
        outputs: spec.outputs.clone(),
        store: draft.fields.output_store.clone(),
        steps: [WorkStep::Files].into_iter().chain(setup).chain([WorkStep::Command]).collect(),
        last_step: last_step(&draft.fields),
        stops: draft.fields.stop_time.is_some(),
    }
}

/// The status that has the sandbox paused, and keeps it so.
fn hold(draft: &Draft, (state, cause): &Obstacle) -> Plan {
    let mut cause = cause.clone();
    if secrets::is_about_store(cause.reason) {
        let id = &draft.remote.sandbox.id;
        let message = format!("{}. Sandbox {id} is paused with its outputs, and goes on by itself", cause.message);
        cause = Cause::new(cause.reason, message);
    }
    Plan::report(*state, cause, draft.phased())
}

fn retry_time(transfer: &Transfer, slowest: SignedDuration) -> Option<Timestamp> {
    let TransferState::Failed { at, .. } = transfer.state else { return None };
    Some(at.plus(doubled(FIRST_RETRY, transfer.failures.saturating_sub(1), slowest)))
}

/// `None` unless the sandbox has been paused for its store.
pub fn await_store(draft: &Draft) -> Option<Plan> {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let (_, (state, cause)) = secrets::blocked(observed)?;
    if remote.sandbox.state != Power::Paused || !secrets::is_about_store(cause.reason) {
        return None;
    }
    let (store, now) = (draft.fields.output_store.as_deref()?, observed.occasion.now);
    let waiting = Plan::report(state, cause, draft.phased());
    let due = remote.transfer.as_deref().and_then(|transfer| retry_time(transfer, SLOWEST_RESUME));
    Some(match observed.notes.check_of(store) {
        _ if due.is_some_and(|due| now < due) => waiting.until(due),
        None => waiting.asking(Action::CheckStore { store: store.clone(), max_age: CHECK_FOR_RESUME }),
        Some(Err(obstacle)) => {
            let pause = pace(lifetime_state.clock.pause_time.unwrap_or(now), now, SLOWEST_RETRY).max(FIRST_RETRY);
            hold(draft, obstacle).until(now.plus(pause))
        }
        Some(Ok(())) => {
            let cause = Cause::new(Reason::Resuming, format!("The store {} can be written to", store.url));
            Plan::report(State::Progressing, cause, draft.phased())
        }
    })
}

/// `plan`, unless that gives up results of which a part may be in the store. Then that part is thrown away first.
pub fn before_giving_up(observed: &Observed, plan: Plan) -> Plan {
    let status = &observed.object.status;
    let may_have_uploads = status.output_store.is_some()
        && status.has_work_ended()
        && status.output_secret_name.is_none()
        && status.completion_time.is_none()
        && !observed.notes.has_aborted_uploads;
    let is_over = |fields: &SandboxStatus| fields.completion_time.is_some() || fields.sandbox_id.is_none();
    let gives_up = plan.verdict.as_ref().is_some_and(|verdict| is_over(&verdict.fields))
        || plan.metadata.as_ref().is_some_and(|metadata| !metadata.finalizer);
    if may_have_uploads && gives_up { Plan::act(Action::AbortUploads, OnFailure::Retry) } else { plan }
}
