//! The ExposedPort controller.

mod act;
mod action;
mod controller;
mod observe;
mod plan;
mod secret;
#[cfg(test)]
mod tests;

pub use self::{
    act::PortActor,
    action::{Action, Plan},
    controller::{Notes, PortController, named_sandbox},
    observe::{Observed, Peers, Target},
    plan::plan,
    secret::SecretState,
};
