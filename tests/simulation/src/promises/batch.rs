//! Promise 9, that of a batch: each item has exactly one result, none that has succeeded runs again, `parallelism` is never
//! passed, and deleting it deletes all of it.

use lizard_controllers::{
    object::Object,
    ownership::sandbox::{Ending, Intent},
};
use lizard_crds::{Reason, Sandbox, SandboxBatch, batch::Checkpoint, names::condition};

use super::common::on_write;
use crate::world::World;

fn checkpoint(batch: &Object<SandboxBatch>) -> Option<Checkpoint> {
    Checkpoint::parse(batch.intent.as_ref().or(batch.status.checkpoint.as_ref())?)
}

/// Whether it has succeeded, if it has ended. A restore leaves that only in the intent.
fn outcome(sandbox: &Object<Sandbox>) -> Option<bool> {
    let shown = sandbox.cause(condition::FINISHED).map(|cause| cause.reason == Reason::Succeeded);
    shown.or_else(|| Some(Intent::read(sandbox).ok()??.detail.outcome?.result == Ending::Succeeded))
}

/// The operator is about to make the Sandbox of an item.
pub fn before_item(world: &mut World, new: &Object<Sandbox>) {
    on_write(world, new);
    let index = new.item().unwrap().index;
    let others = world.cluster.sandboxes.values().filter(|other| other.item().is_some() && outcome(other).is_none());
    let (active, audit) = (others.count() + 1, &mut world.audit);
    // A replica may freeze between its last read and its request, for as long as it takes a Sandbox to come and go.
    let (is_new, places) = (!audit.batch.succeeded.contains(&index), audit.batch.places);
    audit.require(is_new || audit.has_frozen, || format!("9: an item that has succeeded runs again: {index}"));
    audit.require(active <= places || audit.has_frozen, || format!("9: too many items: {active} in {places} places"));
}

pub fn on_item_write(world: &mut World, new: &Object<Sandbox>) {
    if let (Some(item), Some(true)) = (new.item(), outcome(new)) {
        world.audit.batch.succeeded.insert(item.index);
    }
}

pub fn on_batch_write(world: &mut World, old: &Object<SandboxBatch>, new: &Object<SandboxBatch>) {
    on_write(world, new);
    let audit = &mut world.audit;
    if let Some(after) = checkpoint(new) {
        for index in after.done.iter() {
            let is_safe = after.store.is_none() || audit.batch.stored.contains(&index);
            audit.require(is_safe, || format!("9: a result is recorded and not stored: {index}"));
            let is_true = after.failed.contains(index) != audit.batch.succeeded.contains(&index);
            audit.require(is_true || audit.has_frozen, || format!("9: a wrong result is recorded for item {index}"));
        }
        if let Some(before) = checkpoint(old) {
            let kept = if before.round == after.round { before.done } else { before.done.without(&before.failed) };
            audit.require(kept.without(&after.done).count() == 0, || "9: a recorded result is lost".into());
        }
    }
    if new.is_released() {
        let left = world.cluster.sandboxes.values().find(|sandbox| sandbox.item().is_some());
        // Another replica may have a create on its way.
        let is_excused = audit.has_frozen || audit.has_had_rivals;
        audit.require(left.is_none() || is_excused, || format!("9: the batch went before {}", left.unwrap().name()));
    }
}

/// The cluster has been made again from a backup.
pub fn after_batch_restore(world: &mut World) {
    let recorded = world.cluster.batches.values().filter_map(|batch| checkpoint(batch));
    let recorded =
        recorded.flat_map(|checkpoint| checkpoint.done.without(&checkpoint.failed).iter().collect::<Vec<_>>());
    let shown = world.cluster.sandboxes.values().filter(|sandbox| outcome(sandbox) == Some(true));
    world.audit.batch.succeeded = recorded.chain(shown.filter_map(|sandbox| Some(sandbox.item()?.index))).collect();
}

/// With one leader and no faults, the batch has come to its end.
pub fn check_batch(world: &World) -> Result<(), String> {
    for batch in world.cluster.batches.values() {
        let (Some(checkpoint), Some(_)) = (checkpoint(batch), batch.cause(condition::FINISHED)) else {
            return Err(format!("9: the batch has not finished: {:?}", batch.status.summary.conditions.first()));
        };
        let is_stopped = batch.spec.as_ref().unwrap().max_failed.is_some_and(|most| batch.status.failed > Some(most));
        if checkpoint.done.count() != checkpoint.total && !is_stopped {
            return Err(format!("9: only {:?} have a result", checkpoint.done));
        }
        if checkpoint.store.is_some()
            && !world.cluster.sandboxes.is_empty()
            && !world.audit.has_had_rivals
            && !world.audit.has_frozen
        {
            return Err("9: Sandboxes are left, though their results are stored".into());
        }
        let items = world.cluster.sandboxes.values().filter_map(|sandbox| sandbox.item());
        let mut unrecorded =
            items.filter(|item| item.round == checkpoint.round && !checkpoint.done.contains(item.index));
        if let Some(item) = unrecorded.next()
            && !world.audit.has_frozen
            && !world.audit.has_had_rivals
        {
            return Err(format!("9: item {} has run, and has no result", item.index));
        }
    }
    Ok(())
}
