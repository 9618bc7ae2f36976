//! A finished batch: it stays finished until its failed items are asked for again, and goes when its `ttlAfterFinished` is over.

use lizard_crds::{
    Reason, SandboxBatchSpec,
    batch::{Checkpoint, Indexes},
    names::phase,
};
use lizard_daemon::time::Moment;
use lizard_runtime::FinalizerAndIntent;

use super::{
    report,
    writes::{adjust, next, stored},
};
use crate::{
    kinds::{
        batch::{Action, Observed, Plan, Record},
        common::PlanExt,
    },
    object::{Cause, OnFailure, State, Status},
};

pub fn plan(observed: &Observed, spec: &SandboxBatchSpec, record: &Record) -> Plan {
    let (object, checkpoint) = (observed.object, &*record.checkpoint);
    if let Some(retry) = observed.retry().filter(|retry| Some(retry) != checkpoint.retry.as_ref()) {
        return Plan::record(next(observed, next_round(checkpoint, retry)));
    }

    let is_ttl_ignored = spec.ttl_after_finished.is_some() && object.is_tracked_by_gitops();
    let mut plan = result(observed, record, is_ttl_ignored);
    // The garbage collector sees to Sandboxes that have finished, but not to those that a restore has left without an owner.
    let finalizer = checkpoint.run != object.uid();
    let metadata = FinalizerAndIntent { intent: Some(record.text.to_string()), finalizer };
    let is_settled = metadata == object.finalizer_and_intent() && object.status.checkpoint == metadata.intent;
    plan.metadata = Some(metadata);
    if is_settled && let Some(plan) = adjust(observed, Vec::new(), stored(observed, checkpoint), OnFailure::Retry) {
        return plan;
    }
    if !is_settled || is_ttl_ignored || observed.notes.has_deleted_object {
        return plan;
    }
    match spec.ttl_after_finished.zip(checkpoint.completion_time).map(|(ttl, end)| end.plus(ttl.signed())) {
        Some(due) if observed.occasion.now >= due => Plan::act(Action::DeleteObject, OnFailure::Retry),
        due => plan.until(due),
    }
}

fn next_round(checkpoint: &Checkpoint, retry: String) -> Checkpoint {
    let answered = Checkpoint { retry: Some(retry), ..checkpoint.clone() };
    if checkpoint.succeeded() == checkpoint.total {
        return answered;
    }
    Checkpoint {
        round: checkpoint.round.saturating_add(1),
        done: checkpoint.done.without(&checkpoint.failed),
        failed: Indexes::default(),
        completion_time: None,
        ..answered
    }
}

fn result(observed: &Observed, record: &Record, is_ttl_ignored: bool) -> Plan {
    let checkpoint = &record.checkpoint;
    let mut message = report::tally(checkpoint);
    let left_out = checkpoint.total - checkpoint.done.count();
    if left_out > 0 {
        message += &format!(", and {left_out} not started because of maxFailed");
    }
    let (state, phase, reason) = if checkpoint.succeeded() == checkpoint.total {
        (State::Finished, phase::SUCCEEDED, Reason::Succeeded)
    } else {
        message += &format!(". kubectl lizard results {} says why", observed.object.name());
        (State::Failed, phase::FAILED, Reason::ItemsFailed)
    };
    if is_ttl_ignored {
        message += ". ttlAfterFinished is not honoured, since Argo CD or Flux would create the batch again, and run it. \
                    Remove it from Git instead";
    }
    Plan::report(state, Cause::new(reason, message), report::fields(record, 0, false).in_phase(phase))
}
