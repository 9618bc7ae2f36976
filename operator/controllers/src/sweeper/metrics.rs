//! The metrics of orphans.

use std::collections::{BTreeMap, BTreeSet};

use lizard_daemon::metrics::{gauges, register};
use parking_lot::Mutex;
use prometheus::{IntCounter, Registry};

pub struct OrphanMetrics {
    pub(super) deleted: IntCounter,
    /// What each account's sweeper has found, by account and kind. Two accounts on one project find the same.
    findings: Mutex<BTreeMap<(String, &'static str), BTreeSet<String>>>,
}

impl OrphanMetrics {
    pub fn new(registry: &Registry) -> Self {
        let deleted = IntCounter::new("lizard_orphans_deleted_total", "Sandboxes that the sweeper deleted.");
        Self { deleted: register(registry, deleted), findings: Mutex::default() }
    }

    pub(super) fn set_orphans(&self, account: &str, kind: &'static str, ids: BTreeSet<String>) {
        self.findings.lock().insert((account.to_owned(), kind), ids);
    }

    pub(super) fn forget_account(&self, account: &str) {
        self.findings.lock().retain(|(name, _), _| name != account);
    }

    /// Adds the orphans of this moment to a scrape.
    pub fn count(&self, scrape: &Registry) {
        let orphans =
            gauges(scrape, "lizard_orphans", "Things at Lizard that are ours and that no object claims.", &["kind"]);
        let findings = self.findings.lock();
        for kind in ["Sandbox", "Volume", "SandboxSnapshot"] {
            let ids: BTreeSet<_> =
                findings.iter().filter(|((_, of), _)| *of == kind).flat_map(|(_, ids)| ids).collect();
            orphans.with_label_values(&[kind]).set(ids.len() as i64);
        }
    }
}
