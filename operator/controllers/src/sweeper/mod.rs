//! The sweeper: the second line against leaks, after finalizers and before Lizard's deadline.
//!
//! It deletes sandboxes that carry our tags and that no object claims. Volumes and snapshots hold data, so it only
//! reports them.
//!
//! Each account has one. An object's claim counts whichever account it is in, since two accounts may share a project.

mod metrics;
mod plan;
mod resync;
mod sweep;

pub use self::{
    metrics::OrphanMetrics,
    plan::{OrphanPolicy, OrphanTracker, SweepDecision, SweepRules},
    resync::Resync,
    sweep::{Owners, Sweeper},
};
