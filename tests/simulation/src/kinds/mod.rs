//! Each kind's real planner, and its actions as requests to the models.

mod sandbox;
mod snapshot;

use std::rc::Rc;

use lizard_client::Error;
use lizard_crds::{ExposedPort, Reason, Volume};

pub use self::snapshot::list_snapshots;
use lizard_controllers::{remote::{Call, Inventory, Item, RemoteSandbox, RemoteIndex, Tags}, kinds::{port::{self, Peers, SecretState, Target}, common::{KindPlan, Occasion}, volume}, admission::LizardAction as _, object::{Cause, Failure, Kind, Object}, settings::Settings};
use lizard_daemon::time::seconds;

use super::{cluster::{Cluster, Table}, promises, replica::{Actor, Pass, wake_all}, world::World};

type Acted = Result<(), Failure>;

pub trait Simulated: Kind {
    type Notes: Default;
    fn table(cluster: &mut Cluster) -> &mut Table<Self>;
    fn plan(pass: &Pass<Self>) -> Plan<Self>;
    async fn act(pass: &mut Pass<'_, Self>, action: Self::Action) -> Acted;
    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>);
    /// The pass writes or acts, and so has lived to use what it has found out.
    fn audit_notes(_: &Pass<Self>) {}
}

impl Simulated for Volume {
    type Notes = ();

    fn table(cluster: &mut Cluster) -> &mut Table<Self> {
        &mut cluster.volumes
    }

    fn plan(pass: &Pass<Self>) -> Plan<Self> {
        let (world, replica) = (pass.actor.sim.world(), &pass.actor.replica);
        let (cache, inventory) = (replica.cache.borrow(), replica.inventory.borrow());
        let mut users: Vec<_> = cache.sandboxes.objects.values().collect();
        users.retain(|it| it.uses_volume(pass.name(), &world.settings));
        let observed =
            volume::Observed::gather(&pass.object, &world.settings, &inventory, &users, pass.began, world.now);
        (world.run.planners.volume)(observed)
    }

    async fn act(pass: &mut Pass<'_, Self>, action: volume::Action) -> Acted {
        let (actor, call) = (pass.actor, action.call());
        match action {
            volume::Action::Create(new) => {
                promises::before_volume_create(&mut actor.sim.world(), &pass.object);
                let made = actor.call(call, move |world| world.create_volume(&new)).await?.map_err(|it| it.1)?;
                actor.replica.inventory.borrow_mut().volumes.heard(made, actor.sim.now());
                Ok(())
            }
            volume::Action::Look => list_volumes(actor, Call::Upkeep).await,
            volume::Action::Get(id) => read_volume(actor, &id).await,
            volume::Action::Resize { id, size_gb } => {
                ask(actor, call, |it| &mut it.volumes, &id, move |world, id| world.resize_volume(id, size_gb).map(Some))
                    .await
            }
            volume::Action::Delete(id) => {
                actor.sim.world().note_deletion(&id);
                promises::before_volume_delete(&mut actor.sim.world(), &pass.object, &id);
                let deleted =
                    ask(actor, call, |it| &mut it.volumes, &id, |world, id| world.delete_volume(id).map(|()| None))
                        .await;
                if deleted.is_err() {
                    let _ = read_volume(actor, &id).await;
                }
                deleted
            }
        }
    }

    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>) {
        promises::on_volume_write(world, old, new);
    }
}

impl Simulated for ExposedPort {
    /// The Secret as it was read, and whether the port was published.
    type Notes = (Option<SecretState>, bool);

    fn table(cluster: &mut Cluster) -> &mut Table<Self> {
        &mut cluster.ports
    }

    fn plan(pass: &Pass<Self>) -> Plan<Self> {
        let (world, replica, object) = (pass.actor.sim.world(), &pass.actor.replica, &*pass.object);
        let cache = replica.cache.borrow();
        let sandbox = object.sandbox_name().and_then(|name| cache.sandboxes.objects.get(name)).map(Rc::as_ref);
        let target = Target::of(sandbox, &world.settings, &replica.inventory.borrow());
        let peers: Vec<_> = cache.ports.objects.values().filter(|other| object.names_same_port(other)).collect();
        let (secret, has_published) = pass.notes.clone();
        (world.run.planners.port)(port::Observed {
            object,
            target,
            peers: Peers::of(object, &peers),
            secret,
            has_published,
            obstacle: None,
        })
    }

    async fn act(pass: &mut Pass<'_, Self>, action: port::Action) -> Acted {
        let (actor, owner) = (pass.actor, pass.object.uid().to_owned());
        match action {
            port::Action::ReadSecret(_) => {}
            port::Action::DeleteSecret(_) => drop(actor.sim.world().cluster.secrets.remove(&owner)),
            port::Action::Publish { sandbox_id, port, .. } => {
                set_port(actor, &sandbox_id, port, true).await?;
                pass.request().await.map_err(|_| cluster_failure())?;
                let secret = SecretState::Intact {
                    url: format!("https://{sandbox_id}"),
                    hostname: sandbox_id.clone(),
                    sandbox_id,
                };
                actor.sim.world().cluster.secrets.insert(owner.clone(), secret);
                pass.notes.1 = true;
            }
            port::Action::Close { sandbox_id, port } => {
                promises::before_close(&mut actor.sim.world());
                set_port(actor, &sandbox_id, port, false).await?;
            }
        }
        pass.notes.0 = Some(actor.sim.world().cluster.secrets.get(&owner).cloned().unwrap_or(SecretState::Missing));
        Ok(())
    }

    fn audit_write(world: &mut World, _: &Object<Self>, new: &Object<Self>) {
        promises::on_write(world, new);
    }
}

async fn set_port(actor: &Actor, id: &str, port: u16, is_open: bool) -> Acted {
    let (id, order) = (id.to_owned(), actor.sim.world().audit.port_request_sent());
    let effect = move |world: &mut World| {
        world.audit.port_request_arrived(order);
        world.enter(&id)?;
        let ports = &mut world.machine(&id)?.ports;
        ports.retain(|other| *other != port);
        ports.extend(is_open.then_some(port));
        Ok(())
    };
    actor.call(Call::Upkeep, effect).await?.map_err(|it| it.1)
}

fn occasion(world: &mut World, began: jiff::Timestamp) -> Occasion {
    Occasion { now: world.now, began, nonce: world.rng.u128(..1 << 16) << 112 | world.rng.u128(..1 << 32) }
}

fn cluster_failure() -> Failure {
    Failure { cause: Cause::new(Reason::KubernetesError, "a fault"), may_have_happened: false, retry_at: None }
}

/// A request about one thing, whose answer the inventory takes in.
async fn ask<T: Item + 'static>(
    actor: &Actor,
    call: Call,
    stock: fn(&mut Inventory) -> &mut RemoteIndex<T>,
    id: &str,
    effect: impl FnOnce(&mut World, &str) -> Result<Option<T>, Error> + 'static,
) -> Acted {
    let (sent, asked_at) = (id.to_owned(), actor.sim.now());
    let answer = actor.call(call, move |world| effect(world, &sent)).await?;
    let answer = answer.map_err(|(error, failure)| (error.class, failure));
    let at = if answer.is_ok() { actor.sim.now() } else { asked_at };
    stock(&mut actor.replica.inventory.borrow_mut()).learn(id, answer, at)
}

async fn read_sandbox(actor: &Actor, id: &str) -> Acted {
    let get = |world: &mut World, id: &str| Ok(Some(RemoteSandbox::record(world.machine(id)?.record.clone())));
    ask(actor, Call::Upkeep, |it| &mut it.sandboxes, id, get).await
}

pub async fn delete_sandbox(actor: &Actor, id: &str) -> Acted {
    actor.sim.world().note_deletion(id);
    promises::before_delete(&mut actor.sim.world(), id, &actor.replica.inventory.borrow());
    ask(
        actor,
        Call::Delete(id.to_owned()),
        |it| &mut it.sandboxes,
        id,
        |world, id| world.delete_sandbox(id).map(|()| None),
    )
    .await
}

async fn read_volume(actor: &Actor, id: &str) -> Acted {
    ask(actor, Call::Upkeep, |it| &mut it.volumes, id, |world, id| world.get_volume(id).map(Some)).await
}

pub async fn search(actor: &Actor, call: Call) -> Acted {
    let Actor { sim, replica } = actor;
    // As in the real inventory, lists never overlap, so none can overtake another.
    while replica.is_listing.replace(true) {
        sim.sleep(seconds(1)).await;
    }
    let began = sim.now();
    let rows = actor.call(call, |world| Ok(world.list_sandboxes())).await;
    replica.is_listing.set(false);
    let rows = rows?.map_err(|it| it.1)?.into_iter().map(RemoteSandbox::row).collect();
    let news = replica.inventory.borrow_mut().sandboxes.take_list(rows, began, sim.now());

    let settings = sim.world().settings.clone();
    let bound: Vec<_> =
        replica.cache.borrow().sandboxes.objects.values().filter_map(|it| it.bound_id(&settings)).collect();
    let is_bound = |id: &str| bound.iter().any(|it| it == id);
    let unread: Vec<String> = replica.inventory.borrow().unread(is_bound).map(|it| it.id().to_owned()).collect();
    for id in &unread {
        let _ = read_sandbox(actor, id).await;
    }
    replica.inventory.borrow_mut().finish_search(began, is_bound);
    if !news.is_empty() || !unread.is_empty() {
        wake_all(sim, replica);
    }
    Ok(())
}

pub async fn list_volumes(actor: &Actor, call: Call) -> Acted {
    let began = actor.sim.now();
    let rows = actor.call(call, |world| Ok(world.list_volumes())).await?.map_err(|it| it.1)?;
    if !actor.replica.inventory.borrow_mut().volumes.take_list(rows, began, actor.sim.now()).is_empty() {
        wake_all(&actor.sim, &actor.replica);
    }
    Ok(())
}

pub fn is_claimed(cluster: &Cluster, settings: &Settings, id: &str, tags: &Tags) -> bool {
    cluster.sandboxes.objects.get(tags.name.as_str()).is_some_and(|object| object.claims(settings, id, tags))
}
