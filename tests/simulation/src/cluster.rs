//! A model of the API server: versions, finalizers, the garbage collector, and watches that deliver in order but late.

use std::{collections::BTreeMap, rc::Rc};

use lizard_controllers::{kinds::{port::SecretState, sandbox::secret::Purpose}, object::{Kind, Object}};
use lizard_crds::{ExposedPort, Sandbox, SandboxSnapshot, Volume};

use super::{kinds::Simulated, replica, world::Sim};

/// An object's name. Everything is in one namespace, and copies get another name.
pub type Name = &'static str;

#[derive(Clone)]
pub struct Table<K: Kind> {
    pub version: u64,
    pub objects: BTreeMap<Name, Rc<Object<K>>>,
}

impl<K: Kind> Default for Table<K> {
    fn default() -> Self {
        Self { version: 0, objects: BTreeMap::new() }
    }
}

/// The API server's objects, or a replica's cache of them, or a backup.
#[derive(Clone, Default)]
pub struct Cluster {
    pub sandboxes: Table<Sandbox>,
    pub volumes: Table<Volume>,
    pub ports: Table<ExposedPort>,
    pub snapshots: Table<SandboxSnapshot>,
    /// The Secrets of ExposedPorts, by their owner's UID.
    pub secrets: BTreeMap<String, SecretState>,
    /// The Secrets that have the names of a Sandbox's own, by the name of that.
    pub sandbox_secrets: BTreeMap<(Name, Purpose), SandboxSecret>,
}

impl Cluster {
    pub fn has_uid(&self, uid: &str) -> bool {
        self.sandboxes.objects.values().any(|it| it.uid() == uid)
            || self.volumes.objects.values().any(|it| it.uid() == uid)
            || self.snapshots.objects.values().any(|it| it.uid() == uid)
    }
}

#[derive(Clone)]
pub enum SandboxSecret {
    Foreign,
    Written { owner_uid: String, stamp: String, sandbox_id: String },
}

pub fn get<K: Simulated>(sim: &Sim, name: Name) -> Option<Rc<Object<K>>> {
    K::table(&mut sim.world().cluster).objects.get(name).cloned()
}

/// Stores a new version of an object, which is its last if it is deleted and has no finalizer.
pub fn store<K: Simulated>(sim: &Sim, name: Name, mut object: Object<K>) -> Rc<Object<K>> {
    let mut world = sim.world();
    let table = K::table(&mut world.cluster);
    table.version += 1;
    object.meta.resource_version = Some(table.version.to_string());
    let object = Rc::new(object);
    if object.is_released() {
        table.objects.remove(name);
    } else {
        table.objects.insert(name, object.clone());
    }

    let snapshot = table.clone();
    let watchers = world.replicas.clone();
    drop(world);
    if object.is_released() || object.meta.owner_references.is_some() {
        let (delay, later) = (sim.world().up_to(5_000), sim.clone());
        sim.spawn(None, delay, async move { collect_garbage(&later) });
    }
    for watcher in watchers {
        let is_late = sim.world().chance(|it| it.stale_cache);
        let delay = sim.world().up_to(if is_late { 30_000 } else { 20 });
        let (sim_there, replica, snapshot) = (sim.clone(), watcher.clone(), snapshot.clone());
        sim.spawn(Some(&watcher), delay, async move {
            if K::table(&mut replica.cache.borrow_mut()).version < snapshot.version {
                *K::table(&mut replica.cache.borrow_mut()) = snapshot;
                replica::wake_all(&sim_there, &replica);
            }
        });
    }
    object
}

/// Deletes the copies whose Sandbox has gone.
fn collect_garbage(sim: &Sim) {
    let Cluster { sandboxes, snapshots, .. } = sim.world().cluster.clone();
    for (name, copy) in snapshots.objects.iter().filter(|(_, it)| !it.is_deleting()) {
        let mut owners = copy.meta.owner_references.iter().flatten();
        if owners.any(|owner| sandboxes.objects.values().all(|it| it.uid() != owner.uid)) {
            change::<SandboxSnapshot>(sim, name, Object::delete);
        }
    }
}

/// Applying what exists changes nothing, but is a new version all the same, as any other client's label would be.
pub fn create<K: Simulated>(sim: &Sim, name: Name, mut object: Object<K>) {
    if get::<K>(sim, name).is_some() {
        return change::<K>(sim, name, |_| {});
    }
    object.meta.name = Some(name.into());
    object.meta.uid = Some(format!("uid-{}", sim.world().rng.u32(..)));
    object.meta.creation_timestamp = Some(sim.now().into());
    (object.meta.generation, object.meta.deletion_timestamp) = (Some(1), None);
    store(sim, name, object);
}

/// A user's change to an object, if it exists.
pub fn change<K: Simulated>(sim: &Sim, name: Name, change: impl FnOnce(&mut Object<K>)) {
    if let Some(object) = get::<K>(sim, name) {
        let mut object = Object::clone(&object);
        change(&mut object);
        store(sim, name, object);
    }
}
