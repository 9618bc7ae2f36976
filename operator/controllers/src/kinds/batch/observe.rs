//! All that the planner of a batch may know.

use std::{rc::Rc, sync::Arc};

use lizard_crds::{
    Reason, Sandbox, SandboxBatch, SandboxSnapshot,
    batch::Checkpoint,
    names::{INTENT_ANNOTATION, RETRY_FAILED_ANNOTATION},
    naming::fit,
};
use lizard_runtime::Cache;

use super::{Notes, memory::BatchMemory};
use crate::{
    admission::EffectiveSettings,
    kinds::common::Occasion,
    object::{Cause, Object},
    ownership::item::ItemTerm,
};

#[derive(Clone)]
pub struct Observed<'a> {
    pub object: &'a Object<SandboxBatch>,
    /// Those of the operator's own account, whichever the items are in.
    pub settings: &'a EffectiveSettings,
    pub notes: &'a Notes,
    pub occasion: Occasion,
    /// `None` until it has started.
    pub record: Result<Option<Record>, Cause>,
    pub memory: &'a BatchMemory,
    pub sandboxes: &'a Cache<Object<Sandbox>>,
    pub snapshots: &'a Cache<Object<SandboxSnapshot>>,
}

/// A checkpoint, and the text that it is stored as.
#[derive(Clone)]
pub struct Record {
    pub checkpoint: Rc<Checkpoint>,
    pub text: Rc<str>,
}

impl Record {
    /// The newer of the two copies. A backup may lack the status, and `kubectl replace` drops the annotation.
    pub fn read(object: &Object<SandboxBatch>, memory: &mut BatchMemory) -> Result<Option<Self>, Cause> {
        let (mut newest, mut is_damaged) = (None::<Self>, false);
        for text in [&object.status.checkpoint, &object.intent].into_iter().flatten() {
            let (text, Some(checkpoint)) = memory.parse(text) else {
                is_damaged = true;
                continue;
            };
            let is_newer =
                |than: &Self| than.checkpoint.run == checkpoint.run && than.checkpoint.sequence < checkpoint.sequence;
            let is_own = checkpoint.namespace == object.namespace() && checkpoint.name == object.name();
            if is_own && newest.as_ref().is_none_or(is_newer) {
                newest = Some(Self { checkpoint, text });
            }
        }
        if is_damaged && newest.is_none() {
            let message = format!(
                "The annotation {INTENT_ANNOTATION} is damaged, or from a newer operator, so it is not known which items \
                 have run. Upgrade the operator, or delete the batch and apply its original manifest to run them all"
            );
            return Err(Cause::new(Reason::IntentUnreadable, message));
        }
        Ok(newest)
    }
}

impl Observed<'_> {
    /// What ties its Sandboxes to it.
    pub fn run(&self) -> &str {
        match &self.record {
            Ok(Some(record)) => &record.checkpoint.run,
            _ => self.object.uid(),
        }
    }

    /// Some of its cached Sandboxes.
    pub fn items(&self, term: ItemTerm) -> Vec<Arc<Object<Sandbox>>> {
        self.sandboxes.indexed_by(self.object.namespace(), &term.of_run(self.run()))
    }

    /// The value of the annotation `retry-failed`. A blank one, as a template renders an unset value, asks for nothing.
    pub fn retry(&self) -> Option<String> {
        let value = self.object.annotation(RETRY_FAILED_ANNOTATION)?;
        (!value.trim().is_empty()).then(|| fit(value, 255))
    }
}
