//! A virtual clock, and the tasks that take turns on it. Their order follows from what they do, so a run can be repeated.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use futures::{FutureExt, future::LocalBoxFuture};
use jiff::{SignedDuration, Timestamp};
use lizard_daemon::{latch::Latch, time::Moment};
use lizard_runtime::Clock;
use parking_lot::Mutex;

/// When a timer is due, and a number that orders those that are due at once.
type TimerId = (Timestamp, u64);

#[derive(Clone)]
pub struct VirtualClock(Arc<Mutex<Timers>>);

struct Timers {
    now: Timestamp,
    rng: fastrand::Rng,
    waiting: BTreeMap<TimerId, Waker>,
    count: u64,
}

impl Timers {
    fn add(&mut self, due: Timestamp, waker: Waker) -> TimerId {
        self.count += 1;
        let id = (due.max(self.now), self.count);
        self.waiting.insert(id, waker);
        id
    }
}

impl VirtualClock {
    /// Lets every other task that is due by then have its turn, even if the time has come already.
    pub fn sleep_until(&self, due: Timestamp) -> Sleep {
        Sleep { clock: self.clone(), due, timer: None }
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        self.0.lock().now
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        self.sleep_until(self.now().plus(SignedDuration::try_from(duration).unwrap())).boxed_local()
    }

    fn random(&self) -> u128 {
        self.0.lock().rng.u128(..)
    }
}

pub struct Sleep {
    clock: VirtualClock,
    due: Timestamp,
    timer: Option<TimerId>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        match self.timer {
            Some(timer) if self.clock.0.lock().waiting.contains_key(&timer) => Poll::Pending,
            Some(_) => Poll::Ready(()),
            None => {
                let timer = self.clock.0.lock().add(self.due, context.waker().clone());
                self.timer = Some(timer);
                Poll::Pending
            }
        }
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(timer) = self.timer {
            self.clock.0.lock().waiting.remove(&timer);
        }
    }
}

/// A group of tasks that freeze and crash together.
#[derive(Default)]
pub struct Process {
    pub number: usize,
    pub frozen_until: Cell<Timestamp>,
    pub crashed: Latch,
}

pub struct Task {
    id: usize,
    process: Option<Rc<Process>>,
    future: LocalBoxFuture<'static, ()>,
    waker: Waker,
}

/// The ids of the tasks that have been woken.
type ReadyQueue = Arc<Mutex<VecDeque<usize>>>;

struct TaskWaker {
    id: usize,
    ready: ReadyQueue,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.ready.lock().push_back(self.id);
    }
}

pub struct Executor {
    pub clock: VirtualClock,
    /// By id. One that has ended, or is having its turn, is `None`.
    tasks: RefCell<Vec<Option<Task>>>,
    ready: ReadyQueue,
}

impl Executor {
    pub fn new(now: Timestamp, rng: fastrand::Rng) -> Self {
        let timers = Timers { now, rng, waiting: BTreeMap::new(), count: 0 };
        Self { clock: VirtualClock(Arc::new(Mutex::new(timers))), tasks: RefCell::default(), ready: Arc::default() }
    }

    pub fn spawn(&self, process: Option<Rc<Process>>, future: LocalBoxFuture<'static, ()>) {
        let mut tasks = self.tasks.borrow_mut();
        let id = tasks.len();
        let waker = Waker::from(Arc::new(TaskWaker { id, ready: self.ready.clone() }));
        tasks.push(Some(Task { id, process, future, waker }));
        self.ready.lock().push_back(id);
    }

    /// Moves the clock on to the next task's turn, or else to `end`.
    pub fn next_task(&self, end: Timestamp) -> Option<Task> {
        loop {
            let woken = self.ready.lock().pop_front();
            let Some(id) = woken else {
                self.next_timer(end)?.wake();
                continue;
            };
            let Some(task) = self.tasks.borrow_mut()[id].take() else { continue };
            match &task.process {
                Some(process) if process.crashed.is_set() => {}
                Some(process) if process.frozen_until.get() > self.clock.now() => {
                    self.clock.0.lock().add(process.frozen_until.get(), task.waker.clone());
                    self.tasks.borrow_mut()[id] = Some(task);
                }
                _ => return Some(task),
            }
        }
    }

    fn next_timer(&self, end: Timestamp) -> Option<Waker> {
        let mut timers = self.clock.0.lock();
        let due = timers.waiting.first_key_value().map_or(Timestamp::MAX, |((due, _), _)| *due);
        timers.now = due.min(end);
        if due > end { None } else { timers.waiting.pop_first().map(|(_, waker)| waker) }
    }

    pub fn give_turn(&self, mut task: Task) {
        if task.future.as_mut().poll(&mut Context::from_waker(&task.waker)).is_pending() {
            let id = task.id;
            self.tasks.borrow_mut()[id] = Some(task);
        }
    }

    pub fn drop_tasks(&self) {
        drop(self.tasks.take());
    }
}
