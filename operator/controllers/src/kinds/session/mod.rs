//! The SandboxSession controller.

mod controller;
mod object;
mod output;

pub use self::controller::{SessionActor, SessionController};
