//! A gateway: it follows the real rules of [`Activity`], as `service/wake.rs` does, and can be killed at any point.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use lizard_controllers::object::Object;
use lizard_crds::{
    Activity, Sandbox,
    names::{ACTIVE_UNTIL_ANNOTATION, phase},
};
use lizard_daemon::time::{Moment, seconds};

use crate::{executor::Process, promises, world::Sim};

/// `--create-wait`.
const LONGEST_WAIT: SignedDuration = seconds(60);
/// Stands in for a watch.
const POLL: SignedDuration = SignedDuration::from_millis(500);

#[derive(Clone)]
pub struct Gateway {
    sim: Sim,
    process: Rc<Process>,
}

/// What a caller does in a sandbox.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub name: &'static str,
    pub duration: SignedDuration,
    /// For how long a process that it has started runs on after the call.
    pub detached: Option<SignedDuration>,
}

impl Gateway {
    pub fn start(sim: &Sim) -> Self {
        let number = sim.world().rng.usize(1_000..);
        Self { sim: sim.clone(), process: Rc::new(Process { number, ..Process::default() }) }
    }

    /// Its calls end with it, and the processes that they have started do not.
    pub fn kill(&self) {
        self.process.crashed.set();
        let mut world = self.sim.world();
        world.tell(format_args!("a gateway is killed"));
        world.audit.serving.calls.retain(|call| call.gateway != self.process.number);
    }

    pub fn send(&self, request: Request) {
        let gateway = self.clone();
        self.sim.spawn_in(&self.process, async move {
            if gateway.call(request).await.is_none() {
                gateway.sim.world().tell(format_args!("a gateway turns down {request:?}"));
            }
        });
    }

    async fn call(&self, request: Request) -> Option<()> {
        let sandbox = self.wake(request.name).await?;
        // The gateway believes one reading of a Sandbox for a second.
        self.sim.sleep_up_to(900).await;
        let (id, end) = (sandbox.status.sandbox_id.as_ref()?, self.sim.now().plus(request.duration));
        {
            let mut world = self.sim.world();
            world.tell(format_args!("a gateway forwards {request:?} to {id}"));
            promises::on_call(&mut world, id, self.process.number, end);
            let inside = world.enter(id).ok()?;
            if let Some(detached) = request.detached
                && sandbox.activity().can_sleep()
            {
                inside.busy_until = inside.busy_until.max(end.plus(detached));
            }
        }
        self.keep_awake(&sandbox, end).await
    }

    /// The Sandbox, once it runs and admits calls.
    async fn wake(&self, name: &str) -> Option<Rc<Object<Sandbox>>> {
        let deadline = self.sim.now().plus(LONGEST_WAIT);
        let mut sandbox = self.read(name).await?;
        while self.sim.now() < deadline {
            let (status, activity, now) = (&sandbox.status, sandbox.activity(), self.sim.now());
            let is_paused = sandbox.spec.as_ref().unwrap().paused == Some(true)
                || (status.pause_time.is_some() && status.sleep_time.is_none());
            if is_paused || sandbox.is_deleting() || status.completion_time.is_some() {
                return None;
            }
            if activity.admits_calls(now) && status.phase.as_deref() == Some(phase::RUNNING) {
                return Some(sandbox);
            }
            sandbox = match activity.renewal(now) {
                Some(_) if self.sim.world().chance(|weather| weather.api_failure) => return None,
                Some(until) => self.write_active_until(&sandbox, until).await?,
                None => {
                    self.sim.sleep(POLL).await;
                    self.read(name).await?
                }
            };
        }
        None
    }

    async fn keep_awake(&self, called: &Object<Sandbox>, end: Timestamp) -> Option<()> {
        self.sim.sleep(seconds(1)).await;
        while self.sim.now() < end {
            let sandbox = self.read(called.name()).await.filter(|sandbox| sandbox.uid() == called.uid())?;
            let activity: Activity = sandbox.activity();
            if !activity.is_asleep()
                && let Some(until) = activity.renewal(self.sim.now())
            {
                self.write_active_until(&sandbox, until).await?;
            }
            self.sim.sleep(POLL).await;
        }
        Some(())
    }

    async fn read(&self, name: &str) -> Option<Rc<Object<Sandbox>>> {
        self.sim.sleep_up_to(30).await;
        let sandbox = self.sim.world().get::<Sandbox>(name);
        self.sim.sleep_up_to(30).await;
        sandbox
    }

    /// A merge patch with the UID and no `resourceVersion`, whose reply is the object as it then is.
    async fn write_active_until(&self, sandbox: &Object<Sandbox>, until: Timestamp) -> Option<Rc<Object<Sandbox>>> {
        self.sim.sleep_up_to(30).await;
        let written = {
            let mut world = self.sim.world();
            world.get::<Sandbox>(sandbox.name()).filter(|current| current.uid() == sandbox.uid())?;
            world.tell(format_args!("a gateway has {} active until {until}", sandbox.name()));
            world.change::<Sandbox>(sandbox.name(), |object| {
                object.annotate(ACTIVE_UNTIL_ANNOTATION, &until.to_string())
            });
            world.get::<Sandbox>(sandbox.name())
        };
        self.sim.sleep_up_to(30).await;
        written
    }
}
