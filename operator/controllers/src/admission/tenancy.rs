//! Whom an object acts as, and under which rules. A pass sees one account, so planners know nothing of the others.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use crate::{
    ownership::provenance::Provenance,
    quota::Rules,
    remote::{Account, Inventory, Isolation},
    settings::{AccountAccess, Settings},
};

/// All the settings in force for one object: the operator's, its account's and its namespace's.
#[derive(Clone, Debug)]
pub struct EffectiveSettings {
    pub general: Settings,
    /// What the project would give to a sandbox unasked. `None` if that has to be read first.
    pub isolation: Option<Isolation>,
    /// Those of the object's namespace.
    pub rules: Arc<Rules>,
    /// Which sandboxes this cluster has started, and whether another has its id.
    pub provenance: Provenance,
}

impl Deref for EffectiveSettings {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.general
    }
}

impl DerefMut for EffectiveSettings {
    fn deref_mut(&mut self) -> &mut Settings {
        &mut self.general
    }
}

/// The account of one object, as things stand.
pub struct Tenancy {
    /// `None` if the account does not exist, or the object is cut off from it.
    pub account: Option<Arc<Account>>,
    pub settings: EffectiveSettings,
}

impl Tenancy {
    /// Reads what the object may know of Lizard, which without an account is nothing.
    pub fn with_inventory<T>(&self, read: impl FnOnce(&Inventory) -> T) -> T {
        match &self.account {
            Some(account) => read(&account.inventory()),
            None => read(&Inventory::new(self.settings.create_window)),
        }
    }

    /// The value of `status.account`.
    pub fn account_in_status(&self) -> Option<String> {
        match self.settings.access {
            AccountAccess::Cut { may_own: false, .. } => None,
            _ => self.settings.account.clone(),
        }
    }
}
