//! The SandboxSession controller.

mod controller;
mod items;
mod object;
mod output;

pub use self::controller::{SessionActor, SessionController};
