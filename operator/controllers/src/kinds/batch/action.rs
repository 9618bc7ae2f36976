//! The side effects of a batch, and what they find out.

use kube::api::ObjectMeta;
use lizard_crds::{
    OutputStore, Sandbox, SandboxBatch, SandboxTemplateSpec,
    batch::{ItemResult, ItemsKey, Part},
};

use crate::{
    admission::LizardAction,
    kinds::common::{KindPlan, Obstacle},
    remote::Call,
};

pub type Plan = KindPlan<SandboxBatch, Action>;

#[derive(Clone, Debug)]
pub enum Action {
    /// Read the template and every file of items, once, before the batch starts.
    Survey,
    /// Read the file at this position into memory. Of the others, only those in `keep` stay there.
    ReadItems { position: usize, file: ItemsKey, expected: Part, keep: Vec<usize> },
    /// Make and delete Sandboxes. The two go together, so that a quota that refuses the one does not hold up the other.
    Adjust { make: Vec<NewItem>, delete: Vec<Doomed> },
    /// Write each of these into its item's folder.
    StoreResults { store: OutputStore, results: Vec<ItemResult> },
    /// Ask the API server for the batch's Sandboxes, since the cache may lack the newest.
    List,
    /// Delete the SandboxBatch.
    DeleteObject,
}

#[derive(Clone, Debug)]
pub struct NewItem {
    pub sandbox: Sandbox,
    /// That of its intent, if it comes with one.
    pub nonce: Option<String>,
}

/// A Sandbox to delete.
#[derive(Clone, Debug)]
pub struct Doomed {
    pub name: String,
    pub uid: String,
    /// The version that it has to have still.
    pub version: Option<String>,
}

impl LizardAction for Action {
    fn call(&self) -> Call {
        Call::None
    }
}

/// What a batch starts from.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// That of `templateRef`.
    pub template: Option<SandboxTemplateSpec>,
    pub parts: Vec<Part>,
}

/// What actions have found out in this pass.
#[derive(Clone, Default)]
pub struct Notes {
    pub survey: Option<Survey>,
    /// Why the template or a file of items cannot be used.
    pub obstacle: Option<Obstacle>,
    pub listed: Option<Vec<ObjectMeta>>,
    /// A pass adjusts once. What that changes wakes the batch again.
    pub has_adjusted: bool,
    pub has_stored: bool,
    pub has_deleted_object: bool,
}
