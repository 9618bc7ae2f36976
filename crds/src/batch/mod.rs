//! The SandboxBatch kind, and what the operator and the plugin both have to know of one.

mod checkpoint;
mod indexes;
pub mod items;
mod result;
mod spec;
mod status;

pub(crate) use self::spec::root_rules;
pub use self::{
    checkpoint::{Checkpoint, ItemAttempt, Part},
    indexes::Indexes,
    result::{HandedItem, ItemResult},
    spec::{BatchItem, ItemsFrom, ItemsKey, SandboxBatch, SandboxBatchSpec},
    status::SandboxBatchStatus,
};

/// How many items a batch can have.
pub const MOST_ITEMS: u32 = 100_000;
/// How many it can have if their Sandboxes stay and hold the results.
pub const MOST_KEPT_ITEMS: u32 = 1_000;
/// Where a row of `itemsFrom` is in its sandbox.
pub const ITEM_PATH: &str = "/lizard/item.json";
