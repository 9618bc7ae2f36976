//! SandboxPolicy: what a namespace may start, how much at once, and for how much money.
//!
//! ```text
//! planners --- read ---> Rules <--- spend --- Meter <-- runs ---+
//!                          ^                                    |
//!               +------> Funds <----------------- commitments --+-- census <-- the caches and the inventories
//!               |                                               |
//! runner --- reserve ---> Room <---------------------- usage ---+
//! ```
//!
//! Rules are a planner's input, since they depend on one object. Room is shared, so a planner only says what its action
//! needs, and the runner reserves that. Only a census gives room back, and only on Lizard's word. So a cache that lags
//! can make an object wait longer, but never lets one in early.

mod amounts;
mod billing;
mod books;
mod census;
mod funds;
mod hosts;
mod keeper;
mod ledger;
mod meter;
mod room;
mod rules;
mod status;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use self::meter::Spend;
pub use self::{
    amounts::{Amounts, Resource},
    books::Books,
    census::{Inventory, Objects, Survey},
    funds::Charge,
    keeper::{Policies, Reservation},
    ledger::Ledgers,
    room::{Claim, Outcome, Place, Subject, Wait},
    rules::{Rules, VolumeWish, Wish},
};
