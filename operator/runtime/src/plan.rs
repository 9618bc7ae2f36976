//! What a planner decides. The pass carries it out in order (status, finalizer and intent, action) and then asks again.

use jiff::Timestamp;

use crate::managed::{FinalizerAndIntent, Managed};

/// For an object `O`, whose kind has the actions `A`.
#[derive(Clone, Debug)]
pub struct Plan<O: Managed, A> {
    /// The status to write. `None` leaves it as it is.
    pub verdict: Option<O::Verdict>,
    /// The finalizer and the intent to write. The action is taken only if that write succeeds.
    pub metadata: Option<FinalizerAndIntent>,
    pub attempt: Option<Attempt<O, A>>,
    /// An Event, published if the plan changed something. It stands in for the one that the verdict would get.
    pub note: Option<O::Cause>,
    /// When to plan again, should nothing happen before.
    pub wake_at: Option<Timestamp>,
}

/// An action, and what to do about each way that it can end.
#[derive(Clone, Debug)]
pub struct Attempt<O: Managed, A> {
    pub action: A,
    /// The action cannot be undone, so the object is read again first if it came from the cache.
    pub needs_fresh_object: bool,
    /// When the action fell due, if only time has brought it about. A cache that is complete up to then saves that read.
    pub due: Option<Timestamp>,
    /// What the action needs from a quota. Until it has that, the status shows the wait as it would a failure.
    pub claim: Option<O::Claim>,
    pub on_failure: O::OnFailure,
    /// The finalizer and the intent to go back to when the action surely had no effect.
    pub undo: Option<FinalizerAndIntent>,
    /// The finalizer and the intent to write when the action has succeeded.
    pub then: Option<FinalizerAndIntent>,
}

/// An action that did not succeed, for the cause `C`.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure<C> {
    pub cause: C,
    pub may_have_happened: bool,
    /// When to try again, if admission sets the pace. Otherwise the object backs off by itself.
    pub retry_at: Option<Timestamp>,
}

impl<C> Failure<C> {
    /// One that surely had no effect, and that the object backs off from.
    pub fn without_effect(cause: C) -> Self {
        Self { cause, may_have_happened: false, retry_at: None }
    }
}

impl<O: Managed, A> Attempt<O, A> {
    pub fn new(action: A, on_failure: O::OnFailure) -> Self {
        Self { action, needs_fresh_object: false, due: None, claim: None, on_failure, undo: None, then: None }
    }

    /// The status, and the finalizer and intent, to write after `failure`.
    pub fn aftermath(&self, failure: &Failure<O::Cause>) -> (Option<O::Verdict>, Option<FinalizerAndIntent>) {
        let undo = if failure.may_have_happened { None } else { self.undo.clone() };
        (O::verdict_on_failure(&self.on_failure, &failure.cause), undo)
    }
}

impl<O: Managed, A> Plan<O, A> {
    /// Leave everything as it is.
    pub fn rest() -> Self {
        Self { verdict: None, metadata: None, attempt: None, note: None, wake_at: None }
    }

    /// Write the finalizer and the intent.
    pub fn record(metadata: FinalizerAndIntent) -> Self {
        Self { metadata: Some(metadata), ..Self::rest() }
    }

    /// Drop the finalizer.
    pub fn release(object: &O) -> Self {
        Self::record(FinalizerAndIntent { finalizer: false, ..object.finalizer_and_intent() })
    }

    pub fn attempt(attempt: Attempt<O, A>) -> Self {
        Self { attempt: Some(attempt), ..Self::rest() }
    }

    pub fn act(action: A, on_failure: O::OnFailure) -> Self {
        Self::attempt(Attempt::new(action, on_failure))
    }

    /// The same plan, with an action that needs something from a quota.
    #[must_use]
    pub fn claiming(mut self, claim: Option<O::Claim>) -> Self {
        self.attempt = self.attempt.map(|attempt| Attempt { claim, ..attempt });
        self
    }

    /// The same plan, made again by `time` at the latest.
    #[must_use]
    pub fn until(self, time: impl Into<Option<Timestamp>>) -> Self {
        Self { wake_at: self.wake_at.into_iter().chain(time.into()).min(), ..self }
    }
}
