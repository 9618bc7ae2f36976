//! SandboxPolicy: what a namespace may start, how much at once, and for how much money.
//!
//! ```text
//! planners --- read ---> Rules <--- spend --- Meter <-- runs ---+
//!                          ^                                    |
//!               +------> Funds <----------------- commitments --+-- count <-- the caches and the inventories
//!               |                                               |
//! passes --- reserve ---> QuotaQueue <---------------- usage ---+
//! ```
//!
//! Rules are a planner's input, since they depend on one object. Room is shared, so a planner only says what its action
//! needs, and the pass reserves that. Only a count gives room back, and only on Lizard's word. So a cache that lags
//! can make an object wait longer, but never lets one in early.

mod amounts;
mod billing;
mod budget;
mod claim;
mod counter;
mod funds;
mod hosts;
mod ledger;
mod meter;
mod namespace;
mod open_claims;
mod queue;
mod quotas;
mod rules;
mod start_ledger;
mod start_log;
#[cfg(test)]
mod tests;
mod usage;
mod waiters;

pub use self::{
    amounts::{Amounts, Resource},
    billing::{Bills, Found},
    budget::{Budgets, OVERRUN, amount_of, bounds, describe, dollars, period_of},
    claim::{Charge, Claim, Subject},
    counter::UsageCounter,
    funds::{Commitment, Deadline, Funds},
    ledger::Ledgers,
    meter::{Meter, Run, Spend, UnconfirmedRun},
    namespace::{NamespaceQuota, UsageSummary},
    queue::{QuotaQueue, Usage, Wait},
    quotas::{QuotaReservation, Quotas, Urgency},
    rules::{Rules, SandboxRequest, VolumeRequest},
    start_ledger::StartLedgers,
    start_log::StartLog,
    usage::{AccountInventory, Objects, Owned, RemoteUsage, UsageCount},
    waiters::QueuePosition,
};
