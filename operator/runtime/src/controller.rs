//! What each kind provides: a [`Controller`], which decides and does no I/O, and an [`Actor`], which does the I/O and
//! decides nothing.

use std::fmt::Debug;

use jiff::Timestamp;

use crate::{
    admission::Admission,
    lane::Lane,
    managed::Managed,
    plan::{Failure, Plan},
};

pub trait Controller: Sized + 'static {
    type Object: Managed;
    /// One side effect.
    type Action: Clone + Debug;
    /// What actions have read for the later plans of the same pass.
    type Notes: Default;
    type Admission: Admission<Self::Object, Self::Action>;

    /// What to wake the object for, besides its own changes and those of its tenancy.
    fn topics(&self, object: &Self::Object) -> Vec<TopicOf<Self>>;

    /// Observes, from memory alone, and plans. `began` is when the pass did.
    fn plan(
        &self,
        tenancy: &TenancyOf<Self>,
        object: &Self::Object,
        notes: &Self::Notes,
        began: Timestamp,
    ) -> PlanOf<Self>;

    /// What the status shows during an action that may take minutes.
    fn progress(_object: &Self::Object, _action: &Self::Action) -> Option<<Self::Object as Managed>::Verdict> {
        None
    }

    /// Whether the action is all that was urgent, so that the rest of the pass may wait behind other objects.
    fn can_yield_after(_action: &Self::Action) -> bool {
        false
    }

    /// Whether the action waits for a workload that the user controls. Such an action is taken in [`Lane::Guests`], and
    /// must be safe to abandon.
    fn waits_for_guest(_action: &Self::Action) -> bool {
        false
    }

    /// Whether the object's spec asks that its workload stop. That waits for no earlier call to a guest, as a deletion
    /// does not.
    fn is_to_stop(_object: &Self::Object) -> bool {
        false
    }

    /// Where the object's passes wait, unless it is being deleted.
    fn lane(&self, _object: &Self::Object) -> Lane {
        Lane::Rest
    }

    /// Hears of each change in the cache, to announce it to those who depend on the object.
    fn changed(&self, _old: Option<&Self::Object>, _new: Option<&Self::Object>) {}
}

pub trait Actor<C: Controller> {
    /// Takes one action and stores what it learns, for the next plan to see.
    async fn act(
        &self,
        object: &C::Object,
        notes: &mut C::Notes,
        action: &C::Action,
        permit: PermitOf<C>,
    ) -> Result<(), Failure<CauseOf<C>>>;
}

type ObjectOf<C> = <C as Controller>::Object;
type ActionOf<C> = <C as Controller>::Action;

pub type PlanOf<C> = Plan<ObjectOf<C>, ActionOf<C>>;
pub type CauseOf<C> = <ObjectOf<C> as Managed>::Cause;
pub type TopicOf<C> = <<C as Controller>::Admission as Admission<ObjectOf<C>, ActionOf<C>>>::Topic;
pub type TenancyOf<C> = <<C as Controller>::Admission as Admission<ObjectOf<C>, ActionOf<C>>>::Tenancy;
pub type PermitOf<C> = <<C as Controller>::Admission as Admission<ObjectOf<C>, ActionOf<C>>>::Permit;
