//! The promises, for a SandboxSnapshot.

use jiff::Timestamp;
use lizard_client::SnapshotState;
use lizard_controllers::{
    object::Object,
    ownership::{naming::is_snapshot_of, snapshot::Intent},
};
use lizard_crds::{DeletionPolicy, Reason, SandboxSnapshot, names::condition};

use super::common::on_write;
use crate::{state::lizard::Image, world::World};

impl World {
    pub fn our_snapshots(&self) -> impl Iterator<Item = &Image> {
        self.lizard
            .snapshots
            .values()
            .filter(|image| image.exists(self.now) && is_snapshot_of("here", None, &image.record.name))
    }
}

fn is_retained(object: &Object<SandboxSnapshot>) -> bool {
    object.spec.as_ref().unwrap().deletion_policy == Some(DeletionPolicy::Retain)
}

pub fn before_take(world: &mut World, object: &Object<SandboxSnapshot>, remote_name: &str, pass_began: Timestamp) {
    let recorded =
        Intent::read(object).ok().flatten().map(|intent| object.remote_name(&world.settings, &intent.detail.nonce));
    let overlooked = world.our_snapshots().any(|image| image.record.name == remote_name && image.shows_at < pass_began);
    let (name, audit) = (object.name(), &mut world.audit);
    audit.require(object.has_finalizer() && recorded.as_deref() == Some(remote_name), || {
        format!("1: a create for {name} is not on record")
    });
    audit
        .require(!overlooked || audit.has_frozen, || format!("2: {name} was taken again, though it was there to find"));
    let was_taken =
        audit.heirs.contains(object.uid()) || audit.bindings.contains_key(object.uid()) && !audit.has_frozen;
    audit.require(!was_taken, || format!("3: {name} was taken again, of a disk that has moved on"));
}

pub fn before_snapshot_delete(world: &mut World, object: &Object<SandboxSnapshot>, id: &str) {
    let (name, image) = (object.name(), &world.lizard.snapshots[id]);
    let is_its_own = image.record.name.starts_with(&object.remote_name(&world.settings, ""));
    // What counts is the object as it is now, unless the replica may have frozen since it looked.
    let current = world.cluster.snapshots.get(name);
    let is_wanted = !world.audit.has_frozen
        && current.is_some_and(|current| {
            let is_of_use = image.exists(world.now) && !matches!(image.record.state, SnapshotState::Failed(_));
            current.status.snapshot_id.as_deref() == Some(id)
                && is_of_use
                && (!current.is_deleting() || is_retained(current))
        });
    world.audit.require(is_its_own, || format!("3: {name} deleted {id}, which is not its own"));
    world.audit.require(!is_wanted, || format!("3: {name} deleted {id}, which was to be kept"));
}

pub fn before_copy_delete(world: &mut World, copy: &Object<SandboxSnapshot>) {
    let is_owned = copy.meta.owner_references.is_some();
    world.audit.require(is_owned, || format!("3: deleted the SandboxSnapshot {}, which a user made", copy.name()));
}

pub fn on_snapshot_write(world: &mut World, old: &Object<SandboxSnapshot>, new: &Object<SandboxSnapshot>) {
    on_write(world, new);
    let (name, ending) =
        (new.name(), |object: &Object<SandboxSnapshot>| Some(object.cause(condition::FINISHED)?.reason));
    if let Some(id) = new.bound_id(&world.settings) {
        let image = &world.lizard.snapshots[id];
        let is_given_up = ending(old).is_none() && ending(new) == Some(Reason::Lost) && image.exists(world.now);
        let is_early = new.cause(condition::READY).is_some() && image.record.state != SnapshotState::Ready;
        let original = world.lizard.machines[&image.original].tag(lizard_crds::names::tag::NAME);
        let is_of_another = old.status.snapshot_id.is_none() && original != new.sandbox_name();
        let window_end =
            Intent::read(new).ok().flatten().map(|intent| intent.attempted_at + world.settings.create_window);
        let is_late = world.audit.has_frozen && Some(image.shows_at) > window_end;
        let audit = &mut world.audit;
        audit.require(!is_given_up || is_late, || format!("3: {name} gave up on {id}, which exists"));
        audit.require(!is_early, || format!("3: {name} offers {id}, which is not built"));
        audit.require(!is_of_another, || format!("3: {name} bound {id}, which is of another Sandbox"));
        audit.require(ending(old).is_none() || ending(old) == ending(new), || format!("4: {name} did not stay over"));
        audit.bind(new.uid(), id, 3);
    }
    if new.is_released() && is_retained(new) {
        world.audit.retained.extend(Intent::read(new).ok().flatten().and_then(|intent| intent.detail.snapshot_id));
    }
}

/// Once all is settled. Nothing sweeps snapshots, so only the finalizer can keep one from leaking.
pub(super) fn check_all(world: &World) -> Result<(), String> {
    let (objects, audit) = (&world.cluster.snapshots, &world.audit);
    for id in world.our_snapshots().map(|image| &image.record.id) {
        let is_held = objects.values().any(|holder| {
            let awaits_undo =
                holder.cause(condition::STALLED).is_some_and(|cause| cause.reason == Reason::SpecMismatch);
            let recorded = Intent::read(holder).ok().flatten().and_then(|intent| intent.detail.snapshot_id);
            (holder.bound_id(&world.settings) == Some(id) && holder.cause(condition::READY).is_some())
                || (awaits_undo && holder.has_finalizer() && recorded.as_ref() == Some(&id.to_string()))
        });
        if !is_held && !audit.retained.contains(id.as_str()) && audit.finalizers_suffice() {
            return Err(format!("1: {id} has leaked"));
        }
    }
    for (name, object) in objects {
        let waits_for = object.cause(condition::RECONCILING).map(|cause| cause.reason);
        let original = world.cluster.sandboxes.get(object.sandbox_name().unwrap());
        let may_wait = original.is_none_or(|original| original.cause(condition::READY).is_none());
        if waits_for.is_some_and(|reason| reason != Reason::WaitingForSandbox || !may_wait) || object.is_edited() {
            return Err(format!("4: {name} has not settled: {waits_for:?}"));
        }
        let exists = object.bound_id(&world.settings).is_some_and(|id| world.lizard.snapshots[id].exists(world.now));
        if object.cause(condition::READY).is_some() && !exists {
            return Err(format!("3: {name} is Ready without a snapshot"));
        }
        let owner = object.meta.owner_references.iter().flatten().next();
        let owner = owner.map(|owner| world.cluster.sandboxes.values().find(|sandbox| sandbox.uid() == owner.uid));
        if owner.is_some_and(|owner| owner.is_none_or(|sandbox| sandbox.cause(condition::READY).is_some())) {
            return Err(format!("1: the copy {name} has outlived its use"));
        }
    }
    Ok(())
}
