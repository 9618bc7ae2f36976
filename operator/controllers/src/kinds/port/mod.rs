//! The ExposedPort controller.

mod act;
mod action;
mod controller;
mod observe;
mod plan;
mod route;
mod route_secret;
mod secret;
#[cfg(test)]
mod tests;

pub use self::{
    act::PortActor,
    action::{Action, Plan},
    controller::{Notes, PortController, named_sandbox},
    observe::{Observed, Peers, RouteFacts, Target},
    plan::plan,
    route_secret::RouteSecret,
    secret::SecretState,
};
