//! The LizardAccount controller.

mod act;
mod controller;
mod memory;
mod plan;
mod supervisor;
mod users;
mod watches;

pub use self::{
    act::AccountActor,
    controller::AccountController,
    memory::AccountMemories,
    supervisor::Supervisor,
    watches::{watch_keys, watch_namespaces},
};
