//! The saving of a job's results: a task beside the passes, which dies with its replica.

use std::rc::Rc;

use lizard_controllers::{
    kinds::sandbox::{Job, secret::Purpose},
    object::{Cause, Failure, Object, State},
    remote::{Call, Results},
    store::StoreError,
};
use lizard_crds::{Reason, Sandbox, SavedOutput};

use crate::{replica::caller::Caller, state::cluster::SandboxSecret, world::World};

/// For sending everything to the store.
const LONGEST_UPLOAD_MILLIS: i64 = 20_000;

pub fn reach_store(world: &World) -> Result<(), (State, Cause)> {
    match &world.store_outage {
        Some(error) => Err(StoreError::obstacle(error)),
        None => Ok(()),
    }
}

pub fn start(caller: Rc<Caller>, object: Object<Sandbox>, job: Job) {
    caller.account.inventory().sandboxes.amend(&job.guest.id, |remote| remote.begin_transfer(job.boot));
    let (sim, process) = (caller.sim.clone(), caller.process.clone());
    sim.spawn_in(&process, async move {
        let (outcome, id) = (save(&caller, &object, &job).await, &job.guest.id);
        caller.sim.world().tell(format_args!("the transfer from {id} ends with {outcome:?}"));
        let now = caller.sim.now();
        caller.account.inventory().sandboxes.amend(id, |remote| remote.end_transfer(outcome, now));
        caller.account.announce([id.to_string()]);
    });
}

async fn save(caller: &Caller, object: &Object<Sandbox>, job: &Job) -> Result<Results, (State, Cause)> {
    let id = job.guest.id.as_str();
    enter(caller, job).await?;
    if job.store.is_some() {
        caller.sim.sleep_up_to(LONGEST_UPLOAD_MILLIS).await;
        reach_store(&caller.sim.world())?;
    }
    enter(caller, job).await?;

    let (mut world, name) = (caller.sim.world(), Purpose::Output.name(object));
    if matches!(world.cluster.sandbox_secrets.get(&name), Some(SandboxSecret::Foreign)) {
        return Err((State::Stalled, Purpose::Output.conflict(object)));
    }
    let secret = SandboxSecret::Written { owner_uid: object.uid().into(), stamp: id.into(), sandbox_id: id.into() };
    world.cluster.sandbox_secrets.insert(name.clone(), secret);
    world.secret_has_changed(&name);
    world.audit.saved_results.insert(id.to_owned());
    let saved =
        |name: &str| SavedOutput { name: name.into(), size: 1, sha256: String::new(), archive: None, url: None };
    let outputs = job.outputs.iter().map(|output| saved(&output.name)).collect();
    Ok(Results { store: job.store.clone(), outputs, ..Results::default() })
}

/// One call into the sandbox, which stops a job that has run out of time.
async fn enter(caller: &Caller, job: &Job) -> Result<(), (State, Cause)> {
    let (guest, stops, step) = (job.guest.clone(), job.stops, job.last_step);
    let effect = move |world: &mut World, id: &str| {
        let folder = world.enter(id)?.folder(&guest);
        if stops {
            folder.runner = None;
            folder.result.get_or_insert((step, 143));
        }
        Ok(())
    };
    let entered = async {
        let answer = caller.ask(caller.account.admit(Call::Upkeep)?, &job.guest.id, effect).await;
        let gone = || Failure::without_effect(Cause::new(Reason::LizardBusy, "it has gone"));
        caller.settle(&job.guest.id, answer).await?.ok_or_else(gone)
    };
    entered.await.map_err(|failure: Failure| (State::Progressing, failure.cause))
}
