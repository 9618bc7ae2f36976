//! Many accounts in one operator: which there are, and which of them each object uses.
//!
//! A pass sees one account, through its [`Tenancy`]. So planners know nothing of the others.

mod keeper;
mod key_copies;
mod registry;
mod standing;
mod users;

use std::sync::Arc;

use lizard_crds::{AccountReference, names::OWN_ACCOUNT};

pub use self::{
    keeper::read_key,
    key_copies::{KeyCopies, follow_own_key, own_entry},
    registry::{Accounts, tasks},
    standing::{Membership, Standing},
    users::note_change,
};
use crate::{account::Account, policy::Rules, settings::Settings};

/// The account of one object, as things stand.
pub struct Tenancy {
    /// If the standing is `Cut`, one that knows nothing and admits no call.
    pub account: Arc<Account>,
    /// The operator's, with this account's name, project and standing.
    pub settings: Settings,
}

impl Tenancy {
    /// The value of `status.account`.
    pub fn shown(&self) -> Option<String> {
        let is_stranger = matches!(self.settings.standing, Standing::Cut { may_own: false, .. });
        self.settings.account.clone().filter(|_| !is_stranger)
    }
}

/// The name of the account for a Sandbox or a Volume that has not started. `earlier` is that of its last start, which
/// is pinned like every other default.
pub fn choose(account_ref: Option<&AccountReference>, earlier: Option<&str>, rules: &Rules) -> String {
    let named = account_ref.map(|it| it.name.as_str()).or(earlier).map(str::to_owned);
    named.or_else(|| rules.account()).unwrap_or_else(|| OWN_ACCOUNT.to_owned())
}
