//! The promises of a rolling update: the old sandbox serves until the new one is Ready, drains, and is then deleted.

use lizard_client::State;
use lizard_controllers::{kinds::sandbox::desired::has_steps, object::Object, ownership::sandbox::Intent};
use lizard_crds::{Reason, Sandbox, names::tag};
use lizard_daemon::time::{Moment, seconds};
use lizard_guest::WorkStep;

use super::{
    lifetime::{intent, is_due, spec},
    sleep::has_room,
};
use crate::{
    scenario::Policy,
    state::{lizard::Machine, serving::COMMIT_TAG},
    world::World,
};

/// Whether its setup has succeeded, and its probe can pass.
fn has_come_up(object: &Object<Sandbox>, machine: &Machine) -> bool {
    let is_set_up = machine
        .inside
        .folders
        .iter()
        .any(|folder| folder.left.as_ref().is_some_and(|left| left.iter().all(|step| *step == WorkStep::Command)));
    let is_silent = machine.tag(COMMIT_TAG) == Some("silent") && spec(object).readiness_probe.is_some();
    !has_steps(spec(object)) || (is_set_up && !is_silent)
}

/// Whether the sandbox in the object's status could go on serving.
fn can_serve(world: &World, object: &Object<Sandbox>, machine: &Machine) -> bool {
    let is_cut_short =
        object.status.expiration_time.is_some_and(|expiry| expiry <= world.now) && object.status.idle_timeout.is_none();
    machine.is_alive(world.now) && !is_due(object, world.now) && !is_cut_short && object.status.exit_code.is_none()
}

pub(super) fn on_write(world: &mut World, old: &Object<Sandbox>, new: &Object<Sandbox>) {
    let (name, now) = (new.name(), world.now);
    if let (Some(from), Some(to)) = (&old.status.sandbox_id, &new.status.sandbox_id)
        && from != to
    {
        let (last, next) = (&world.lizard.machines[from], &world.lizard.machines[to]);
        let is_early = old.rolls() && can_serve(world, old, last) && !has_come_up(old, next);
        let is_its_own = next.is_ours() && next.tag(tag::NAME) == Some(name);
        world.audit.require(!is_early, || format!("rolling: {name} switched to {to}, which is not Ready"));
        world.audit.require(is_its_own, || format!("3: {name} switched to {to}, which is not its own"));
        world.audit.serving.replaced_at.insert(from.clone(), now);
    }

    // The sweeper would cover for a start that an update has forgotten, so that is looked for here.
    let nonces = |intent: Option<Intent>| intent.iter().flat_map(Intent::nonces).map(str::to_owned).collect::<Vec<_>>();
    if old.rolls() && old.finalizer_and_intent() != new.finalizer_and_intent() && world.audit.finalizers_suffice() {
        let kept = if new.has_finalizer() { nonces(intent(new)) } else { Vec::new() };
        let dropped: Vec<_> = nonces(intent(old)).into_iter().filter(|nonce| !kept.contains(nonce)).collect();
        let is_dropped = |machine: &&Machine| dropped.iter().any(|nonce| machine.tag(tag::START) == Some(nonce));
        let left = world.our_machines().filter(is_dropped).find(|machine| machine.exists(now));
        let left = left.map(|machine| machine.record.id.clone());
        world.audit.require(left.is_none(), || format!("1: {name} has forgotten {left:?}"));
    }
}

pub(super) fn before_delete(world: &mut World, id: &str) {
    let (machine, now) = (&world.lizard.machines[id], world.now);
    let Some(object) = machine.tag(tag::NAME).and_then(|name| world.cluster.sandboxes.get(name)) else { return };
    let is_cancelled = intent(object).is_none_or(|intent| intent.detail.cancelled);
    let is_certain = !world.audit.has_frozen && !world.audit.was_restored;
    if !is_certain || !object.rolls() || object.is_deleting() || is_cancelled || object.status.completion_time.is_some()
    {
        return;
    }
    let is_serving = object.status.sandbox_id.as_deref() == Some(id) && can_serve(world, object, machine);
    let is_draining = machine.runs(now)
        && machine.record.state == State::Running
        && intent(object).is_some_and(|intent| intent.nonces().any(|nonce| machine.tag(tag::START) == Some(nonce)))
        && world.audit.serving.replaced_at.get(id).is_some_and(|replaced| now < replaced.plus(seconds(15)));
    // One that has been paused may look so for a while yet, and then has had no requests either.
    let has_been_paused = machine.inside.boot > 0;
    world.audit.require(!is_serving, || format!("rolling: deleted {id} before another had taken its place"));
    world.audit.require(!is_draining || has_been_paused, || format!("rolling: deleted {id} before it had drained"));
}

/// Once all is settled, an update is done, or says why not.
pub(super) fn check_settled(world: &World, object: &Object<Sandbox>) -> Result<(), String> {
    let (name, update) = (object.name(), object.status.update.as_deref());
    let is_outdated = object.rolls() && intent(object).is_some_and(|intent| object.difference_from(&intent).is_some());
    let Some(update) = update else {
        return if is_outdated { Err(format!("rolling: {name} says nothing of its update")) } else { Ok(()) };
    };
    let may_last = match update.reason.parse() {
        Ok(Reason::Queued) => !has_room(world),
        Ok(Reason::BudgetSpent) => matches!(world.scenario.policy, Policy::TightBudget { .. }),
        Ok(Reason::Paused) => spec(object).paused == Some(true),
        _ => update.stalled,
    };
    if is_outdated && may_last {
        Ok(())
    } else {
        Err(format!("rolling: the update of {name} has not ended: {update:?}"))
    }
}
