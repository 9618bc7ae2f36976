//! The router: a URL for each ExposedPort with a `route`, which never changes, and which wakes its sandbox.
//!
//! ```text
//! visitor -> ingress -> table (by Host) -> access (the token) -> wake, until Ready -> Lizard's host for the port
//! ```
//!
//! A request for an unknown host, or without its token, is answered from memory: it reaches neither the API server nor
//! Lizard.

mod access;
mod pages;
mod sandbox_hosts;
mod serve;
mod table;

pub use self::{serve::Router, table::Table};
