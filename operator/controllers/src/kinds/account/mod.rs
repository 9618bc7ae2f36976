//! The LizardAccount controller.

mod controller;
mod plan;
mod supervisor;
mod users;
mod watches;

pub use self::{
    controller::AccountController,
    supervisor::Supervisor,
    watches::{watch_keys, watch_namespaces},
};
