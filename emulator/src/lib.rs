//! Lizard's sandbox API, served on this machine for development and tests.
//!
//! ```text
//! server ─┬─ /api/…, *.localhost  api: journal, faults, key, a handler ─┬─ world: the records ── isolation: what runs
//!         └─ /_emulator/…         steering: the control API ────────────┘
//! ```
//!
//! It keeps Lizard's awkward behaviour, and answers 501 to what it does not model. It shares no code with the client,
//! so that each checks the other.

#![warn(missing_docs)]

mod api;
mod catalog;
pub mod control;
mod faults;
mod isolation;
mod journal;
mod server;
mod service;
mod steering;
mod world;

pub use control::ControlError;
pub use isolation::Tools;
pub use server::Emulator;
pub use service::Service;
