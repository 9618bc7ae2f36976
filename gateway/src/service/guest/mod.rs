//! Commands, files and code inside a sandbox, through its [supervisors](lizard_guest::supervisor).
//!
//! A request is never sent twice, so nothing runs twice. Once its reply has begun, a break in the way to Lizard loses
//! nothing, and a reply that cannot be read to its end is an error.

mod error;
mod events;
mod link;
mod operations;

pub use error::GuestError;
pub use events::Events;
pub use operations::{DEFAULT_USER, Guest};
