//! How the API server behaves: versions, finalizers, the garbage collector, and watches that deliver in order but late.

use std::rc::Rc;

use jiff::Timestamp;
use kube::runtime::watcher::Event;
use lizard_controllers::object::Object;
use lizard_crds::SandboxSnapshot;
use lizard_daemon::time::Moment;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::{
    state::cluster::{Served, Watchers},
    world::{Sim, World},
};

impl World {
    pub fn get<K: Served>(&mut self, name: &str) -> Option<Rc<Object<K>>> {
        K::table(&mut self.cluster).get(name).cloned()
    }

    /// Stores a new version of an object, which is its last if it is deleted and has no finalizer.
    pub fn store<K: Served>(&mut self, mut object: Object<K>) -> Object<K> {
        self.cluster.version += 1;
        object.meta.resource_version = Some(self.cluster.version.to_string());
        let table = K::table(&mut self.cluster);
        let event = if object.is_released() {
            table.remove(object.name());
            Event::Delete
        } else {
            table.insert(object.name().to_owned(), Rc::new(object.clone()));
            Event::Apply
        };
        K::watchers(&mut self.watches).retain(|watcher| watcher.send((self.now, event(object.clone()))).is_ok());

        if object.is_released() || object.meta.owner_references.is_some() {
            let delay = self.up_to(5_000);
            self.later(delay, Self::collect_garbage);
        }
        object
    }

    /// Deletes the copies whose Sandbox has gone.
    fn collect_garbage(&mut self) {
        for (name, copy) in self.cluster.snapshots.clone() {
            let has_gone = |uid: &str| self.cluster.sandboxes.values().all(|sandbox| sandbox.uid() != uid);
            if !copy.is_deleting() && copy.meta.owner_references.iter().flatten().any(|owner| has_gone(&owner.uid)) {
                self.change::<SandboxSnapshot>(&name, Object::delete);
            }
        }
    }

    /// Applying what exists changes nothing, but is a new version all the same, as any other client's label would be.
    pub fn create<K: Served>(&mut self, name: &str, mut object: Object<K>) {
        if self.get::<K>(name).is_some() {
            return self.change::<K>(name, |_| {});
        }
        object.meta.name = Some(name.into());
        object.meta.uid = Some(format!("uid-{}", self.rng.u32(..)));
        object.meta.creation_timestamp = Some(self.now.into());
        (object.meta.generation, object.meta.deletion_timestamp) = (Some(1), None);
        self.store(object);
    }

    /// A user's change to an object, if it exists.
    pub fn change<K: Served>(&mut self, name: &str, change: impl FnOnce(&mut Object<K>)) {
        if let Some(object) = self.get::<K>(name) {
            let mut object = Object::clone(&object);
            change(&mut object);
            self.store(object);
        }
    }

    pub fn secret_has_changed(&mut self, name: &str) {
        self.watches.secrets.retain(|watcher| watcher.send((self.now, name.to_owned())).is_ok());
    }
}

/// The changes of one kind, from now on.
pub struct Watch<T>(UnboundedReceiver<(Timestamp, T)>);

impl<T> Watch<T> {
    pub fn open(watchers: &mut Watchers<T>) -> Self {
        let (sender, receiver) = unbounded_channel();
        watchers.push(sender);
        Self(receiver)
    }

    pub async fn deliver(mut self, sim: Sim, take_in: impl Fn(T)) {
        while let Some((made_at, change)) = self.0.recv().await {
            let is_late = sim.world().chance(|weather| weather.stale_cache);
            let delay = sim.world().up_to(if is_late { 30_000 } else { 20 });
            sim.clock().sleep_until(made_at.plus(delay)).await;
            take_in(change);
        }
    }
}
