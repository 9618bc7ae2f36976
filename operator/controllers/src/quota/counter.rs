//! Counts what each namespace uses whenever that may have changed, and wakes the objects whose turn has come.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lizard_crds::{Sandbox, SandboxSnapshot, Volume};
use lizard_daemon::{health::Health, time::Moment};
use lizard_runtime::Cache;
use tokio::time::Instant;

use super::{AccountInventory, Objects, Quotas, RemoteUsage};
use crate::{
    accounts::Accounts,
    object::Object,
    settings::Settings,
    topic::{Topic, Topics},
};

/// Counting takes at most a tenth of a core, however fast things change.
const LEAST_REST: Duration = Duration::from_millis(25);
const REST_PER_WORK: u32 = 9;

pub struct UsageCounter {
    pub settings: Settings,
    pub quotas: Arc<Quotas>,
    pub accounts: Arc<Accounts>,
    pub sandboxes: Cache<Object<Sandbox>>,
    pub volumes: Cache<Object<Volume>>,
    pub snapshots: Cache<Object<SandboxSnapshot>>,
    pub topics: Arc<Topics>,
}

impl UsageCounter {
    /// Counts whenever something has changed. It never returns.
    pub async fn run(self, health: Arc<Health>) {
        // An empty cache would look as if nothing were in use.
        health.settled().await;
        loop {
            let began = Instant::now();
            let due = self.count(Timestamp::now());
            tokio::time::sleep(LEAST_REST.max(began.elapsed() * REST_PER_WORK)).await;
            let timeout = due.map_or(Duration::MAX, |due| Timestamp::now().wait_until(due));
            let _ = tokio::time::timeout(timeout, self.quotas.changed()).await;
        }
    }

    /// Counts each namespace that needs it, and says when the next will.
    pub fn count(&self, now: Timestamp) -> Option<Timestamp> {
        let accounts = self.accounts.all();
        let mut namespaces = self.quotas.namespaces.lock();
        let mut stale: Vec<_> = namespaces.iter_mut().collect();
        stale.retain(|(_, entry)| entry.is_stale || entry.due.is_some_and(|due| due <= now));
        let mut news = Vec::new();
        let mut overruled = Vec::new();
        if !stale.is_empty() {
            let inventory: Vec<_> = accounts.iter().map(|account| (&account.name, account.inventory())).collect();
            let inventories: Vec<_> =
                inventory.iter().map(|(account, inventory)| AccountInventory { account, inventory }).collect();
            let remote_usage = RemoteUsage::new(&self.settings, &inventories, now);
            for (namespace, entry) in stale {
                let sandboxes = self.sandboxes.in_namespace(namespace);
                let (volumes, snapshots) =
                    (self.volumes.in_namespace(namespace), self.snapshots.in_namespace(namespace));
                let objects = Objects {
                    sandboxes: sandboxes.iter().map(Arc::as_ref).collect(),
                    volumes: volumes.iter().map(Arc::as_ref).collect(),
                    snapshots: snapshots.iter().map(Arc::as_ref).collect(),
                };
                if entry.quota.count(&remote_usage, namespace, &objects) {
                    overruled.push(namespace.clone());
                }
                let due = entry.quota.queue.due(entry.quota.rules(), now);
                news.extend(due.into_iter().map(|position| Topic::Turn(position.uid.clone())));
                if entry.show(now) {
                    news.push(Topic::Usage(namespace.clone()));
                }
            }
            self.quotas.store_again.notify_one();
        }
        if namespaces.values().all(|entry| entry.quota.is_known()) {
            self.quotas.are_known.set();
        }
        let due = namespaces.values().filter_map(|entry| entry.due).min();
        drop(namespaces);
        for namespace in &overruled {
            self.quotas.announce_rules(namespace, &self.sandboxes, &self.topics);
        }
        for topic in &news {
            self.topics.announce(topic);
        }
        due
    }
}
