//! How the runtime reads and reports on our objects.

use jiff::Timestamp;
use lizard_crds::names::{BATCH_LABEL, FINALIZER, INTENT_ANNOTATION};
use lizard_daemon::cluster;
use lizard_runtime::{FinalizerAndIntent, Managed, Notice};

use crate::{
    object::{AsFailure, Cause, Kind, Object, OnFailure, State, Status, Verdict},
    quota::Claim,
};

impl<K: Kind> Managed for Object<K> {
    type Status = K::Status;
    type Verdict = Verdict<K::Status>;
    type Cause = Cause;
    type OnFailure = OnFailure<K::Status>;
    type Claim = Claim;

    const FINALIZER: &str = FINALIZER;
    const INTENT_ANNOTATION: &str = INTENT_ANNOTATION;

    fn status(&self) -> &K::Status {
        &self.status
    }

    fn finalizer_and_intent(&self) -> FinalizerAndIntent {
        Object::finalizer_and_intent(self)
    }

    fn render(&self, verdict: &Self::Verdict, now: Timestamp) -> K::Status {
        verdict.render(&self.status, self.generation(), now)
    }

    fn has_kept(&self, written: &K::Status) -> bool {
        self.status.summary() == written.summary()
    }

    fn news(&self, verdict: &Self::Verdict) -> Option<Notice> {
        if !verdict.is_news(&self.status) {
            return None;
        }
        let is_stuck = matches!(verdict.state, State::Stalled | State::Failed);
        Some(if is_stuck { verdict.cause.warning() } else { verdict.cause.notice() })
    }

    /// Those of a batch's items would be a quarter of its requests, and would pile up long after the items have gone.
    fn has_routine_events(&self) -> bool {
        !self.meta.labels.as_ref().is_some_and(|labels| labels.contains_key(BATCH_LABEL))
    }

    fn notice(cause: &Cause) -> Notice {
        cause.notice()
    }

    fn verdict_on_failure(on_failure: &Self::OnFailure, cause: &Cause) -> Option<Self::Verdict> {
        on_failure.verdict(cause)
    }

    fn cause_of(error: &cluster::Error, doing: &str) -> Cause {
        error.failure(doing).cause
    }
}
