//! The five promises, as checks against the truth that only the models have. A failure starts with its number.
//!
//! 1. No compute leaks, and no snapshot does.
//! 2. One start, one sandbox, in which no step starts twice in one boot.
//! 3. What is not ours, or is still wanted, is never deleted, and lost data is never replaced with something empty. No
//!    paused disk goes unless its owner has asked, and none is replaced before its successor exists.
//! 4. A finished object stays finished, and a settled one causes no writes and no pauses.
//! 5. Secrets stay in Secrets.
//!
//! Number 6 is that of a policy: its limit is never passed, and nothing waits while there is room. Number 7, that of a
//! budget, has runs of its own, in `budget`.

mod sandbox;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};

use lizard_crds::{
    DeletionPolicy, Reason, Sandbox, Volume,
    names::{condition, tag},
};

pub use self::{sandbox::*, snapshot::*};
use lizard_controllers::{object::{Kind, Object, Status}, kinds::volume};
use lizard_daemon::time::seconds;

use super::{lizard::Machine, replica::wake_all, users::SECRET, world::{Sim, World}};

#[derive(Default)]
pub struct Audit {
    pub broken: Option<String>,
    /// After any of these three the finalizer alone cannot be asked to leave nothing: the sweeper has to.
    pub was_tampered_with: bool,
    pub has_frozen: bool,
    was_restored: bool,
    pub has_had_rivals: bool,
    pub has_crashed: bool,
    pub was_resumed_by_hand: bool,
    writes: usize,
    pauses: usize,
    resumes: usize,
    /// By UID.
    histories: BTreeMap<String, History>,
    /// The sandbox that each start has run steps in, by nonce.
    workplaces: BTreeMap<String, String>,
    /// The sandboxes whose output has reached a Secret.
    pub saved_outputs: BTreeSet<String>,
    /// The sandboxes whose time or job has ended.
    due: BTreeSet<String>,
    /// The snapshot or volume that each object has bound, by UID.
    bindings: BTreeMap<String, String>,
    /// The nonces of starts whose finalizer has gone.
    closed_starts: BTreeSet<String>,
    /// The UIDs of restored objects that had something at Lizard.
    pub heirs: BTreeSet<String>,
    retained: BTreeSet<String>,
    port_requests: usize,
    last_port_request: usize,
    /// Lizard cannot list ports, so when a request overtakes an earlier one, nothing can put that right.
    have_port_requests_crossed: bool,
}

impl Audit {
    fn require(&mut self, holds: bool, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.broken.get_or_insert_with(otherwise);
        }
    }

    fn finalizers_suffice(&self) -> bool {
        !(self.was_tampered_with || self.has_frozen || self.was_restored)
    }

    /// Each of these can start something that no intent and no reservation tells of.
    pub fn is_every_start_on_record(&self) -> bool {
        let has_lost_intents = self.was_restored || self.was_tampered_with && self.has_crashed;
        !(self.has_frozen || self.has_had_rivals || self.was_resumed_by_hand || has_lost_intents)
    }

    /// A user's edit has earned the object another start.
    pub fn asks_afresh(&mut self, uid: &str) {
        self.heirs.remove(uid);
        self.bindings.remove(uid);
        self.histories.entry(uid.to_owned()).or_default().may_start_afresh = true;
    }

    pub fn power_request_sent(&mut self, is_pause: bool) {
        *if is_pause { &mut self.pauses } else { &mut self.resumes } += 1;
    }

    pub fn port_request_sent(&mut self) -> usize {
        self.port_requests += 1;
        self.port_requests
    }

    pub fn port_request_arrived(&mut self, order: usize) {
        self.have_port_requests_crossed |= order < std::mem::replace(&mut self.last_port_request, order);
    }

    fn bind(&mut self, uid: &str, id: &str, promise: u8) {
        let first = self.bindings.entry(uid.to_owned()).or_insert_with(|| id.to_owned()).clone();
        self.require(first == id, || format!("{promise}: an object bound {first}, and then {id}"));
    }
}

impl Machine {
    fn is_ours(&self) -> bool {
        self.tag(tag::CLUSTER) == Some("here") && !self.record.forked
    }
}

impl World {
    pub fn our_machines(&self) -> impl Iterator<Item = &Machine> {
        self.lizard.machines.values().filter(|machine| machine.is_ours())
    }

    /// The unfinished object whose status has this sandbox, and that its tags name.
    fn owner_of(&self, machine: &Machine) -> Option<&Object<Sandbox>> {
        let object = self.cluster.sandboxes.objects.get(machine.tag(tag::NAME)?)?;
        let has_it = object.status.sandbox_id.as_ref() == Some(&machine.record.id.to_string());
        (has_it && object.status.completion_time.is_none()).then_some(object)
    }
}

pub fn before_volume_create(world: &mut World, object: &Object<Volume>) {
    let has_had_data = world.audit.heirs.contains(object.uid()) || world.audit.bindings.contains_key(object.uid());
    // A replica that was frozen between its intent and its create is late, not wrong.
    let is_late = world.audit.has_frozen || world.audit.has_had_rivals;
    world.audit.require(!has_had_data || is_late && !world.audit.heirs.contains(object.uid()), || {
        format!("3: {} was made again, empty", object.name())
    });
}

pub fn before_volume_delete(world: &mut World, object: &Object<Volume>, id: &str) {
    let is_its_own = world.lizard.volumes.get(id).is_none_or(|it| it.name == object.remote_name(&world.settings));
    // What counts is the object as it is now, unless it has gone or the replica may have frozen since it looked.
    let current = world
        .cluster
        .volumes
        .objects
        .get(object.name())
        .filter(|it| it.uid() == object.uid() && !world.audit.has_frozen);
    let wish = current.map_or(object, |it| it);
    let is_asked_for =
        wish.is_deleting() && wish.spec.as_ref().unwrap().deletion_policy == Some(DeletionPolicy::Delete);
    world
        .audit
        .require(is_its_own && is_asked_for, || format!("3: {} deleted {id}, which was to be kept", object.name()));
}

pub fn before_close(world: &mut World) {
    let mut staying = world.cluster.ports.objects.values().filter(|it| it.has_finalizer() && !it.is_deleting());
    let is_in_use = staying.any(|it| it.cause(condition::READY).is_some());
    let is_certain = world.audit.finalizers_suffice() && !world.audit.has_had_rivals;
    world.audit.require(!(is_in_use && is_certain), || "3: closed a port that another ExposedPort has".into());
}

pub fn on_write<K: Kind>(world: &mut World, new: &Object<K>) {
    world.audit.writes += 1;
    let mut texts = new
        .status
        .summary()
        .conditions
        .iter()
        .map(|it| &it.message)
        .chain(&new.intent)
        .chain(new.meta.annotations.iter().flat_map(|it| it.values()));
    world
        .audit
        .require(!texts.any(|text| text.contains(SECRET)), || format!("5: {} shows a Secret's value", new.name()));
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

pub fn after_restore(world: &mut World) {
    let World { audit, cluster, .. } = world;
    audit.was_restored = true;
    for object in cluster.sandboxes.objects.values() {
        audit.take_in(object);
    }
    let was_taken =
        |it| matches!(lizard_controllers::ownership::snapshot::read(it), Ok(Some(it)) if it.detail.snapshot_id.is_some());
    audit.heirs.extend(cluster.snapshots.objects.values().filter(|it| was_taken(&***it)).map(|it| it.uid().to_owned()));
    let had_data = |it: &Object<Volume>| matches!(volume::record::Intent::read(it), Ok(Some(_)));
    audit.heirs.extend(cluster.volumes.objects.values().filter(|it| had_data(it)).map(|it| it.uid().to_owned()));
}

/// With one leader and no faults, the cluster and Lizard have come to agree, and stay so without a write.
pub fn after_calm(sim: &Sim) -> Result<(), String> {
    let Audit { writes, pauses, resumes, .. } = sim.world().audit;
    // Anything may wake an object, and that must not matter.
    let replicas = sim.world().replicas.clone();
    replicas.iter().for_each(|replica| wake_all(sim, replica));
    sim.run_for(seconds(150))?;
    let world = sim.world();
    let (audit, now) = (&world.audit, world.now);
    // Under a policy each resume is recorded first, and a refused one is taken back.
    let for_resumes = if world.settings.rules.govern() { 2 * (audit.resumes - resumes) } else { 0 };
    if audit.writes > writes + for_resumes {
        return Err("4: a settled object was written".into());
    }
    // A resume that keeps failing is asked for again every five minutes, for each of two Sandboxes.
    if audit.pauses != pauses || audit.resumes > resumes + 2 {
        return Err("4: a pause or a resume is asked for over and over".into());
    }

    world.our_machines().filter(|machine| machine.exists(now)).try_for_each(|it| sandbox::check_machine(&world, it))?;
    let is_mounted = world.our_machines().any(|machine| machine.is_alive(now) && machine.volume.is_some());
    for (name, object) in &world.cluster.volumes.objects {
        let waits_for = object.cause(condition::RECONCILING).map(|cause| cause.reason);
        if waits_for.is_some_and(|reason| reason != Reason::VolumeInUse || !is_mounted) {
            return Err(format!("4: {name} has not settled: {waits_for:?}"));
        }
    }
    world.cluster.sandboxes.objects.values().try_for_each(|object| sandbox::check_object(&world, object))?;
    snapshot::check_all(&world)
}

pub fn after_teardown(world: &World) -> Result<(), String> {
    let cluster = &world.cluster;
    let mut objects = cluster
        .sandboxes
        .objects
        .keys()
        .chain(cluster.volumes.objects.keys())
        .chain(cluster.ports.objects.keys())
        .chain(cluster.snapshots.objects.keys());
    if let Some(name) = objects.next() {
        return Err(format!("1: the finalizer of {name} is stuck"));
    }
    // A sandbox whose object had no finalizer yet is the sweeper's, and so is done with by now as well.
    if let Some(machine) = world.our_machines().find(|machine| machine.exists(world.now)) {
        return Err(format!("1: {} has leaked", machine.record.id));
    }
    snapshot::check_all(world)?;
    let is_kept =
        |name: &String| name == "by-hand" || world.audit.retained.contains(name) || !world.audit.finalizers_suffice();
    world
        .lizard
        .volumes
        .values()
        .find(|it| !is_kept(&it.name))
        .map_or(Ok(()), |it| Err(format!("1: {} has leaked", it.id)))
}
