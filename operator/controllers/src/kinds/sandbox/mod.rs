//! The Sandbox controller: `observe` gathers, `plan` decides, and `act` carries out.

mod account;
mod act;
mod action;
mod controller;
mod cost_meter;
mod dependents;
pub mod desired;
mod env;
mod exit_watches;
mod fork;
mod guest;
mod handovers;
mod hints;
mod metrics;
mod neighbours;
mod notes;
mod observe;
mod plan;
mod pod;
mod policy;
pub mod secret;
pub mod source;
mod transfer;
pub mod work;

pub use self::{
    act::SandboxActor,
    action::{Action, Plan},
    controller::SandboxController,
    cost_meter::CostLabels,
    dependents::{Dependent, snapshot_source},
    env::Sources,
    exit_watches::ExitWatches,
    fork::{NewFork, index_terms},
    handovers::Handovers,
    metrics::SandboxMetrics,
    neighbours::Neighbours,
    notes::Notes,
    observe::Observed,
    plan::{FURTHEST_DEADLINE, plan, prepare_start},
    transfer::{Job, Transfers},
};
