//! The machinery around passes: the watch that feeds a controller, its queue, and its bound on concurrency.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use kube::runtime::{
    reflector::{ObjectRef, Store, store::Writer},
    watcher::Event,
};
use lizard_daemon::{cluster::Scope, time::Moment};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::{
    Cache, Controlled, Key, Object,
    echoes::Echoes,
    lane::{Lane, Turns},
    pass::{Memory, Pass},
    queue,
    topics::QueueId,
    watch::watch,
};
use crate::{context::Context, policy::Place, tenancy};

/// The longest call, and several of any other, so that only a bug reaches it.
const LONGEST_PASS: Duration = lizard_client::LONGEST_SNAPSHOT.saturating_add(Duration::from_secs(300));
/// Timers run on the monotonic clock and plans on the wall clock, so no timer is trusted for longer.
const LONGEST_REST: Duration = Duration::from_secs(3_600);

/// The writing ends of a kind's cache, which has to exist before the controller that fills it.
pub struct Feeds<K: Controlled>(Vec<(Scope, Writer<Object<K>>)>);

impl<K: Controlled> Feeds<K> {
    pub fn new(scopes: &[Scope]) -> (Cache<K>, Self) {
        let writers: Vec<_> = scopes.iter().map(|scope| (scope.clone(), Writer::default())).collect();
        (Cache(writers.iter().map(|(scope, writer)| (scope.clone(), writer.as_reader())).collect()), Self(writers))
    }

    /// The tasks that watch and control this kind. None of them ends. Passes begin once `context` has started.
    pub fn into_tasks(self, context: &Arc<Context>) -> Vec<BoxFuture<'static, ()>> {
        let lanes = Arc::<Lanes>::default();
        let tasks = self.0.into_iter().flat_map(|(scope, writer)| {
            let (queue, keys) = context.topics.open_queue();
            let controller = Arc::new(Controller {
                context: context.clone(),
                store: writer.as_reader(),
                queue,
                lanes: lanes.clone(),
                echoes: Mutex::default(),
                memories: Mutex::default(),
            });
            let (context, feed) = (context.clone(), controller.clone().feed(&scope, writer));
            let control = async move {
                context.started.cancelled().await;
                context.health.synced(&scope).await;
                queue::serve(keys, |key| controller.clone().reconcile(key)).await;
            };
            [feed.boxed(), control.boxed()]
        });
        tasks.collect()
    }
}

/// By the account's name, so that one whose calls hang fills only its own.
type Lanes = Mutex<HashMap<String, [Arc<Turns>; 3]>>;

pub(super) struct Controller<K: Controlled> {
    pub context: Arc<Context>,
    pub queue: QueueId,
    store: Store<Object<K>>,
    lanes: Arc<Lanes>,
    echoes: Mutex<Echoes>,
    /// By UID, so that a new object of the same name inherits nothing.
    memories: Mutex<HashMap<String, Memory<K>>>,
}

impl<K: Controlled> Controller<K> {
    fn feed(self: Arc<Self>, scope: &Scope, mut writer: Writer<Object<K>>) -> impl Future<Output = ()> + use<K> {
        let probe = self.context.health.probe(&K::plural(&()), scope);
        watch(scope.api(&self.context.kube), probe, move |event| {
            let before = match &event {
                Event::Apply(object) | Event::Delete(object) => self.cached(object).into_iter().collect(),
                Event::InitDone => self.store.state(),
                Event::Init | Event::InitApply(_) => Vec::new(),
            };
            writer.apply_watcher_event(&event);
            if let Event::Apply(object) = &event {
                self.echoes.lock().cached(object.version());
            }
            let after = match &event {
                Event::Apply(object) => self.cached(object).into_iter().collect(),
                Event::InitDone => self.store.state(),
                Event::Delete(_) | Event::Init | Event::InitApply(_) => Vec::new(),
            };

            // Comparing the two also finds what was deleted while the watch was down.
            let mut before: HashMap<&str, &Object<K>> = before.iter().map(|it| (it.uid(), &**it)).collect();
            let pairs: Vec<_> = after.iter().map(|new| (before.remove(new.uid()), new)).collect();
            for gone in before.into_values() {
                self.forget(gone);
                // The pass finds nothing, which clears its timer.
                self.context.topics.wake(self.queue, Key::new(gone.namespace(), gone.name()));
                K::changed(&self.context, Some(gone), None);
                tenancy::note_change(&self.context, Some(gone), None);
            }
            for (old, new) in pairs.into_iter().filter(|(old, new)| old.is_none_or(|it| it.version() != new.version()))
            {
                K::changed(&self.context, old, Some(new));
                tenancy::note_change(&self.context, old, Some(new));
                self.context.topics.wake(self.queue, Key::new(new.namespace(), new.name()));
            }
        })
    }

    /// Says how long the object may rest, unless it has gone.
    async fn reconcile(self: Arc<Self>, key: Arc<Key>) -> Option<Duration> {
        let queued = self.newest(&key)?;
        let lane = if queued.is_deleting() { Lane::Rest } else { K::lane(&queued) };
        let Context { accounts, policies, settings, .. } = &*self.context;
        policies.are_known.cancelled().await;
        let membership = K::membership(&self.context, &queued);
        // This and the pass are boxed, so that the thousands that wait for their turn are small.
        let account = Box::pin(accounts.prepare(settings, queued.namespace(), &membership)).await;
        drop(queued);
        let turns = self.lanes.lock().entry(account.name.clone()).or_insert_with(Lane::open_all)[lane as usize].clone();
        let _turn = turns.passes.acquire().await;
        Box::pin(self.take_turn(key, turns.clone())).await
    }

    async fn take_turn(self: &Arc<Self>, key: Arc<Key>, turns: Arc<Turns>) -> Option<Duration> {
        // In this order, so that the object is at least as new as the proof says.
        let proof = self.echoes.lock().proof();
        let object = self.named(&key).filter(|_| !self.context.stopping.is_cancelled())?;
        let span =
            tracing::error_span!("pass", kind = %K::kind(&()), namespace = object.namespace(), object = object.name());
        let mut memory = self.memories.lock().get(object.uid()).cloned().unwrap_or_default();
        let pass = {
            let (this, object, mut memory) = (self.clone(), object.clone(), memory.clone());
            async move { (Pass::new(&this, key, &turns, object, proof, &mut memory).run().await, memory) }
        };
        let began = Instant::now();
        let (result, wake_at) = match isolate(&self.context.passes, pass.instrument(span.clone())).await {
            Ok((ending, remembered)) => {
                memory = remembered;
                (if ending.failed { "error" } else { "success" }, ending.wake_at)
            }
            Err(result) => {
                tracing::error!(parent: &span, result, "a pass broke off, and will be tried again; please report this");
                (result, Some(memory.back_off(None, object.generation())))
            }
        };
        self.context.metrics.count_pass(&K::kind(&()), result, began.elapsed());

        if memory.is_blank() {
            self.memories.lock().remove(object.uid());
        } else {
            self.memories.lock().insert(object.uid().to_owned(), memory);
        }
        // It may have gone during the pass, which has since remembered and subscribed it again.
        if self.cached(&object).is_none_or(|now| now.uid() != object.uid()) {
            self.forget(&object);
            return None;
        }
        Some(wake_at.map_or(LONGEST_REST, |time| Timestamp::now().wait_until(time).min(LONGEST_REST)))
    }

    /// Hears of a write that was sent at `sent`, and has made this version.
    pub fn wrote(&self, written: &Object<K>, sent: Timestamp) {
        let mut echoes = self.echoes.lock();
        echoes.wrote(written.version(), sent, self.cached(written).is_some_and(|it| it.version() == written.version()));
    }

    fn named(&self, key: &Key) -> Option<Arc<Object<K>>> {
        self.store.get(&ObjectRef::new(&key.name).within(&key.namespace))
    }

    /// As the last pass left it, if the cache has yet to show that.
    fn newest(&self, key: &Key) -> Option<Arc<Object<K>>> {
        let cached = self.named(key)?;
        self.memories.lock().get(cached.uid()).and_then(|memory| memory.newer_than(&cached)).or(Some(cached))
    }

    fn cached(&self, object: &Object<K>) -> Option<Arc<Object<K>>> {
        self.store.get(&ObjectRef::from_obj(object))
    }

    fn forget(&self, object: &Object<K>) {
        self.memories.lock().remove(object.uid());
        self.context.policies.leave(object.namespace(), || Place::of(object));
        self.context.topics.subscribe(self.queue, Key::new(object.namespace(), object.name()).into(), Vec::new());
    }
}

/// Runs a pass as a task of its own, so that neither a panic nor a hang reaches any other.
async fn isolate<T: Send + 'static>(
    tracker: &TaskTracker,
    pass: impl Future<Output = T> + Send + 'static,
) -> Result<T, &'static str> {
    tracker.spawn(tokio::time::timeout(LONGEST_PASS, pass)).await.map_err(|_| "panic")?.map_err(|_| "timeout")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pass_that_panics_or_hangs_ends_alone_and_the_slowest_call_is_not_cut() {
        let tracker = TaskTracker::new();
        let outcomes = tokio::join!(
            isolate::<u8>(&tracker, async { panic!("a bug in a planner") }),
            isolate::<u8>(&tracker, std::future::pending()),
            isolate(&tracker, tokio::time::sleep(lizard_client::LONGEST_SNAPSHOT).map(|()| 7)),
        );
        assert_eq!(outcomes, (Err("panic"), Err("timeout"), Ok(7)));
        assert!(tracker.is_empty());
    }
}
