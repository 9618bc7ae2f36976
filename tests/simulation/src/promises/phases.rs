//! The checks of the whole world, between the phases of a run.

use lizard_controllers::{object::Object, ownership};
use lizard_crds::{Reason, SandboxSnapshot, Volume, names::condition};

use super::{settled, snapshot};
use crate::{scenario::Policy, state::audit::Audit, world::World};

pub fn after_restore(world: &mut World) {
    let World { audit, cluster, .. } = world;
    audit.was_restored = true;
    for object in cluster.sandboxes.values() {
        audit.take_in(object);
    }
    let was_taken = |object: &Object<SandboxSnapshot>| matches!(ownership::snapshot::Intent::read(object), Ok(Some(intent)) if intent.detail.snapshot_id.is_some());
    audit
        .heirs
        .extend(cluster.snapshots.values().filter(|object| was_taken(object)).map(|object| object.uid().to_owned()));
    let had_data = |object: &Object<Volume>| matches!(ownership::volume::Intent::read(object), Ok(Some(_)));
    audit
        .heirs
        .extend(cluster.volumes.values().filter(|object| had_data(object)).map(|object| object.uid().to_owned()));
}

/// How much the operator has done so far.
pub struct Activity {
    writes: usize,
    pauses: usize,
    resumes: usize,
    renewals: usize,
}

impl Activity {
    pub fn of(world: &World) -> Self {
        let Audit { writes, pauses, resumes, renewals, .. } = world.audit;
        Self { writes, pauses, resumes, renewals }
    }
}

/// With one leader and no faults, the cluster and Lizard have come to agree, and have stayed so since `before`.
pub fn after_calm(world: &World, before: Activity) -> Result<(), String> {
    let Activity { writes, pauses, resumes, renewals } = before;
    let (audit, now) = (&world.audit, world.now);
    // Under a policy each resume is recorded first, and a refused one is taken back.
    let for_resumes = if world.scenario.policy != Policy::None { 2 * (audit.resumes - resumes) } else { 0 };
    // So is each later deadline under a budget.
    let for_renewals = if world.scenario.policy == Policy::LimitAndAmpleBudget { audit.renewals - renewals } else { 0 };
    if audit.writes > writes + for_resumes + for_renewals {
        return Err("4: a settled object was written".into());
    }
    // A resume that keeps failing is asked for again every five minutes, for each of two Sandboxes.
    if audit.pauses != pauses || audit.resumes > resumes + 2 {
        return Err("4: a pause or a resume is asked for over and over".into());
    }

    world
        .our_machines()
        .filter(|machine| machine.exists(now))
        .try_for_each(|machine| settled::check_machine(world, machine))?;
    let is_mounted = world.our_machines().any(|machine| machine.is_alive(now) && machine.volume.is_some());
    for (name, object) in &world.cluster.volumes {
        let waits_for = object.cause(condition::RECONCILING).map(|cause| cause.reason);
        if waits_for.is_some_and(|reason| reason != Reason::VolumeInUse || !is_mounted) {
            return Err(format!("4: {name} has not settled: {waits_for:?}"));
        }
    }
    world.cluster.sandboxes.values().try_for_each(|object| settled::check_object(world, object))?;
    snapshot::check_all(world)
}

pub fn after_teardown(world: &World) -> Result<(), String> {
    let cluster = &world.cluster;
    let mut objects = cluster
        .sandboxes
        .keys()
        .chain(cluster.volumes.keys())
        .chain(cluster.ports.keys())
        .chain(cluster.snapshots.keys());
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
        .find(|volume| !is_kept(&volume.name))
        .map_or(Ok(()), |volume| Err(format!("1: {} has leaked", volume.id)))
}
