//! The SandboxSnapshot controller.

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
    action::{Action, Plan},
    controller::SnapshotController,
    observe::Observed,
    plan::plan,
};
