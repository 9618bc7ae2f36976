//! Readiness and liveness, which follow the watches.
//!
//! Lizard's health is left out on purpose: a restart would not mend it. `lizard_account_up` reports it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};

use crate::cluster::{self, Scope};

/// Longer than an API server takes to restart.
const LONGEST_FAILURE: Duration = Duration::from_secs(180);
/// How often to ask whether a namespace whose watches are forbidden has been deleted.
const NAMESPACE_POLL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Health(watch::Sender<State>);

#[derive(Default)]
struct State {
    is_serving: bool,
    watches: Vec<Watch>,
    /// The watched namespaces that have been deleted. That their watches fail is no trouble.
    deleted: BTreeSet<String>,
}

struct Watch {
    scope: Scope,
    subject: String,
    has_synced: bool,
    failure: Option<Outage>,
}

struct Outage {
    since: Instant,
    /// Missing RBAC in one namespace. A restart would only take the others down too.
    is_forbidden: bool,
}

impl State {
    fn is_deleted(&self, scope: &Scope) -> bool {
        scope.namespace().is_some_and(|name| self.deleted.contains(name))
    }

    /// The namespaces in which a watch is forbidden.
    fn forbidden(&self) -> BTreeSet<String> {
        let watches =
            self.watches.iter().filter(|watch| watch.failure.as_ref().is_some_and(|outage| outage.is_forbidden));
        watches.filter_map(|watch| watch.scope.namespace()).map(str::to_owned).collect()
    }
}

impl Health {
    /// Start-up is over: this replica stands by, or has started its controllers.
    pub fn set_serving(&self, is_serving: bool) {
        self.0.send_modify(|state| state.is_serving = is_serving);
    }

    pub fn probe(self: &Arc<Self>, plural: &str, scope: &Scope) -> Probe {
        let subject = format!("{plural} in {scope}");
        let scope = scope.clone();
        let mut index = 0;
        self.0.send_modify(|state| {
            index = state.watches.len();
            state.watches.push(Watch { scope, subject, has_synced: false, failure: None });
        });
        Probe { health: self.clone(), index }
    }

    /// Waits until every watch has listed once or been forbidden to, so that one namespace cannot stop the others.
    pub async fn settled(&self) {
        self.wait_for_all(|watch| watch.has_synced || watch.failure.as_ref().is_some_and(|outage| outage.is_forbidden))
            .await;
    }

    /// Waits until every watch in `scope` has listed once. An empty cache would look as if nothing were in use.
    pub async fn synced(&self, scope: &Scope) {
        self.wait_for_all(|watch| watch.has_synced || watch.scope != *scope).await;
    }

    async fn wait_for_all(&self, holds: impl Fn(&Watch) -> bool) {
        let _ = self.0.subscribe().wait_for(|state| state.watches.iter().all(&holds)).await;
    }

    /// Finds out which of the namespaces that cannot be watched have been deleted. It never returns.
    pub async fn follow_deletions(&self, kube: &kube::Client) {
        loop {
            let is_due = |state: &State| !state.deleted.is_empty() || !state.forbidden().is_empty();
            let _ = self.0.subscribe().wait_for(is_due).await;
            let (forbidden, mut deleted) = (self.0.borrow().forbidden(), BTreeSet::new());
            for namespace in forbidden {
                if cluster::is_namespace_deleted(kube, &namespace).await {
                    deleted.insert(namespace);
                }
            }
            self.0.send_modify(|state| {
                for namespace in deleted.difference(&state.deleted) {
                    tracing::warn!(namespace, "a watched namespace does not exist: take it out of --namespaces");
                }
                state.deleted = deleted;
            });
            tokio::time::sleep(NAMESPACE_POLL).await;
        }
    }

    pub fn readiness(&self) -> Result<(), String> {
        let state = self.0.borrow();
        match state.watches.iter().find(|watch| watch.failure.is_some() && !state.is_deleted(&watch.scope)) {
            Some(watch) => Err(format!("cannot watch {}", watch.subject)),
            None if state.is_serving => Ok(()),
            None => Err("starting or stopping".to_owned()),
        }
    }

    pub fn liveness(&self) -> Result<(), String> {
        let is_dead = |outage: &Outage| !outage.is_forbidden && outage.since.elapsed() > LONGEST_FAILURE;
        match self.0.borrow().watches.iter().find(|watch| watch.failure.as_ref().is_some_and(is_dead)) {
            Some(watch) => Err(format!("the watch of {} has failed for over {LONGEST_FAILURE:?}", watch.subject)),
            None => Ok(()),
        }
    }
}

/// How one watch reports.
pub struct Probe {
    health: Arc<Health>,
    index: usize,
}

impl Probe {
    pub fn working(&self) {
        self.health.0.send_if_modified(|state| {
            let watch = &mut state.watches[self.index];
            if watch.failure.take().is_some() {
                tracing::info!(subject = watch.subject, "the watch has recovered");
            }
            !std::mem::replace(&mut watch.has_synced, true)
        });
    }

    pub fn failing(&self, error: &str, is_forbidden: bool) {
        self.health.0.send_modify(|state| {
            let is_expected = state.is_deleted(&state.watches[self.index].scope);
            let watch = &mut state.watches[self.index];
            if !is_expected {
                tracing::warn!(subject = watch.subject, error, "the watch failed, and will be started again");
            }
            let since = watch.failure.as_ref().map_or_else(Instant::now, |outage| outage.since);
            watch.failure = Some(Outage { since, is_forbidden });
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_stays_dead_fails_liveness_unless_a_restart_cannot_help() {
        let health = Arc::new(Health::default());
        let dead = health.probe("volumes", &Scope::Cluster);
        let forbidden = health.probe("secrets", &Scope::Cluster);
        health.set_serving(true);
        forbidden.failing("forbidden", true);
        dead.failing("refused", false);
        assert_eq!(
            (health.readiness(), health.liveness()),
            (Err("cannot watch volumes in all namespaces".into()), Ok(()))
        );

        tokio::time::advance(LONGEST_FAILURE + Duration::from_secs(1)).await;
        dead.failing("refused", false);
        assert_eq!(health.liveness(), Err("the watch of volumes in all namespaces has failed for over 180s".into()));

        dead.working();
        assert_eq!(
            (health.readiness(), health.liveness()),
            (Err("cannot watch secrets in all namespaces".into()), Ok(()))
        );
    }

    #[test]
    fn a_forbidden_namespace_holds_back_only_itself() {
        use futures::FutureExt;
        let health = Arc::new(Health::default());
        let [gone, fine] = ["gone", "fine"].map(|name| Scope::Namespace(name.into()));
        let forbidden = health.probe("volumes", &gone);
        health.probe("volumes", &fine).working();
        assert!(health.settled().now_or_never().is_none());

        forbidden.failing("forbidden", true);
        assert!(health.settled().now_or_never().is_some() && health.synced(&fine).now_or_never().is_some());
        assert!(health.synced(&gone).now_or_never().is_none());
    }
}
