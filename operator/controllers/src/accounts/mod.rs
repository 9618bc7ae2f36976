//! Many accounts in one operator: which there are, and what an object may do in each.

mod access;
mod declared;
mod key_copies;
mod registry;

pub use self::{
    access::{Membership, Presence},
    declared::{DeclaredAccount, DeclaredState},
    key_copies::{KeyCopies, follow_own_key, own_entry},
    registry::Accounts,
};
