//! One operator process. It carries plans out as the runner does, and may crash after any side effect.

use std::{cell::{Cell, RefCell}, collections::BTreeMap, rc::Rc};

use jiff::Timestamp;
use lizard_client::Error;
use lizard_controllers::{remote::{Call, CircuitBreaker, Inventory}, quota::{NamespaceQuota, QueuePosition, Wait}, admission::LizardAction, object::{Failure, Object, Verdict}, kinds::common::KindPlan, sweeper::{OrphanPolicy, SweepRules, Ruling, Suspects}, testing::at};
use lizard_crds::{ExposedPort, Sandbox, SandboxSnapshot, Volume};
use lizard_daemon::{cluster::Scope, time::{Moment, seconds}};
use lizard_runtime::{ReservationOutcome, Attempt, FinalizerAndIntent};

use super::{admission, cluster::{self, Cluster, Name}, kinds::{self, Simulated}, lizard, world::{Sim, World}};

pub struct Replica {
    pub number: usize,
    /// `Timestamp::MAX` once it has crashed.
    pub frozen_until: Cell<Timestamp>,
    pub cache: RefCell<Cluster>,
    pub inventory: RefCell<Inventory>,
    pub books: RefCell<NamespaceQuota>,
    pub is_listing: Cell<bool>,
    pub is_listing_snapshots: Cell<bool>,
    gate: RefCell<CircuitBreaker>,
    agenda: RefCell<BTreeMap<Name, Turn>>,
}

#[derive(Clone, Copy, Default)]
struct Turn {
    due: Option<Timestamp>,
    is_running: bool,
}

/// A replica in its world.
#[derive(Clone)]
pub struct Actor {
    pub sim: Sim,
    pub replica: Rc<Replica>,
}

pub fn start(sim: &Sim) {
    let mut world = sim.world();
    let replica = Rc::new(Replica {
        number: world.rng.usize(100..1000),
        frozen_until: Cell::new(world.now),
        cache: RefCell::new(world.cluster.clone()),
        inventory: RefCell::new(Inventory::new(world.settings.create_window)),
        books: RefCell::new(admission::books(&world)),
        is_listing: Cell::new(false),
        is_listing_snapshots: Cell::new(false),
        gate: RefCell::default(),
        agenda: RefCell::default(),
    });
    world.begin_term();
    world.replicas.push(replica.clone());
    world.tell(format_args!("replica {} starts", replica.number));
    drop(world);
    sim.spawn(Some(&replica), seconds(0), Actor { sim: sim.clone(), replica: replica.clone() }.resync());
}

pub fn crash(sim: &Sim, replica: &Rc<Replica>) {
    replica.frozen_until.set(Timestamp::MAX);
    sim.world().audit.has_crashed = true;
    sim.world().replicas.retain(|other| !Rc::ptr_eq(other, replica));
    sim.world().tell(format_args!("replica {} crashes", replica.number));
    let (downtime, later) = (sim.world().up_to(20_000), sim.clone());
    sim.spawn(None, downtime, async move {
        if later.world().replicas.is_empty() {
            start(&later);
        }
    });
}

/// Ends the time of two leaders. One that has crashed is on its way back already.
pub fn keep_one(sim: &Sim) {
    let rivals: Vec<_> = sim.world().replicas.iter().skip(1).cloned().collect();
    rivals.iter().for_each(|rival| crash(sim, rival));
}

/// Any change wakes every object. That the real subscriptions miss none is for the end-to-end tests to show.
pub fn wake_all(sim: &Sim, replica: &Rc<Replica>) {
    let actor = Actor { sim: sim.clone(), replica: replica.clone() };
    // An object that has gone has no pass in which to leave the queue.
    let is_cached = |uid: &str| replica.cache.borrow().has_uid(uid);
    let gone: Vec<_> = replica.books.borrow().queue.places().filter(|it| !is_cached(&it.uid)).cloned().collect();
    for place in &gone {
        replica.books.borrow_mut().queue.leave(place);
    }
    actor.wake_kind::<Sandbox>();
    actor.wake_kind::<Volume>();
    actor.wake_kind::<ExposedPort>();
    actor.wake_kind::<SandboxSnapshot>();
}

/// Why a pass cannot go on from the object that it has.
pub enum Interruption {
    Stale,
    Over,
    Failed,
}

impl Actor {
    fn wake_kind<K: Simulated>(&self) {
        let names: Vec<Name> = K::table(&mut self.replica.cache.borrow_mut()).objects.keys().copied().collect();
        names.into_iter().for_each(|name| self.schedule::<K>(name, self.sim.now()));
    }

    /// One timer for each object, the earliest winning, and never two passes at once.
    fn schedule<K: Simulated>(&self, name: Name, time: Timestamp) {
        let time = time.max(self.sim.now());
        let mut agenda = self.replica.agenda.borrow_mut();
        let turn = agenda.entry(name).or_default();
        if turn.due.is_some_and(|due| due <= time) {
            return;
        }
        turn.due = Some(time);
        if turn.is_running {
            return;
        }
        let actor = self.clone();
        self.sim.spawn(Some(&self.replica), time.duration_since(self.sim.now()), async move {
            let replace = |turn| actor.replica.agenda.borrow_mut().insert(name, turn).unwrap_or_default();
            let turn = actor.replica.agenda.borrow()[name];
            if turn.due == Some(time) && !turn.is_running {
                replace(Turn { due: None, is_running: true });
                let wake_at = actor.pass::<K>(name).await;
                replace(Turn::default())
                    .due
                    .into_iter()
                    .chain(wake_at)
                    .for_each(|time| actor.schedule::<K>(name, time));
            }
        });
    }

    async fn pass<K: Simulated>(&self, name: Name) -> Option<Timestamp> {
        let object = K::table(&mut self.replica.cache.borrow_mut()).objects.get(name).cloned()?;
        let mut pass = Pass {
            actor: self,
            name,
            object,
            is_fresh: false,
            notes: K::Notes::default(),
            began: self.sim.now(),
            is_queued: false,
        };
        if self.sim.world().settings.rules.govern() {
            self.count();
        }
        for _ in 0..48 {
            if self.sim.world().ledger.is_some() {
                self.count();
            }
            let plan = K::plan(&pass);
            let wake_at = plan.wake_at;
            let turn = match pass.carry_out(plan).await {
                Err(Interruption::Stale) => pass.read_again().await.map(|()| true),
                other => other,
            };
            match turn {
                Ok(true) => {}
                Ok(false) => return wake_at,
                Err(Interruption::Over) => return None,
                Err(_) => break,
            }
        }
        let backoff = self.sim.world().up_to(8_000);
        Some(self.sim.now().plus(backoff))
    }

    /// A call to Lizard, through the real gate. The inner result is Lizard's answer.
    pub async fn call<T: 'static>(
        &self,
        call: Call,
        effect: impl FnOnce(&mut World) -> Result<T, Error> + 'static,
    ) -> Result<Result<T, (Error, Failure)>, Failure> {
        let entry = self.replica.gate.borrow_mut().enter(call, self.sim.now())?;
        let answer = lizard::send(&self.sim, effect).await;
        if !matches!(entry.call, Call::Resync) {
            self.survive().await;
        }
        let (mut gate, now) = (self.replica.gate.borrow_mut(), self.sim.now());
        gate.leave(&entry, Some(answer.as_ref().map(drop)), now);
        Ok(answer.map_err(|error| (error.clone(), gate.failure(&entry.call, &error, now))))
    }

    /// Follows every side effect, before its result is looked at. It may never return.
    async fn survive(&self) {
        let (crashes, freezes) = {
            let mut world = self.sim.world();
            world.side_effects += 1;
            (
                world.chance(|it| it.crash) || world.run.crash_after == Some(world.side_effects - 1),
                world.chance(|it| it.freeze),
            )
        };
        if crashes {
            crash(&self.sim, &self.replica);
        } else if freezes {
            let mut world = self.sim.world();
            world.audit.has_frozen = true;
            world.tell(format_args!("replica {} freezes", self.replica.number));
            self.replica.frozen_until.set(world.now.plus(world.up_to(150_000)));
        }
        self.sim.sleep(seconds(0)).await;
    }

    async fn resync(self) {
        let settings = self.sim.world().settings.clone();
        let (cluster_id, scopes) = (settings.cluster_id.clone(), vec![Scope::Cluster]);
        let rules = SweepRules { policy: OrphanPolicy::Delete, grace: seconds(150), cluster_id, cluster_created: at(0), scopes };
        let (mut suspects, mut has_started) = (Suspects::default(), false);
        loop {
            let _ = kinds::list_volumes(&self, Call::Resync).await;
            if settings.rules.govern() || !self.replica.cache.borrow().snapshots.objects.is_empty() {
                let _ = kinds::list_snapshots(&self, Call::Resync).await;
            }
            let searched = kinds::search(&self, Call::Resync).await;
            if !std::mem::replace(&mut has_started, true) || settings.rules.govern() {
                wake_all(&self.sim, &self.replica);
            }
            let bound: Vec<_> = self
                .replica
                .cache
                .borrow()
                .sandboxes
                .objects
                .values()
                .filter_map(|it| it.bound_id(&settings))
                .collect();
            suspects.remember(&self.replica.inventory.borrow(), |id| bound.iter().any(|it| it == id));
            let unclaimed = rules.candidates(&self.replica.inventory.borrow(), |id, tags| {
                searched.is_err() || kinds::is_claimed(&self.replica.cache.borrow(), &settings, id, tags)
            });
            let provenance = || self.sim.world().settings.provenance.clone();
            if searched.is_ok() {
                let found = suspects.survey(&provenance(), &unclaimed, settings.deadline_horizon, self.sim.now());
                self.sim.world().set_survey(found);
            }
            for candidate in suspects.due(&rules, &provenance(), unclaimed, self.sim.now()) {
                let sweeper = self.sim.world().run.planners.sweeper;
                let known = sweeper(&provenance(), &candidate.tags.nonce);
                let is_claimed =
                    kinds::is_claimed(&self.sim.world().cluster, &settings, &candidate.id, &candidate.tags);
                if suspects.rule(&rules, &known, &candidate, is_claimed, self.sim.now()) == Ruling::Delete {
                    self.sim.world().tell(format_args!("replica {} sweeps {}", self.replica.number, candidate.id));
                    let _ = kinds::delete_sandbox(&self, &candidate.id).await;
                }
            }
            self.sim.sleep(seconds(30)).await;
        }
    }
}

pub struct Pass<'a, K: Simulated> {
    pub actor: &'a Actor,
    name: Name,
    pub object: Rc<Object<K>>,
    is_fresh: bool,
    pub notes: K::Notes,
    pub began: Timestamp,
    is_queued: bool,
}

impl<K: Simulated> Drop for Pass<'_, K> {
    fn drop(&mut self) {
        if !self.is_queued {
            self.actor.replica.books.borrow_mut().queue.leave(&QueuePosition::of(&self.object));
        }
    }
}

impl<K: Simulated> Pass<'_, K> {
    /// Says whether there is more to plan.
    async fn carry_out(&mut self, plan: Plan<K>) -> Result<bool, Interruption> {
        let mut changed = self.write(plan.verdict.as_ref(), None).await?;
        let Some(attempt) = plan.attempt else {
            changed |= self.write(None, plan.metadata.as_ref()).await?;
            return Ok(changed);
        };

        let (actor, place) = (self.actor, QueuePosition::of(&self.object));
        let Some(claim) = &attempt.claim else { return self.attempt(&attempt, plan.metadata, &mut false).await };
        if let Err(wait) = actor.reserve(place.clone(), claim, attempt.action.call()) {
            if let Wait::For(cause) = wait {
                let (verdict, _) = attempt.aftermath(&Failure { cause, may_have_happened: false, retry_at: None });
                self.write(verdict.as_ref(), None).await?;
            }
            self.is_queued = true;
            return Ok(false);
        }
        let mut is_used = false;
        let outcome = self.attempt(&attempt, plan.metadata, &mut is_used).await;
        actor.replica.books.borrow_mut().settle(&place, claim, if is_used { ReservationOutcome::Used } else { ReservationOutcome::Unused });
        outcome
    }

    /// `is_used` tells whether the action may have had an effect.
    async fn attempt(
        &mut self,
        attempt: &Attempt<K>,
        metadata: Option<FinalizerAndIntent>,
        is_used: &mut bool,
    ) -> Result<bool, Interruption> {
        let (sim, replica) = (&self.actor.sim, &self.actor.replica);
        let held = replica.gate.borrow().hold(&attempt.action.call(), sim.now());
        let (failure, was_marked) = match held {
            Some(hold) => (Failure::from(hold), false),
            None if attempt.needs_fresh_object && !self.is_fresh => return Err(Interruption::Stale),
            None => {
                self.write(None, metadata.as_ref()).await?;
                sim.world().tell(format_args!(
                    "replica {} for {}: {:.90}",
                    replica.number,
                    self.name,
                    Brief(&attempt.action)
                ));
                (self.is_fresh, *is_used) = (false, true);
                K::audit_notes(self);
                match K::act(self, attempt.action.clone()).await {
                    Ok(()) => return self.write(None, attempt.then.as_ref()).await.map(|_| true),
                    Err(failure) => (failure, true),
                }
            }
        };
        *is_used &= failure.may_have_happened;
        sim.world().tell(format_args!("replica {} for {}: {}", replica.number, self.name, failure.cause.message));
        let ((verdict, undo), planned) = (attempt.aftermath(&failure), self.object.clone());
        loop {
            let is_current = self.object.generation() == planned.generation() && self.object.status == planned.status;
            let undo = undo.as_ref().filter(|_| was_marked && self.object.finalizer_and_intent() == planned.finalizer_and_intent());
            let written = self.write(verdict.as_ref().filter(|_| is_current), None).await;
            match if written.is_ok() { self.write(None, undo).await } else { written } {
                Err(Interruption::Stale) => self.read_again().await?,
                Ok(_) => return Err(Interruption::Failed),
                other => return other,
            }
        }
    }

    /// Writes the status or the marks under the version that the pass has, and says whether that changed anything.
    async fn write(
        &mut self,
        verdict: Option<&Verdict<K::Status>>,
        metadata: Option<&FinalizerAndIntent>,
    ) -> Result<bool, Interruption> {
        let (sim, old) = (&self.actor.sim, self.object.clone());
        let status =
            verdict.map(|it| it.render(&old.status, old.generation(), sim.now())).filter(|it| *it != old.status);
        let metadata = metadata.filter(|metadata| **metadata != old.finalizer_and_intent());
        if status.is_none() && metadata.is_none() {
            return Ok(false);
        }
        if self.request().await?.resource_version() != old.resource_version() {
            return Err(Interruption::Stale);
        }
        let mut new = Object::clone(&old);
        new.status = status.unwrap_or(new.status);
        metadata.inspect(|metadata| new.set_metadata(metadata));
        let what = verdict.map(|it| (it.state, &it.cause));
        sim.world()
            .tell(format_args!("replica {} writes {}: {what:?} {metadata:?}", self.actor.replica.number, self.name));
        K::audit_notes(self);
        K::audit_write(&mut sim.world(), &old, &new);
        (self.object, self.is_fresh) = (cluster::store(sim, self.name, new), true);

        self.actor.survive().await;
        let is_lost = sim.world().chance(|it| it.api_failure);
        if is_lost {
            return Err(Interruption::Failed);
        }
        if self.object.is_released() { Err(Interruption::Over) } else { Ok(true) }
    }

    async fn read_again(&mut self) -> Result<(), Interruption> {
        let current = self.request().await?;
        if current.generation() != self.object.generation() {
            self.notes = K::Notes::default();
        }
        (self.object, self.is_fresh) = (current, true);
        Ok(())
    }

    /// The object as it is when a request reaches the API server.
    pub async fn request(&self) -> Result<Rc<Object<K>>, Interruption> {
        let sim = &self.actor.sim;
        sim.sleep_up_to(30).await;
        let fails = sim.world().chance(|it| it.api_failure);
        let current = cluster::get::<K>(sim, self.name).filter(|it| it.uid() == self.object.uid());
        if fails { Err(Interruption::Failed) } else { current.ok_or(Interruption::Over) }
    }

    pub fn name(&self) -> Name {
        self.name
    }
}

/// A value's debug form, which honours a precision and costs nothing unless the story is told.
struct Brief<T>(T);

impl<T: std::fmt::Debug> std::fmt::Display for Brief<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{:?}", self.0))
    }
}
