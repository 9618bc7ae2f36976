//! The SandboxSnapshot planner, and its actions as requests to the models.

use std::rc::Rc;

use lizard_client::Class;
use lizard_controllers::{remote::Call, admission::LizardAction as _, object::Object, kinds::{common::KindPlan, snapshot::{Action, Observed}}};
use lizard_crds::SandboxSnapshot;

use crate::simulation::{cluster::{Cluster, Table}, promises, replica::{Actor, Pass, wake_all}, world::World};
use super::{Acted, Simulated, ask, occasion, read_sandbox};

impl Simulated for SandboxSnapshot {
    type Notes = ();

    fn table(cluster: &mut Cluster) -> &mut Table<Self> {
        &mut cluster.snapshots
    }

    fn plan(pass: &Pass<Self>) -> Plan<Self> {
        let (mut world, replica) = (pass.actor.sim.world(), &pass.actor.replica);
        let occasion = occasion(&mut world, pass.began);
        let (cache, inventory) = (replica.cache.borrow(), replica.inventory.borrow());
        let sandbox = pass.object.sandbox_name().and_then(|name| cache.sandboxes.objects.get(name)).map(Rc::as_ref);
        (world.run.planners.snapshot)(Observed::gather(&pass.object, &world.settings, &inventory, sandbox, occasion))
    }

    async fn act(pass: &mut Pass<'_, Self>, action: Action) -> Acted {
        let (actor, call) = (pass.actor, action.call());
        match action {
            Action::Create { sandbox_id, name } => {
                promises::before_take(&mut actor.sim.world(), &pass.object, &name, pass.began);
                let id = sandbox_id.clone();
                let made = actor.call(call, move |world| world.create_snapshot(&id, &name)).await?;
                if made.as_ref().is_err_and(|(error, _)| matches!(error.class, Class::Busy | Class::NotFound)) {
                    let _ = read_sandbox(actor, &sandbox_id).await;
                }
                actor.replica.inventory.borrow_mut().snapshots.heard(made.map_err(|it| it.1)?, actor.sim.now());
                Ok(())
            }
            Action::Look => list_snapshots(actor, Call::Upkeep).await,
            Action::Get(id) => read_snapshot(actor, &id).await,
            Action::Delete(id) => {
                promises::before_snapshot_delete(&mut actor.sim.world(), &pass.object, &id);
                ask(actor, call, |it| &mut it.snapshots, &id, |world, id| world.delete_snapshot(id).map(|()| None))
                    .await
            }
        }
    }

    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>) {
        promises::on_snapshot_write(world, old, new);
    }
}

pub async fn read_snapshot(actor: &Actor, id: &str) -> Acted {
    ask(actor, Call::Upkeep, |it| &mut it.snapshots, id, |world, id| Ok(Some(world.snapshot(id)?.record.clone()))).await
}

pub async fn list_snapshots(actor: &Actor, call: Call) -> Acted {
    let Actor { sim, replica } = actor;
    while replica.is_listing_snapshots.replace(true) {
        sim.sleep(lizard_daemon::time::seconds(1)).await;
    }
    let began = sim.now();
    let rows = actor.call(call, |world| Ok(world.list_snapshots())).await;
    replica.is_listing_snapshots.set(false);
    if !replica.inventory.borrow_mut().snapshots.take_list(rows?.map_err(|it| it.1)?, began, sim.now()).is_empty() {
        wake_all(sim, replica);
    }
    Ok(())
}
