//! What is at Lizard. An [`Account`] is the only way there: each call needs a permit from its circuit breaker, and each
//! answer goes into its [`Inventory`], which is all that planners know of Lizard.

mod account;
mod call;
mod circuit_breaker;
mod environment;
mod fair_share;
mod index;
mod inventory;
mod isolation;
mod item;
mod metrics;
mod permit;
mod refresh;
mod sandbox;
mod shared_list;
mod sighting;
mod transfer;
mod unsent;

pub use self::{
    account::{Account, no_key},
    call::{Call, Hold},
    circuit_breaker::{CircuitBreaker, Entry},
    fair_share::FairShare,
    index::RemoteIndex,
    inventory::{CLOCK_ALLOWANCE, Inventory, Search},
    isolation::{Choice, ENVIRONMENTS_TOPIC, Isolation},
    item::Item,
    metrics::CallMetrics,
    permit::{CallError, CallPermit, Reporting},
    sandbox::{Owner, PowerRequest, ProcessCheck, RemoteSandbox, Tags},
    sighting::{Doubt, Existence, Inquiry, RECHECK, Sighting, Trace},
    transfer::{Results, Transfer, TransferState},
};
