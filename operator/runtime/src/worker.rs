//! Runs the passes of one kind in one scope against the real cluster, and bounds how many run at once.

use std::{rc::Rc, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::Resource;
use lizard_daemon::{leader::Leadership, time::Moment};
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{
    admission::Admission,
    clock::SystemClock,
    controller::{Actor, Controller, TopicOf},
    events::Events,
    informer::{Checkout, ControlledKind, Informer, MemoryOf},
    kube_store::{KubeStore, Stored},
    lane::{Lane, LaneLimits, Lanes},
    managed::Managed,
    metrics::PassMetrics,
    pass::{Environment, Pass, PassOutcome},
    store::Scheduler,
    topics::{Key, Topics},
};

/// Timers run on the monotonic clock and plans on the wall clock, so no timer is trusted for longer.
const LONGEST_REST: Duration = Duration::from_secs(3_600);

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
        let (kind, queued) = (&self.informer.kind, self.informer.newest(&key)?);
        let lane = if queued.is_deleting() { Lane::Rest } else { kind.controller.lane(&queued) };
        // This and the pass are boxed, so that the thousands that wait for their turn are small.
        let tenant = Box::pin(kind.admission.prepare(&queued)).await;
        drop(queued);
        let limits = self.lanes.limits(tenant, lane);
        let _turn = limits.passes.acquire().await;
        Box::pin(self.take_turn(key, limits.clone())).await
    }

    async fn take_turn(self: &Rc<Self>, key: Arc<Key>, limits: Rc<LaneLimits>) -> Option<Duration> {
        if self.process.stopping.is_cancelled() {
            return None;
        }
        let checkout = self.informer.check_out(&key)?;
        let (object, mut memory) = (checkout.object.clone(), checkout.memory.clone());
        let kind = C::Object::kind(&());
        let span = tracing::error_span!("pass", %kind, namespace = object.namespace(), object = object.name());
        let pass = Turn { worker: self.clone(), key, limits }.run(checkout);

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
    limits: Rc<LaneLimits>,
}

impl<C: Controller<Object: Stored>, A: Actor<C>> Turn<C, A> {
    async fn run(self, Checkout { object, freshness, mut memory }: Checkout<C>) -> (PassOutcome, MemoryOf<C>) {
        let Worker { process, informer, actor, .. } = &*self.worker;
        let Process { kube, events, leadership, .. } = &**process;
        let ControlledKind { controller, admission, .. } = &*informer.kind;
        let on_write = |written: &C::Object, sent| informer.note_write(written, sent);
        let store = KubeStore { kube, events, leadership, writes: &self.limits.writes, on_write: &on_write };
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

impl<C: Controller, A> Scheduler<TopicOf<C>> for Turn<C, A> {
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
