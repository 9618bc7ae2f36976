//! Takes the LizardAccount planner's actions.

use std::{rc::Rc, sync::Arc};

use lizard_client::ApiKey;
use lizard_crds::LizardAccount;
use lizard_daemon::cluster::{self, Scope};
use lizard_runtime::Actor;

use super::{
    AccountController, AccountMemories,
    memory::AccountMemory,
    plan::{Action, Notes},
    users,
};
use crate::{
    accounts::{Accounts, DeclaredAccount, KeyCopies},
    object::{AsFailure, Failure, Object},
    topic::{Topic, Topics},
};

pub struct AccountActor {
    pub kube: kube::Client,
    pub accounts: Arc<Accounts>,
    pub key_copies: Arc<KeyCopies>,
    pub topics: Arc<Topics>,
    /// The namespace of the accounts' Secrets.
    pub home: String,
    pub scopes: Vec<Scope>,
    pub memories: Rc<AccountMemories>,
}

impl Actor<AccountController> for AccountActor {
    async fn act(
        &self,
        object: &Object<LizardAccount>,
        notes: &mut Notes,
        action: &Action,
        (): (),
    ) -> Result<(), Failure> {
        let Some(declared) = self.accounts.declared_by(object) else { return Ok(()) };
        match action {
            Action::ReadKey => {
                let read = self.read_key(object, &declared).await;
                declared.state().is_key_stale |= read.is_err();
                // Without a key there will be no first list for its objects to wait for.
                if !declared.account.keyed.is_set() {
                    declared.account.warm.set();
                }
                read.map_err(|error| error.failure("read the key of a LizardAccount"))?;
            }
            Action::CopyKey | Action::RemoveKeyCopy => {
                let key = if *action == Action::CopyKey {
                    self.remember(&declared, |memory| memory.key.clone()).flatten()
                } else {
                    None
                };
                if self.key_copies.set(&declared.uid, key.as_ref()).await {
                    self.remember(&declared, |memory| memory.copied = key);
                }
                notes.has_tried_key_copy = true;
            }
            Action::Hold => {
                declared.state().is_held = true;
                self.announce(object.name());
            }
            Action::Unhold => {
                declared.state().is_held = false;
                *notes = Notes::default();
            }
            Action::FindUsers => {
                let found = users::any_in_cluster(&self.kube, &self.scopes, object.name()).await;
                notes.has_users = Some(found.map_err(|error| error.failure("list the users of a LizardAccount"))?);
            }
        }
        Ok(())
    }
}

impl AccountActor {
    /// `None` if the account has gone meanwhile.
    fn remember<T>(&self, declared: &DeclaredAccount, change: impl FnOnce(&mut AccountMemory) -> T) -> Option<T> {
        self.memories.borrow_mut().get_mut(&declared.uid).map(change)
    }

    /// Wakes the objects that name the account.
    fn announce(&self, name: &str) {
        self.topics.announce(&Topic::Account(name.to_owned()));
    }

    async fn read_key(&self, object: &Object<LizardAccount>, declared: &DeclaredAccount) -> Result<(), cluster::Error> {
        // Before the read, so that an edit of `secretRef` or of the Secret meanwhile leaves the key in doubt.
        declared.state().is_key_stale = false;
        let secret = declared.state().spec.secret_ref.clone();
        let in_secret = cluster::read_key::<ApiKey>(&self.kube, &self.home, &secret.name, &secret.key).await?;
        let mut key = in_secret.clone().ok();
        if key.is_none() && !declared.account.keyed.is_set() && object.has_finalizer() {
            key = match self.key_copies.get(&declared.uid).await {
                Err(cluster::Error { code: Some(403), .. }) => None,
                copy => copy?,
            };
        }
        if let Some(key) = key {
            declared.account.set_key(key.clone());
            self.remember(declared, |memory| memory.key = Some(key));
        }
        if std::mem::replace(&mut declared.state().has_key, in_secret.is_ok()) != in_secret.is_ok() {
            self.announce(object.name());
        }
        self.remember(declared, |memory| memory.secret_problem = in_secret.err());
        Ok(())
    }
}
