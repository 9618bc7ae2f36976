//! What a planner decides. The runner carries it out in order (status, marks, action) and then asks again.

use std::fmt::Debug;

use jiff::Timestamp;
use lizard_crds::{
    Reason,
    names::{ABANDON_ANNOTATION, condition, phase},
};

use super::{Cause, Kind, Object, State, Status, Verdict};
use crate::{
    account::{Call, Inquiry},
    intent::Barrier,
    policy::Claim,
    switch::Switch,
};

const TO_BOOT_AGAIN: &str = "The sandbox is paused. Delete it, or edit the spec for another try: to change a fixed \
                             field, set updatePolicy: Recreate";

/// One side effect of a kind's own, at Lizard or in the cluster.
pub trait Action: Clone + Debug + Send + Sync {
    /// What the account has to admit before anything is written or sent.
    fn call(&self) -> Call;
}

/// The actions of a kind that Lizard can list.
pub trait Listing: Action {
    const LOOK: Self;
}

/// The operator's part of an object's metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub intent: Option<String>,
    pub finalizer: bool,
}

#[derive(Clone, Debug)]
pub struct Plan<K: Kind> {
    /// The status to write. `None` leaves it as it is.
    pub verdict: Option<Verdict<K::Status>>,
    /// The marks to write. The action is taken only if that write succeeds.
    pub marks: Option<Marks>,
    pub attempt: Option<Attempt<K>>,
    /// An Event, published if the plan changed something. It stands in for the one that the verdict would get.
    pub note: Option<Cause>,
    /// When to plan again, should nothing happen before.
    pub wake_at: Option<Timestamp>,
}

/// An action, and what to do about each way that it can end.
#[derive(Clone, Debug)]
pub struct Attempt<K: Kind> {
    pub action: K::Action,
    /// It cannot be undone, so the object is read again first if it came from the cache.
    pub needs_fresh_object: bool,
    /// When it fell due, if only time has brought it about. A cache that is complete up to then saves that read.
    pub due: Option<Timestamp>,
    /// The room that it needs within its namespace's limits. Until it has that, it waits as after a failure.
    pub claim: Option<Claim>,
    pub on_failure: OnFailure<K::Status>,
    /// The marks to go back to when it surely had no effect.
    pub undo: Option<Marks>,
    /// The marks to write when it has succeeded.
    pub then: Option<Marks>,
}

/// What the status shows when an action fails.
#[derive(Clone, Debug)]
pub enum OnFailure<S> {
    /// Nothing. An outage is no reason to rewrite every running Sandbox.
    Retry,
    /// These fields, with the cause. Even a refusal is retried: cleanup never gives up.
    Report(S),
    /// The same, but a refusal stalls the object until its spec changes.
    ReportOrStall(S),
    /// A refusal stalls the object for this reason, until its spec changes.
    StallAs {
        reason: Reason,
        fields: S,
        /// If not, any other failure shows nothing, and so leaves an earlier stall as it is.
        reports_others: bool,
    },
    /// A refusal is an answer that the object can live with, and this status records it. Any other failure is
    /// reported with `fields`.
    Accept { refused: Box<Verdict<S>>, fields: S },
}

/// An action that did not succeed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    pub may_have_happened: bool,
    /// When to try again, if the account sets the pace. Otherwise the object backs off by itself.
    pub retry_at: Option<Timestamp>,
}

impl<K: Kind> Attempt<K> {
    pub fn new(action: K::Action, on_failure: OnFailure<K::Status>) -> Self {
        Self { action, needs_fresh_object: false, due: None, claim: None, on_failure, undo: None, then: None }
    }

    /// The status and the marks to write after `failure`.
    pub fn aftermath(&self, failure: &Failure) -> (Option<Verdict<K::Status>>, Option<Marks>) {
        let mut cause = failure.cause.clone();
        let shown = match &self.on_failure {
            OnFailure::Retry => None,
            OnFailure::ReportOrStall(fields) if cause.reason == Reason::Refused => {
                cause = cause.not_retried(cause.reason);
                Some((State::Stalled, fields))
            }
            OnFailure::StallAs { reason, fields, .. } if cause.reason == Reason::Refused => {
                cause = if *reason == Reason::BootRefused {
                    cause.reworded(*reason, format!("{}. {TO_BOOT_AGAIN}", cause.message))
                } else {
                    cause.not_retried(*reason)
                };
                Some((State::Stalled, fields))
            }
            OnFailure::Accept { refused, .. } if cause.reason == Reason::Refused => {
                cause = refused.cause.clone();
                Some((refused.state, &refused.fields))
            }
            OnFailure::StallAs { reports_others: false, .. } => None,
            OnFailure::Report(fields)
            | OnFailure::ReportOrStall(fields)
            | OnFailure::StallAs { fields, .. }
            | OnFailure::Accept { fields, .. } => {
                if cause.reason == Reason::Refused {
                    cause.reason = Reason::LizardBusy;
                }
                Some((State::Progressing, fields))
            }
        };
        let verdict = shown.map(|(state, fields)| Verdict { state, cause, fields: fields.clone() });
        (verdict, self.undo.clone().filter(|_| !failure.may_have_happened))
    }
}

impl<K: Kind> Plan<K> {
    /// Leave everything as it is.
    pub fn rest() -> Self {
        Self { verdict: None, marks: None, attempt: None, note: None, wake_at: None }
    }

    pub fn report(state: State, cause: Cause, fields: K::Status) -> Self {
        Self { verdict: Some(Verdict { state, cause, fields }), ..Self::rest() }
    }

    pub fn mark(marks: Marks) -> Self {
        Self { marks: Some(marks), ..Self::rest() }
    }

    pub fn attempt(attempt: Attempt<K>) -> Self {
        Self { attempt: Some(attempt), ..Self::rest() }
    }

    pub fn act(action: K::Action, on_failure: OnFailure<K::Status>) -> Self {
        Self::attempt(Attempt::new(action, on_failure))
    }

    /// The plan for an inquiry, where `ask` is the request for the one thing. `meanwhile` is for as long as it waits.
    pub fn follow(inquiry: Inquiry, ask: K::Action, on_failure: OnFailure<K::Status>, meanwhile: Self) -> Self
    where
        K::Action: Listing,
    {
        match inquiry {
            Inquiry::Ask => Self::act(ask, on_failure),
            Inquiry::Look => Self::act(K::Action::LOOK, on_failure),
            Inquiry::Wait(until) => meanwhile.until(until),
        }
    }

    /// Record an intent, and only then create. If the create is refused, the marks go back to `previous`.
    pub fn create(marks: Marks, previous: Marks, action: K::Action) -> Self {
        let pending = OnFailure::ReportOrStall(K::Status::default().in_phase(phase::PENDING));
        Self { marks: Some(marks), ..Self::attempt(Attempt { undo: Some(previous), ..Attempt::new(action, pending) }) }
    }

    /// Nothing exists at Lizard, for this reason.
    pub fn pending(state: State, cause: Cause) -> Self {
        Self::report(state, cause, K::Status::default().in_phase(phase::PENDING))
    }

    /// The object is on its way out, and waits for this. One that has finished keeps saying how.
    pub fn terminating(object: &Object<K>, cause: Cause) -> Self {
        if object.cause(condition::FINISHED).is_some() {
            return Self::rest();
        }
        Self::report(State::Progressing, cause, object.status.clone().in_phase(phase::TERMINATING))
    }

    /// Stalled, with the fields that it has.
    pub fn stall(object: &Object<K>, cause: Cause) -> Self {
        let current = object.status.phase().unwrap_or(phase::PENDING);
        let phase = if object.is_deleting() { phase::TERMINATING } else { current };
        Self::report(State::Stalled, cause, object.status.clone().in_phase(phase))
    }

    /// Drop the finalizer.
    pub fn release(object: &Object<K>) -> Self {
        Self::mark(Marks { finalizer: false, ..object.marks() })
    }

    /// The ways out of deletion that need no cleanup, the same for every kind. `what` names what may be left behind.
    pub fn let_go(object: &Object<K>, barrier: Option<&Barrier>, what: &str) -> Option<Self> {
        if !object.has_finalizer() {
            return Some(Self::terminating(object, Cause::new(Reason::Deleting, "Waiting for other finalizers")));
        }
        let why = match (object.switch(ABANDON_ANNOTATION), barrier) {
            (Switch::On, _) => "as its annotation asks",
            (Switch::Unclear(Cause { reason, message, .. }), _) => {
                let message = format!("{message}. Let go without cleanup: {what} may still exist at Lizard");
                return Some(Self::release(object).noting(reason, message));
            }
            (_, Some(Barrier { made_here: true, cause })) => return Some(Self::stall(object, cause.clone())),
            (_, Some(_)) => "since its intent is not this operator's",
            (_, None) => return None,
        };
        let message = format!("Let go without cleanup, {why}: {what} may still exist at Lizard");
        Some(Self::release(object).noting(Reason::Abandoned, message))
    }

    /// The same plan, with an action whose failure does not show.
    #[must_use]
    pub fn asking(self, action: K::Action) -> Self {
        Self { attempt: Some(Attempt::new(action, OnFailure::Retry)), ..self }
    }

    /// The same plan, with an action that needs room.
    #[must_use]
    pub fn claiming(mut self, claim: Option<Claim>) -> Self {
        self.attempt = self.attempt.map(|attempt| Attempt { claim, ..attempt });
        self
    }

    /// The same plan, with `change` made to every status that it may write.
    #[must_use]
    pub fn with_fields(mut self, change: impl Fn(&mut K::Status)) -> Self {
        match self.attempt.as_mut().map(|attempt| &mut attempt.on_failure) {
            None | Some(OnFailure::Retry) => {}
            Some(OnFailure::Report(fields) | OnFailure::ReportOrStall(fields) | OnFailure::StallAs { fields, .. }) => {
                change(fields);
            }
            Some(OnFailure::Accept { refused, fields }) => [&mut refused.fields, fields].into_iter().for_each(&change),
        }
        self.verdict.iter_mut().for_each(|verdict| change(&mut verdict.fields));
        self
    }

    #[must_use]
    pub fn noting(self, reason: Reason, message: impl Into<String>) -> Self {
        Self { note: Some(Cause::new(reason, message)), ..self }
    }

    /// The same plan, made again by `time` at the latest.
    #[must_use]
    pub fn until(self, time: impl Into<Option<Timestamp>>) -> Self {
        Self { wake_at: self.wake_at.into_iter().chain(time.into()).min(), ..self }
    }
}

/// A failed request to the API server, as the failure of an action.
pub trait AsFailure {
    fn failure(&self, doing: &str) -> Failure;
}

impl AsFailure for lizard_daemon::cluster::Error {
    fn failure(&self, doing: &str) -> Failure {
        let cause = Cause::new(Reason::KubernetesError, format!("Cannot {doing}: {self}"));
        Failure { cause, may_have_happened: self.code.is_none(), retry_at: None }
    }
}
