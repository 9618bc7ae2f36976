//! The promise to a job that has outputs: its sandbox is not deleted before they are saved.

use lizard_controllers::object::Object;
use lizard_crds::{Reason, Sandbox};
use lizard_daemon::time::seconds;

use super::lifetime::{SAVING_TIME, ending, has_results, is_due, is_to_be_replaced, limit, spec, spent};
use crate::world::World;

/// Only its owner, or the end of the time for saving, may cut that short.
pub fn before_delete(world: &mut World, id: &str) {
    let (machine, now) = (&world.lizard.machines[id], world.now);
    let Some(owner) = world.owner_of(machine).filter(|owner| has_results(owner)) else { return };
    let shortest = [spec(owner).lifetime, owner.status.lifetime].into_iter().flatten().filter_map(limit).min();
    let is_out_of_time = match owner.status.pause_time {
        Some(_) => is_due(owner, now),
        None => shortest.is_some_and(|lifetime| spent(&owner.status, now) + seconds(2) >= lifetime + SAVING_TIME),
    };
    let is_replaced = is_to_be_replaced(owner)
        || world.audit.histories.get(owner.uid()).is_some_and(|history| history.may_start_again);
    let is_excused = owner.is_deleting() || is_replaced || is_out_of_time || world.audit.has_frozen;
    let is_lost = machine.is_alive(now) && !is_excused && !world.audit.saved_results.contains(id);
    world.audit.require(!is_lost, || format!("3: the outputs of {id} were not saved before it was deleted"));
}

/// A job that has ended without its outputs says so, and has not succeeded.
pub fn on_write(world: &mut World, old: &Object<Sandbox>, new: &Object<Sandbox>) {
    let (Some(id), None, Some(_)) = (&old.status.sandbox_id, ending(old), ending(new)) else { return };
    let is_saved = world.audit.saved_results.contains(id) && !new.status.outputs.is_empty();
    let says_so = new.status.output_error.is_some() && ending(new) != Some(Reason::Succeeded);
    world
        .audit
        .require(!has_results(new) || is_saved || says_so, || format!("3: the outputs of {id} are lost in silence"));
}
