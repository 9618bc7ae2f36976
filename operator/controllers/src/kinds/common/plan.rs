//! The plans that every kind has use for.

use lizard_crds::{
    Reason,
    names::{ABANDON_ANNOTATION, condition, phase},
};
use lizard_runtime::{Attempt, FinalizerAndIntent};

use crate::{
    object::{Cause, Kind, Object, OnFailure, State, Status, Switch, Verdict},
    ownership::Barrier,
    remote::Inquiry,
};

/// For an object of the kind `K`, which has the actions `A`.
pub type KindPlan<K, A> = lizard_runtime::Plan<Object<K>, A>;

/// The actions of a kind that Lizard can list.
pub trait Listing {
    /// Take a list.
    const LOOK: Self;
}

/// Plans in terms of our conditions, phases and annotations, which the runtime does not know.
pub trait PlanExt<K: Kind, A>: Sized {
    fn report(state: State, cause: Cause, fields: K::Status) -> Self;

    /// Nothing exists at Lizard, for this reason.
    fn pending(state: State, cause: Cause) -> Self;

    /// The object is on its way out, and waits for this. One that has finished keeps saying how.
    fn terminating(object: &Object<K>, cause: Cause) -> Self;

    /// Stalled, with the fields that it has.
    fn stall(object: &Object<K>, cause: Cause) -> Self;

    /// Record an intent, and only then create. If the create is refused, `previous` is put back.
    fn create(metadata: FinalizerAndIntent, previous: FinalizerAndIntent, action: A) -> Self;

    /// The same create, whose refusal lasts only for as long as the defaults have this hash.
    #[must_use]
    fn with_defaults(self, defaults_hash: String) -> Self;

    /// Ends the refusal of a create whose defaults have changed. The status is the memory of it, so that goes first.
    fn retry_with_new_defaults() -> Self;

    /// The plan for an inquiry, where `ask` is the request for the one thing. `meanwhile` is for as long as it waits.
    fn follow(inquiry: Inquiry, ask: A, on_failure: OnFailure<K::Status>, meanwhile: Self) -> Self
    where
        A: Listing;

    /// The ways out of deletion that need no cleanup. `what` names what may be left behind.
    fn let_go(object: &Object<K>, barrier: Option<&Barrier>, what: &str) -> Option<Self>;

    /// The same plan, with an action whose failure does not show.
    #[must_use]
    fn asking(self, action: A) -> Self;

    /// The same plan, with `change` made to every status that it may write.
    #[must_use]
    fn with_fields(self, change: impl Fn(&mut K::Status)) -> Self;

    /// The same plan, with an Event.
    #[must_use]
    fn noting(self, reason: Reason, message: impl Into<String>) -> Self;
}

impl<K: Kind, A> PlanExt<K, A> for KindPlan<K, A> {
    fn report(state: State, cause: Cause, fields: K::Status) -> Self {
        Self { verdict: Some(Verdict { state, cause, fields }), ..Self::rest() }
    }

    fn pending(state: State, cause: Cause) -> Self {
        Self::report(state, cause, K::Status::default().in_phase(phase::PENDING))
    }

    fn terminating(object: &Object<K>, cause: Cause) -> Self {
        if object.cause(condition::FINISHED).is_some() {
            return Self::rest();
        }
        Self::report(State::Progressing, cause, object.status.clone().in_phase(phase::TERMINATING))
    }

    fn stall(object: &Object<K>, cause: Cause) -> Self {
        let current = object.status.phase().unwrap_or(phase::PENDING);
        let phase = if object.is_deleting() { phase::TERMINATING } else { current };
        Self::report(State::Stalled, cause, object.status.clone().in_phase(phase))
    }

    fn create(metadata: FinalizerAndIntent, previous: FinalizerAndIntent, action: A) -> Self {
        let pending = OnFailure::ReportOrStall(K::Status::default().in_phase(phase::PENDING));
        Self {
            metadata: Some(metadata),
            ..Self::attempt(Attempt { undo: Some(previous), ..Attempt::new(action, pending) })
        }
    }

    fn with_defaults(mut self, defaults_hash: String) -> Self {
        if let Some(attempt) = &mut self.attempt
            && let OnFailure::ReportOrStall(fields) = &attempt.on_failure
        {
            attempt.on_failure = OnFailure::ReportOrStallCreate { fields: fields.clone(), defaults_hash };
        }
        self
    }

    fn retry_with_new_defaults() -> Self {
        Self::pending(State::Progressing, Cause::new(Reason::Starting, "Trying again, since its defaults have changed"))
    }

    fn follow(inquiry: Inquiry, ask: A, on_failure: OnFailure<K::Status>, meanwhile: Self) -> Self
    where
        A: Listing,
    {
        match inquiry {
            Inquiry::Ask => Self::act(ask, on_failure),
            Inquiry::Look => Self::act(A::LOOK, on_failure),
            Inquiry::Wait(until) => meanwhile.until(until),
        }
    }

    fn let_go(object: &Object<K>, barrier: Option<&Barrier>, what: &str) -> Option<Self> {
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

    fn asking(self, action: A) -> Self {
        Self { attempt: Some(Attempt::new(action, OnFailure::Retry)), ..self }
    }

    fn with_fields(mut self, change: impl Fn(&mut K::Status)) -> Self {
        match self.attempt.as_mut().map(|attempt| &mut attempt.on_failure) {
            None | Some(OnFailure::Retry) => {}
            Some(
                OnFailure::Report(fields)
                | OnFailure::ReportOrStall(fields)
                | OnFailure::ReportOrStallCreate { fields, .. }
                | OnFailure::StallAs { fields, .. },
            ) => {
                change(fields);
            }
            Some(OnFailure::OfPart { whole, .. }) => change(&mut whole.fields),
            Some(OnFailure::Accept { refused, fields }) => {
                change(&mut refused.fields);
                change(fields);
            }
        }
        if let Some(verdict) = &mut self.verdict {
            change(&mut verdict.fields);
        }
        self
    }

    fn noting(self, reason: Reason, message: impl Into<String>) -> Self {
        Self { note: Some(Cause::new(reason, message)), ..self }
    }
}

/// What keeps an object from starting: something that it waits for, or stalls on.
pub type Obstacle = (State, Cause);
