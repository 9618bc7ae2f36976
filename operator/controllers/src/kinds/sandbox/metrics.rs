//! The metrics that follow from the changes of Sandboxes: starts, ends and cost.

use std::collections::HashMap;

use jiff::Timestamp;
use lizard_crds::{
    Sandbox,
    names::{OWN_ACCOUNT, condition},
};
use lizard_daemon::{
    metrics::{counters, register},
    time::Moment,
};
use parking_lot::Mutex;
use prometheus::{CounterVec, Histogram, HistogramOpts, IntCounterVec, Opts, Registry};
use tokio::time::Instant;

use crate::object::Object;

const START_SECONDS: [f64; 13] = [0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0];

pub struct SandboxMetrics {
    start_duration: Histogram,
    wake_duration: Histogram,
    /// When each Sandbox that sleeps was first seen to be asked to wake.
    waking_since: Mutex<HashMap<String, Instant>>,
    pub finished: IntCounterVec,
    pub cost: CounterVec,
    /// When each Sandbox that has not started was created, more exactly than its whole-second timestamp says.
    waiting_since: Mutex<HashMap<String, Timestamp>>,
    meters: Mutex<HashMap<[String; 3], Meter>>,
}

/// The running sandboxes of one namespace, account and size.
struct Meter {
    /// In billionths of a dollar, so that adding and taking away leave exactly zero.
    per_hour: i64,
    read_at: Instant,
}

impl SandboxMetrics {
    pub fn new(registry: &Registry) -> Self {
        let start =
            HistogramOpts::new("lizard_sandbox_start_duration_seconds", "From creating a Sandbox to its binding.");
        let wake = HistogramOpts::new(
            "lizard_sandbox_wake_duration_seconds",
            "From a call for a sleeping sandbox until it runs.",
        );
        let cost = Opts::new("lizard_sandbox_estimated_cost_usd_total", "Lizard's price times running time.");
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
            cost: register(registry, CounterVec::new(cost, &["namespace", "account", "size"])),
            waiting_since: Mutex::default(),
            meters: Mutex::default(),
        }
    }

    pub fn sandbox_changed(&self, old: Option<&Object<Sandbox>>, new: Option<&Object<Sandbox>>) {
        let is_live = |sandbox: &&Object<Sandbox>| {
            sandbox.status.start_time.is_some() && sandbox.status.completion_time.is_none()
        };
        if let Some(old) = old.filter(is_live) {
            self.meter(old, -1);
        }
        if let Some(new) = new.filter(is_live) {
            self.meter(new, 1);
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

    fn meter(&self, object: &Object<Sandbox>, sign: i64) {
        let status = &object.status;
        let price = status.price_per_hour.as_ref().and_then(|price| price.parse::<f64>().ok());
        let Some(price) = price else { return };
        if status.pause_time.is_some() {
            return;
        }
        let account = status.account.as_deref().unwrap_or(OWN_ACCOUNT);
        let labels = [object.namespace(), account, status.size.as_deref().unwrap_or_default()].map(str::to_owned);
        let mut meters = self.meters.lock();
        let meter = meters.entry(labels.clone()).or_insert(Meter { per_hour: 0, read_at: Instant::now() });
        self.read(&labels, meter);
        meter.per_hour = meter.per_hour.saturating_add(((price * 1e9) as i64).saturating_mul(sign));
        if meter.per_hour == 0 {
            meters.remove(&labels);
        }
    }

    fn read(&self, labels: &[String; 3], meter: &mut Meter) {
        let now = Instant::now();
        let hours = (now - std::mem::replace(&mut meter.read_at, now)).as_secs_f64() / 3600.0;
        self.cost.with_label_values(labels).inc_by(meter.per_hour.max(0) as f64 / 1e9 * hours);
    }

    /// Brings the cost of what runs up to date, for a scrape.
    pub fn read_meters(&self) {
        for (labels, meter) in self.meters.lock().iter_mut() {
            self.read(labels, meter);
        }
    }
}
