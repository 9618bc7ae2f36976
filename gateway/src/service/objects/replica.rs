//! Keeps an [`Index`] in step with the API server, and knows how recently it was.
//!
//! A watch whose connection has died is as quiet as one with nothing to tell. So while calls come, each watch is asked to
//! end after a second, and its clean end is the proof that nothing was missed. kube's watcher hides those ends.

use std::{collections::HashMap, pin::pin, time::Duration};

use backon::ExponentialBuilder;
use futures::TryStreamExt;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
    core::DeserializeGuard,
};
use lizard_daemon::{
    backoff::{self, Pauses},
    cluster::{self, Scope},
    latch::Latch,
};
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};

use super::{
    index::{Index, version_of},
    kind::Kind,
};

/// The shortest that the API server takes.
const BUSY_WATCH: Duration = Duration::from_secs(1);
const IDLE_WATCH: Duration = Duration::from_secs(60);
/// A watch that lasts so much longer than it was asked to is given up.
const OVERTIME: Duration = Duration::from_secs(5);
const PAGE: u32 = 500;
const PAUSES: ExponentialBuilder = backoff::exponential(Duration::from_millis(200), Duration::from_secs(5));

pub struct Replica<K> {
    pub scope: Scope,
    pub index: RwLock<Index<K>>,
    /// The index has every change from before this moment.
    pub complete_at: watch::Sender<Option<Instant>>,
    /// Set once the first list has arrived or failed.
    pub has_tried: Latch,
    /// By namespace, and name or id.
    subscribers: Mutex<HashMap<(String, String), watch::Sender<()>>>,
    used_at: Mutex<Instant>,
    used_again: Notify,
}

impl<K: Kind> Replica<K> {
    pub fn new(scope: Scope) -> Self {
        let (index, complete_at, has_tried, subscribers, used_again) = Default::default();
        Self { scope, index, complete_at, has_tried, subscribers, used_at: Mutex::new(Instant::now()), used_again }
    }

    /// Has the watches kept short for a while.
    pub fn note_use(&self) {
        let earlier = std::mem::replace(&mut *self.used_at.lock(), Instant::now());
        if earlier.elapsed() >= IDLE_WATCH {
            self.used_again.notify_one();
        }
    }

    /// Hears of each later change to the object with this name or id.
    pub fn subscribe(&self, namespace: &str, name_or_id: &str) -> watch::Receiver<()> {
        self.subscribers.lock().entry((namespace.to_owned(), name_or_id.to_owned())).or_default().subscribe()
    }

    /// It never returns.
    pub async fn follow(&self, kube: &kube::Client) {
        let (api, mut pauses) = (self.scope.api(kube), Pauses::new(PAUSES));
        let (mut needs_list, mut has_warned) = (true, false);
        loop {
            let result = if needs_list { self.list(&api).await } else { self.watch(&api).await };
            self.has_tried.set();
            self.subscribers.lock().retain(|_, changes| changes.receiver_count() > 0);
            let Err(error) = result else {
                if !std::mem::take(&mut needs_list) {
                    pauses.reset();
                    has_warned = false;
                }
                continue;
            };
            // A 410 only says that the changes since our version are no longer kept.
            if error.code != Some(410) && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(%error, scope = %self.scope, "cannot watch {}, so calls read them", K::plural(&()));
            }
            // After a restore of etcd our version lies in the future, and a watch from there would be silent.
            needs_list = true;
            sleep(pauses.next_pause()).await;
        }
    }

    async fn list(&self, api: &Api<DeserializeGuard<K>>) -> Result<(), cluster::Error> {
        let (began, mut index, mut params) = (Instant::now(), Index::default(), ListParams::default().limit(PAGE));
        loop {
            let page = cluster::request(api.list(&params)).await?;
            index.version = version_of(page.metadata.resource_version.as_deref());
            page.items.into_iter().filter_map(|object| object.0.ok()).for_each(|object| index.insert(object));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
        *self.index.write() = index;
        self.complete_at.send_replace(Some(began));
        self.subscribers.lock().values().for_each(|changes| changes.send_replace(()));
        Ok(())
    }

    async fn watch(&self, api: &Api<DeserializeGuard<K>>) -> Result<(), cluster::Error> {
        let length = if self.used_at.lock().elapsed() < IDLE_WATCH { BUSY_WATCH } else { IDLE_WATCH };
        let (began, version) = (Instant::now(), self.index.read().version.to_string());
        let params = WatchParams::default().timeout(length.as_secs() as u32);
        let take_in_all = async {
            let mut events = pin!(api.watch(&params, &version).await?);
            while let Some(event) = events.try_next().await? {
                self.take_in(event)?;
            }
            Ok(())
        };
        let ended = tokio::select! {
            ended = timeout(length + OVERTIME, take_in_all) => ended,
            () = self.used_again.notified(), if length == IDLE_WATCH => return Ok(()),
        };
        cluster::request(async { ended.map_err(|_| kube::Error::Service("a watch did not end".into()))? }).await?;
        if began.elapsed() < length {
            return Err(cluster::Error::other("the API server ended a watch early"));
        }
        self.complete_at.send_replace(Some(began + length));
        Ok(())
    }

    fn take_in(&self, event: WatchEvent<DeserializeGuard<K>>) -> kube::Result<()> {
        let (object, exists) = match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
            WatchEvent::Deleted(object) => (object, false),
            WatchEvent::Bookmark(bookmark) => {
                self.index.write().version = version_of(Some(&bookmark.metadata.resource_version));
                return Ok(());
            }
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
        };
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        let id = object.0.as_ref().ok().and_then(K::lizard_id).map(str::to_owned);
        let mut index = self.index.write();
        index.version = version_of(object.meta().resource_version.as_deref());
        match object.0 {
            Ok(object) if exists => index.insert(object),
            _ => index.remove(&namespace, &name),
        }
        drop(index);
        let subscribers = self.subscribers.lock();
        for name_or_id in [name].into_iter().chain(id) {
            subscribers.get(&(namespace.clone(), name_or_id)).inspect(|changes| changes.send_replace(()));
        }
        Ok(())
    }
}
