//! What each namespace with a budget has spent, kept where no tenant can reach it: in a ConfigMap of a fixed size in the
//! operator's namespace.
//!
//! The ledger has sums and the time up to which they count. A later process works out the rest from the Sandboxes that
//! it finds, so a write is needed only when one has stopped, and now and then in case an object is removed by force.
//! The ledgers are watched, and one that is deleted or set back is written again from memory.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectMeta},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use lizard_crds::{Period, Reason};
use lizard_daemon::{
    cluster::{self, Scope},
    health::Health,
    leader::Leadership,
    time::{Moment, seconds},
};
use serde::{Deserialize, Serialize};

use super::{Quotas, Spend, bounds};
use crate::object::Cause;

/// Fields may be added within a version. Any other change needs a new one, and a migration.
const VERSION: u32 = 1;
const KEY: &str = "ledger.json";
/// Its value is the namespace whose ledger it is.
const LABEL: &str = "sandbox.lizard.build/ledger-of";
const CHECKPOINT: SignedDuration = seconds(60);
/// A sum may lose its last digit on the way through JSON.
const LEAST_LOSS_USD: f64 = 1e-9;
/// The server ends each watch after this long, so a connection that died silently is replaced soon after.
const WATCH_SECONDS: u32 = 60;
const WRITE_SPACING: Duration = Duration::from_secs(1);
const TIDY_SPACING: SignedDuration = seconds(86_400);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u32,
    metered_until: Timestamp,
    #[serde(rename = "dayUSD")]
    day_usd: f64,
    #[serde(rename = "monthUSD")]
    month_usd: f64,
}

fn encode(spend: Spend) -> String {
    let stored = Stored { version: VERSION, metered_until: spend.until, day_usd: spend.day, month_usd: spend.month };
    serde_json::to_string(&stored).expect("a ledger is plain data")
}

fn decode(ledger: &ConfigMap) -> Option<Spend> {
    let stored: Stored = serde_json::from_str(ledger.data.as_ref()?.get(KEY)?).ok()?;
    let spend = Spend { until: stored.metered_until, day: stored.day_usd, month: stored.month_usd };
    (stored.version == VERSION && spend.day >= 0.0 && spend.month >= 0.0).then_some(spend)
}

/// In batches, since the event of each earlier write of ours would otherwise look like a loss, and cause another.
type Changes = BoxStream<'static, Vec<watcher::Result<Event<ConfigMap>>>>;

pub struct Ledgers {
    quotas: Arc<Quotas>,
    leadership: Leadership,
    api: Api<ConfigMap>,
    home: String,
    scopes: Vec<Scope>,
    /// What was last read or written for each namespace, with the meter's count of stops at the time.
    /// A namespace that is missing here has its ledger written.
    stored: HashMap<String, (Spend, u64)>,
}

impl Ledgers {
    pub fn new(
        kube: &kube::Client,
        quotas: Arc<Quotas>,
        leadership: Leadership,
        home: String,
        scopes: Vec<Scope>,
    ) -> Self {
        let api = Api::namespaced(kube.clone(), &home);
        Self { quotas, leadership, api, home, scopes, stored: HashMap::new() }
    }

    /// Reads the ledger of each new budget, and writes those that have changed. It never returns.
    pub async fn run(mut self, health: Arc<Health>) {
        let quotas = self.quotas.clone();
        let mut tidy_at = Timestamp::MIN;
        let mut changes: Option<Changes> = None;
        health.settled().await;
        loop {
            let meters = quotas.map(|namespace, quota| {
                let reading = quota.meter.as_ref().map(|meter| (meter.for_ledger(), meter.stops));
                quota.has_budget().then(|| (namespace.to_owned(), reading, quota.trouble.is_some()))
            });
            self.stored.retain(|namespace, _| meters.iter().any(|(kept, ..)| kept == namespace));
            // An operator that has no budget needs no rights to ledgers, and so must not ask for any.
            let is_tidy_due = !meters.is_empty() && Timestamp::now() >= tidy_at;
            if meters.is_empty() {
                changes = None;
            } else if changes.is_none() {
                let ledgers = watcher::Config::default().labels(LABEL).timeout(WATCH_SECONDS);
                changes =
                    Some(watcher::watcher(self.api.clone(), ledgers).default_backoff().ready_chunks(1024).boxed());
            }
            let mut has_written = false;
            let mut has_failed = false;
            for (namespace, reading, was_troubled) in meters {
                let outcome = match reading {
                    None => self.open(&namespace).await,
                    Some(reading) if was_troubled || self.is_due(&namespace, reading) => {
                        has_written = true;
                        self.write(&namespace, reading).await
                    }
                    Some(_) => continue,
                };
                let trouble = outcome.err().map(|why| self.trouble(&namespace, &why));
                has_failed |= trouble.is_some();
                quotas.amend(&namespace, |quota| std::mem::replace(&mut quota.trouble, trouble) != quota.trouble);
            }
            if is_tidy_due {
                tidy_at = Timestamp::now().plus(TIDY_SPACING);
                if let Err(error) = self.tidy().await {
                    tracing::debug!(%error, "cannot remove old ledgers");
                }
            }
            if has_written || has_failed {
                tokio::time::sleep(WRITE_SPACING).await;
            }
            if !has_failed {
                tokio::select! {
                    _ = tokio::time::timeout(TIDY_SPACING.unsigned_abs(), quotas.store_again.notified()) => {}
                    () = forget_lost(&mut changes, &mut self.stored) => {}
                }
            }
        }
    }

    fn is_due(&self, namespace: &str, (spend, stops): (Spend, u64)) -> bool {
        self.stored.get(namespace).is_none_or(|(stored, stops_then)| {
            let is_worth_a_write =
                stops != *stops_then || spend.until >= stored.until.plus(CHECKPOINT) || !covers(spend, *stored);
            stored.at(spend.until) != spend && is_worth_a_write
        })
    }

    fn trouble(&self, namespace: &str, why: &str) -> Cause {
        let message = format!("The ledger, ConfigMap {}/{}, {why}", self.home, name_of(namespace));
        Cause::new(Reason::LedgerUnavailable, message)
    }

    async fn read(&self, namespace: &str) -> Result<Option<(ConfigMap, Spend)>, String> {
        let found = cluster::request(self.api.get_opt(&name_of(namespace))).await.map_err(failed)?;
        let unreadable =
            "is damaged, or from a newer operator: unless the operator was downgraded, delete it to count from nothing";
        found.map(|ledger| Ok((ledger.clone(), decode(&ledger).ok_or(unreadable)?))).transpose()
    }

    async fn open(&mut self, namespace: &str) -> Result<(), String> {
        let now = Timestamp::now();
        // The clock of the last leader may have been ahead.
        let spend = self.read(namespace).await?.map(|(_, spend)| Spend { until: spend.until.min(now), ..spend });
        self.stored.remove(namespace);
        self.stored.extend(spend.map(|spend| (namespace.to_owned(), (spend, 0))));
        self.quotas.amend(namespace, |quota| {
            quota.open(spend.unwrap_or(Spend::nothing(now)));
            true
        });
        Ok(())
    }

    /// A leader that was late in stopping may have written more, so the sums go down only from what we wrote ourselves.
    /// They do when a create that got no answer turns out to have made nothing.
    async fn write(&mut self, namespace: &str, (spend, stops): (Spend, u64)) -> Result<(), String> {
        let earlier = self.read(namespace).await?;
        let name = name_of(namespace);
        let is_own = |found: &Spend| self.stored.get(namespace).is_some_and(|(own, _)| covers(*own, *found));
        let foreign = earlier.as_ref().map(|(_, found)| *found).filter(|found| !is_own(found));
        let most = foreign.map_or(spend, |foreign| spend.at_least(foreign));
        let fresh = || ConfigMap {
            metadata: ObjectMeta { name: Some(name.clone()), ..Default::default() },
            ..Default::default()
        };
        let mut ledger = earlier.map_or_else(fresh, |(ledger, _)| ledger);
        ledger.labels_mut().insert(LABEL.to_owned(), namespace.to_owned());
        ledger.data = Some([(KEY.to_owned(), encode(most))].into());
        if !self.leadership.holds() {
            return Ok(());
        }
        cluster::create_or_replace(&self.api, &ledger).await.map_err(failed)?;
        self.stored.insert(namespace.to_owned(), (spend, stops));
        Ok(())
    }

    /// Removes the ledgers of namespaces that have no budget any more, once their month is over. Until then, deleting a
    /// policy and applying it again forgives nothing.
    async fn tidy(&self) -> Result<(), cluster::Error> {
        let this_month = bounds(Period::Month, Timestamp::now()).0;
        for ledger in cluster::request(self.api.list(&ListParams::default().labels(LABEL))).await? {
            let namespace = ledger.labels().get(LABEL).map_or("", String::as_str);
            let is_ours = self.scopes.iter().any(|scope| scope.covers(namespace));
            let is_unused = !self.quotas.rules(namespace).has_budget();
            if is_ours && is_unused && decode(&ledger).is_some_and(|spend| spend.until < this_month) {
                let same = cluster::only_if(None, ledger.resource_version());
                cluster::request(self.api.delete(&ledger.name_any(), &same)).await?;
            }
        }
        Ok(())
    }
}

/// Waits until a ledger may hold less than `stored` says, and takes that one out of it.
async fn forget_lost(changes: &mut Option<Changes>, stored: &mut HashMap<String, (Spend, u64)>) {
    while let Some(changes) = changes
        && let Some(batch) = changes.next().await
    {
        let count = stored.len();
        for change in batch {
            match change {
                Ok(Event::Apply(ledger)) => stored
                    .retain(|namespace, (spend, _)| ledger.name_any() != name_of(namespace) || holds(&ledger, *spend)),
                Ok(Event::Delete(ledger)) => stored.retain(|namespace, _| ledger.name_any() != name_of(namespace)),
                // Anything may have happened while the watch was down.
                Ok(Event::InitDone) => stored.clear(),
                Ok(Event::Init | Event::InitApply(_)) => {}
                Err(error) => tracing::debug!(error = cluster::describe(&error), "cannot watch the ledgers"),
            }
        }
        if stored.len() < count {
            return;
        }
    }
    std::future::pending().await
}

fn holds(ledger: &ConfigMap, spend: Spend) -> bool {
    decode(ledger).is_some_and(|found| covers(found, spend))
}

fn covers(more: Spend, less: Spend) -> bool {
    let (more, less) = (more.at(less.until), less.at(more.until));
    more.day >= less.day - LEAST_LOSS_USD && more.month >= less.month - LEAST_LOSS_USD
}

fn name_of(namespace: &str) -> String {
    format!("lizard-spend-{namespace}")
}

pub(super) fn failed(error: cluster::Error) -> String {
    match error.code {
        Some(403) => {
            format!("is out of reach ({error}): bind the ClusterRole lizard-operator-ledger of deploy/rbac.yaml there")
        }
        _ => format!("is out of reach: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(text: &str) -> ConfigMap {
        ConfigMap { data: Some([(KEY.to_owned(), text.to_owned())].into()), ..Default::default() }
    }

    #[test]
    fn version_1_is_read_and_written_in_a_form_that_never_changes() {
        let text = r#"{"version":1,"meteredUntil":"2027-01-15T08:00:00.5Z","dayUSD":0.25,"monthUSD":12.5}"#;
        let spend = Spend { until: "2027-01-15T08:00:00.5Z".parse().unwrap(), day: 0.25, month: 12.5 };
        assert_eq!((decode(&ledger(text)), encode(spend).as_str()), (Some(spend), text));
        for damaged in [text.replace(":1,", ":2,"), text.replace("12.5", "-1"), "{}".to_owned()] {
            assert_eq!(decode(&ledger(&damaged)), None, "{damaged}");
        }
    }
}
