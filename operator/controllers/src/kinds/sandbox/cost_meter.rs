//! The counter of what running sandboxes cost, by namespace, account, size and the labels of `--cost-labels`.
//!
//! Tenants choose the values of labels, so each namespace has only so many series. Past that, cost goes to a series in
//! which every such label is [`OTHER`], and the sum stays right.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use lizard_crds::{Sandbox, names::OWN_ACCOUNT};
use lizard_daemon::metrics::register;
use prometheus::{CounterVec, Opts, Registry};
use tokio::time::Instant;

use crate::object::Object;

const OWN_LABELS: [&str; 3] = ["namespace", "account", "size"];
const MOST_SERIES_IN_A_NAMESPACE: usize = 200;
/// No label of an object can have this value.
const OTHER: &str = "_other";
/// How long a series keeps its place with nothing running. `rate` misses the first cost of one that begins again.
const IDLE_LIMIT: Duration = Duration::from_hours(1);

/// The keys of the labels to export, in order.
#[derive(Clone, Debug, Default)]
pub struct CostLabels(BTreeSet<String>);

impl CostLabels {
    pub fn new(keys: impl IntoIterator<Item = String>) -> Self {
        Self(keys.into_iter().collect())
    }

    /// As kube-state-metrics names them: `label_`, and the key with `_` for all but letters and digits. Keys that would
    /// then be the same are numbered.
    fn names(&self) -> Vec<String> {
        let plain =
            |key: &String| format!("label_{}", key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"));
        let plain: Vec<_> = self.0.iter().map(plain).collect();
        let mut names = Vec::new();
        for name in &plain {
            let is_unique = plain.iter().filter(|other| *other == name).count() == 1;
            let mut numbered = (1..).map(|number| format!("{name}_conflict{number}"));
            let free =
                if is_unique { None } else { numbered.find(|name| !plain.contains(name) && !names.contains(name)) };
            names.push(free.unwrap_or_else(|| name.clone()));
        }
        names
    }
}

/// The values of a series' labels, in the counter's order.
type Series = Vec<String>;

pub struct CostMeter {
    pub counter: CounterVec,
    keys: CostLabels,
    /// By the values that the sandboxes have, whichever series they count in.
    meters: HashMap<Series, Meter>,
    /// By namespace, the series that have a value from `keys`, and when each last had something running.
    in_use: HashMap<String, HashMap<Series, Instant>>,
}

/// The running sandboxes that have the same values.
struct Meter {
    series: Series,
    /// In billionths of a dollar, so that adding and taking away leave exactly zero.
    per_hour: i64,
    read_at: Instant,
}

impl CostMeter {
    pub fn new(registry: &Registry, keys: CostLabels) -> Self {
        let options = Opts::new("lizard_sandbox_estimated_cost_usd_total", "Lizard's price times running time.");
        let names = keys.names();
        let names: Vec<_> = OWN_LABELS.into_iter().chain(names.iter().map(String::as_str)).collect();
        let counter = register(registry, CounterVec::new(options, &names));
        Self { counter, keys, meters: HashMap::new(), in_use: HashMap::new() }
    }

    /// Begins to count a sandbox that has started and not finished, with a `sign` of 1, or ceases to, with -1.
    pub fn change(&mut self, object: &Object<Sandbox>, sign: i64, now: Instant) {
        let status = &object.status;
        let price = status.price_per_hour.as_ref().and_then(|price| price.parse::<f64>().ok());
        let (Some(price), None) = (price, status.pause_time) else { return };
        let account = status.account.as_deref().unwrap_or(OWN_ACCOUNT);
        let own = [object.namespace(), account, status.size.as_deref().unwrap_or_default()].map(str::to_owned);
        let value = |key: &String| object.meta.labels.as_ref().and_then(|labels| labels.get(key)).cloned();
        let values: Series =
            own.into_iter().chain(self.keys.0.iter().map(value).map(Option::unwrap_or_default)).collect();

        let mut meter = match self.meters.remove(&values) {
            Some(meter) => meter,
            None => Meter { series: self.series_for(&values, now), per_hour: 0, read_at: now },
        };
        self.read(&mut meter, now);
        meter.per_hour = meter.per_hour.saturating_add(((price * 1e9) as i64).saturating_mul(sign));
        if meter.per_hour != 0 {
            self.meters.insert(values, meter);
        }
    }

    /// Brings the cost of what runs up to date, and drops the series that have been idle for long.
    pub fn read_all(&mut self, now: Instant) {
        let mut meters = std::mem::take(&mut self.meters);
        for meter in meters.values_mut() {
            self.read(meter, now);
        }
        self.meters = meters;
        for in_use in self.in_use.values_mut() {
            for (series, _) in in_use.extract_if(|_, used_at| now - *used_at >= IDLE_LIMIT) {
                // It fails if the series has gone with its namespace or its account.
                let _ = self.counter.remove_label_values(&series);
            }
        }
        self.in_use.retain(|_, in_use| !in_use.is_empty());
    }

    fn series_for(&mut self, values: &Series, now: Instant) -> Series {
        let (own, chosen) = values.split_at(OWN_LABELS.len());
        if chosen.iter().all(String::is_empty) {
            return values.clone();
        }
        let in_use = self.in_use.entry(own[0].clone()).or_default();
        if in_use.len() >= MOST_SERIES_IN_A_NAMESPACE && !in_use.contains_key(values) {
            return own.iter().cloned().chain(std::iter::repeat_n(OTHER.to_owned(), chosen.len())).collect();
        }
        in_use.insert(values.clone(), now);
        values.clone()
    }

    fn read(&mut self, meter: &mut Meter, now: Instant) {
        let hours = (now - std::mem::replace(&mut meter.read_at, now)).as_secs_f64() / 3600.0;
        self.counter.with_label_values(&meter.series).inc_by(meter.per_hour.max(0) as f64 / 1e9 * hours);
        if let Some(used_at) = self.in_use.get_mut(&meter.series[0]).and_then(|in_use| in_use.get_mut(&meter.series)) {
            *used_at = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use prometheus::core::Collector;
    use serde_json::json;

    use super::*;
    use crate::testing;

    fn keys(keys: &[&str]) -> CostLabels {
        CostLabels::new(keys.iter().map(|key| (*key).to_owned()))
    }

    #[test]
    fn every_key_has_a_valid_name_of_its_own_in_whichever_order_they_are_given() {
        let labels = keys(&["size", "a/b", "app.kubernetes.io/name", "a.b", "a_b_conflict1", "9", "size"]);
        let expected = ["9", "a_b_conflict2", "a_b_conflict3", "a_b_conflict1", "app_kubernetes_io_name", "size"];
        assert_eq!(labels.names(), expected.map(|name| format!("label_{name}")));
        CostMeter::new(&Registry::new(), labels);
    }

    fn at_a_dollar_an_hour(namespace: &str, task: usize) -> Object<Sandbox> {
        let mut object = testing::object::<Sandbox>("a", json!({}));
        object.meta.namespace = Some(namespace.to_owned());
        object.meta.labels = Some([("task".to_owned(), task.to_string())].into());
        object.status.price_per_hour = Some("1".into());
        object
    }

    /// The cost of each series, by its namespace and its task.
    fn costs(meter: &CostMeter) -> HashMap<String, f64> {
        let families = meter.counter.collect();
        let all = families[0].get_metric().iter().map(|series| {
            let value = |name| series.get_label().iter().find(|label| label.name() == name).unwrap().value();
            (format!("{}/{}", value("namespace"), value("label_task")), series.get_counter().get_value())
        });
        all.collect()
    }

    #[test]
    fn past_the_bound_nothing_is_lost_no_other_namespace_suffers_and_idle_series_make_room() {
        let mut meter = CostMeter::new(&Registry::new(), keys(&["task"]));
        let start = Instant::now();
        let hour = |count| start + Duration::from_hours(count);
        for task in 0..500 {
            meter.change(&at_a_dollar_an_hour("busy", task), 1, hour(0));
        }
        meter.change(&at_a_dollar_an_hour("quiet", 499), 1, hour(0));
        for task in 1..500 {
            meter.change(&at_a_dollar_an_hour("busy", task), -1, hour(1));
        }
        meter.read_all(hour(1));
        let all = costs(&meter);
        assert_eq!((all.len(), all.values().sum::<f64>()), (202, 501.0));
        assert_eq!([all["busy/199"], all["busy/_other"], all["quiet/499"]], [1.0, 300.0, 1.0]);

        meter.read_all(hour(2));
        meter.change(&at_a_dollar_an_hour("busy", 499), 1, hour(2));
        meter.read_all(hour(3));
        let expected = [("busy/0", 3.0), ("busy/499", 1.0), ("busy/_other", 300.0), ("quiet/499", 3.0)];
        assert_eq!(costs(&meter), HashMap::from(expected.map(|(series, cost)| (series.to_owned(), cost))));
    }
}
