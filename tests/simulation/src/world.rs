//! The whole of one run. One seed decides everything in it.

use std::{
    cell::{RefCell, RefMut},
    fmt::Arguments,
    ops::Deref,
    rc::Rc,
};

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use lizard_controllers::{quota::Spend, settings::Settings, store::StoreError, testing};
use lizard_daemon::time::Moment;

use crate::{
    executor::{Executor, Process, VirtualClock},
    scenario::{Policy, Scenario},
    state::{
        audit::Audit,
        cluster::{Cluster, Watches},
        history::HistoryModel,
        lizard::Lizard,
    },
    weather::Weather,
};

/// No run needs a tenth as many, unless something is in a busy loop.
const MOST_TURNS: u64 = 200_000;

type Errand = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub scenario: Scenario,
    pub now: Timestamp,
    pub rng: fastrand::Rng,
    pub weather: Weather,
    /// Those of the operator's own account.
    pub settings: Settings,
    pub cluster: Cluster,
    pub watches: Watches,
    pub history: HistoryModel,
    /// What the namespace has spent, as its ledger has it.
    pub ledger: Spend,
    pub lizard: Lizard,
    /// What the output store answers, while it does not work.
    pub store_outage: Option<StoreError>,
    pub audit: Audit,
    pub side_effects: usize,
    /// What the task that is running has left for later.
    errands: Vec<(SignedDuration, Errand)>,
    turns: u64,
}

impl World {
    pub fn chance(&mut self, of: impl FnOnce(&Weather) -> f64) -> bool {
        self.rng.f64() < of(&self.weather)
    }

    pub fn up_to(&mut self, millis: i64) -> SignedDuration {
        SignedDuration::from_millis(self.rng.i64(1..=millis))
    }

    pub fn tell(&self, what: Arguments) {
        if self.scenario.tells_story {
            println!("{:9.3} {what}", self.now.duration_since(testing::at(0)).as_secs_f64());
        }
    }

    /// Something that a model does by itself, after a time.
    pub fn later(&mut self, after: SignedDuration, errand: impl FnOnce(&mut Self) + 'static) {
        self.errands.push((after, Box::new(errand)));
    }
}

/// A handle on the world, for tasks.
#[derive(Clone)]
pub struct Sim {
    world: Rc<RefCell<World>>,
    executor: Rc<Executor>,
}

/// The tasks hold the executor and the executor holds the tasks, so they have to be taken apart to be freed.
pub struct SimOwner(Sim);

impl SimOwner {
    pub fn new(scenario: Scenario) -> Self {
        let (mut rng, now) = (fastrand::Rng::with_seed(scenario.seed), testing::at(0));
        let executor = Rc::new(Executor::new(now, rng.fork()));
        let mut weather = Weather::draw(&mut rng);
        if let Policy::TightBudget { .. } = scenario.policy {
            // The promise of a budget assumes one leader at a time.
            (weather.freeze, weather.has_rivals) = (0.0, false);
        }
        let world = World {
            scenario,
            now,
            rng,
            weather,
            settings: testing::settings().general,
            cluster: Cluster::default(),
            watches: Watches::default(),
            history: HistoryModel::default(),
            ledger: Spend::nothing(now),
            lizard: Lizard::default(),
            store_outage: None,
            audit: Audit::default(),
            side_effects: 0,
            errands: Vec::new(),
            turns: 0,
        };
        Self(Sim { world: Rc::new(RefCell::new(world)), executor })
    }
}

impl Drop for SimOwner {
    fn drop(&mut self) {
        self.0.executor.drop_tasks();
    }
}

impl Deref for SimOwner {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.0
    }
}

impl Sim {
    pub fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    pub fn now(&self) -> Timestamp {
        self.world.borrow().now
    }

    pub fn clock(&self) -> &VirtualClock {
        &self.executor.clock
    }

    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) {
        self.executor.spawn(None, future.boxed_local());
    }

    /// Starts a task that freezes and crashes with `process`.
    pub fn spawn_in(&self, process: &Rc<Process>, future: impl Future<Output = ()> + 'static) {
        self.executor.spawn(Some(process.clone()), future.boxed_local());
    }

    pub fn crash(&self, process: &Process) {
        process.crashed.set();
        let mut world = self.world();
        world.audit.has_crashed = true;
        world.tell(format_args!("replica {} crashes", process.number));
    }

    pub async fn sleep(&self, duration: SignedDuration) {
        self.clock().sleep_until(self.now().plus(duration)).await;
    }

    pub async fn sleep_up_to(&self, millis: i64) {
        let duration = self.world().up_to(millis);
        self.sleep(duration).await;
    }

    /// Stops at the first broken promise.
    pub fn run_for(&self, duration: SignedDuration) -> Result<(), String> {
        let end = self.now().plus(duration);
        self.schedule_errands();
        while let Some(task) = self.executor.next_task(end) {
            self.world().now = lizard_runtime::Clock::now(self.clock());
            self.executor.give_turn(task);
            self.schedule_errands();

            let mut world = self.world();
            world.turns += 1;
            if world.turns > MOST_TURNS {
                return Err("4: something is in a busy loop".into());
            }
            if let Some(broken) = world.audit.broken.take() {
                return Err(broken);
            }
        }
        self.world().now = end;
        Ok(())
    }

    fn schedule_errands(&self) {
        let errands = std::mem::take(&mut self.world().errands);
        for (after, errand) in errands {
            let sim = self.clone();
            self.spawn(async move {
                sim.sleep(after).await;
                errand(&mut sim.world());
            });
        }
    }
}
