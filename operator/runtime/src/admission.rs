//! Whether an action may be taken now. Planners decide what one object needs; admission shares out what all of them do.

use std::{hash::Hash, marker::PhantomData};

use jiff::Timestamp;

use crate::{
    managed::Managed,
    plan::{Attempt, Failure},
};

/// Admits the actions `A` of the objects `O`.
pub trait Admission<O: Managed, A>: 'static {
    /// What objects can wait for.
    type Topic: Hash + 'static;
    /// Whom an object acts as, and under which rules. One plan and its action have the same.
    type Tenancy;
    /// The right to take one action.
    type Permit;
    type Reservation: Reservation;

    /// Waits until enough is known to plan for the object. Gives the name of its tenant, which has lanes of its own.
    async fn prepare(&self, object: &O) -> String;

    fn tenancy(&self, object: &O) -> Self::Tenancy;

    /// What may change the object's tenancy.
    fn topics(&self, object: &O) -> Vec<Self::Topic>;

    /// Decides before anything is written or sent. `asking_since` is when the object was first past the queue.
    #[allow(clippy::type_complexity, reason = "each of the types is named once")]
    fn admit(
        &self,
        tenancy: &Self::Tenancy,
        object: &O,
        attempt: &Attempt<O, A>,
        asking_since: Timestamp,
    ) -> Result<(Self::Permit, Self::Reservation), Denial<O::Cause, Self::Topic>>;

    /// What announces that an action is worth trying again before its failure's `retry_at`.
    fn retry_topic(&self, tenancy: &Self::Tenancy) -> Option<Self::Topic>;

    /// The object waits for nothing any more, or has gone.
    fn leave_queue(&self, object: &O);

    /// Hears of each change in the cache.
    fn changed(&self, old: Option<&O>, new: Option<&O>);
}

/// Why an action is not taken now.
pub enum Denial<C, T> {
    /// It waits in a queue, and its status says why. It needs no timer, since `turn` announces when it may go on.
    Queued { cause: C, turn: T },
    /// It waits, and there is nothing to report yet.
    Deferred { until: Timestamp },
    /// This counts as the action's failure. With a `retry_at`, the object keeps its place in the queue.
    Refused(Failure<C>),
}

/// The share of a quota that one action has. It is settled when it is dropped, however the pass ends.
pub trait Reservation {
    fn set_outcome(&mut self, outcome: ReservationOutcome);
}

/// How the action that a reservation was for has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReservationOutcome {
    /// It may have had an effect.
    Used,
    /// It was not sent, or was refused.
    Unused,
    /// The same, but it is tried again when admission says so, and keeps its place in the queue until then.
    Held,
}

impl Reservation for () {
    fn set_outcome(&mut self, _: ReservationOutcome) {}
}

/// `None` is for an action that claims nothing.
impl<R: Reservation> Reservation for Option<R> {
    fn set_outcome(&mut self, outcome: ReservationOutcome) {
        if let Some(reservation) = self {
            reservation.set_outcome(outcome);
        }
    }
}

/// For kinds whose actions are all in the cluster, and need nobody's leave. `T` is the type of their topics.
pub struct Unrestricted<T>(PhantomData<T>);

impl<T> Default for Unrestricted<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<O: Managed, A, T: Hash + 'static> Admission<O, A> for Unrestricted<T> {
    type Topic = T;
    type Tenancy = ();
    type Permit = ();
    type Reservation = ();

    async fn prepare(&self, _: &O) -> String {
        String::new()
    }

    fn tenancy(&self, _: &O) {}

    fn topics(&self, _: &O) -> Vec<T> {
        Vec::new()
    }

    fn admit(&self, (): &(), _: &O, _: &Attempt<O, A>, _: Timestamp) -> Result<((), ()), Denial<O::Cause, T>> {
        Ok(((), ()))
    }

    fn retry_topic(&self, (): &()) -> Option<T> {
        None
    }

    fn leave_queue(&self, _: &O) {}

    fn changed(&self, _: Option<&O>, _: Option<&O>) {}
}
