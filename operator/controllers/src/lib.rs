//! What the operator decides, for each of its kinds. `lizard-runtime` carries those decisions out.
//!
//! ```text
//!  API server --watch---> caches ----+                      +--> status, finalizer, intent --> API server
//!                                    +--> observe --> plan -+
//!  Lizard ------resync--> inventory -+                      +--> one action, once admitted --> Lizard
//! ```
//!
//! Each module imports only those below it here:
//!
//! | Module | Holds |
//! |---|---|
//! | [`metrics`] | What a scrape counts |
//! | [`kinds`], [`certificate`] | The controllers |
//! | [`admission`], [`sweeper`] | Whether an action may be taken now; deleting what no object claims |
//! | [`quota`] | Each namespace's rules, limits and budgets |
//! | [`accounts`] | Which accounts there are, and who may use them |
//! | [`ownership`] | What each object owns at Lizard |
//! | [`remote`] | Calls to Lizard, and what is known to be there |
//! | [`store`] | The object stores that results go to |
//! | [`settings`], [`object`], [`topic`] | The terms that all of them use |

pub mod accounts;
pub mod admission;
pub mod certificate;
pub mod kinds;
pub mod metrics;
pub mod object;
pub mod ownership;
pub mod quota;
pub mod remote;
pub mod settings;
pub mod store;
pub mod sweeper;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod topic;
#[cfg(test)]
mod transcript;
