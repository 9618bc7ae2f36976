//! Saves a job's outputs and its log. That may take an hour, so it runs as a task of its own and not in a pass.
//!
//! ```text
//! sandbox --(pack, cut, read)--> one part in memory --> the store, or the Secret --> the Secret's log --> inventory
//! ```
//!
//! Every step can be repeated, and nothing counts until the planner has put the outcome into the status. So after a crash
//! the whole transfer is simply done again.

mod job;
mod limits;
mod reader;
mod saving;
mod tasks;

pub use self::{job::Job, tasks::Transfers};
