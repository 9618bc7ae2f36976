//! The promises of sleep: it cuts no call and no process, it comes, it ends when it is asked to, and it loses no disk.

use jiff::Timestamp;
use lizard_client::State;
use lizard_controllers::object::Object;
use lizard_crds::{Reason, Sandbox, names::condition};
use lizard_daemon::time::{Moment, seconds};

use super::lifetime::{ending, is_to_be_replaced, is_used_up, spec};
use crate::{
    scenario::Policy,
    state::{lizard::Machine, serving::Call},
    world::World,
};

/// A pause or a resume on its way to Lizard.
pub struct PowerInFlight {
    is_pause: bool,
    is_for_idleness: bool,
    /// The sandbox's count of power events once this was sent.
    order: usize,
    /// An earlier request has done its work already, unknown to the sender.
    is_needless: bool,
    can_sleep: bool,
}

/// `object` is what the sender has planned from.
pub fn before_power(world: &mut World, object: &Object<Sandbox>, id: &str, is_pause: bool) -> PowerInFlight {
    let (status, now) = (&object.status, world.now);
    let is_stretch_over =
        is_used_up(object, now) || status.expiration_time.is_some_and(|end| end <= status.sleep_time.unwrap_or(now));
    let is_by_budget = matches!(world.scenario.policy, Policy::TightBudget { .. }) && status.sleep_time.is_none();
    let has_other_cause = spec(object).paused == Some(true)
        || is_stretch_over
        || is_by_budget
        || (is_to_be_replaced(object) && !object.rolls())
        || object.refusal().is_some();
    let expected = if is_pause { State::Running } else { State::Paused };
    PowerInFlight {
        is_pause,
        is_for_idleness: is_pause && !has_other_cause,
        is_needless: world.lizard.machines[id].record.state != expected,
        order: count_power_event(world, id),
        can_sleep: status.idle_timeout.is_some(),
    }
}

/// The request has arrived, and is about to take effect.
pub fn on_power(world: &mut World, id: &str, request: &PowerInFlight) {
    // Lizard takes no condition with either, so nothing can stop one that got no answer from arriving after its repeat.
    let is_overtaken = count_power_event(world, id) != request.order + 1 || request.is_needless;
    let (machine, now) = (&world.lizard.machines[id], world.now);
    if !request.is_pause {
        world.audit.was_resumed_by_hand |= is_overtaken && request.can_sleep && machine.record.state == State::Paused;
        return;
    }
    if !machine.runs(now) {
        return;
    }
    let has_process = now < machine.inside.busy_until;
    let audit = &mut world.audit;
    if !request.is_for_idleness || is_overtaken || audit.has_frozen || audit.was_restored {
        audit.serving.idle_pauses.remove(id);
        return;
    }
    audit.serving.idle_pauses.insert(id.to_owned());
    let has_call = audit.serving.calls.iter().any(|call| call.sandbox_id == id && now < call.until);
    audit.require(!has_call, || format!("sleep: a call into {id} met a pause"));
    audit.require(!has_process, || format!("sleep: a process in {id} was cut short"));
}

fn count_power_event(world: &mut World, id: &str) -> usize {
    let count = world.audit.serving.power_events.entry(id.to_owned()).or_default();
    *count += 1;
    *count
}

/// A gateway has admitted a call, which now reaches Lizard.
pub fn on_call(world: &mut World, id: &str, gateway: usize, until: Timestamp) {
    let machine = &world.lizard.machines[id];
    let is_off = matches!(machine.record.state, State::Pausing | State::Paused | State::Resuming);
    let has_met_sleep = is_off && machine.exists(world.now) && world.audit.serving.idle_pauses.contains(id);
    let audit = &mut world.audit;
    audit.require(!has_met_sleep || audit.was_restored, || {
        format!("sleep: a call into {id} met a pause that had begun")
    });
    audit.serving.calls.push(Call { sandbox_id: id.to_owned(), gateway, until });
}

/// With an operator at work, a sandbox that can sleep is never left to Lizard's deadline.
pub(super) fn check_ending(world: &mut World, old: &Object<Sandbox>, new: &Object<Sandbox>) {
    let (Some(id), true) = (&old.status.sandbox_id, old.activity().can_sleep()) else { return };
    let machine = &world.lizard.machines[id];
    let has_left = new.status.sandbox_id.as_ref() != Some(id) || ending(new).is_some();
    let has_met_deadline = !machine.exists(world.now) && machine.removed_at.min(machine.crashed_at) == Timestamp::MAX;
    let was_in_time = world.audit.serving.calm_from.is_some_and(|calm| machine.ends_at() > calm.plus(seconds(180)));
    // A pause that Lizard has refused is not sent again until the spec is edited.
    let is_refused = old.cause(condition::STALLED).is_some_and(|cause| cause.reason == Reason::PauseFailed);
    let is_excused = is_refused || machine.has_flaw() || old.refusal().is_some();
    let is_lost = has_left && has_met_deadline && was_in_time && !is_excused;
    world.audit.require(!is_lost, || format!("3: the disk of {id} was left to its deadline"));
}

/// Whether nothing but its own spec decides when it sleeps and wakes.
pub(super) fn is_free(world: &World, object: &Object<Sandbox>, machine: &Machine) -> bool {
    let is_held = object.cause(condition::STALLED).is_some_and(|cause| cause.reason != Reason::UpdateFailed);
    !machine.has_flaw()
        && !is_held
        && spec(object).paused != Some(true)
        && !object.is_deleting()
        && (object.rolls() || !is_to_be_replaced(object))
        && !matches!(world.scenario.policy, Policy::TightBudget { .. })
}

pub(super) fn has_room(world: &World) -> bool {
    // One whose resume keeps failing holds its room between the tries.
    let is_held = world.our_machines().any(|machine| machine.fails_to_resume() && machine.exists(world.now));
    !world.scenario.policy.has_limit() || (world.running() < world.scenario.most_running() && !is_held)
}

/// For a sandbox that no call has reached for long.
pub(super) fn check_settled(world: &World, object: &Object<Sandbox>, machine: &Machine) -> Result<(), String> {
    let (id, status) = (&machine.record.id, &object.status);
    if !is_free(world, object, machine) {
        return Ok(());
    }
    let has_port = world.cluster.ports.values().any(|port| port.sandbox_name() == Some(object.name()));
    match spec(object).sleeps_after(None) {
        Some(_) if machine.paused_at.is_none() && !has_port => Err(format!("sleep: {id} is idle, and stays awake")),
        None if status.sleep_time.is_some() && has_room(world) => {
            Err(format!("sleep: {id} sleeps with no idle timeout"))
        }
        _ => Ok(()),
    }
}

/// The id of the Sandbox's sandbox, if that sleeps, and a call would have to wake it.
pub fn wakeable(world: &World, name: &str) -> Option<String> {
    let object = world.cluster.sandboxes.get(name)?;
    let machine = &world.lizard.machines[object.status.sandbox_id.as_ref()?];
    let sleeps = object.activity().is_asleep() && machine.is_alive(world.now) && ending(object).is_none();
    (sleeps && is_free(world, object, machine) && has_room(world)).then(|| machine.record.id.to_string())
}

/// A call for the sleeping sandbox `id` was sent at `asked`, and is still open.
pub fn after_wake(world: &World, id: &str, asked: Timestamp) -> Result<(), String> {
    if !world.audit.serving.calls.iter().any(|call| call.sandbox_id == id && call.until > asked) {
        return Err(format!("sleep: {id} did not wake for a call"));
    }
    let machine = &world.lizard.machines[id];
    // One whose spec was edited before its files were written has never had a server.
    let was_installed = machine.inside.folders.iter().any(|folder| folder.left.is_some());
    if was_installed && !machine.inside.is_under_way() {
        return Err(format!("sleep: {id} woke without its server"));
    }
    Ok(())
}
