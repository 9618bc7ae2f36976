//! Runs the passes of one kind in one scope against the real cluster, and bounds how many run at once.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use futures::{FutureExt, future::LocalBoxFuture};
use jiff::Timestamp;
use kube::Resource;
use lizard_daemon::{leader::Leadership, time::Moment};
use tokio::time::{Instant, timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{
    admission::Admission,
    clock::SystemClock,
    controller::{Actor, Controller, TopicOf},
    events::Events,
    informer::{Checkout, ControlledKind, Informer, MemoryOf},
    kube_store::{KubeStore, Stored},
    lane::{Lane, LaneLimits, Lanes, Place},
    managed::Managed,
    metrics::PassMetrics,
    pass::{Environment, Pass, PassOutcome},
    store::Scheduler,
    topics::{Key, Topics},
};

/// Timers run on the monotonic clock and plans on the wall clock, so no timer is trusted for longer.
const LONGEST_REST: Duration = Duration::from_secs(3_600);
/// How often an object that waits behind slow guests is asked whether time has made it urgent.
const LANE_RECHECK: Duration = Duration::from_secs(1);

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

pub struct Worker<C: Controller, A> {
    pub process: Rc<Process<TopicOf<C>>>,
    pub informer: Informer<C>,
    /// These two are shared by the workers of all scopes.
    pub actor: Rc<A>,
    pub lanes: Rc<Lanes>,
}

impl<C: Controller<Object: Stored>, A: Actor<C> + 'static> Worker<C, A> {
    /// Waits for a turn in the object's lane, and runs a pass. Says how long the object may rest, unless it has gone.
    pub async fn reconcile(self: Rc<Self>, key: Arc<Key>) -> Option<Duration> {
        loop {
            let queued = self.informer.newest(&key)?;
            // These are boxed, so that the thousands that wait for their turn are small.
            let account = Box::pin(self.informer.kind.admission.prepare(&queued)).await;
            let limits = self.lanes.limits(&account, &key.namespace, self.lane(&queued));
            drop(queued);
            let place = tokio::select! {
                biased;
                place = limits.enter() => place,
                () = self.leaves_lane(&key, limits.lane) => continue,
            };
            return Box::pin(self.take_turn(key, account, limits, place)).await;
        }
    }

    fn lane(&self, object: &C::Object) -> Lane {
        if object.is_deleting() { Lane::Rest } else { self.informer.kind.controller.lane(object) }
    }

    /// Ends once the object has gone, or belongs in another lane, as when it is deleted while it waits.
    async fn leaves_lane(&self, key: &Key, lane: Lane) {
        let patience = if lane == Lane::Guests { LANE_RECHECK } else { LONGEST_REST };
        while self.informer.newest(key).is_some_and(|object| self.lane(&object) == lane) {
            let _ = timeout(patience, self.informer.next_change(key)).await;
        }
    }

    async fn take_turn(
        self: &Rc<Self>,
        key: Arc<Key>,
        account: String,
        limits: LaneLimits,
        place: Place,
    ) -> Option<Duration> {
        if self.process.stopping.is_cancelled() {
            return None;
        }
        let checkout = self.informer.check_out(&key)?;
        let (object, mut memory) = (checkout.object.clone(), checkout.memory.clone());
        let kind = C::Object::kind(&());
        let span = tracing::error_span!("pass", %kind, namespace = object.namespace(), object = object.name());
        let pass = Turn { worker: self.clone(), key, account, place: RefCell::new((limits, place)) }.run(checkout);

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

        if !self.informer.check_in(&object, memory) {
            return None;
        }
        Some(wake_at.map_or(LONGEST_REST, |time| Timestamp::now().wait_until(time).min(LONGEST_REST)))
    }
}

/// One object's turn in its lane.
struct Turn<C: Controller, A> {
    worker: Rc<Worker<C, A>>,
    key: Arc<Key>,
    account: String,
    place: RefCell<(LaneLimits, Place)>,
}

impl<C: Controller<Object: Stored>, A: Actor<C>> Turn<C, A> {
    async fn run(self, Checkout { object, freshness, mut memory }: Checkout<C>) -> (PassOutcome, MemoryOf<C>) {
        let Worker { process, informer, actor, .. } = &*self.worker;
        let Process { kube, events, leadership, .. } = &**process;
        let ControlledKind { controller, admission, .. } = &*informer.kind;
        let on_write = |written: &C::Object, sent| informer.note_write(written, sent);
        let limits = self.place.borrow().0.clone();
        let store = KubeStore { kube, events, leadership, writes: limits.writes(), on_write: &on_write };
        let env = Environment {
            controller,
            actor: &**actor,
            admission: &**admission,
            store: &store,
            scheduler: &self,
            clock: &SystemClock,
        };
        let outcome = Pass::new(env, object, freshness, &mut memory).run().await;
        (outcome, memory)
    }
}

impl<C: Controller, A> Scheduler<C::Object, TopicOf<C>> for Turn<C, A> {
    fn subscribe(&self, topics: Vec<TopicOf<C>>) {
        self.worker.informer.subscribe(self.key.clone(), topics);
    }

    fn is_leader(&self) -> bool {
        self.worker.process.leadership.holds()
    }

    fn is_stopping(&self) -> bool {
        self.worker.process.stopping.is_cancelled()
    }

    fn is_busy(&self) -> bool {
        self.place.borrow().0.is_full()
    }

    fn move_to(&self, lane: Lane) -> bool {
        if self.place.borrow().0.lane == lane {
            return true;
        }
        let limits = self.worker.lanes.limits(&self.account, &self.key.namespace, lane);
        let Some(place) = limits.try_enter() else { return false };
        self.place.replace((limits, place));
        true
    }

    fn until<'a>(&'a self, test: &'a dyn Fn(&C::Object) -> bool) -> LocalBoxFuture<'a, ()> {
        let informer = &self.worker.informer;
        let wait = async move {
            while informer.newest(&self.key).is_some_and(|object| !test(&object)) {
                informer.next_change(&self.key).await;
            }
        };
        wait.boxed_local()
    }
}

/// Runs a pass as a task of its own, so that neither a panic nor a hang reaches any other.
async fn isolate<T: 'static>(
    tracker: &TaskTracker,
    longest: Duration,
    pass: impl Future<Output = T> + 'static,
) -> Result<T, &'static str> {
    tracker.spawn_local(timeout(longest, pass)).await.map_err(|_| "panic")?.map_err(|_| "timeout")
}

#[cfg(test)]
mod tests {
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
