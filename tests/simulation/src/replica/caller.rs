//! A replica's calls to the model of Lizard. Each goes through the real circuit breaker, and into the real inventory.

use std::{rc::Rc, sync::Arc};

use lizard_client::Class;
use lizard_controllers::{
    object::Failure,
    ownership::Bindings,
    remote::{Account, Call, CallError, CallPermit, Inventory, Isolation, Item, RemoteIndex, RemoteSandbox, Tags},
};
use lizard_daemon::time::{Moment, seconds};
use tokio::sync::Mutex;

use crate::{
    executor::Process,
    lizard::{self, Answer},
    promises,
    world::{Sim, World},
};

/// Follows every side effect, before its result is looked at. The process may crash or freeze here.
pub async fn after_side_effect(sim: &Sim, process: &Process) {
    let (crashes, freezes) = {
        let mut world = sim.world();
        let is_chosen = world.scenario.crash_after == Some(world.side_effects);
        world.side_effects += 1;
        (world.chance(|weather| weather.crash) || is_chosen, world.chance(|weather| weather.freeze))
    };
    if crashes {
        sim.crash(process);
    } else if freezes {
        let mut world = sim.world();
        world.audit.has_frozen = true;
        world.tell(format_args!("replica {} freezes", process.number));
        process.frozen_until.set(world.now.plus(world.up_to(150_000)));
    }
    sim.sleep(seconds(0)).await;
}

/// Calls Lizard as one account.
pub struct Caller {
    pub sim: Sim,
    pub process: Rc<Process>,
    pub account: Arc<Account>,
    pub project: &'static str,
    pub bindings: Arc<Bindings>,
    /// For sandboxes, volumes and snapshots. As in the real account, no list of a kind can overtake another.
    pub list_locks: [Mutex<()>; 3],
}

impl Caller {
    pub async fn send<T: 'static>(
        &self,
        permit: CallPermit,
        effect: impl FnOnce(&mut World) -> Answer<T> + 'static,
    ) -> Result<T, Box<CallError>> {
        let request = async {
            let answer = lizard::send(&self.sim, effect).await;
            after_side_effect(&self.sim, &self.process).await;
            answer
        };
        permit.send("call", request).await
    }

    /// A request about one thing, which Lizard finds only in the account's project.
    pub async fn ask<T: 'static>(
        &self,
        permit: CallPermit,
        id: &str,
        effect: impl FnOnce(&mut World, &str) -> Answer<T> + 'static,
    ) -> Result<T, Box<CallError>> {
        *self.sim.world().audit.serving.requests.entry(id.to_owned()).or_default() += 1;
        let (id, project) = (id.to_owned(), self.project);
        let in_project = move |world: &mut World| {
            if world.lizard.is_in(project, &id) { effect(world, &id) } else { lizard::error(Class::NotFound) }
        };
        self.send(permit, in_project).await
    }

    pub async fn read_sandbox(&self, permit: CallPermit, id: &str) -> Result<(), Failure> {
        let answer = self.ask(permit, id, |world, id| Ok(world.machine(id)?.record.clone())).await;
        let answer = answer.map(|record| Some(RemoteSandbox::record(record)));
        self.account.learn(|inventory| &mut inventory.sandboxes, id, answer)
    }

    pub async fn read_volume(&self, permit: CallPermit, id: &str) -> Result<(), Failure> {
        let answer = self.ask(permit, id, |world, id| world.get_volume(id)).await;
        self.account.learn(|inventory| &mut inventory.volumes, id, answer.map(Some))
    }

    pub async fn read_snapshot(&self, permit: CallPermit, id: &str) -> Result<(), Failure> {
        let answer = self.ask(permit, id, |world, id| Ok(world.snapshot(id)?.record.clone())).await;
        self.account.learn(|inventory| &mut inventory.snapshots, id, answer.map(Some))
    }

    /// Makes a read that is not an action's own, if the account admits it. Its failure is of no account.
    pub async fn try_read(&self, read: impl AsyncFnOnce(CallPermit) -> Result<(), Failure>) {
        if let Ok(permit) = self.account.admit(Call::Upkeep) {
            let _ = read(permit).await;
        }
    }

    pub async fn delete_sandbox(&self, permit: CallPermit, id: &str) -> Result<(), Failure> {
        promises::before_delete(&mut self.sim.world(), id, &self.account.inventory());
        let answer = self.ask(permit, id, |world, id| world.delete_sandbox(id)).await;
        self.account.learn(|inventory| &mut inventory.sandboxes, id, answer.map(|()| None))
    }

    /// As `Account::settle`.
    pub async fn settle<T>(&self, id: &str, answer: Result<T, Box<CallError>>) -> Result<Option<T>, Failure> {
        let refusal = match answer {
            Ok(value) => return Ok(Some(value)),
            Err(refusal) => refusal,
        };
        if refusal.error.class == Class::Busy {
            self.try_read(async |permit| self.read_sandbox(permit, id).await).await;
        }
        self.account.learn(|inventory| &mut inventory.sandboxes, id, Err(refusal)).map(|()| None)
    }

    /// As `Account::search_sandboxes`.
    pub async fn search_sandboxes(&self, call: Call) -> Result<(), Failure> {
        let _only_list = self.list_locks[0].lock().await;
        let began = self.sim.now();
        let rows = |world: &World, project| world.list_sandboxes(project).into_iter().map(RemoteSandbox::row).collect();
        self.list(call, |inventory| &mut inventory.sandboxes, rows).await?;

        let is_bound = |id: &str| self.bindings.has(id);
        let unread: Vec<String> = self.account.inventory().unread(is_bound).map(|row| row.id().to_owned()).collect();
        for id in &unread {
            self.try_read(async |permit| self.read_sandbox(permit, id).await).await;
            let nonce =
                self.account.inventory().sandboxes.trace(id).and_then(|trace| trace.item.key().map(str::to_owned));
            self.account.announce(nonce);
        }
        let nonces = self.account.inventory().tag_listed_forks(|id| self.fork_tags(id));
        self.account.announce(nonces);
        self.account.inventory().finish_search(began, is_bound);
        Ok(())
    }

    pub fn fork_tags(&self, id: &str) -> Option<Tags> {
        self.sim.world().history.history.forks.tags(id)
    }

    pub async fn list_volumes(&self, call: Call) -> Result<(), Failure> {
        let _only_list = self.list_locks[1].lock().await;
        self.list(call, |inventory| &mut inventory.volumes, |world, project| world.list_volumes(project)).await
    }

    pub async fn list_snapshots(&self, call: Call) -> Result<(), Failure> {
        let _only_list = self.list_locks[2].lock().await;
        self.list(call, |inventory| &mut inventory.snapshots, |world, project| world.list_snapshots(project)).await
    }

    async fn list<T: Item + 'static>(
        &self,
        call: Call,
        index: fn(&mut Inventory) -> &mut RemoteIndex<T>,
        rows: fn(&World, &'static str) -> Vec<T>,
    ) -> Result<(), Failure> {
        let (project, began) = (self.project, self.sim.now());
        let effect = move |world: &mut World| Ok(rows(world, project));
        let permit = self.account.admit(call.clone())?;
        // The periodic lists are most calls of a run, and a crash after each would only crowd out those that matter.
        let rows = if call == Call::Resync {
            permit.send("call", lizard::send(&self.sim, effect)).await?
        } else {
            self.send(permit, effect).await?
        };
        let news = index(&mut self.account.inventory()).take_list(rows, began, self.sim.now());
        self.account.announce(news);
        Ok(())
    }

    /// No simulated project has environments.
    pub fn learn_environments(&self) {
        self.account.learn_isolation(Isolation::NotNeeded, self.sim.now());
    }
}
