//! The promises, for a Volume.

use std::rc::Rc;

use lizard_controllers::object::Object;
use lizard_crds::{DeletionPolicy, Volume, names::condition};

use super::common::{check_project, note_deletion, on_write};
use crate::world::World;

pub fn before_volume_create(world: &mut World, object: &Object<Volume>, project: &str) {
    let account = object.spec.as_ref().unwrap().account_ref.as_ref().map(|reference| reference.name.as_str());
    check_project(world, object.name(), account, project);
    let has_had_data = world.audit.heirs.contains(object.uid()) || world.audit.bindings.contains_key(object.uid());
    // A replica that was frozen between its intent and its create is late, not wrong.
    let is_late = world.audit.has_frozen || world.audit.has_had_rivals;
    world.audit.require(!has_had_data || is_late && !world.audit.heirs.contains(object.uid()), || {
        format!("3: {} was made again, empty", object.name())
    });
}

pub fn before_volume_delete(world: &mut World, object: &Object<Volume>, id: &str) {
    note_deletion(world, id);
    let is_its_own =
        world.lizard.volumes.get(id).is_none_or(|volume| volume.name == object.remote_name(&world.settings));
    // What counts is the object as it is now, unless it has gone or the replica may have frozen since it looked.
    let current = world
        .cluster
        .volumes
        .get(object.name())
        .filter(|current| current.uid() == object.uid() && !world.audit.has_frozen);
    let wanted = current.map_or(object, Rc::as_ref);
    let is_asked_for =
        wanted.is_deleting() && wanted.spec.as_ref().unwrap().deletion_policy == Some(DeletionPolicy::Delete);
    world
        .audit
        .require(is_its_own && is_asked_for, || format!("3: {} deleted {id}, which was to be kept", object.name()));
}

pub fn on_volume_write(world: &mut World, old: &Object<Volume>, new: &Object<Volume>) {
    on_write(world, new);
    if let Some(id) = new.bound_id(&world.settings) {
        let is_newly_lost = old.cause(condition::FINISHED).is_none() && new.cause(condition::FINISHED).is_some();
        world.audit.require(!(is_newly_lost && world.lizard.volumes.contains_key(id)), || {
            format!("3: gave up on {id}, which exists")
        });
        world.audit.bind(new.uid(), id, 3);
    }
    if new.spec.as_ref().unwrap().deletion_policy == Some(DeletionPolicy::Retain) {
        world.audit.retained.insert(new.remote_name(&world.settings));
    }
}
