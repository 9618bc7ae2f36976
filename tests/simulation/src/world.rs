//! The virtual clock, and the tasks that take turns on it. One generator decides everything, so a seed is a whole run.

use std::{cell::{RefCell, RefMut}, collections::BTreeMap, fmt::Arguments, pin::Pin, rc::Rc, task::{Context, Poll, Waker}};

use jiff::{SignedDuration, Timestamp};
use lizard_controllers::{quota::Spend, settings::Settings, testing};
use lizard_daemon::time::Moment;

use super::{Run, admission, cluster::Cluster, lizard::Lizard, promises::Audit, replica::Replica, two_clusters::Deeds};

/// No run needs a tenth as many, unless something is in a busy loop.
const MOST_TURNS: u64 = 200_000;

/// The chance of each fault. Each run draws its own, so that some have only a few kinds, and have them often.
#[derive(Clone, Copy)]
pub struct Weather {
    pub crash: f64,
    pub freeze: f64,
    pub stale_cache: f64,
    pub api_failure: f64,
    pub lizard_failure: f64,
    pub lost_reply: f64,
    pub slow_request: f64,
    pub lag: f64,
    pub ignored_limits: f64,
    /// Of a pause or a resume: this one, or every one of a sandbox.
    pub power_failure: f64,
    /// Of a step, or of the building of a snapshot.
    pub step_failure: f64,
    pub has_rivals: bool,
}

impl Weather {
    pub const CALM: Self = Self::from([0.0; 11], false);

    const fn from(chances: [f64; 11], has_rivals: bool) -> Self {
        let [
            crash,
            freeze,
            stale_cache,
            api_failure,
            lizard_failure,
            lost_reply,
            slow_request,
            lag,
            ignored_limits,
            power_failure,
            step_failure,
        ] = chances;
        Self {
            crash,
            freeze,
            stale_cache,
            api_failure,
            lizard_failure,
            lost_reply,
            slow_request,
            lag,
            ignored_limits,
            power_failure,
            step_failure,
            has_rivals,
        }
    }

    fn draw(rng: &mut fastrand::Rng) -> Self {
        let most = [0.15, 0.01, 0.4, 0.15, 0.4, 0.5, 0.3, 1.0, 0.5, 0.6, 0.5];
        Self::from(most.map(|most| if rng.bool() { most * rng.f64() } else { 0.0 }), rng.bool())
    }
}

struct Task {
    /// It dies and freezes with this replica.
    owner: Option<Rc<Replica>>,
    future: Pin<Box<dyn Future<Output = ()>>>,
}

type Errand = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub run: Run,
    pub now: Timestamp,
    pub rng: fastrand::Rng,
    pub weather: Weather,
    pub settings: Rc<Settings>,
    pub cluster: Cluster,
    pub lizard: Lizard,
    /// Present in the runs that have a budget.
    pub ledger: Option<Spend>,
    pub replicas: Vec<Rc<Replica>>,
    pub audit: Audit,
    pub deeds: Deeds,
    pub side_effects: usize,
    tasks: BTreeMap<(Timestamp, u64), Task>,
    /// What the task that is running has left for later.
    errands: Vec<(SignedDuration, Errand)>,
    turns: u64,
    /// When the task that is running wants its next turn.
    resume_at: Timestamp,
}

impl World {
    pub fn chance(&mut self, of: impl FnOnce(&Weather) -> f64) -> bool {
        self.rng.f64() < of(&self.weather)
    }

    pub fn up_to(&mut self, millis: i64) -> SignedDuration {
        SignedDuration::from_millis(self.rng.i64(1..=millis))
    }

    pub fn tell(&self, what: Arguments) {
        if self.run.tell_story {
            println!("{:9.3} {what}", self.now.duration_since(testing::at(0)).as_secs_f64());
        }
    }

    /// Something that a model does by itself, after a time.
    pub fn later(&mut self, after: SignedDuration, errand: impl FnOnce(&mut Self) + 'static) {
        self.errands.push((after, Box::new(errand)));
    }

    fn enqueue(&mut self, at: Timestamp, task: Task) {
        self.turns += 1;
        self.tasks.insert((at.max(self.now), self.turns), task);
    }
}

#[derive(Clone)]
pub struct Sim(Rc<RefCell<World>>);

/// The tasks hold the world and the world holds the tasks, so it has to be taken apart to be freed.
pub struct Owner(Sim);

impl Drop for Owner {
    fn drop(&mut self) {
        let tasks = std::mem::take(&mut self.0.world().tasks);
        drop(tasks);
    }
}

impl std::ops::Deref for Owner {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.0
    }
}

impl Sim {
    #[allow(clippy::new_ret_no_self, reason = "the owner derefs to a Sim")]
    pub fn new(run: Run) -> Owner {
        let mut rng = fastrand::Rng::with_seed(run.seed);
        Owner(Self(Rc::new(RefCell::new(World {
            run,
            now: testing::at(0),
            weather: Weather::draw(&mut rng),
            rng,
            settings: Rc::new(Settings { rules: admission::rules(run.seed), ..testing::settings() }),
            cluster: Cluster::default(),
            lizard: Lizard::default(),
            ledger: None,
            replicas: Vec::new(),
            audit: Audit::default(),
            deeds: Deeds::default(),
            side_effects: 0,
            tasks: BTreeMap::new(),
            errands: Vec::new(),
            turns: 0,
            resume_at: testing::at(0),
        }))))
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.0.borrow_mut()
    }

    pub fn now(&self) -> Timestamp {
        self.0.borrow().now
    }

    pub fn spawn(
        &self,
        owner: Option<&Rc<Replica>>,
        after: SignedDuration,
        future: impl Future<Output = ()> + 'static,
    ) {
        let at = self.now().plus(after);
        self.world().enqueue(at, Task { owner: owner.cloned(), future: Box::pin(future) });
    }

    /// Lets every other task that is due meanwhile have its turn.
    pub async fn sleep(&self, duration: SignedDuration) {
        let mut has_slept = false;
        self.world().resume_at = self.now().plus(duration);
        std::future::poll_fn(|_| if std::mem::replace(&mut has_slept, true) { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }

    pub async fn sleep_up_to(&self, millis: i64) {
        let duration = self.world().up_to(millis);
        self.sleep(duration).await;
    }

    /// Stops at the first broken promise.
    pub fn run_for(&self, duration: SignedDuration) -> Result<(), String> {
        let end = self.now().plus(duration);
        while let Some(mut task) = self.next_task(end) {
            if task.future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                let at = self.world().resume_at;
                self.world().enqueue(at, task);
            }
            let errands = std::mem::take(&mut self.world().errands);
            for (after, errand) in errands {
                let sim = self.clone();
                self.spawn(None, after, async move { errand(&mut sim.world()) });
            }
            let mut world = self.world();
            if world.turns > MOST_TURNS {
                return Err("4: something is in a busy loop".into());
            }
            world.audit.broken.take().map_or(Ok(()), Err)?;
        }
        self.world().now = end;
        Ok(())
    }

    fn next_task(&self, end: Timestamp) -> Option<Task> {
        let mut world = self.world();
        loop {
            let ((at, _), task) = world.tasks.first_entry().filter(|first| first.key().0 <= end)?.remove_entry();
            world.now = at;
            match task.owner.as_ref().map(|owner| owner.frozen_until.get()) {
                Some(thaw) if thaw == Timestamp::MAX => {}
                Some(thaw) if thaw > at => world.enqueue(thaw, task),
                _ => return Some(task),
            }
        }
    }
}
