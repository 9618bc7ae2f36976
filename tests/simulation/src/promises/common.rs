//! The checks that are for all kinds, or too small for a file of their own.

use lizard_client::State;
use lizard_controllers::object::{Kind, Object, Status};
use lizard_crds::{
    Sandbox,
    names::{OWN_ACCOUNT, condition, tag},
};

use crate::{
    state::{audit::Deletion, lizard::Machine},
    world::World,
};

/// The value of every key of every Secret.
pub const SECRET: &str = "open-sesame";

impl World {
    pub fn our_machines(&self) -> impl Iterator<Item = &Machine> {
        self.lizard.machines.values().filter(|machine| machine.is_ours())
    }

    /// How many of our sandboxes take room under the limit.
    pub(super) fn running(&self) -> usize {
        self.our_machines()
            .filter(|machine| machine.is_alive(self.now) && machine.record.state != State::Paused)
            .count()
    }

    /// The unfinished object whose status has this sandbox, and that its tags name.
    pub(super) fn owner_of(&self, machine: &Machine) -> Option<&Object<Sandbox>> {
        let object = self.cluster.sandboxes.get(machine.tag(tag::NAME)?)?;
        let has_it = object.status.sandbox_id.as_ref() == Some(&machine.record.id.to_string());
        (has_it && object.status.completion_time.is_none()).then_some(object)
    }
}

pub fn before_close(world: &mut World) {
    let mut staying = world.cluster.ports.values().filter(|port| port.has_finalizer() && !port.is_deleting());
    let is_in_use = staying.any(|port| port.cause(condition::READY).is_some());
    let is_certain = world.audit.finalizers_suffice() && !world.audit.has_had_rivals;
    world.audit.require(!(is_in_use && is_certain), || "3: closed a port that another ExposedPort has".into());
}

pub fn on_write<K: Kind>(world: &mut World, new: &Object<K>) {
    world.audit.writes += 1;
    let summary = new.status.summary();
    let messages = summary.conditions.iter().map(|condition| &condition.message);
    let annotations = new.meta.annotations.iter().flat_map(|annotations| annotations.values());
    let shows_secret = messages.chain(&new.intent).chain(annotations).any(|text| text.contains(SECRET));
    world.audit.require(!shows_secret, || format!("5: {} shows a Secret's value", new.name()));
}

pub fn on_event(world: &mut World, name: &str, message: &str) {
    world.audit.require(!message.contains(SECRET), || format!("5: an Event of {name} shows a Secret's value"));
}

/// Something is about to be made in `project`, for an object whose spec names `account`.
pub(super) fn check_project(world: &mut World, name: &str, account: Option<&str>, project: &str) {
    let is_its_own = world.scenario.project_of(account) == project;
    world.audit.require(is_its_own, || format!("8: {name} makes something in the project of another account"));
}

/// For the promise of two clusters, whose runs have one account.
pub(super) fn note_deletion(world: &mut World, id: &str) {
    let provenance = world.history.provenance(OWN_ACCOUNT);
    let other_cluster = provenance.other_cluster(world.now);
    world.audit.deletions.push(Deletion {
        id: id.to_owned(),
        knew_of_other_cluster: other_cluster.is_some(),
        knew_of_clone: other_cluster.is_some_and(|other| other.is_clone),
    });
}
