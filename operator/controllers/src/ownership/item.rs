//! A Sandbox as an item of a SandboxBatch: how the batch finds it, and what the batch has to know of it.

use lizard_crds::{
    Reason, Sandbox,
    batch::ItemAttempt,
    names::{BATCH_LABEL, condition, phase},
};

use crate::object::{Cause, Object, State, Status};

/// What the cache of Sandboxes can be asked for a run. Each term has a slash, which no name of a Volume has.
#[derive(Clone, Copy)]
pub enum ItemTerm {
    All,
    /// Those that take a place.
    Unsettled,
    /// The tries of the item with this index, in every round.
    Index(u32),
}

impl ItemTerm {
    pub fn of_run(self, run: &str) -> String {
        match self {
            Self::All => format!("{run}/"),
            Self::Unsettled => format!("{run}/unsettled"),
            Self::Index(index) => format!("{run}/{index}"),
        }
    }
}

/// The terms under which the cache has a Sandbox that is an item of a batch.
pub fn item_terms(sandbox: &Object<Sandbox>) -> Vec<String> {
    let Some(ItemAttempt { run, index, .. }) = sandbox.item() else { return Vec::new() };
    let unsettled = (!sandbox.is_settled()).then_some(ItemTerm::Unsettled);
    [ItemTerm::All, ItemTerm::Index(index)].into_iter().chain(unsettled).map(|term| term.of_run(&run)).collect()
}

impl Object<Sandbox> {
    /// The name of the batch that it was made for.
    pub fn batch_name(&self) -> Option<&str> {
        self.meta.labels.as_ref()?.get(BATCH_LABEL).map(String::as_str)
    }

    pub fn item(&self) -> Option<ItemAttempt> {
        ItemAttempt::of(&self.meta)
    }

    pub fn is_finished(&self) -> bool {
        self.status.summary.holding(condition::FINISHED).is_some()
    }

    /// Whether it has finished, and no twin of its sandbox can turn up any more.
    pub fn is_settled(&self) -> bool {
        self.is_finished() && !self.has_finalizer()
    }

    /// Whether it has been found unable to start for now, and has asked Lizard for nothing.
    pub fn is_waiting_to_start(&self) -> bool {
        self.intent.is_none() && self.status.sandbox_id.is_none() && self.status.phase() == Some(phase::PENDING)
    }

    /// Whether Lizard has refused to create its sandbox or to run its steps, so that it would wait for an edit.
    pub fn is_refused_for_good(&self) -> bool {
        self.refusal().is_some_and(|cause| self.is_waiting_to_start() || cause.reason == Reason::BootRefused)
    }

    /// What keeps it from getting on with its job, if anything.
    pub fn hindrance(&self) -> Option<(State, Cause)> {
        use Reason::*;
        if self.is_finished() {
            return None;
        }
        if let Some(cause) = self.cause(condition::STALLED) {
            return Some((State::Stalled, cause));
        }
        let cause = self.cause(condition::RECONCILING).or(self.cause(condition::PAUSED))?;
        let is_routine = matches!(cause.reason, Starting | SettingUp | Deleting | CreateUnconfirmed | Restoring);
        (!is_routine).then_some((State::Progressing, cause))
    }

    /// Two versions that have the same are alike to its batch.
    pub fn progress_as_item(&self) -> impl PartialEq + use<> {
        let flags = [self.is_finished(), self.has_finalizer(), self.is_deleting(), self.is_waiting_to_start()];
        (flags, self.hindrance())
    }
}
