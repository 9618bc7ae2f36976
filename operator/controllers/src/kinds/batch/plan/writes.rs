//! The writes that several stages of a batch share: its next checkpoint, and making and deleting Sandboxes.

use lizard_crds::{Sandbox, batch::Checkpoint};
use lizard_runtime::{Attempt, FinalizerAndIntent};

use crate::{
    kinds::batch::{Action, Doomed, NewItem, Observed, Plan},
    object::{Object, OnFailure},
    ownership::item::ItemTerm,
};

/// How many Sandboxes one action makes, and how many it deletes. An intent that waited longer would be of no use.
pub const MOST_AT_ONCE: usize = 64;

/// The finalizer, and the checkpoint that follows `checkpoint`.
pub fn next(observed: &Observed, checkpoint: Checkpoint) -> FinalizerAndIntent {
    let next = Checkpoint { sequence: checkpoint.sequence.saturating_add(1), at: observed.occasion.now, ..checkpoint };
    FinalizerAndIntent {
        intent: Some(serde_json::to_string(&next).expect("a checkpoint is plain data")),
        finalizer: true,
    }
}

/// Those of `sandboxes` that have yet to be deleted.
pub fn doomed<'a>(observed: &Observed, sandboxes: impl IntoIterator<Item = &'a Object<Sandbox>>) -> Vec<Doomed> {
    let is_due =
        |sandbox: &&Object<Sandbox>| !sandbox.is_deleting() && !observed.memory.deleted.contains_key(sandbox.uid());
    let doom = |sandbox: &Object<Sandbox>| {
        // Such a one is deleted because its job does not run, so that must not have begun since.
        let is_idle = sandbox.is_waiting_to_start() || sandbox.is_refused_for_good();
        let version = if is_idle { sandbox.meta.resource_version.clone() } else { None };
        Doomed { name: sandbox.name().to_owned(), uid: sandbox.uid().to_owned(), version }
    };
    sandboxes.into_iter().filter(is_due).take(MOST_AT_ONCE).map(doom).collect()
}

/// The Sandboxes whose item's result is in the store and in the checkpoint.
pub fn stored(observed: &Observed, checkpoint: &Checkpoint) -> Vec<Doomed> {
    if checkpoint.store.is_none() {
        return Vec::new();
    }
    let mut sandboxes = observed.items(ItemTerm::All);
    sandboxes.retain(|sandbox| {
        sandbox.item().is_some_and(|item| {
            item.round < checkpoint.round || (item.round == checkpoint.round && checkpoint.done.contains(item.index))
        })
    });
    doomed(observed, sandboxes.iter().map(|sandbox| &**sandbox))
}

/// `None` if there is nothing to do, or this pass has done its share.
pub fn adjust(
    observed: &Observed,
    make: Vec<NewItem>,
    delete: Vec<Doomed>,
    on_failure: OnFailure<lizard_crds::SandboxBatchStatus>,
) -> Option<Plan> {
    if observed.notes.has_adjusted || (make.is_empty() && delete.is_empty()) {
        return None;
    }
    // An older checkpoint may lack the result of an item whose Sandbox has gone, and an older spec a deletion.
    let needs_fresh_object = !observed.object.is_deleting();
    Some(Plan::attempt(Attempt { needs_fresh_object, ..Attempt::new(Action::Adjust { make, delete }, on_failure) }))
}
