//! The ExposedPort controller.

mod action;
mod controller;
mod observe;
mod plan;
mod secret;
#[cfg(test)]
mod tests;

pub use self::{
    action::{Action, Plan},
    controller::{PortController, named_sandbox},
    observe::{Observed, Peers, Target},
    plan::plan,
    secret::SecretState,
};
