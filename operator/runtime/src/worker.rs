//! Gives passes to the objects of one kind in one scope: it follows their watch, and bounds how many run at once.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Resource, runtime::watcher::Event};
use lizard_daemon::{cluster::Scope, leader::Leadership, time::Moment};
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{
    admission::Admission,
    cache::{Cache, CacheWriter},
    clock::SystemClock,
    controller::{Controller, TopicOf},
    events::Events,
    kube_store::{KubeStore, Stored},
    lane::{Lane, LaneLimits, Lanes},
    managed::Managed,
    memory::Memory,
    metrics::PassMetrics,
    own_writes::{CacheFreshness, OwnWrites},
    pass::{Environment, Pass, PassOutcome},
    store::Scheduler,
    topics::{Key, QueueId, Topics},
};

/// Timers run on the monotonic clock and plans on the wall clock, so no timer is trusted for longer.
const LONGEST_REST: Duration = Duration::from_secs(3_600);

type MemoryOf<C> = Memory<<C as Controller>::Object, <C as Controller>::Action>;

/// What the passes of all kinds have in common. `T` is the type of topics.
pub struct Process<T> {
    pub kube: kube::Client,
    pub topics: Arc<Topics<T>>,
    pub events: Events,
    pub leadership: Leadership,
    pub metrics: PassMetrics,
    /// Cancelled when the process has been asked to stop.
    pub stopping: CancellationToken,
    /// The passes under way, which a clean stop waits for.
    pub passes: TaskTracker,
    /// A pass that takes longer counts as hung.
    pub longest_pass: Duration,
}

/// What the workers of one kind share, whatever their scope.
pub struct Kind<C: Controller> {
    pub controller: C,
    pub admission: Rc<C::Admission>,
    pub cache: CacheWriter<C::Object>,
    pub lanes: Lanes,
}

pub struct Worker<C: Controller> {
    process: Rc<Process<TopicOf<C>>>,
    kind: Rc<Kind<C>>,
    cache: Cache<C::Object>,
    scope: Scope,
    queue: QueueId,
    /// The list that is arriving. The cache takes it in whole, so that it never seems to lack an object.
    listed: RefCell<Vec<Arc<C::Object>>>,
    own_writes: RefCell<OwnWrites>,
    /// By UID, so that a new object of the same name inherits nothing.
    memories: RefCell<HashMap<String, MemoryOf<C>>>,
}

impl<C: Controller<Object: Stored>> Worker<C> {
    pub fn new(process: Rc<Process<TopicOf<C>>>, kind: Rc<Kind<C>>, scope: Scope, queue: QueueId) -> Self {
        let (listed, own_writes, memories) = Default::default();
        Self { process, cache: kind.cache.reader(), kind, scope, queue, listed, own_writes, memories }
    }

    /// Takes in an event of the watch.
    pub fn take_in(&self, event: Event<C::Object>) {
        let cache = &self.kind.cache;
        let changes = match event {
            Event::Init => return self.listed.borrow_mut().clear(),
            Event::InitApply(object) => return self.listed.borrow_mut().push(Arc::new(object)),
            Event::InitDone => cache.replace(&self.scope, self.listed.take()),
            Event::Apply(object) => {
                self.own_writes.borrow_mut().delivered(object.resource_version());
                cache.apply(Arc::new(object))
            }
            Event::Delete(object) => cache.delete(&Key::of(&object)).into_iter().collect(),
        };
        for (old, new) in &changes {
            let (old, new) = (old.as_deref(), new.as_deref());
            let Some(object) = new.or(old) else { continue };
            if new.is_none() {
                self.forget(object);
            }
            self.kind.controller.changed(old, new);
            self.kind.admission.changed(old, new);
            // For one that has gone the pass finds nothing, which clears its timer.
            self.process.topics.wake(self.queue, Key::of(object));
        }
    }

    /// Waits for a turn in the object's lane, and runs a pass. Says how long the object may rest, unless it has gone.
    pub async fn reconcile(self: Rc<Self>, key: Arc<Key>) -> Option<Duration> {
        let queued = self.newest(&key)?;
        let lane = if queued.is_deleting() { Lane::Rest } else { self.kind.controller.lane(&queued) };
        // This and the pass are boxed, so that the thousands that wait for their turn are small.
        let tenant = Box::pin(self.kind.admission.prepare(&queued)).await;
        drop(queued);
        let limits = self.kind.lanes.limits(tenant, lane);
        let _turn = limits.passes.acquire().await;
        Box::pin(self.take_turn(key, limits.clone())).await
    }

    async fn take_turn(self: &Rc<Self>, key: Arc<Key>, limits: Rc<LaneLimits>) -> Option<Duration> {
        if self.process.stopping.is_cancelled() {
            return None;
        }
        // In this order, so that the object is at least as new as `freshness` says.
        let freshness = self.own_writes.borrow().freshness();
        let object = self.cache.get(&key.namespace, &key.name)?;
        let kind = C::Object::kind(&());
        let span = tracing::error_span!("pass", %kind, namespace = object.namespace(), object = object.name());
        let mut memory = self.memories.borrow().get(object.uid()).cloned().unwrap_or_default();
        let pass = Turn { worker: self.clone(), key, limits }.run(object.clone(), freshness, memory.clone());

        let began = Instant::now();
        let Process { passes, longest_pass, metrics, .. } = &*self.process;
        let (result, wake_at) = match isolate(passes, *longest_pass, pass.instrument(span.clone())).await {
            Ok((outcome, remembered)) => {
                memory = remembered;
                (if outcome.failed { "error" } else { "success" }, outcome.wake_at)
            }
            Err(result) => {
                tracing::error!(parent: &span, result, "a pass broke off, and will be tried again; please report this");
                (result, Some(memory.back_off(None, object.generation(), &SystemClock)))
            }
        };
        metrics.count(&kind, result, began.elapsed());

        if memory.is_blank() {
            self.memories.borrow_mut().remove(object.uid());
        } else {
            self.memories.borrow_mut().insert(object.uid().to_owned(), memory);
        }
        // The object may have gone during the pass, which has since remembered and subscribed it again.
        if self.cached(&object).is_none_or(|current| current.uid() != object.uid()) {
            self.forget(&object);
            return None;
        }
        Some(wake_at.map_or(LONGEST_REST, |time| Timestamp::now().wait_until(time).min(LONGEST_REST)))
    }

    /// The object as the last pass left it, if the cache has yet to show that.
    fn newest(&self, key: &Key) -> Option<Arc<C::Object>> {
        let cached = self.cache.get(&key.namespace, &key.name)?;
        Some(match self.memories.borrow().get(cached.uid()) {
            Some(memory) => memory.newest(cached),
            None => cached,
        })
    }

    fn cached(&self, object: &C::Object) -> Option<Arc<C::Object>> {
        self.cache.get(object.namespace(), object.name())
    }

    fn note_write(&self, written: &C::Object, sent: Timestamp) {
        let version = written.resource_version();
        let is_delivered = self.cached(written).is_some_and(|cached| cached.resource_version() == version);
        self.own_writes.borrow_mut().wrote(version, sent, is_delivered);
    }

    fn forget(&self, object: &C::Object) {
        self.memories.borrow_mut().remove(object.uid());
        self.kind.admission.leave_queue(object);
        self.process.topics.subscribe(self.queue, Key::of(object).into(), Vec::new());
    }
}

/// One object's turn in its lane.
struct Turn<C: Controller> {
    worker: Rc<Worker<C>>,
    key: Arc<Key>,
    limits: Rc<LaneLimits>,
}

impl<C: Controller<Object: Stored>> Turn<C> {
    async fn run(
        self,
        object: Arc<C::Object>,
        freshness: Option<CacheFreshness>,
        mut memory: MemoryOf<C>,
    ) -> (PassOutcome, MemoryOf<C>) {
        let Process { kube, events, leadership, .. } = &*self.worker.process;
        let Kind { controller, admission, .. } = &*self.worker.kind;
        let on_write = |written: &C::Object, sent| self.worker.note_write(written, sent);
        let store = KubeStore { kube, events, leadership, writes: &self.limits.writes, on_write: &on_write };
        let env =
            Environment { controller, admission: &**admission, store: &store, scheduler: &self, clock: &SystemClock };
        let outcome = Pass::new(env, object, freshness, &mut memory).run().await;
        (outcome, memory)
    }
}

impl<C: Controller> Scheduler<TopicOf<C>> for Turn<C> {
    fn subscribe(&self, topics: Vec<TopicOf<C>>) {
        self.worker.process.topics.subscribe(self.worker.queue, self.key.clone(), topics);
    }

    fn is_leader(&self) -> bool {
        self.worker.process.leadership.holds()
    }

    fn is_stopping(&self) -> bool {
        self.worker.process.stopping.is_cancelled()
    }

    fn is_busy(&self) -> bool {
        self.limits.is_full()
    }
}

/// Runs a pass as a task of its own, so that neither a panic nor a hang reaches any other.
async fn isolate<T: 'static>(
    tracker: &TaskTracker,
    longest: Duration,
    pass: impl Future<Output = T> + 'static,
) -> Result<T, &'static str> {
    tracker.spawn_local(tokio::time::timeout(longest, pass)).await.map_err(|_| "panic")?.map_err(|_| "timeout")
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pass_that_panics_or_hangs_ends_alone_and_a_slow_one_is_not_cut() {
        let (tracker, longest) = (TaskTracker::new(), Duration::from_secs(60));
        let outcomes = futures::future::join3(
            isolate::<u8>(&tracker, longest, async { panic!("a bug in a planner") }),
            isolate::<u8>(&tracker, longest, std::future::pending()),
            isolate(&tracker, longest, tokio::time::sleep(Duration::from_secs(59)).map(|()| 7)),
        );
        assert_eq!(tokio::task::LocalSet::new().run_until(outcomes).await, (Err("panic"), Err("timeout"), Ok(7)));
        assert!(tracker.is_empty());
    }
}
