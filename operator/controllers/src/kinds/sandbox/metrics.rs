//! The metrics that follow from the changes of Sandboxes: starts, ends and cost.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lizard_crds::{Sandbox, names::condition};
use lizard_daemon::{
    metrics::{counters, register},
    time::Moment,
};
use parking_lot::Mutex;
use prometheus::{CounterVec, Histogram, HistogramOpts, IntCounterVec, Registry};
use tokio::time::Instant;

use super::cost_meter::{CostLabels, CostMeter};
use crate::object::Object;

const START_SECONDS: [f64; 13] = [0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0];

pub struct SandboxMetrics {
    start_duration: Histogram,
    wake_duration: Histogram,
    /// When each Sandbox that sleeps was first seen to be asked to wake.
    waking_since: Mutex<BTreeMap<String, Instant>>,
    pub finished: IntCounterVec,
    pub cost: CounterVec,
    /// When each Sandbox that has not started was created, more exactly than its whole-second timestamp says.
    waiting_since: Mutex<BTreeMap<String, Timestamp>>,
    meter: Mutex<CostMeter>,
}

impl SandboxMetrics {
    pub fn new(registry: &Registry, cost_labels: CostLabels) -> Self {
        let start =
            HistogramOpts::new("lizard_sandbox_start_duration_seconds", "From creating a Sandbox to its binding.");
        let wake = HistogramOpts::new(
            "lizard_sandbox_wake_duration_seconds",
            "From a call for a sleeping sandbox until it runs.",
        );
        let meter = CostMeter::new(registry, cost_labels);
        Self {
            start_duration: register(registry, Histogram::with_opts(start.buckets(START_SECONDS.into()))),
            wake_duration: register(registry, Histogram::with_opts(wake.buckets(START_SECONDS.into()))),
            waking_since: Mutex::default(),
            finished: counters(
                registry,
                "lizard_sandboxes_finished_total",
                "Sandboxes that ended.",
                &["namespace", "reason"],
            ),
            cost: meter.counter.clone(),
            waiting_since: Mutex::default(),
            meter: Mutex::new(meter),
        }
    }

    pub fn sandbox_changed(&self, old: Option<&Object<Sandbox>>, new: Option<&Object<Sandbox>>) {
        let is_live = |sandbox: &&Object<Sandbox>| {
            sandbox.status.start_time.is_some() && sandbox.status.completion_time.is_none()
        };
        if let Some(old) = old.filter(is_live) {
            self.meter.lock().change(old, -1, Instant::now());
        }
        if let Some(new) = new.filter(is_live) {
            self.meter.lock().change(new, 1, Instant::now());
        }
        if let Some(old) = old.filter(is_live)
            && new.filter(is_live).is_none()
        {
            let finished = new.and_then(|new| new.status.summary.holding(condition::FINISHED));
            let otherwise = if new.is_some() { "Replaced" } else { "Deleted" };
            self.finished
                .with_label_values(&[old.namespace(), finished.map_or(otherwise, |condition| &condition.reason)])
                .inc();
        }

        self.time_wake(old, new);

        let (mut waiting_since, now) = (self.waiting_since.lock(), Timestamp::now());
        let since = old.and_then(|old| waiting_since.remove(old.uid()));
        match (new, since) {
            // One that is paused before its start is not waiting for anything.
            (Some(new), _) if new.status.summary.holding(condition::PAUSED).is_some() => {}
            (Some(new), _) if new.status.start_time.is_none() && new.status.completion_time.is_none() => {
                let created = new.meta.creation_timestamp.as_ref().map(|time| time.0);
                let earlier = created.filter(|created| old.is_none() && created.wait_until(now).as_secs() >= 2);
                waiting_since.insert(new.uid().to_owned(), since.or(earlier).unwrap_or(now));
            }
            (Some(new), Some(since)) if is_live(&new) => {
                self.start_duration.observe(since.wait_until(now).as_secs_f64())
            }
            _ => {}
        }
    }

    fn time_wake(&self, old: Option<&Object<Sandbox>>, new: Option<&Object<Sandbox>>) {
        let mut waking_since = self.waking_since.lock();
        let since = old.and_then(|old| waking_since.remove(old.uid()));
        let Some(new) = new else { return };
        if new.activity().wake_asked_until() > Some(Timestamp::now()) {
            waking_since.insert(new.uid().to_owned(), since.unwrap_or_else(Instant::now));
        } else if let Some(since) = since
            && new.status.sleep_time.or(new.status.pause_time).or(new.status.completion_time).is_none()
        {
            self.wake_duration.observe(since.elapsed().as_secs_f64());
        }
    }

    /// Brings the cost of what runs up to date, for a scrape.
    pub fn read_meters(&self) {
        self.meter.lock().read_all(Instant::now());
    }
}
