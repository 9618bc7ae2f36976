//! Our resources in the caller's namespace: reading them, writing them, and waiting for the operator.

mod delete_guard;
mod kind;
mod names;
mod store;

pub use delete_guard::DeleteGuard;
pub use kind::{Kind, not_found};
pub use names::{is_plain_name, is_random_name, not_a_plain_name, object_name_for, random_name};
pub use store::{Objects, merge, watch_until};
