//! Runs controllers: watches, the queue, and the pass that carries out what a planner decides.
//!
//! ```text
//! watch --> Informer --> queue --> Pass: Controller::plan --> status --> Admission --> finalizer, intent --> Actor::act
//!           (Cache)        ^                     ^            (Store)                  (Store)                   |
//!                        Topics                  +---------------------------------------------------------------+
//! ```
//!
//! It is generic over the kind, and knows nothing of Lizard. A [`Pass`] reaches the world only through [`Store`],
//! [`Scheduler`], [`Clock`] and the kind's [`Actor`]. [`Manager`] runs passes on a real cluster, and the simulation runs
//! the same passes on a model of one.
//!
//! Controllers run on one thread, in a `LocalSet`, so their futures need not be `Send`.

#![allow(async_fn_in_trait, reason = "no future here has to be Send")]

mod admission;
mod backoff;
mod cache;
mod clock;
mod controller;
mod events;
mod informer;
mod kube_store;
mod lane;
mod managed;
mod manager;
mod memory;
mod metrics;
mod own_writes;
mod pass;
mod plan;
mod queue;
mod store;
mod topics;
mod worker;
mod working_copy;

pub use admission::{Admission, Denial, Reservation, ReservationOutcome, Unrestricted};
pub use cache::{Cache, CacheWriter};
pub use clock::{Clock, SystemClock};
pub use controller::{Actor, CauseOf, Controller, PermitOf, PlanOf, TenancyOf, TopicOf};
pub use events::Events;
pub use informer::{Checkout, ControlledKind, Informer};
pub use lane::{Lane, PASSES_PER_NAMESPACE};
pub use managed::{FinalizerAndIntent, Managed, Notice};
pub use manager::{Manager, Task};
pub use memory::Memory;
pub use metrics::PassMetrics;
pub use own_writes::{CacheFreshness, OwnWrites};
pub use pass::{Environment, Pass, PassOutcome};
pub use plan::{Attempt, Failure, Plan};
pub use store::{Interruption, Scheduler, Store};
pub use topics::{Key, QueueId, Topics};
pub use worker::Process;
