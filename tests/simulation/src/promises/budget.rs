//! The promise of a budget: it is never passed, also while no operator runs.
//!
//! A meter of its own watches Lizard. Each second it adds to what has been billed what every sandbox would still cost if
//! the operator never came back.

use jiff::Timestamp;
use lizard_client::State;
use lizard_daemon::time::{Moment, seconds};

use crate::{
    state::lizard::Machine,
    world::{Sim, World},
};

/// How late Lizard may enforce a deadline.
const LATENESS_SECONDS: f64 = 60.0;

/// For a budget that pays for `allowed` seconds of one sandbox. From `settled` on, the operator has had time to catch up.
pub async fn watch_budget(sim: Sim, allowed: f64, settled: Timestamp) {
    let mut billed = 0.0;
    while sim.world().audit.is_every_start_on_record() {
        let now = sim.now();
        {
            let mut world = sim.world();
            billed += world.our_machines().filter(|machine| bills(machine, now)).count() as f64;
            let worst = billed + world.our_machines().map(|machine| seconds_left(machine, now)).sum::<f64>();
            world.audit.require(worst <= allowed, || {
                format!("7: {billed} s are billed and {worst:.0} s may be, of {allowed} s")
            });
            if now > settled
                && let Some(id) = disk_about_to_go(&world)
            {
                world.audit.require(false, || format!("3: the disk of {id} is left to its deadline"));
            }
        }
        sim.sleep(seconds(1)).await;
    }
}

fn bills(machine: &Machine, now: Timestamp) -> bool {
    machine.is_alive(now) && machine.paused_at.is_none()
}

/// How long it would go on billing with no operator.
fn seconds_left(machine: &Machine, now: Timestamp) -> f64 {
    if !machine.is_alive(now) || machine.record.state == State::Paused {
        return 0.0;
    }
    let deadline = machine.record.deadline.unwrap_or(Timestamp::MAX);
    deadline.duration_since(machine.paused_at.unwrap_or(now)).as_secs_f64() + LATENESS_SECONDS
}

/// With an operator at work, a sandbox that runs out of money is paused, and never left to Lizard's deadline.
fn disk_about_to_go(world: &World) -> Option<String> {
    let soon = world.now.plus(seconds(5));
    let is_wanted = |id: &str| {
        world.cluster.sandboxes.values().any(|object| {
            object.status.sandbox_id.as_deref() == Some(id)
                && object.status.expiration_time.is_none_or(|expiry| expiry > soon.plus(seconds(60)))
                && object.refusal().is_none()
        })
    };
    let mut running = world.our_machines().filter(|machine| machine.runs(world.now) && !machine.has_flaw());
    let doomed = running.find(|machine| !machine.exists(soon) && is_wanted(&machine.record.id))?;
    Some(doomed.record.id.to_string())
}
