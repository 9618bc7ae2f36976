//! Our resources in the caller's namespace: reading them, writing them, and waiting for the operator.

mod delete_guard;
mod index;
mod kind;
mod mirror;
mod names;
mod reader;
mod replica;
mod store;

pub use delete_guard::DeleteGuard;
pub use kind::{Kind, not_found};
pub use mirror::Mirror;
pub use names::{derived_name, is_plain_name, is_random_name, not_a_plain_name, object_name_for, random_name};
pub use reader::Reader;
pub use store::{Objects, merge};
