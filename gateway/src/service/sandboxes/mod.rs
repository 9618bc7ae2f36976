//! Sandboxes. Callers know one by the name of its object, and may also give its id at Lizard.

mod create;
mod exec;
mod info;
mod lifecycle;
mod pause;
mod state;
mod timeout;
mod wait;

pub use create::{NewSandbox, Region, Tags};
pub use exec::Connection;
pub use info::SandboxInfo;
pub use lifecycle::Sandboxes;
pub use state::SandboxState;
pub use timeout::lifetime_of;
pub(super) use wait::find_running;
