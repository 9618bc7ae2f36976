//! What a Sandbox owns at Lizard, as its status and its intent tell.

mod clock;
mod intent;
mod record;
mod spec_hash;
mod update;

pub use self::{
    clock::LifetimeClock,
    intent::{DeadlineRequest, Ending, ForkSource, Intent, Outcome, Start, Succession},
    record::{Record, possible_volumes},
    spec_hash::{default_template, has_hash, spec_hash},
    update::{Boot, FailedUpdate, Predecessor},
};
