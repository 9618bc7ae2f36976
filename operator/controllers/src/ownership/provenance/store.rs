//! Keeps the [`History`] in an annotation of a Lease in the operator's namespace, where no tenant can write.
//!
//! It is written about once a second while sandboxes start, and when forks are made or have gone. Each write merges with what is stored, so
//! operators that share the namespace can share the Lease.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt};
use lizard_daemon::{cluster, leader::Leadership};
use parking_lot::Mutex;

use super::{History, LeaderTerm, OtherCluster, Provenance, RecordedFork, Survey};
use crate::remote::Tags;

const LEASE: &str = "lizard-operator-history";
const ANNOTATION: &str = "sandbox.lizard.build/history";
/// How long a start waits for its record, before it fails and is tried again.
const RECORD_TIMEOUT: Duration = Duration::from_secs(5);
const LOAD_RETRY: Duration = Duration::from_secs(1);

pub struct HistoryStore {
    api: Api<Lease>,
    leadership: Leadership,
    state: Mutex<State>,
    /// What the Lease was last seen to hold, or `None` without the rights to it. The lock makes one write serve many starts.
    stored: tokio::sync::Mutex<Option<History>>,
}

#[derive(Default)]
struct State {
    term: Option<LeaderTerm>,
    history: Arc<History>,
    /// By the account's name.
    surveys: BTreeMap<String, Survey>,
}

/// The history of the operators whose namespace is `home`.
pub async fn read_history(kube: &kube::Client, home: &str) -> Result<History, cluster::Error> {
    let lease = cluster::request(Api::<Lease>::namespaced(kube.clone(), home).get_opt(LEASE)).await?;
    Ok(history_in(lease.as_ref()))
}

/// One that cannot be read counts as empty, which errs towards deleting nothing.
fn history_in(lease: Option<&Lease>) -> History {
    let text = lease.and_then(|lease| lease.annotations().get(ANNOTATION));
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

impl HistoryStore {
    pub fn new(kube: &kube::Client, home: &str, leadership: Leadership) -> Self {
        let stored = Some(History::default()).into();
        Self { api: Api::namespaced(kube.clone(), home), leadership, state: Mutex::default(), stored }
    }

    /// Reads the history, and begins this process's term.
    pub async fn begin_term(&self) {
        while let Err(error) = self.synchronize(true).await {
            if error.code == Some(403) {
                tracing::info!(
                    "without the ClusterRole lizard-operator-leader-election in --operator-namespace, orphans of \
                     earlier processes are only reported"
                );
                *self.stored.lock().await = None;
            } else {
                tracing::warn!(lease = LEASE, %error, "cannot read which sandboxes this cluster has started");
                tokio::time::sleep(LOAD_RETRY).await;
            }
        }
        let mut state = self.state.lock();
        state.term = Some(state.history.next_term(fastrand::u64(..), Timestamp::now()));
    }

    pub fn provenance(&self, account: &str) -> Provenance {
        let State { term, history, surveys } = &*self.state.lock();
        let survey = surveys.get(account).cloned().unwrap_or_default();
        Provenance { term: term.clone(), history: history.clone(), survey }
    }

    /// Records that a create with this nonce is about to be sent. It must not be sent before: after a crash in between,
    /// the next leader would take its sandbox for another cluster's.
    pub async fn record(&self, nonce: &str) -> Result<(), cluster::Error> {
        {
            let State { term, history, .. } = &mut *self.state.lock();
            if let Some(term) = term
                && !history.has(nonce)
            {
                Arc::make_mut(history).record(nonce, term, Timestamp::now());
            }
        }
        self.store_until(|stored| stored.has(nonce)).await
    }

    /// Records a fork that Lizard has made. If that fails, it is stored with the next write.
    pub async fn record_fork(&self, id: &str, fork: RecordedFork) -> Result<(), cluster::Error> {
        Arc::make_mut(&mut self.state.lock().history).forks.record(id, fork);
        self.store_until(|stored| stored.forks.tags(id) == self.fork_tags(id)).await
    }

    pub fn fork_tags(&self, id: &str) -> Option<Tags> {
        self.state.lock().history.forks.tags(id)
    }

    pub fn forget_fork(&self, id: &str) {
        Arc::make_mut(&mut self.state.lock().history).forks.forget(id);
    }

    async fn store_until(&self, is_stored: impl Fn(&History) -> bool) -> Result<(), cluster::Error> {
        let store = async {
            while self.stored.lock().await.as_ref().is_some_and(|stored| !is_stored(stored)) && self.leadership.holds()
            {
                match self.synchronize(false).await {
                    // Another operator in this namespace has written the Lease meanwhile.
                    Err(cluster::Error { code: Some(409), .. }) => {}
                    outcome => return outcome,
                }
            }
            Ok(())
        };
        let too_slow = |_| Err(cluster::Error::other(format!("no answer within {RECORD_TIMEOUT:?}")));
        tokio::time::timeout(RECORD_TIMEOUT, store).await.unwrap_or_else(too_slow)
    }

    /// Takes in what an account's list has shown.
    pub fn set_survey(&self, account: &str, survey: Survey) {
        let mut state = self.state.lock();
        if let Survey::Found(other @ OtherCluster { proved_until: Some(_), .. }) = &survey {
            Arc::make_mut(&mut state.history).note(other.clone());
        }
        state.surveys.insert(account.to_owned(), survey);
    }

    /// Writes what is not stored yet. With `must_read`, it also takes in what others have stored if there is nothing to write.
    pub async fn synchronize(&self, must_read: bool) -> Result<(), cluster::Error> {
        let mut stored = self.stored.lock().await;
        let Some(stored) = stored.as_mut() else { return Ok(()) };
        if !must_read && *stored == *self.state.lock().history {
            return Ok(());
        }
        let lease = cluster::request(self.api.get_opt(LEASE)).await?;
        let before = std::mem::replace(stored, history_in(lease.as_ref()));
        let merged = {
            let history = &mut self.state.lock().history;
            Arc::make_mut(history).merge(stored.clone());
            // A Lease that was deleted does not say that the forks have gone.
            if lease.is_some() {
                Arc::make_mut(history).forks.merge(&before.forks, &stored.forks);
            }
            History::clone(history)
        };
        if merged == *stored || !self.leadership.holds() {
            return Ok(());
        }
        let mut lease = lease.unwrap_or_default();
        lease.metadata.name = Some(LEASE.to_owned());
        let text = serde_json::to_string(&merged).expect("a history is plain data");
        lease.annotations_mut().insert(ANNOTATION.to_owned(), text);
        cluster::create_or_replace(&self.api, &lease).await?;
        *stored = merged;
        Ok(())
    }
}
