//! What a leader counts for each scrape. These gauges are made anew each time, so what has gone leaves no series.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use lizard_crds::{
    ExposedPort, Sandbox, SandboxBatch, SandboxPolicy, SandboxSnapshot, Volume,
    names::{OWN_ACCOUNT, condition},
};
use lizard_daemon::metrics::{gauges, register};
use lizard_runtime::Cache;
use prometheus::{GaugeVec, IntGauge, IntGaugeVec, Opts, Registry, proto::MetricFamily};
use strum::IntoEnumIterator;
use tokio::time::Instant;

use super::{
    Metrics,
    retention::{Presence, Retentions},
};
use crate::{
    accounts::Accounts,
    object::{Kind, Object, Status},
    ownership::provenance::HistoryStore,
    quota::{Quotas, Resource, amount_of},
};

pub struct Scraper {
    pub metrics: Metrics,
    pub accounts: Arc<Accounts>,
    pub quotas: Arc<Quotas>,
    pub history: Arc<HistoryStore>,
    pub sandboxes: Cache<Object<Sandbox>>,
    pub volumes: Cache<Object<Volume>>,
    pub ports: Cache<Object<ExposedPort>>,
    pub snapshots: Cache<Object<SandboxSnapshot>>,
    pub policies: Cache<Object<SandboxPolicy>>,
    pub batches: Cache<Object<SandboxBatch>>,
    pub retentions: Retentions,
}

impl Scraper {
    pub fn gather(&self) -> Vec<MetricFamily> {
        let scrape = Registry::new();
        self.count_accounts(&scrape);
        self.count_objects(&scrape);
        self.metrics.orphans.count(&scrape);
        self.metrics.sandboxes.read_meters();
        let families = [scrape.gather(), self.metrics.registry.gather()].concat();
        // After gathering, so that this scrape has their last values.
        self.prune();
        families
    }

    fn count_accounts(&self, registry: &Registry) {
        let up = gauges(
            registry,
            "lizard_account_up",
            "Whether Lizard answers, and takes the key and the payment.",
            &["account"],
        );
        let tags_dropped =
            gauges(registry, "lizard_tags_dropped", "Whether Lizard failed to store our tags.", &["account"]);
        let mut has_duplicate_id = false;
        for account in self.accounts.all() {
            if account.warm.is_set() {
                up.with_label_values(&[&account.name]).set(account.is_up().into());
            }
            if let Some(are_dropped) = account.are_tags_dropped() {
                tags_dropped.with_label_values(&[&account.name]).set(are_dropped.into());
            }
            has_duplicate_id |= self.history.provenance(&account.name).other_cluster(Timestamp::now()).is_some();
        }
        self.metrics.duplicate_cluster_id.set(has_duplicate_id.into());
    }

    fn count_objects(&self, registry: &Registry) {
        let stalled =
            gauges(registry, "lizard_stalled", "Objects that need a person.", &["kind", "namespace", "reason"]);
        let by_phase =
            |name| gauges(registry, name, "How many objects of this kind are in each phase.", &["namespace", "phase"]);
        let deletions = [
            count(&self.sandboxes, &by_phase("lizard_sandboxes"), &stalled),
            count(&self.volumes, &by_phase("lizard_volumes"), &stalled),
            count(&self.ports, &by_phase("lizard_exposed_ports"), &stalled),
            count(&self.snapshots, &by_phase("lizard_sandbox_snapshots"), &stalled),
            count(&self.batches, &by_phase("lizard_sandbox_batches"), &stalled),
        ];
        let help = "When the oldest deletion that our finalizer still holds began, or 0 if there is none.";
        let oldest = register(registry, IntGauge::new("lizard_oldest_deletion_timestamp_seconds", help));
        oldest.set(deletions.into_iter().flatten().min().map_or(0, Timestamp::as_second));

        count_paused(&self.sandboxes, registry);
        count_items(&self.batches, registry);

        let by_policy =
            |name, help| register(registry, GaugeVec::new(Opts::new(name, help), &["namespace", "policy", "resource"]));
        let used = by_policy("lizard_policy_used", "What the namespace of a SandboxPolicy has.");
        let limits = by_policy("lizard_policy_limit", "A SandboxPolicy's limit or budget.");
        for policy in self.policies.all() {
            for (resource, amount, limit) in policy_gauges(&policy, &self.quotas) {
                let labels = [policy.namespace(), policy.name(), &resource];
                used.with_label_values(&labels).set(amount);
                if let Some(limit) = limit {
                    limits.with_label_values(&labels).set(limit);
                }
            }
        }
    }

    /// Drops the series of namespaces and accounts that have gone. Those that a Sandbox still names may yet change.
    fn prune(&self) {
        let sandboxes = self.sandboxes.all();
        let now = Instant::now();
        let finished = &self.metrics.sandboxes.finished;
        let cost = &self.metrics.sandboxes.cost;

        let occupied: BTreeSet<_> = sandboxes.iter().map(|sandbox| sandbox.namespace()).collect();
        self.retentions.by_namespace.prune(&[finished, cost], now, |name| match self.accounts.namespace_exists(name) {
            _ if occupied.contains(name) => Presence::Present,
            Some(true) => Presence::Present,
            Some(false) => Presence::Gone,
            None => Presence::Idle,
        });

        let named: BTreeSet<_> = sandboxes.iter().filter_map(|sandbox| sandbox.status.account.as_deref()).collect();
        self.retentions.by_account.prune(
            &[cost, &self.metrics.calls.requests, &self.metrics.calls.duration],
            now,
            |name| {
                let exists = name == OWN_ACCOUNT || self.accounts.get(Some(name)).is_some();
                if exists || named.contains(name) { Presence::Present } else { Presence::Gone }
            },
        );
    }
}

/// For each resource, how much the namespace uses, and this policy's limit if it has one.
fn policy_gauges(policy: &Object<SandboxPolicy>, quotas: &Quotas) -> Vec<(String, f64, Option<f64>)> {
    let (Ok(spec), Some(summary)) = (&policy.spec, quotas.summary(policy.namespace())) else {
        return Vec::new();
    };
    let limit = |resource: Resource| resource.limit(spec.limits.as_ref()?).map(|limit| limit as f64);
    let counts = Resource::iter()
        .filter_map(|resource| Some((resource.to_string(), summary.counted(resource)? as f64, limit(resource))));
    let money = spec.budget.iter().flat_map(|budget| {
        let spent = summary.spend.map(|spend| spend.of(budget));
        let sums = [("usd", spent), ("committedUSD", summary.committed(budget))];
        sums.into_iter().filter_map(|(name, usd)| Some((name.to_owned(), usd?, Some(amount_of(budget)))))
    });
    counts.chain(money).collect()
}

/// Counts a kind's objects, and says when its oldest open deletion began.
fn count<K: Kind>(cache: &Cache<Object<K>>, by_phase: &IntGaugeVec, stalled: &IntGaugeVec) -> Option<Timestamp> {
    let objects = cache.all();
    for object in &objects {
        let phase = object.status.phase().unwrap_or(lizard_crds::names::phase::PENDING);
        by_phase.with_label_values(&[object.namespace(), phase]).inc();
        if let Some(cause) = object.cause(condition::STALLED) {
            stalled.with_label_values(&[&K::kind(&()), object.namespace(), cause.reason.into()]).inc();
        }
    }
    objects
        .iter()
        .filter(|object| object.has_finalizer())
        .filter_map(|object| Some(object.meta.deletion_timestamp.as_ref()?.0))
        .min()
}

/// A paused disk bills and has no deadline, so its age is what tells a forgotten one.
fn count_paused(sandboxes: &Cache<Object<Sandbox>>, registry: &Registry) {
    let disks = gauges(registry, "lizard_paused_disks", "Paused sandboxes, whose disks bill.", &["namespace"]);
    let help = "When the sandbox that has been paused for longest was paused.";
    let oldest = gauges(registry, "lizard_oldest_pause_timestamp_seconds", help, &["namespace"]);
    for sandbox in sandboxes.all() {
        let Some(since) = sandbox.status.paused_since() else { continue };
        let [disks, oldest] = [&disks, &oldest].map(|gauge| gauge.with_label_values(&[sandbox.namespace()]));
        if disks.get() == 0 || since.as_second() < oldest.get() {
            oldest.set(since.as_second());
        }
        disks.inc();
    }
}

/// An item that `maxFailed` has left out is in no state.
fn count_items(batches: &Cache<Object<SandboxBatch>>, registry: &Registry) {
    let items = gauges(registry, "lizard_batch_items", "The items of the batches that exist.", &["namespace", "state"]);
    for batch in batches.all() {
        let status = &batch.status;
        let [total, active, succeeded, failed] =
            [status.total, status.active, status.succeeded, status.failed].map(|count| i64::from(count.unwrap_or(0)));
        let pending = if status.completion_time.is_some() { 0 } else { (total - active - succeeded - failed).max(0) };
        for (state, count) in [("pending", pending), ("active", active), ("succeeded", succeeded), ("failed", failed)] {
            items.with_label_values(&[batch.namespace(), state]).add(count);
        }
    }
}
