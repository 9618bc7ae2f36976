//! A controller for each of our kinds. Each has a pure planner that holds every decision.

pub mod account;
pub mod batch;
pub mod common;
#[cfg(test)]
mod other_cluster_tests;
pub mod policy;
pub mod port;
pub mod sandbox;
pub mod session;
pub mod snapshot;
pub mod volume;
