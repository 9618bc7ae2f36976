//! A batch that has started: record what has ended, fill the places that are free, and say how far it is.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{
    Reason, Sandbox, SandboxBatchSpec, SandboxTemplateSpec,
    batch::{BatchItem, Checkpoint, ItemAttempt},
    names::condition,
};
use lizard_daemon::time::Moment;
use lizard_runtime::{Attempt, FinalizerAndIntent};

use super::{
    report,
    start::count_of,
    writes::{MOST_AT_ONCE, adjust, doomed, next, stored},
};
use crate::{
    kinds::{
        batch::{Action, Doomed, NewItem, Observed, Plan, Record, item, window::Window},
        common::PlanExt,
    },
    object::{Cause, Object, OnFailure, State},
    ownership::Barrier,
};

/// How long a Sandbox that Lizard has refused stays, to show why.
const REFUSAL_PAUSE: SignedDuration = SignedDuration::from_mins(5);
/// A checkpoint of more than this is written less often than once a second, so the bytes written do not grow with the batch.
const BYTES_PER_SECOND: usize = 8 << 10;
/// How many results one action stores. So many do not wait for the next checkpoint, since their Sandboxes stay meanwhile.
const MOST_STORED_AT_ONCE: usize = 256;
/// Twice as many as a namespace starts at once. More would wait until their intents had run out, which costs each two writes.
const MOST_UNSEEN: usize = 2 * lizard_runtime::PASSES_PER_NAMESPACE;
/// A pass for each of their starts would cost the square of `parallelism`.
const UNSEEN_RECHECK: SignedDuration = SignedDuration::from_millis(200);

pub fn plan(observed: &Observed, spec: &SandboxBatchSpec, record: &Record) -> Plan {
    let (object, checkpoint) = (observed.object, &*record.checkpoint);
    let template = match fitting_template(observed, spec, checkpoint) {
        Ok(template) => template,
        Err(cause) => return Plan::report(State::Stalled, cause, report::fields(record, 0, false)),
    };
    if !object.has_finalizer() || object.intent.as_deref() != Some(&record.text) {
        return Plan::record(FinalizerAndIntent { intent: Some(record.text.to_string()), finalizer: true });
    }
    Running { observed, spec, record, template, window: Window::of(observed, spec, checkpoint) }.plan()
}

/// The template, if the checkpoint is of this spec and this cluster.
fn fitting_template<'a>(
    observed: &Observed,
    spec: &'a SandboxBatchSpec,
    checkpoint: &'a Checkpoint,
) -> Result<&'a SandboxTemplateSpec, Cause> {
    if checkpoint.cluster != observed.settings.cluster_id {
        return Err(Barrier::other_cluster(&checkpoint.cluster, observed.settings).cause);
    }
    let files = spec.item_files().len();
    let has_same_items = files == checkpoint.parts.len() && (files > 0 || count_of(spec) == checkpoint.total);
    match checkpoint.template.as_ref().or(spec.template.as_ref()) {
        Some(template) if has_same_items => Ok(template),
        _ => {
            let message =
                "The batch was restored with other items than it started with. Delete it, and restore it as it was";
            Err(Cause::new(Reason::SpecMismatch, message))
        }
    }
}

/// When a Sandbox that has been refused is to make way for another.
fn ask_again_at(sandbox: &Object<Sandbox>) -> Option<Timestamp> {
    let stalled = sandbox.status.summary.holding(condition::STALLED)?;
    sandbox.is_refused_for_good().then(|| stalled.last_transition_time.plus(REFUSAL_PAUSE))
}

struct Running<'a> {
    observed: &'a Observed<'a>,
    spec: &'a SandboxBatchSpec,
    record: &'a Record,
    template: &'a SandboxTemplateSpec,
    window: Window,
}

impl Running<'_> {
    fn plan(&self) -> Plan {
        let Self { observed, record, window, .. } = self;
        let (object, now) = (observed.object, observed.occasion.now);
        let is_over = window.is_over(&record.checkpoint);
        let has_results = !window.results.is_empty();
        if has_results && !observed.notes.has_stored && (is_over || now >= self.next_checkpoint()) {
            return self.record_results();
        }
        if is_over && !has_results {
            return self.finish();
        }
        // This comes before any action, so that one which keeps failing hides no result.
        if object.is_edited() || object.status.checkpoint.as_deref() != Some(&record.text) {
            return self.report();
        }
        // The status waits for the next checkpoint, and so costs no write for each item.
        let otherwise = || if has_results { Plan::rest() } else { self.report() };
        let room = self.room();
        let plan = self.fill_places(room).unwrap_or_else(otherwise).until(window.next_retry);
        let plan = plan.until((window.starts.len() > room).then(|| now.plus(UNSEEN_RECHECK)));
        let refusals = window.unsettled.iter().filter_map(|sandbox| ask_again_at(sandbox));
        plan.until(refusals.filter(|time| *time > now).min()).until(has_results.then(|| self.next_checkpoint()))
    }

    fn next_checkpoint(&self) -> Timestamp {
        let (written, now) = (self.record.checkpoint.at, self.observed.occasion.now);
        let spacing = SignedDuration::from_secs_f64((self.record.text.len() as f64 / BYTES_PER_SECOND as f64).max(1.0));
        // Another leader's clock may have been ahead.
        if written > now || self.window.results.len() >= MOST_STORED_AT_ONCE { now } else { written.plus(spacing) }
    }

    fn record_results(&self) -> Plan {
        let mut checkpoint = Checkpoint::clone(&self.record.checkpoint);
        let most = if checkpoint.store.is_some() { MOST_STORED_AT_ONCE } else { usize::MAX };
        let results: Vec<_> = self.window.results.iter().take(most).cloned().collect();
        for result in &results {
            checkpoint.done.insert(result.item.index);
            if !result.is_success() {
                checkpoint.failed.insert(result.item.index);
            }
            checkpoint.cost = ((checkpoint.cost + result.cost) * 1e8).round() / 1e8;
        }
        let Some(store) = checkpoint.store.clone() else { return Plan::record(next(self.observed, checkpoint)) };
        // From an older checkpoint, this could overwrite the result of a later round.
        let attempt = Attempt::new(Action::StoreResults { store, results }, self.on_failure());
        Plan::attempt(Attempt { needs_fresh_object: true, then: Some(next(self.observed, checkpoint)), ..attempt })
    }

    /// With items left out, only the API server can say that none has just been made.
    fn finish(&self) -> Plan {
        let checkpoint = &*self.record.checkpoint;
        if checkpoint.done.count() < checkpoint.total {
            let Some(listed) = &self.observed.notes.listed else { return Plan::act(Action::List, self.on_failure()) };
            let is_open = |item: ItemAttempt| {
                item.run == checkpoint.run && item.round == checkpoint.round && !checkpoint.done.contains(item.index)
            };
            if listed.iter().filter_map(ItemAttempt::of).any(is_open) {
                return self.report();
            }
        }
        let completion_time = Some(self.observed.occasion.now.whole());
        Plan::record(next(self.observed, Checkpoint { completion_time, ..checkpoint.clone() }))
    }

    fn fill_places(&self, room: usize) -> Option<Plan> {
        if self.observed.notes.has_adjusted {
            return None;
        }
        let (mut make, most) = (Vec::new(), room.min(MOST_AT_ONCE));
        for &(index, attempt) in &self.window.starts {
            if make.len() == most {
                break;
            }
            let Checkpoint { run, round, .. } = &*self.record.checkpoint;
            let attempt = ItemAttempt { run: run.clone(), round: *round, index, attempt, name: index.to_string() };
            if self.observed.memory.made.contains_key(&attempt.sandbox_name(self.observed.object.name())) {
                continue;
            }
            match self.item(index) {
                Ok(item) => make.push(self.new_item(&item, attempt)),
                Err(position) if make.is_empty() && self.observed.notes.obstacle.is_none() => {
                    return self.read_items(position);
                }
                Err(_) => break,
            }
        }
        adjust(self.observed, make, self.unwanted(), self.on_failure())
    }

    /// How many Sandboxes may be made before more of the earlier ones have a status.
    fn room(&self) -> usize {
        let unseen = self.window.unsettled.iter().filter(|sandbox| sandbox.status.phase.is_none()).count();
        MOST_UNSEEN.saturating_sub(unseen + self.observed.memory.made.len())
    }

    fn new_item(&self, item: &BatchItem, attempt: ItemAttempt) -> NewItem {
        let attempt = ItemAttempt { name: item.name.clone().unwrap_or(attempt.name), ..attempt };
        item::new_item(self.observed, self.template, item, &attempt)
    }

    /// The item, or else the position of the file that has to be read for it.
    fn item(&self, index: u32) -> Result<BatchItem, usize> {
        match self.record.checkpoint.locate(index) {
            Some((position, row)) => self
                .observed
                .memory
                .rows
                .get(&position)
                .and_then(|rows| rows.get(row))
                .map(item::of_row)
                .ok_or(position),
            None => Ok(self.spec.items.get(index as usize).cloned().unwrap_or_default()),
        }
    }

    fn read_items(&self, position: usize) -> Option<Plan> {
        let checkpoint = &self.record.checkpoint;
        let in_use = self.window.begun.iter().copied().chain(self.window.starts.iter().map(|(index, _)| *index));
        let keep: BTreeSet<_> = in_use.filter_map(|index| Some(checkpoint.locate(index)?.0)).collect();
        let (file, expected) = (self.spec.item_files().get(position)?.clone(), checkpoint.parts.get(position)?.clone());
        Some(Plan::act(
            Action::ReadItems { position, file, expected, keep: keep.into_iter().collect() },
            self.on_failure(),
        ))
    }

    /// What waits in a queue would start in spite of `suspend`, and what Lizard has refused would keep its place for ever.
    /// Each is made again, as the same try.
    fn unwanted(&self) -> Vec<Doomed> {
        let is_due =
            |sandbox: &Object<Sandbox>| ask_again_at(sandbox).is_some_and(|time| time <= self.observed.occasion.now);
        let mut idle = self.window.unsettled.clone();
        idle.retain(|sandbox| (sandbox.is_waiting_to_start() && self.is_suspended()) || is_due(sandbox));
        let mut all = doomed(self.observed, idle.iter().map(|sandbox| &**sandbox));
        all.extend(stored(self.observed, &self.record.checkpoint));
        all
    }

    fn is_suspended(&self) -> bool {
        self.spec.suspend == Some(true)
    }

    fn on_failure(&self) -> OnFailure<lizard_crds::SandboxBatchStatus> {
        OnFailure::Report(report::fields(self.record, self.window.unsettled.len(), self.is_suspended()))
    }

    fn report(&self) -> Plan {
        report::running(self.observed, self.record, &self.window, self.is_suspended())
    }
}
