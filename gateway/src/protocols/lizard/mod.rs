//! Lizard's own HTTP API, so that its SDKs work unchanged.

mod endpoint;
mod errors;
mod exit_event;
mod guest;
mod port_forward;
mod ports;
mod projects;
mod request;
mod routes;
mod sandboxes;
mod sizes;
mod snapshots;
mod volumes;

pub use routes::LizardApi;
