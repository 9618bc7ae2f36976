//! Drops the series of namespaces and accounts that have gone. A counter would otherwise keep them until a restart.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use parking_lot::Mutex;
use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use tokio::time::Instant;

/// How long the series of an empty namespace stay if the operator may not watch namespaces. Not shorter, because `rate`
/// misses the first event of a series that begins again.
const IDLE_LIMIT: Duration = Duration::from_hours(1);

/// What is known of the namespace or the account that a label names.
#[derive(Clone, Copy)]
pub enum Presence {
    Present,
    Gone,
    /// It has no objects, and may or may not exist.
    Idle,
}

/// A metric with labels, of any type.
pub trait Labelled: Collector {
    fn remove_series(&self, labels: &HashMap<&str, &str>);
}

impl<T: MetricVecBuilder> Labelled for MetricVec<T> {
    fn remove_series(&self, labels: &HashMap<&str, &str>) {
        // It fails only if another scrape has just removed that series.
        let _ = self.remove(labels);
    }
}

pub struct Retentions {
    pub(super) by_namespace: Retention,
    pub(super) by_account: Retention,
}

impl Default for Retentions {
    fn default() -> Self {
        Self { by_namespace: Retention::by("namespace"), by_account: Retention::by("account") }
    }
}

/// The retention of the series that have one label.
pub struct Retention {
    label: &'static str,
    idle_since: Mutex<HashMap<String, Instant>>,
}

impl Retention {
    pub fn by(label: &'static str) -> Self {
        Self { label, idle_since: Mutex::default() }
    }

    /// Removes from `metrics` each series whose subject has gone, or has been idle for long.
    pub fn prune(&self, metrics: &[&dyn Labelled], now: Instant, subject: impl Fn(&str) -> Presence) {
        let mut idle_since = self.idle_since.lock();
        let mut still_idle = BTreeSet::new();
        for metric in metrics {
            for series in metric.collect().iter().flat_map(|family| family.get_metric()) {
                let labels: HashMap<_, _> = series.get_label().iter().map(|pair| (pair.name(), pair.value())).collect();
                let Some(&name) = labels.get(self.label) else { continue };
                match subject(name) {
                    Presence::Present => {}
                    Presence::Idle if now - *idle_since.entry(name.to_owned()).or_insert(now) < IDLE_LIMIT => {
                        still_idle.insert(name.to_owned());
                    }
                    Presence::Idle | Presence::Gone => metric.remove_series(&labels),
                }
            }
        }
        idle_since.retain(|name, _| still_idle.contains(name));
    }
}

#[cfg(test)]
mod tests {
    use prometheus::{IntCounterVec, Opts};

    use super::{Presence::*, *};

    #[test]
    fn series_go_with_their_subject_or_after_an_unbroken_idle_hour() {
        for (scrapes, remaining) in [
            (&[(0, Present), (600, Present)][..], 3),
            (&[(0, Gone)], 1),
            (&[(0, Idle), (59, Idle)], 3),
            (&[(0, Idle), (60, Idle)], 1),
            (&[(0, Idle), (30, Present), (31, Idle), (90, Idle)], 3),
        ] {
            let counter = IntCounterVec::new(Opts::new("ends", "Ends."), &["namespace", "reason"]).unwrap();
            for labels in [["team", "Expired"], ["team", "Lost"], ["other", "Lost"]] {
                counter.with_label_values(&labels).inc();
            }
            let retention = Retention::by("namespace");
            let start = Instant::now();
            for &(minute, team) in scrapes {
                let now = start + Duration::from_mins(minute);
                retention.prune(&[&counter], now, |name| if name == "team" { team } else { Present });
            }
            assert_eq!(counter.collect()[0].get_metric().len(), remaining);
        }
    }
}
