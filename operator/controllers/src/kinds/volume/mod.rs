//! The Volume controller.

mod act;
mod action;
mod binding;
mod controller;
mod deletion;
mod existing;
mod guard;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

pub use self::{
    act::VolumeActor,
    action::{Action, Plan},
    controller::VolumeController,
    existing::Adoptions,
    observe::Observed,
    plan::plan,
};
