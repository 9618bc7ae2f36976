//! What every controller shares.
//!
//! A kind says what it waits for, plans from what is cached, and takes single actions. Everything else is here:
//! watching, queueing, concurrency, backoff, finalizers, status and Events.

mod backoff;
mod controller;
mod echoes;
mod events;
mod lane;
mod metadata;
mod object;
mod pass;
mod plan;
mod queue;
mod topics;
mod verdict;
mod watch;

pub use controller::Feeds;
pub use events::Events;
use jiff::Timestamp;
pub use lane::Lane;
pub use object::{Kind, Object, Status};
pub use plan::{Action, AsFailure, Attempt, Failure, Listing, Marks, OnFailure, Plan};
pub use topics::{Key, QueueId, Topic, Topics};
pub use verdict::{Cause, State, Verdict};
pub use watch::{Cache, announce_changes, watch};

use crate::{
    account::Ticket,
    context::Context,
    tenancy::{Membership, Tenancy},
};

/// A kind that has a controller.
pub trait Controlled: Kind {
    /// What actions have read for the later plans of the same pass.
    type Notes: Default + Send + Sync;

    /// What to wake the object for, besides its own changes.
    fn topics(context: &Context, object: &Object<Self>) -> Vec<Topic>;

    /// Which account the object is in.
    fn membership(context: &Context, object: &Object<Self>) -> Membership;

    /// Observes, from memory alone, and plans. `began` is when the pass did.
    fn plan(
        context: &Context,
        tenancy: &Tenancy,
        object: &Object<Self>,
        notes: &Self::Notes,
        began: Timestamp,
    ) -> Plan<Self>;

    /// Takes one action and stores what it learns, for the next plan to see. It decides nothing.
    fn act(
        context: &Context,
        object: &Object<Self>,
        notes: &mut Self::Notes,
        action: &Self::Action,
        ticket: Ticket<'_>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// What the status shows during an action that may take minutes.
    fn progress(_object: &Object<Self>, _action: &Self::Action) -> Option<Verdict<Self::Status>> {
        None
    }

    /// Where its passes wait, unless it is being deleted.
    fn lane(object: &Object<Self>) -> Lane;

    /// Hears of each change in the cache, to announce it to those who depend on the object.
    fn changed(context: &Context, old: Option<&Object<Self>>, new: Option<&Object<Self>>);
}
