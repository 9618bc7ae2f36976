//! E2B's API, so that its SDKs work unchanged. At E2B these are three servers, and here they share one port.
//!
//! ```text
//! the control plane   REST                         sandboxes, listing, snapshots, volumes
//! envd                Connect RPC, and /files      processes, filesystem, transfer
//! the interpreter     lines of JSON                interpreter
//! ```
//!
//! A sandbox's id is the name of its object. A call into a sandbox names it in a header, and not in its path.

mod api;
mod connect;
mod context;
mod create;
mod error;
mod filesystem;
mod headers;
mod interpreter;
mod listing;
mod processes;
mod routes;
mod sandboxes;
mod snapshots;
mod tokens;
mod transfer;
mod uploads;
mod volumes;

pub use api::E2bApi;
pub use headers::{REPLY_HEADERS, forwarded_headers, key};
pub use sandboxes::NO_DOMAIN;
