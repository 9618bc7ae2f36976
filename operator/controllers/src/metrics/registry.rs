//! The Prometheus metrics. Labels come from closed sets and namespaces, never from an object's name.

mod fleet;
mod retention;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lizard_daemon::metrics::{build_info, counters, gauges, register, timings};

pub use fleet::Fleet;
use lizard_client::{Class, Error};
use lizard_crds::names::OWN_ACCOUNT;
use parking_lot::Mutex;
use prometheus::{HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Registry, TextEncoder};
use tokio::time::Instant;

use self::retention::{Retention, Subject};
use crate::context::Context;

pub struct Metrics {
    registry: Registry,
    pub fleet: Fleet,
    pub leader: IntGauge,
    orphans: IntGaugeVec,
    /// What each account's sweeper has found, by account and kind. Two accounts on one project find the same.
    findings: Mutex<BTreeMap<(String, &'static str), BTreeSet<String>>>,
    pub orphans_deleted: IntCounter,
    pub tags_dropped: IntGaugeVec,
    pub gateway_certificate_expiry: IntGauge,
    pub gateway_ca_unpublished: IntGauge,
    account_up: IntGaugeVec,
    duplicate_cluster_id: IntGauge,
    requests: IntCounterVec,
    request_duration: HistogramVec,
    passes: IntCounterVec,
    pass_duration: HistogramVec,
    by_namespace: Retention,
    by_account: Retention,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        let r = &registry;
        build_info(r);
        Self {
            fleet: Fleet::new(r),
            leader: register(r, IntGauge::new("lizard_leader", "Whether this replica is the one that acts.")),
            orphans: gauges(
                r,
                "lizard_orphans",
                "Things at Lizard that are ours and that no object claims.",
                &["kind"],
            ),
            findings: Mutex::default(),
            orphans_deleted: register(
                r,
                IntCounter::new("lizard_orphans_deleted_total", "Sandboxes that the sweeper deleted."),
            ),
            tags_dropped: gauges(r, "lizard_tags_dropped", "Whether Lizard failed to store our tags.", &["account"]),
            gateway_certificate_expiry: register(
                r,
                IntGauge::new(
                    "lizard_gateway_certificate_expiration_timestamp_seconds",
                    "When the certificate that the operator issued for the gateway expires, or 0.",
                ),
            ),
            gateway_ca_unpublished: register(
                r,
                IntGauge::new(
                    "lizard_gateway_ca_unpublished_namespaces",
                    "Namespaces in which the gateway's current CA cannot be published.",
                ),
            ),
            account_up: gauges(
                r,
                "lizard_account_up",
                "Whether Lizard answers, and takes the key and the payment.",
                &["account"],
            ),
            duplicate_cluster_id: register(
                r,
                IntGauge::new("lizard_duplicate_cluster_id", "Whether another cluster starts sandboxes under our id."),
            ),
            requests: counters(
                r,
                "lizard_api_requests_total",
                "Requests to Lizard.",
                &["account", "operation", "code"],
            ),
            request_duration: timings(
                r,
                "lizard_api_request_duration_seconds",
                "How long Lizard took.",
                &["account", "operation"],
            ),
            passes: counters(r, "lizard_reconciles_total", "Passes over an object.", &["kind", "result"]),
            pass_duration: timings(r, "lizard_reconcile_duration_seconds", "How long a pass took.", &["kind"]),
            by_namespace: Retention::by("namespace"),
            by_account: Retention::by("account"),
            registry,
        }
    }
}

impl Metrics {
    pub fn count_request(&self, account: &str, operation: &str, error: Option<&Error>, took: Duration) {
        let code = match error {
            None => "2xx".to_owned(),
            Some(Error { status: Some(status), .. }) => status.to_string(),
            Some(Error { class: Class::Unreachable, .. }) => "unreachable".to_owned(),
            Some(_) => "no_answer".to_owned(),
        };
        self.requests.with_label_values(&[account, operation, &code]).inc();
        self.request_duration.with_label_values(&[account, operation]).observe(took.as_secs_f64());
    }

    pub fn set_orphans(&self, account: &str, kind: &'static str, ids: BTreeSet<String>) {
        self.findings.lock().insert((account.to_owned(), kind), ids);
    }

    /// Drops the gauges of an account that has gone, so that no alert on them goes on for ever.
    pub fn forget_account(&self, account: &str) {
        self.findings.lock().retain(|(name, _), _| name != account);
        for gauge in [&self.account_up, &self.tags_dropped] {
            let _ = gauge.remove_label_values(&[account]);
        }
    }

    pub fn count_pass(&self, kind: &str, result: &str, took: Duration) {
        self.passes.with_label_values(&[kind, result]).inc();
        self.pass_duration.with_label_values(&[kind]).observe(took.as_secs_f64());
    }

    /// The text of a scrape. The state of objects is counted now, and only by a replica whose controllers run.
    pub fn render(&self, context: Option<&Context>) -> String {
        let mut families = Vec::new();
        let context = context.filter(|context| context.started.is_cancelled());
        if let Some(context) = context {
            for account in context.accounts.all().iter().filter(|it| it.warm.is_cancelled()) {
                self.account_up.with_label_values(&[&account.name]).set(account.is_up().into());
            }
            let mut provenances =
                context.accounts.all().into_iter().map(|account| context.history.provenance(&account.name));
            let is_duplicate = provenances.any(|provenance| provenance.other_cluster(jiff::Timestamp::now()).is_some());
            self.duplicate_cluster_id.set(is_duplicate.into());
            let findings = self.findings.lock();
            for kind in ["Sandbox", "Volume", "SandboxSnapshot"] {
                let ids: BTreeSet<_> = findings.iter().filter(|((_, of), _)| *of == kind).flat_map(|it| it.1).collect();
                self.orphans.with_label_values(&[kind]).set(ids.len() as i64);
            }
            drop(findings);
            families = self.fleet.census(context).gather();
        }
        families.extend(self.registry.gather());
        // After gathering, so that this scrape has their last values.
        if let Some(context) = context {
            self.prune(context);
        }
        TextEncoder::new().encode_to_string(&families).unwrap_or_default()
    }

    /// Drops the series of namespaces and accounts that have gone. Those that a Sandbox still names may yet change.
    fn prune(&self, context: &Context) {
        let (sandboxes, now) = (context.sandboxes.all(), Instant::now());
        let Fleet { finished, cost, .. } = &self.fleet;

        let occupied: BTreeSet<_> = sandboxes.iter().map(|sandbox| sandbox.namespace()).collect();
        self.by_namespace.prune(&[finished, cost], now, |name| match context.accounts.namespace_exists(name) {
            _ if occupied.contains(name) => Subject::Present,
            Some(true) => Subject::Present,
            Some(false) => Subject::Gone,
            None => Subject::Idle,
        });

        let named: BTreeSet<_> = sandboxes.iter().filter_map(|sandbox| sandbox.status.account.as_deref()).collect();
        self.by_account.prune(&[cost, &self.requests, &self.request_duration], now, |name| {
            let exists = name == OWN_ACCOUNT || context.accounts.get(Some(name)).is_some();
            if exists || named.contains(name) { Subject::Present } else { Subject::Gone }
        });
    }
}
