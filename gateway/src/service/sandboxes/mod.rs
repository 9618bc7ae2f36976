//! Sandboxes. Callers know one by the name of its object, and may also give its id at Lizard.

mod create;
mod exec;
mod fork;
mod info;
mod laptop;
mod lifecycle;
mod metadata;
mod new_sandbox;
mod pause;
mod running_time;
mod state;
mod timeout;
mod wait;

pub use exec::Connection;
pub use fork::NewForks;
pub use info::SandboxInfo;
pub use laptop::{SuppliedEnv, delete_leftovers};
pub use lifecycle::Sandboxes;
pub use metadata::Metadata;
pub use new_sandbox::{Choice, NewSandbox};
pub use state::SandboxState;
pub use timeout::lifetime_of;
pub(super) use wait::find_running;
