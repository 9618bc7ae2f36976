//! Keeps the [`StartLog`] of each namespace that limits starts where no tenant can reach it: in a ConfigMap in the
//! operator's namespace.
//!
//! A start is stored before it is sent, since its object may be gone by the time that the next leader counts. One write
//! serves all the starts that wait for it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt, api::ListParams};
use lizard_crds::Reason;
use lizard_daemon::{
    cluster::{self, Scope},
    health::Health,
    leader::Leadership,
    time::{Moment, seconds},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Quotas, StartLog, ledger::failed};
use crate::object::Cause;

/// Fields may be added within a version. Any other change needs a new one, and a migration.
const VERSION: u32 = 1;
const KEY: &str = "starts.json";
/// Its value is the namespace whose starts they are.
const LABEL: &str = "sandbox.lizard.build/starts-of";
const WRITE_SPACING: Duration = Duration::from_secs(1);
const TIDY_SPACING: SignedDuration = seconds(86_400);

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    until: StartLog,
}

fn encode(log: &StartLog) -> String {
    serde_json::to_string(&Stored { version: VERSION, until: log.clone() }).expect("a log is plain data")
}

fn decode(ledger: &ConfigMap) -> Option<StartLog> {
    let stored: Stored = serde_json::from_str(ledger.data.as_ref()?.get(KEY)?).ok()?;
    (stored.version == VERSION).then_some(stored.until)
}

pub struct StartLedgers {
    quotas: Arc<Quotas>,
    leadership: Leadership,
    api: Api<ConfigMap>,
    home: String,
    scopes: Vec<Scope>,
    /// What each namespace's ledger was last seen to hold. It is locked while that is read and written.
    stored: Mutex<HashMap<String, Arc<tokio::sync::Mutex<StartLog>>>>,
}

impl StartLedgers {
    pub fn new(
        kube: &kube::Client,
        quotas: Arc<Quotas>,
        leadership: Leadership,
        home: &str,
        scopes: Vec<Scope>,
    ) -> Self {
        let api = Api::namespaced(kube.clone(), home);
        Self { quotas, leadership, api, home: home.to_owned(), scopes, stored: Mutex::default() }
    }

    /// Stores every start that has been admitted in `namespace`, if it limits them.
    pub async fn record(&self, namespace: &str) -> Result<(), Cause> {
        let Some(admitted) = self.log_of(namespace) else { return Ok(()) };
        let stored = self.stored_of(namespace);
        let mut stored = stored.lock().await;
        if stored.covers(&admitted) { Ok(()) } else { self.synchronize(namespace, &mut stored).await }
    }

    /// Reads the ledger of each new limit, tries again after trouble, and stores the starts that were taken back. It never
    /// returns.
    pub async fn run(self: Arc<Self>, health: Arc<Health>) {
        let mut tidy_at = Timestamp::MIN;
        health.settled().await;
        loop {
            let limited = self.quotas.map(|namespace, quota| {
                quota.rules().limits_starts().then(|| (namespace.to_owned(), quota.queue.start_trouble.is_some()))
            });
            self.stored.lock().retain(|namespace, _| limited.iter().any(|(kept, _)| kept == namespace));
            let mut has_written = false;
            for (namespace, is_troubled) in &limited {
                let stored = self.stored_of(namespace);
                let mut stored = stored.lock().await;
                let mut counting = stored.clone();
                counting.advance(Timestamp::now());
                if *is_troubled || self.log_of(namespace).is_none_or(|log| !log.covers(&counting)) {
                    has_written = true;
                    // A failure shows on the policy, and is tried again in the next round.
                    let _ = self.synchronize(namespace, &mut stored).await;
                }
            }
            // An operator that has no such limit needs no rights to ledgers, and so must not ask for any.
            if !limited.is_empty() && Timestamp::now() >= tidy_at {
                tidy_at = Timestamp::now().plus(TIDY_SPACING);
                if let Err(error) = self.tidy().await {
                    tracing::debug!(%error, "cannot remove old ledgers of starts");
                }
            }
            if has_written {
                tokio::time::sleep(WRITE_SPACING).await;
            } else {
                let _ = tokio::time::timeout(TIDY_SPACING.unsigned_abs(), self.quotas.store_starts.notified()).await;
            }
        }
    }

    fn log_of(&self, namespace: &str) -> Option<StartLog> {
        self.quotas.namespaces.lock().get(namespace)?.quota.queue.starts.clone()
    }

    fn stored_of(&self, namespace: &str) -> Arc<tokio::sync::Mutex<StartLog>> {
        self.stored.lock().entry(namespace.to_owned()).or_default().clone()
    }

    async fn synchronize(&self, namespace: &str, stored: &mut StartLog) -> Result<(), Cause> {
        let outcome = self.read_and_write(namespace, stored).await.map_err(|why| {
            let message = format!("The ledger of starts, ConfigMap {}/{}, {why}", self.home, name_of(namespace));
            Cause::new(Reason::LedgerUnavailable, message)
        });
        self.quotas.amend(namespace, |quota| {
            let trouble = if quota.rules().limits_starts() { outcome.clone().err() } else { None };
            std::mem::replace(&mut quota.queue.start_trouble, trouble) != quota.queue.start_trouble
        });
        outcome
    }

    async fn read_and_write(&self, namespace: &str, stored: &mut StartLog) -> Result<(), String> {
        let name = name_of(namespace);
        let ledger = cluster::request(self.api.get_opt(&name)).await.map_err(failed)?;
        let unreadable =
            "is damaged, or from a newer operator. Unless the operator was downgraded, delete it to count from nothing";
        let found = ledger.as_ref().map_or(Some(StartLog::default()), decode).ok_or(unreadable)?;
        self.quotas.amend(namespace, |quota| {
            // Our own last write may have starts that were taken back since.
            let is_news = quota.rules().limits_starts() && (quota.queue.starts.is_none() || found != *stored);
            if is_news {
                quota.queue.merge_starts(&found);
            }
            is_news
        });
        *stored = found;
        let Some(log) = self.log_of(namespace) else { return Ok(()) };
        if !self.leadership.holds() {
            return Err("is for the next leader to write".to_owned());
        }
        let mut ledger = ledger.unwrap_or_default();
        ledger.metadata.name = Some(name);
        ledger.labels_mut().insert(LABEL.to_owned(), namespace.to_owned());
        ledger.data = Some([(KEY.to_owned(), encode(&log))].into());
        cluster::create_or_replace(&self.api, &ledger).await.map_err(failed)?;
        *stored = log;
        Ok(())
    }

    /// Removes the ledgers of namespaces that limit no starts any more, once nothing in them counts. Until then, deleting
    /// a policy and applying it again forgives nothing.
    async fn tidy(&self) -> Result<(), cluster::Error> {
        for ledger in cluster::request(self.api.list(&ListParams::default().labels(LABEL))).await? {
            let namespace = ledger.labels().get(LABEL).map_or("", String::as_str);
            let is_ours = self.scopes.iter().any(|scope| scope.covers(namespace));
            let Some(mut log) = decode(&ledger) else { continue };
            log.advance(Timestamp::now());
            if is_ours && !self.quotas.rules(namespace).limits_starts() && log == StartLog::default() {
                let same = cluster::only_if(None, ledger.resource_version());
                cluster::request(self.api.delete(&ledger.name_any(), &same)).await?;
            }
        }
        Ok(())
    }
}

fn name_of(namespace: &str) -> String {
    format!("lizard-starts-{namespace}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn version_1_is_read_and_written_in_a_form_that_never_changes() {
        let ledger = |text: &str| ConfigMap { data: Some([(KEY.into(), text.into())].into()), ..Default::default() };
        let text = r#"{"version":1,"until":{"minute":{"1800000061":1},"day":{"1800087000":1}}}"#;
        let mut log = StartLog::default();
        log.add(at(0));
        assert_eq!((encode(&log).as_str(), decode(&ledger(text))), (text, Some(log)));
        for damaged in [text.replace(":1,", ":2,"), text.replace(":1}", ":-1}"), "{}".to_owned()] {
            assert_eq!(decode(&ledger(&damaged)), None, "{damaged}");
        }
    }
}
