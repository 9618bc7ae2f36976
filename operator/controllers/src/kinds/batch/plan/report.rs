//! The status of a batch that has started.

use jiff::SignedDuration;
use lizard_crds::{
    Reason, SandboxBatchStatus,
    batch::{Checkpoint, Indexes},
    names::phase,
};
use lizard_daemon::time::{Moment, seconds};

use crate::{
    kinds::{
        batch::{Observed, Plan, Record, window::Window},
        common::PlanExt,
    },
    object::{Cause, State, Status},
    quota::dollars,
};

const LONGEST_INDEXES: usize = 8192;
/// An item that waits for less than this is no news, or else each turn in a queue would be a write.
const BRIEF_WAIT: SignedDuration = seconds(3);

pub fn fields(Record { checkpoint, text }: &Record, active: usize, is_suspended: bool) -> SandboxBatchStatus {
    let listed = |indexes: &Indexes| (indexes.count() > 0).then(|| indexes.list(LONGEST_INDEXES));
    let status = SandboxBatchStatus {
        total: checkpoint.total.try_into().ok(),
        active: active.min(checkpoint.total as usize).try_into().ok(),
        succeeded: checkpoint.succeeded().try_into().ok(),
        failed: checkpoint.failed.count().try_into().ok(),
        succeeded_indexes: listed(&checkpoint.done.without(&checkpoint.failed)),
        failed_indexes: listed(&checkpoint.failed),
        estimated_cost: (checkpoint.cost > 0.0).then(|| dollars(checkpoint.cost)),
        start_time: Some(checkpoint.start_time.whole()),
        completion_time: checkpoint.completion_time.map(Moment::whole),
        checkpoint: Some(text.to_string()),
        ..SandboxBatchStatus::default()
    };
    status.in_phase(if is_suspended { phase::SUSPENDED } else { phase::RUNNING })
}

pub fn tally(checkpoint: &Checkpoint) -> String {
    format!("Items: {} of {} succeeded, {} failed", checkpoint.succeeded(), checkpoint.total, checkpoint.failed.count())
}

pub fn running(observed: &Observed, record: &Record, window: &Window, is_suspended: bool) -> Plan {
    let (fields, tally) = (fields(record, window.active, is_suspended), tally(&record.checkpoint));
    if is_suspended {
        let cause = Cause::new(Reason::Suspended, format!("Nothing more starts while suspend is true. {tally}"));
        return Plan::report(State::Paused, cause, fields);
    }
    if let Some((state, cause)) = observed.notes.obstacle.clone() {
        return Plan::report(
            state,
            cause,
            SandboxBatchStatus { active: window.unsettled.len().try_into().ok(), ..fields },
        );
    }
    let working = Plan::report(State::Progressing, Cause::new(Reason::Running, tally), fields.clone());
    // For as long as one item gets on, so does the batch.
    let hindered: Option<Vec<_>> =
        window.unsettled.iter().map(|sandbox| Some((sandbox, sandbox.hindrance()?))).collect();
    let worst = hindered.into_iter().flatten().min_by_key(|(_, (state, _))| *state != State::Stalled);
    let Some((sandbox, (state, cause))) = worst else { return working };
    let since = sandbox.status.summary.conditions.iter().map(|condition| condition.last_transition_time).max();
    let mut message = format!("Sandbox {}: {}", sandbox.name(), lizard_crds::without_advice(&cause.message));
    if state == State::Stalled {
        message += ". If the fault is in the template, delete the batch and apply it corrected";
    } else if let Some(due) = since.map(|since| since.plus(BRIEF_WAIT)).filter(|due| observed.occasion.now < *due) {
        return working.until(due);
    }
    Plan::report(state, Cause::new(cause.reason, message), fields)
}
