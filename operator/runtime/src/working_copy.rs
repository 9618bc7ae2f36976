//! The version of an object that a pass works from. This is the only code that writes status, finalizers and intents.
//!
//! Every write carries the `resourceVersion` that was planned from, and the pass goes on from the reply. So a stale view
//! costs a conflict, and never a second create.

use std::sync::Arc;

use jiff::Timestamp;
use lizard_daemon::cluster;

use crate::{
    managed::{FinalizerAndIntent, Managed, Notice},
    memory::Memory,
    store::{Interruption, Store},
};

pub struct WorkingCopy<'a, O, A, S> {
    pub object: Arc<O>,
    /// Whether `object` has come from the API server since the last action, which may have taken long.
    pub is_fresh: bool,
    pub memory: &'a mut Memory<O, A>,
    store: &'a S,
}

/// Whether a status that is news gets its own Event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum News {
    Tell,
    Withhold,
}

impl<'a, O: Managed, A, S: Store<O>> WorkingCopy<'a, O, A, S> {
    pub fn new(cached: Arc<O>, memory: &'a mut Memory<O, A>, store: &'a S) -> Self {
        memory.forget_versions_unless_newer_than(&cached);
        Self { object: memory.newest(cached), is_fresh: false, memory, store }
    }

    /// Says whether it wrote.
    pub async fn write_status(
        &mut self,
        verdict: &O::Verdict,
        news: News,
        now: Timestamp,
    ) -> Result<bool, Interruption> {
        let status = self.object.render(verdict, now);
        if status == *self.object.status() {
            return Ok(false);
        }
        let notice = if news == News::Tell { self.object.news(verdict) } else { None };
        let written = self.store.write_status(&self.object, &status).await?;
        if !written.has_kept(&status) {
            return Err(Interruption::Failed(cluster::Error::other("the status was not stored as it was written")));
        }
        self.advance(written);
        if let Some(notice) = notice {
            self.tell(&notice);
        }
        Ok(true)
    }

    /// Says whether it wrote.
    pub async fn write_metadata(&mut self, metadata: &FinalizerAndIntent) -> Result<bool, Interruption> {
        if *metadata == self.object.finalizer_and_intent() {
            return Ok(false);
        }
        let mut written = self.store.write_metadata(&self.object, metadata).await?;
        if written.is_deleting() && !metadata.finalizer {
            // The write that lets an object go may be answered with the object as it was before.
            if let Some(finalizers) = &mut written.meta_mut().finalizers {
                finalizers.retain(|finalizer| finalizer != O::FINALIZER);
            }
        } else if written.finalizer_and_intent() != *metadata {
            // Without its intent on record, a create could not be found again.
            return Err(Interruption::Failed(cluster::Error::other("a webhook removes our finalizer or annotation")));
        }
        self.advance(written);
        Ok(true)
    }

    /// Says whether the spec has been edited meanwhile.
    pub async fn read_again(&mut self) -> Result<bool, Interruption> {
        let current = self.store.get(&self.object).await?;
        if current.uid() != self.object.uid() {
            return Err(Interruption::Over);
        }
        let is_edited = current.generation() != self.object.generation();
        self.advance(current);
        Ok(is_edited)
    }

    fn advance(&mut self, newer: O) {
        let newer = Arc::new(newer);
        self.memory.note_version(&self.object, &newer);
        (self.object, self.is_fresh) = (newer, true);
    }

    pub fn tell(&self, notice: &Notice) {
        if notice.is_warning {
            tracing::warn!(reason = %notice.reason, "{}", notice.message);
        } else {
            tracing::info!(reason = %notice.reason, "{}", notice.message);
        }
        self.store.publish_event(&self.object, notice);
    }
}
