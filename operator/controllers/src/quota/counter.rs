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
/// How long changes that can wait do so, for each Sandbox that the last round of them had to read. Once a fleet has
/// outgrown the processor's cache, that takes about a hundredth of this, so counting adds little to what each one costs.
const DELAY_PER_SANDBOX: Duration = Duration::from_millis(2);
const LONGEST_DELAY: Duration = Duration::from_secs(10);

pub struct UsageCounter {
    pub settings: Settings,
    pub quotas: Arc<Quotas>,
    pub accounts: Arc<Accounts>,
    pub sandboxes: Cache<Object<Sandbox>>,
    pub volumes: Cache<Object<Volume>>,
    pub snapshots: Cache<Object<SandboxSnapshot>>,
    pub topics: Arc<Topics>,
    /// When the namespaces whose changes can wait are next counted.
    pub next_round: Timestamp,
}

impl UsageCounter {
    /// Counts whenever something has changed. It never returns.
    pub async fn run(mut self, health: Arc<Health>) {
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
    pub fn count(&mut self, now: Timestamp) -> Option<Timestamp> {
        let accounts = self.accounts.all();
        let mut namespaces = self.quotas.namespaces.lock();
        let mut stale: Vec<_> = namespaces.iter_mut().collect();
        // The clock may have been set back.
        let is_round = now >= self.next_round || now.wait_until(self.next_round) > LONGEST_DELAY;
        stale.retain(|(_, entry)| {
            entry.is_stale || (is_round && entry.has_changed) || entry.due.is_some_and(|due| due <= now)
        });
        let mut sandboxes_read = 0;
        let mut news = Vec::new();
        let mut overruled = Vec::new();
        if !stale.is_empty() {
            let inventory: Vec<_> = accounts.iter().map(|account| (&account.name, account.inventory())).collect();
            let inventories: Vec<_> =
                inventory.iter().map(|(account, inventory)| AccountInventory { account, inventory }).collect();
            let last_counts = stale.iter().map(|(_, entry)| entry.quota.last_count.as_ref().map(|last| last.at));
            let since = last_counts.min().flatten().unwrap_or(Timestamp::MIN);
            let remote_usage = RemoteUsage::new(&self.settings, &inventories, since, now);
            for (namespace, entry) in stale {
                let sandboxes = match &entry.quota.last_count {
                    Some(last) => last.active.iter().filter_map(|name| self.sandboxes.get(namespace, name)).collect(),
                    None => self.sandboxes.in_namespace(namespace),
                };
                sandboxes_read += sandboxes.len();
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
        if is_round {
            let delay = DELAY_PER_SANDBOX.saturating_mul(sandboxes_read.try_into().unwrap_or(u32::MAX));
            self.next_round = now + delay.min(LONGEST_DELAY);
        }
        let round = namespaces.values().any(|entry| entry.has_changed).then_some(self.next_round);
        let due = namespaces.values().filter_map(|entry| entry.due).chain(round).min();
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

#[cfg(test)]
mod tests {
    use lizard_crds::SandboxPolicy;
    use lizard_daemon::time::seconds;
    use lizard_runtime::CacheWriter;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        quota::{Resource, Spend, Urgency},
        testing::{self, at},
    };

    const FLEET: u64 = 1_000;

    struct Team {
        counter: UsageCounter,
        sandboxes: CacheWriter<Object<Sandbox>>,
        namespace: String,
    }

    impl Team {
        /// A fleet that has been counted at second 0.
        fn under(policy: Value) -> Self {
            let (settings, sandboxes) = (testing::settings().general, CacheWriter::default());
            let quotas = Arc::new(Quotas::new(false, &[], settings.defaults.clone()));
            let policy = testing::object::<SandboxPolicy>("team", policy);
            let namespace = policy.namespace().to_owned();
            quotas.set_policies(&namespace, &[Arc::new(policy)]);
            quotas.amend(&namespace, |quota| {
                quota.open(Spend::nothing(at(0)));
                true
            });
            let counter = UsageCounter {
                settings,
                quotas,
                accounts: Arc::new(Accounts::new(None, false)),
                sandboxes: sandboxes.reader(),
                volumes: CacheWriter::default().reader(),
                snapshots: CacheWriter::default().reader(),
                topics: Arc::default(),
                next_round: Timestamp::MIN,
            };
            let mut team = Self { counter, sandboxes, namespace };
            (0..FLEET).for_each(|number| team.add(number));
            team.counter.count(at(0));
            team
        }

        /// It commits one dollar.
        fn add(&self, number: u64) {
            let mut sandbox = testing::object::<Sandbox>(&number.to_string(), json!({}));
            sandbox.status.sandbox_id = Some(number.to_string());
            sandbox.status.price_per_hour = Some("1".to_owned());
            sandbox.status.expiration_time = Some(at(3_500));
            self.apply(sandbox);
        }

        fn apply(&self, sandbox: Object<Sandbox>) {
            self.counter.quotas.sandbox_changed(&sandbox, Urgency::InTime);
            self.sandboxes.apply(Arc::new(sandbox));
        }

        fn running(&self) -> u64 {
            self.counter.quotas.map(|_, quota| Some(quota.queue.used()[Resource::Running]))[0]
        }
    }

    #[test]
    fn a_change_waits_for_the_next_round_only_while_half_of_the_room_and_the_money_is_free() {
        for (policy, waits) in [
            (json!({"limits": {"running": 2 * FLEET}}), true),
            (json!({"limits": {"running": 2 * FLEET - 1}}), false),
            (json!({"budget": {"usd": "2500"}}), true),
            (json!({"budget": {"usd": "1500"}}), false),
        ] {
            let mut team = Team::under(policy.clone());
            team.add(FLEET);
            let due = team.counter.count(at(1));
            assert_eq!((team.running() == FLEET, due == Some(at(2))), (waits, waits), "{policy}");
            team.counter.count(at(2));
            assert_eq!(team.running(), FLEET + 1, "{policy}");
        }
    }

    #[test]
    fn a_sandbox_that_waits_or_has_finished_is_read_once_and_again_when_it_changes() {
        let mut team = Team::under(json!({"limits": {"running": 1}}));
        let waiter = testing::object::<Sandbox>("0", json!({}));
        let mut finished = testing::object::<Sandbox>("1", json!({}));
        (finished.status.sandbox_id, finished.status.completion_time) = (Some("1".to_owned()), Some(at(0)));
        team.apply(waiter);
        team.apply(finished);
        team.counter.count(at(1));
        let active = team.counter.quotas.map(|_, quota| Some(quota.last_count.as_ref()?.active.len() as u64));
        assert_eq!((active[0], team.running()), (FLEET - 2, FLEET - 2));

        team.add(0);
        team.counter.count(at(2));
        assert_eq!(team.running(), FLEET - 1);
    }

    #[test]
    fn neither_what_is_urgent_nor_a_clock_that_was_set_back_waits_for_the_round() {
        let mut team = Team::under(json!({"limits": {"running": 3 * FLEET}}));
        team.add(FLEET);
        team.counter.quotas.amend(&team.namespace, |_| true);
        team.counter.count(at(1));
        assert_eq!(team.running(), FLEET + 1);

        team.add(FLEET + 1);
        team.counter.count(at(0).minus(seconds(3_600)));
        assert_eq!(team.running(), FLEET + 2);
    }
}
