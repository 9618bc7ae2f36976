//! What holds of each Sandbox, and of each of our sandboxes, once all is settled.

use lizard_controllers::{
    kinds::sandbox::{FURTHEST_DEADLINE, desired::has_steps, secret::Purpose},
    object::Object,
    ownership::sandbox::spec_hash,
};
use lizard_crds::{Reason, Sandbox, names::condition};
use lizard_daemon::time::{Moment, seconds};

use super::lifetime::{
    SAVING_TIME, has_results, is_due, is_to_be_replaced, is_used_up, pauses_at_expiry, spec, time_left,
};
use crate::{
    scenario::Policy,
    state::{cluster::SandboxSecret, lizard::Machine},
    world::World,
};

/// A sandbox that exists once all is settled is as its object wants it, or that says why not.
pub(super) fn check_machine(world: &World, machine: &Machine) -> Result<(), String> {
    let (id, audit, now) = (&machine.record.id, &world.audit, world.now);
    let owner = world.owner_of(machine).filter(|owner| !owner.is_deleting()).ok_or(format!("1: {id} has leaked"))?;
    let reason = owner.cause(condition::STALLED).or(owner.cause(condition::RECONCILING)).map(|cause| cause.reason);
    if is_due(owner, now) || !machine.is_alive(now) {
        return Err(format!("1: {id} has outlived its time"));
    }
    if is_to_be_replaced(owner) {
        let is_held_up = spec(owner).paused == Some(true) || reason.is_some_and(|reason| reason != Reason::Replacing);
        return if is_held_up { Ok(()) } else { Err(format!("4: {id} has not been replaced")) };
    }
    // A conflict over the desktop's Secret pauses only a sandbox that has yet to be set up.
    let is_useless =
        reason == Some(Reason::BootRefused) || reason == Some(Reason::SecretConflict) && owner.status.step.is_none();
    let (is_paused, wants_pause) =
        (machine.paused_at.is_some(), spec(owner).paused == Some(true) || is_used_up(owner, now) || is_useless);
    let excuse = if is_paused { Reason::ResumeFailed } else { Reason::PauseFailed };
    // The status has room for one cause, and a stall hides a resume that keeps failing.
    let is_hidden = is_paused && machine.fails_to_resume() && owner.cause(condition::STALLED).is_some();
    if is_paused != owner.status.pause_time.is_some()
        || is_paused != wants_pause
            && reason != Some(excuse)
            && !is_hidden
            && !(is_paused && world.scenario.policy != Policy::None && reason.is_some())
            && !owner.status.has_work_ended()
    {
        return Err(format!("1: {id} is {:?}, against its object, which says {reason:?}", machine.record.state));
    }
    if is_paused {
        return Ok(());
    }

    let horizon = world.settings.deadline_horizon;
    let expiry = time_left(owner, now).map(|left| now.plus(left));
    let for_outputs = if has_results(owner) && !owner.status.has_work_ended() { SAVING_TIME } else { seconds(0) };
    let slack = if pauses_at_expiry(owner) { horizon } else { for_outputs };
    let earliest = expiry.map_or(now, |expiry| expiry.min(now.plus(FURTHEST_DEADLINE / 2)).minus(seconds(60)));
    if machine.record.deadline < Some(earliest) {
        return Err(format!("3: Lizard would end {id} before its time"));
    }
    // A slow request lands late, and Lizard counts from then.
    if machine.record.deadline > Some(expiry.map_or(now.plus(horizon), |expiry| expiry.plus(slack)).plus(seconds(60))) {
        return Err(format!("1: {id} would outlive its lifetime"));
    }

    if owner.cause(condition::READY).is_some() {
        if has_steps(spec(owner)) && !machine.inside.is_under_way() && owner.status.step.as_deref() != Some("done") {
            return Err(format!("4: {id} is Ready, and its work is not being done"));
        }
        let secret = world.cluster.sandbox_secrets.get(&Purpose::Desktop.name(owner));
        let has_urls = matches!(secret, Some(SandboxSecret::Written { sandbox_id, .. }) if sandbox_id == id);
        if spec(owner).desktop.is_some() && !has_urls {
            return Err(format!("4: {id} is Ready, and no Secret has its desktop"));
        }
    }
    // The status has room for one stall, so the first two may be hidden behind another.
    let is_foreign = |purpose: Purpose| {
        matches!(world.cluster.sandbox_secrets.get(&purpose.name(owner)), Some(SandboxSecret::Foreign))
    };
    let is_unwatched = is_foreign(Purpose::Output)
        || is_foreign(Purpose::Desktop)
        || owner.status.spec_hash != Some(spec_hash(spec(owner)))
        || reason == Some(Reason::BootRefused);
    if machine.inside.has_exited() && !is_unwatched {
        return Err(format!("1: {id} bills on after its job has exited, and its object says {reason:?}"));
    }

    let ports: Vec<_> = world.cluster.ports.values().filter(|port| port.sandbox_name() == Some(owner.name())).collect();
    let is_exposed = ports.iter().any(|port| port.cause(condition::READY).is_some());
    let is_certain = audit.finalizers_suffice() && !audit.has_had_rivals && !audit.have_port_requests_crossed;
    if is_certain && (is_exposed && machine.ports.is_empty() || ports.is_empty() && !machine.ports.is_empty()) {
        return Err(format!("1: {id} has the ports {:?}, against what the cluster says", machine.ports));
    }
    Ok(())
}

pub(super) fn check_object(world: &World, object: &Object<Sandbox>) -> Result<(), String> {
    let (name, machine) = (object.name(), object.status.sandbox_id.as_ref().map(|id| &world.lizard.machines[id]));
    let waits_for = object.cause(condition::RECONCILING).map(|cause| cause.reason);
    let source = object.snapshot_name().and_then(|name| world.cluster.snapshots.get(name.as_str()));
    let may_wait = |reason| match reason {
        Reason::WaitingForSnapshot => {
            source.map_or(object.original_name().is_none(), |source| source.cause(condition::RECONCILING).is_some())
        }
        Reason::WaitingForSandbox => {
            let source = object.fork_of().and_then(|name| world.cluster.sandboxes.get(name));
            source.is_none_or(|source| source.cause(condition::READY).is_none())
        }
        // One whose resume keeps failing holds its room between the tries.
        Reason::Queued => {
            world.running() >= world.scenario.most_running()
                || world.audit.resumes > 0 && world.our_machines().any(|machine| machine.fails_to_resume())
        }
        other => matches!(other, Reason::WaitingForVolume | Reason::VolumeInUse | Reason::ResumeFailed),
    };
    if !waits_for.is_none_or(may_wait) || object.is_edited() {
        return Err(format!("4: {name} has not settled: {waits_for:?}"));
    }
    if object.cause(condition::READY).is_some() && !machine.is_some_and(|machine| machine.runs(world.now)) {
        return Err(format!("2: {name} is Ready without a sandbox"));
    }
    Ok(())
}
