//! The five promises, as checks against the truth that only the models have. A failure starts with its number.
//!
//! 1. No compute leaks, and no snapshot does.
//! 2. One start, one sandbox, in which no step starts twice in one boot.
//! 3. What is not ours, or is still wanted, is never deleted, and lost data is never replaced with something empty. No
//!    paused disk goes unless its owner has asked, and none is replaced before its successor exists.
//! 4. A finished object stays finished, and a settled one causes no writes and no pauses.
//! 5. Secrets stay in Secrets.
//!
//! Numbers 6 and 7 are those of a policy. Its limit is never passed, and nothing waits while there is room. Its budget is
//! never passed, also while no operator runs. Number 8 is that an object has its things in its own account, and number 9
//! is that of a batch. A failure of the promises of `sleep` and `rolling` starts with that word.

mod batch;
mod budget;
mod common;
mod fork;
mod lifetime;
mod outputs;
mod phases;
mod rolling;
mod sandbox;
mod serving;
mod settled;
mod sleep;
mod snapshot;
mod volume;

use lizard_controllers::object::Object;
use lizard_crds::{ExposedPort, Sandbox, SandboxBatch, SandboxSnapshot, Volume};

pub use self::{
    batch::{after_batch_restore, before_item, check_batch},
    budget::watch_budget,
    common::{SECRET, before_close, on_event, on_write},
    fork::{before_fork, before_move},
    phases::{Activity, after_calm, after_restore, after_teardown},
    sandbox::{after_start, before_create, before_delete, on_result_seen, on_step},
    serving::Settled,
    sleep::{after_wake, before_power, on_call, on_power, wakeable},
    snapshot::{before_copy_delete, before_snapshot_delete, before_take},
    volume::{before_volume_create, before_volume_delete},
};
use crate::{state::cluster::Served, world::World};

/// A kind whose writes the promises watch.
pub trait Audited: Served {
    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>);
}

impl Audited for Sandbox {
    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>) {
        outputs::on_write(world, old, new);
        sandbox::on_sandbox_write(world, old, new);
        sleep::check_ending(world, old, new);
        rolling::on_write(world, old, new);
        batch::on_item_write(world, new);
        fork::on_sandbox_write(world, old, new);
    }
}

impl Audited for Volume {
    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>) {
        volume::on_volume_write(world, old, new);
    }
}

impl Audited for SandboxSnapshot {
    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>) {
        snapshot::on_snapshot_write(world, old, new);
    }
}

impl Audited for SandboxBatch {
    fn audit_write(world: &mut World, old: &Object<Self>, new: &Object<Self>) {
        batch::on_batch_write(world, old, new);
    }
}

impl Audited for ExposedPort {
    fn audit_write(world: &mut World, _: &Object<Self>, new: &Object<Self>) {
        on_write(world, new);
    }
}
