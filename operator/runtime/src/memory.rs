//! What one pass leaves for the next. Losing it costs a conflict or an early retry, and nothing else.

use std::{
    mem::{Discriminant, discriminant},
    sync::Arc,
};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};

use crate::{backoff::Backoff, clock::Clock};

/// The sort of action that failed, if it was one, and the generation that it was for.
type Subject<A> = (Option<Discriminant<A>>, i64);

/// For one object `O`, whose kind has the actions `A`.
#[derive(Clone)]
pub struct Memory<O, A> {
    /// The newest version that a pass saw, while the cache has one of `superseded`.
    latest: Option<Arc<O>>,
    superseded: Vec<String>,
    backoff: Option<Backoff<Subject<A>>>,
    /// The generation that has something to do, and when it first had.
    asking_since: Option<(i64, Timestamp)>,
}

impl<O, A> Default for Memory<O, A> {
    fn default() -> Self {
        Self { latest: None, superseded: Vec::new(), backoff: None, asking_since: None }
    }
}

impl<O: Resource, A> Memory<O, A> {
    pub fn is_blank(&self) -> bool {
        self.latest.is_none() && self.backoff.is_none() && self.asking_since.is_none()
    }

    /// The object as the last pass left it, if the cache has yet to show that, and otherwise `cached`.
    pub fn newest(&self, cached: Arc<O>) -> Arc<O> {
        match &self.latest {
            Some(latest) if self.is_superseded(&cached) => latest.clone(),
            _ => cached,
        }
    }

    fn is_superseded(&self, cached: &O) -> bool {
        cached.meta().resource_version.as_ref().is_some_and(|version| self.superseded.contains(version))
    }

    pub(crate) fn forget_versions_unless_newer_than(&mut self, cached: &O) {
        if !self.is_superseded(cached) {
            (self.latest, self.superseded) = (None, Vec::new());
        }
    }

    /// A pass that had `older` has read or written `newer`.
    pub(crate) fn note_version(&mut self, older: &O, newer: &Arc<O>) {
        // The write that takes the last finalizer makes no new version.
        if newer.resource_version() != older.resource_version() || newer.finalizers() != older.finalizers() {
            self.superseded.extend(older.resource_version());
        }
        if !self.superseded.is_empty() {
            self.latest = Some(newer.clone());
        }
    }

    pub(crate) fn asking_since(&self, generation: i64) -> Option<Timestamp> {
        self.asking_since.filter(|(asking, _)| *asking == generation).map(|(_, since)| since)
    }

    pub(crate) fn note_asking(&mut self, generation: i64, since: Timestamp) {
        self.asking_since = Some((generation, since));
    }

    /// The object has nothing left to do.
    pub(crate) fn settle(&mut self) {
        (self.backoff, self.asking_since) = (None, None);
    }

    /// Notes a failure, and says when to try again.
    pub(crate) fn back_off(&mut self, action: Option<&A>, generation: i64, clock: &dyn Clock) -> Timestamp {
        let subject = (action.map(discriminant), generation);
        let backoff = Backoff::after(self.backoff.as_ref(), subject, clock.now(), clock.random() as u64);
        self.backoff.insert(backoff).until
    }

    /// Until when an action of this sort has to wait, if it is the one that has failed.
    pub(crate) fn backs_off_until(&self, action: &A, generation: i64, now: Timestamp) -> Option<Timestamp> {
        let backoff = self.backoff.as_ref()?;
        let is_waiting = backoff.subject == (Some(discriminant(action)), generation) && now < backoff.until;
        is_waiting.then_some(backoff.until)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    #[test]
    fn an_object_that_was_let_go_is_not_cleaned_up_again_from_the_cache() {
        let mut released = ConfigMap::default();
        released.metadata.resource_version = Some("7".to_owned());
        let mut cached = released.clone();
        cached.finalizers_mut().push("ours".to_owned());

        let mut memory = Memory::<ConfigMap, ()>::default();
        memory.note_version(&cached, &Arc::new(released.clone()));
        memory.forget_versions_unless_newer_than(&cached);
        assert_eq!(*memory.newest(Arc::new(cached)), released);
    }
}
