//! Lets callers that have a ServiceAccount and no key use Lizard's sandboxes.
//!
//! ```text
//!  SDK -> sidecar -> protocols -> service -+-> auth       who is calling, and what they may do
//!                                          +-> objects in the caller's namespace, which the operator carries out
//!                                          +-> upstream   Lizard, with the key, for what acts inside a sandbox
//! ```
//!
//! `router` serves the stable URLs of ports, on an address of its own.
//! `proxy` has the HTTP plumbing that the gateway and the sidecar share, and `run` wires the gateway up. `local` runs the
//! same protocols and service inside `kubectl lizard`, with a person's own login.
//!
//! - The gateway stores nothing. It keeps a copy of the Sandboxes by a watch, and uses it only while that is known to live.
//! - Nothing of a caller's is passed on but listed fields, parameters and headers, and the bodies of guest calls.
//! - No caller can make the gateway name a Secret. The only Secrets that it reads are the keys of LizardAccounts.

mod auth;
mod cache;
pub mod flags;
pub mod local;
mod protocols;
mod proxy;
mod router;
mod run;
mod secret_word;
mod service;
pub mod sidecar;
mod upstream;

pub use run::run;
