//! The items that are under way, and those whose turn is next. Finding them costs as much as `parallelism` is, however
//! many items the batch has.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{
    Reason, Sandbox, SandboxBatchSpec,
    batch::{Checkpoint, ItemResult},
};
use lizard_daemon::time::{Moment, doubled, seconds};

use super::Observed;
use crate::{object::Object, ownership::item::ItemTerm, quota::Resource};

/// How many tries whose sandbox was lost do not count.
const FREE_LOSSES: u32 = 3;
const FIRST_PAUSE: SignedDuration = seconds(1);
const LONGEST_PAUSE: SignedDuration = seconds(60);

#[derive(Default)]
pub struct Window {
    /// Those that the checkpoint does not have yet.
    pub results: Vec<ItemResult>,
    /// The Sandboxes that take a place.
    pub unsettled: Vec<Arc<Object<Sandbox>>>,
    /// The tries to make now, as index and attempt. The cache has none of them.
    pub starts: Vec<(u32, u32)>,
    /// The items that have had a try, and have no result.
    pub begun: Vec<u32>,
    /// How many items have a place.
    pub active: usize,
    /// Whether `maxFailed` keeps further items from starting.
    pub is_stopped: bool,
    pub next_retry: Option<Timestamp>,
}

enum Progress {
    Untried,
    Running,
    Retry { attempt: u32, at: Timestamp },
    Done(Box<ItemResult>),
}

impl Window {
    pub fn of(observed: &Observed, spec: &SandboxBatchSpec, checkpoint: &Checkpoint) -> Self {
        // More Sandboxes than the namespace's limit could only wait. One does, so that the status can say why.
        let limit = observed.settings.rules.limit(Resource::Running).map_or(u64::MAX, |(limit, _)| limit.max(1));
        let places = spec.places().min(limit.try_into().unwrap_or(usize::MAX));
        let mut window = Self { unsettled: observed.items(ItemTerm::Unsettled), ..Self::default() };
        let (mut untried, mut retries) = (Vec::new(), Vec::new());
        let mut take_in = |window: &mut Self, index| {
            match progress(observed, spec, checkpoint, index) {
                Progress::Untried => untried.push(index),
                Progress::Running => window.begun.push(index),
                Progress::Retry { attempt, at } => {
                    window.begun.push(index);
                    retries.push((index, attempt, at));
                }
                Progress::Done(result) => window.results.push(*result),
            }
            untried.len()
        };
        let mut next = checkpoint.done.next_missing(0);
        while next < checkpoint.total && take_in(&mut window, next) < places {
            next = checkpoint.done.next_missing(next + 1);
        }

        let failed =
            checkpoint.failed.count() as usize + window.results.iter().filter(|result| !result.is_success()).count();
        window.is_stopped = spec.max_failed.is_some_and(|most| failed > most.unsigned_abs() as usize);
        if window.is_stopped {
            // After a restore there may be items beyond the untried ones, and no start will lead up to them.
            let indexes = observed.items(ItemTerm::All).into_iter().filter_map(|sandbox| Some(sandbox.item()?.index));
            let beyond =
                |index: &u32| (next + 1..checkpoint.total).contains(index) && !checkpoint.done.contains(*index);
            for index in indexes.filter(beyond).collect::<BTreeSet<_>>() {
                take_in(&mut window, index);
            }
            untried.clear();
        }

        window.active = window.unsettled.len();
        if spec.suspend == Some(true) {
            return window;
        }
        let now = observed.occasion.now;
        let in_turn = retries.into_iter().chain(untried.into_iter().map(|index| (index, 1, now)));
        for (index, attempt, at) in in_turn.take(places.saturating_sub(window.active)) {
            window.active += 1;
            if at <= now {
                window.starts.push((index, attempt));
            } else {
                window.next_retry = window.next_retry.into_iter().chain([at]).min();
            }
        }
        window
    }

    /// Whether every item that is to have a result has one, recorded or not.
    pub fn is_over(&self, checkpoint: &Checkpoint) -> bool {
        let are_all_done = checkpoint.done.count() as usize + self.results.len() == checkpoint.total as usize;
        self.unsettled.is_empty() && self.begun.is_empty() && (are_all_done || self.is_stopped)
    }
}

fn progress(observed: &Observed, spec: &SandboxBatchSpec, checkpoint: &Checkpoint, index: u32) -> Progress {
    let sandboxes = observed.items(ItemTerm::Index(index));
    let mut tries: Vec<_> = sandboxes.iter().filter_map(|sandbox| Some((sandbox.item()?, sandbox))).collect();
    tries.retain(|(item, _)| item.round == checkpoint.round);
    let has_reason = |sandbox: &Object<Sandbox>, reason| sandbox.status.summary.reason() == Some(reason);
    let decisive = tries.iter().max_by_key(|(item, sandbox)| (has_reason(sandbox, Reason::Succeeded), item.attempt));
    let Some((item, last)) = decisive else { return Progress::Untried };
    let Some(result) = ItemResult::new(item.clone(), &last.status, tries.iter().map(|(_, sandbox)| &sandbox.status))
    else {
        return Progress::Running;
    };
    let losses = tries.iter().filter(|(_, sandbox)| has_reason(sandbox, Reason::Lost)).count() as u32;
    let failures = item.attempt.saturating_sub(losses.min(FREE_LOSSES));
    if result.is_success() || failures > spec.backoff_limit.unwrap_or(0).unsigned_abs() {
        return Progress::Done(Box::new(result));
    }
    if !last.is_settled() {
        return Progress::Running;
    }
    let pause = doubled(FIRST_PAUSE, item.attempt.saturating_sub(1), LONGEST_PAUSE);
    Progress::Retry {
        attempt: item.attempt + 1,
        at: result.completion_time.map_or(Timestamp::MIN, |end| end.plus(pause)),
    }
}
