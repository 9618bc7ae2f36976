//! The promises that are for forks alone. A fork counts as ours whether or not its answer arrived, so all others hold too.

use lizard_controllers::{kinds::sandbox::NewFork, object::Object};
use lizard_crds::{
    RestartPolicy, Sandbox,
    names::{condition, tag},
};
use lizard_daemon::time::{Moment, seconds};

use super::{
    common::check_project,
    lifetime::{limit, spec},
    sandbox::latest_intent,
};
use crate::{scenario::Policy, world::World};

pub fn before_fork(world: &mut World, object: &Object<Sandbox>, new: &NewFork, project: &str) {
    let name = object.name();
    world.audit.started.insert(new.tags.nonce.to_string());
    check_project(world, name, spec(object).account_ref.as_ref().map(|reference| reference.name.as_str()), project);
    let source = &world.lizard.machines[new.source.as_str()];
    let is_named = source.is_ours() && source.tag(tag::NAME) == object.fork_of();
    let is_at_hand = world.lizard.is_in(project, &new.source);
    let is_on_record = latest_intent(object).is_some_and(|intent| intent.detail.nonce == new.tags.nonce);
    let may_restart = spec(object).restart_policy == Some(RestartPolicy::Always)
        || world.audit.histories.get(object.uid()).is_some_and(|history| history.may_restart);

    let audit = &mut world.audit;
    audit.require(is_on_record && object.has_finalizer(), || format!("1: a fork for {name} is not on record"));
    audit.require(is_named, || format!("3: {name} forks {}, which its spec does not name", new.source));
    audit.require(is_at_hand, || format!("8: {name} forks {}, which is another account's", new.source));
    let is_restored = audit.heirs.contains(object.uid());
    audit.require(!is_restored || may_restart, || format!("4: {name} was restored, and forked again"));
}

/// The deadline of `id` is about to be moved for `object`.
pub fn before_move(world: &mut World, object: &Object<Sandbox>, id: &str) {
    let is_bound = object.status.sandbox_id.as_deref() == Some(id);
    world.audit.require(is_bound, || format!("1: the deadline of {id} is moved, and it is not bound"));
}

/// Nobody is told to rely on a fork that is about to end.
pub fn on_sandbox_write(world: &mut World, old: &Object<Sandbox>, new: &Object<Sandbox>) {
    let Some(machine) = new.status.sandbox_id.as_ref().map(|id| &world.lizard.machines[id]) else { return };
    let becomes_ready = old.cause(condition::READY).is_none() && new.cause(condition::READY).is_some();
    let first_deadline = machine.record.started_at.map(|start| start.plus(world.settings.create_window));
    let is_long = new.status.lifetime.and_then(limit).is_some_and(|lifetime| lifetime > seconds(3_600));
    // A budget may cover no later deadline.
    let is_certain = !matches!(world.scenario.policy, Policy::TightBudget { .. });
    let is_doomed = machine.forked_for.is_some() && is_long && machine.record.deadline <= first_deadline;
    // If Lizard refuses a later one, the status has to show the end that stands.
    let is_told = new.status.expiration_time.is_some_and(|end| Some(end) <= machine.record.deadline);
    world.audit.require(!(becomes_ready && is_doomed && is_certain && !is_told), || {
        format!("3: {} is Ready, and Lizard would end it before its time", new.name())
    });
}
