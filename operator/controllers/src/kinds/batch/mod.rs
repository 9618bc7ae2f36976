//! The SandboxBatch controller. It makes and deletes Sandboxes, and never calls Lizard.
//!
//! A batch's state is in two places. An item that has a result is in the *checkpoint*, which is written to the intent
//! annotation and repeated in the status. An item that has none is whatever its Sandboxes say. Three rules make that safe:
//!
//! - Each try has one name, so a create that is repeated makes nothing.
//! - Items start in the order of their indexes, and keep their place until they have a result. So whoever plans from an
//!   older view wants only Sandboxes that were allowed then, and `parallelism` holds with stale caches too.
//! - A Sandbox with a result goes only once that is in the checkpoint, and none is made without a fresh checkpoint.

mod act;
mod action;
mod controller;
mod item;
mod kube_api;
mod memory;
mod observe;
mod plan;
mod survey;
#[cfg(test)]
mod tests;
mod window;

pub use self::{
    act::{BatchActor, BatchApi},
    action::{Action, Doomed, NewItem, Notes, Plan},
    controller::BatchController,
    kube_api::KubeApi,
    memory::BatchMemories,
    observe::{Observed, Record},
    plan::plan,
};
