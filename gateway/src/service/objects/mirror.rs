//! A copy of all objects of a kind, which answers calls in place of the API server for as long as it is known to be
//! current. When it is not, it says so, and the call asks the API server.

use std::{sync::Arc, time::Duration};

use kube::ResourceExt;
use lizard_daemon::cluster::Scope;
use tokio::time::{Instant, timeout_at};

use super::{index::News, kind::Kind, replica::Replica};

/// A change arrives within milliseconds. This is how long one can go unnoticed if the watch dies without a word: the
/// second between two proofs that it lives, and some time for the proof to arrive.
const OLDEST_BELIEVED: Duration = Duration::from_millis(1_250);
/// For how long a call that waits relies on a mirror that gives no proof.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);
/// More than a change takes from etcd to the watch.
const DELIVERY_TIME: Duration = Duration::from_millis(100);

pub struct Mirror<K>(Vec<Arc<Replica<K>>>);

/// The mirror cannot tell.
#[derive(Debug)]
pub struct Stale;

impl<K: Kind> Mirror<K> {
    /// Returns once each scope has been listed, or has failed to be.
    pub async fn start(kube: &kube::Client, scopes: &[Scope]) -> Arc<Self> {
        let replicas: Vec<_> = scopes.iter().map(|scope| Arc::new(Replica::new(scope.clone()))).collect();
        for replica in &replicas {
            let (replica, kube) = (replica.clone(), kube.clone());
            tokio::spawn(async move { replica.follow(&kube).await });
        }
        for replica in &replicas {
            replica.has_tried.wait().await;
        }
        Arc::new(Self(replicas))
    }

    /// The object as it was last heard of, however long ago that was.
    pub fn last_heard(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.replica(namespace).ok()?.index.read().get(namespace, name)
    }

    /// The same, for every namespace.
    pub fn last_heard_named(&self, name: &str) -> Vec<Arc<K>> {
        self.0.iter().flat_map(|replica| replica.index.read().named(name)).collect()
    }

    /// `None` is no proof that there is none, since it may have been made a moment ago.
    pub fn peek(&self, namespace: &str, name_or_id: &str) -> Option<Arc<K>> {
        self.current(namespace).ok()?.index.read().find(namespace, name_or_id)
    }

    pub fn list(&self, namespace: &str) -> Result<Vec<Arc<K>>, Stale> {
        Ok(self.current(namespace)?.index.read().list(namespace))
    }

    /// `None` only if there was none when this was called. The proof of that takes up to a second, and no request.
    pub async fn find(&self, namespace: &str, name_or_id: &str) -> Result<Option<Arc<K>>, Stale> {
        let (replica, asked_at) = (self.current(namespace)?, Instant::now());
        let look = || replica.index.read().find(namespace, name_or_id);
        if let Some(object) = look() {
            return Ok(Some(object));
        }
        let (mut changes, mut complete_at) =
            (replica.subscribe(namespace, name_or_id), replica.complete_at.subscribe());
        loop {
            let is_complete = *complete_at.borrow_and_update() >= Some(asked_at + DELIVERY_TIME);
            let found = look();
            if found.is_some() || is_complete {
                return Ok(found);
            }
            let news = async {
                tokio::select! { _ = changes.changed() => {}, _ = complete_at.changed() => {} }
            };
            timeout_at(asked_at + LONGEST_SILENCE, news).await.map_err(|_| Stale)?;
        }
    }

    /// Updates `object` until it passes a test or the deadline comes, and says whether it still exists.
    pub async fn follow(&self, object: &mut K, deadline: Instant, test: &impl Fn(&K) -> bool) -> Result<bool, Stale> {
        let (namespace, began) = (object.namespace().unwrap_or_default(), Instant::now());
        let replica = self.replica(&namespace)?;
        let mut changes = replica.subscribe(&namespace, &object.name_any());
        while !test(object) {
            replica.note_use();
            let news = replica.index.read().news_of(object);
            match news {
                News::Gone => return Ok(false),
                News::Changed(newer) => *object = K::clone(&newer),
                News::None if Instant::now() >= deadline => break,
                News::None => {
                    let believed_until = replica.complete_at.borrow().unwrap_or(began).max(began) + LONGEST_SILENCE;
                    if Instant::now() >= believed_until {
                        return Err(Stale);
                    }
                    let _ = timeout_at(deadline.min(believed_until), changes.changed()).await;
                }
            }
        }
        Ok(true)
    }

    fn replica(&self, namespace: &str) -> Result<&Replica<K>, Stale> {
        self.0.iter().find(|replica| replica.scope.covers(namespace)).map(Arc::as_ref).ok_or(Stale)
    }

    fn current(&self, namespace: &str) -> Result<&Replica<K>, Stale> {
        let replica = self.replica(namespace)?;
        replica.note_use();
        let is_current = replica.complete_at.borrow().is_some_and(|at| at.elapsed() < OLDEST_BELIEVED);
        if is_current { Ok(replica) } else { Err(Stale) }
    }
}
