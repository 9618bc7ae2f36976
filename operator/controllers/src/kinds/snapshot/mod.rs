//! The SandboxSnapshot controller.

mod act;
mod action;
mod binding;
mod controller;
mod deletion;
mod guard;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

pub use self::{
    act::SnapshotActor,
    action::{Action, Plan},
    controller::SnapshotController,
    observe::Observed,
    plan::plan,
};
