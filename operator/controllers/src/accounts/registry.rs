//! The accounts that there are, which namespaces each selects, and how many objects use it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use lizard_crds::{LizardAccount, LizardAccountSpec};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use super::{DeclaredAccount, Membership, Presence};
use crate::{
    object::Object,
    remote::Account,
    settings::{AccountAccess, Settings},
};

/// How long a pass waits for the watch of namespaces to catch up with the watch of its object.
const NAMESPACE_TIMEOUT: Duration = Duration::from_secs(10);

type Labels = BTreeMap<String, String>;

pub struct Accounts {
    pub own: Option<Arc<Account>>,
    pub(super) is_own_key_missing: AtomicBool,
    /// `--accounts`.
    serves_declared: bool,
    declared: RwLock<BTreeMap<String, Arc<DeclaredAccount>>>,
    /// By the account's name, how many cached objects use it. The account need not exist.
    users: Mutex<HashMap<String, usize>>,
    /// By the namespace's name. They are watched only if LizardAccounts are served.
    pub labels: watch::Sender<HashMap<String, Labels>>,
    /// Whether `labels` has every namespace.
    pub are_namespaces_listed: AtomicBool,
}

impl Accounts {
    pub fn new(own: Option<Account>, serves_declared: bool) -> Self {
        Self {
            own: own.map(Arc::new),
            is_own_key_missing: AtomicBool::new(false),
            serves_declared,
            declared: RwLock::default(),
            users: Mutex::default(),
            labels: watch::Sender::default(),
            are_namespaces_listed: AtomicBool::new(false),
        }
    }

    /// Every account that this operator serves.
    pub fn all(&self) -> Vec<Arc<Account>> {
        let declared = self.declared.read();
        let served = declared.values().filter(|declared| declared.state().is_served);
        self.own.iter().chain(served.map(|declared| &declared.account)).cloned().collect()
    }

    /// By the name in a status, where `None` is the operator's own.
    pub fn get(&self, name: Option<&str>) -> Option<Arc<Account>> {
        name.map_or_else(|| self.own.clone(), |name| Some(self.declared(name)?.account.clone()))
    }

    pub fn declared(&self, name: &str) -> Option<Arc<DeclaredAccount>> {
        self.declared.read().get(name).cloned()
    }

    /// The account of this very object, and not of an earlier one with its name.
    pub fn declared_by(&self, object: &Object<LizardAccount>) -> Option<Arc<DeclaredAccount>> {
        self.declared(object.name()).filter(|declared| declared.uid == object.uid())
    }

    pub fn all_declared(&self) -> Vec<Arc<DeclaredAccount>> {
        self.declared.read().values().cloned().collect()
    }

    pub fn declare(&self, declared: Arc<DeclaredAccount>) {
        self.declared.write().insert(declared.account.name.clone(), declared);
    }

    pub fn remove(&self, name: &str) {
        if let Some(declared) = self.declared.write().remove(name) {
            declared.gone.cancel();
            // No pass is to wait for its first list any more.
            declared.account.warm.set();
        }
    }

    /// An object has begun to use an account. Says whether it is the first.
    pub fn add_user(&self, account: &str) -> bool {
        let mut users = self.users.lock();
        let count = users.entry(account.to_owned()).or_default();
        *count += 1;
        *count == 1
    }

    /// An object has ceased to use an account. Says whether it was the last.
    pub fn remove_user(&self, account: &str) -> bool {
        let mut users = self.users.lock();
        let left = users.remove(account).unwrap_or_default().saturating_sub(1);
        if left > 0 {
            users.insert(account.to_owned(), left);
        }
        left == 0
    }

    pub fn is_used(&self, account: &str) -> bool {
        self.users.lock().contains_key(account)
    }

    /// `None` if this operator does not watch namespaces.
    pub fn namespace_exists(&self, name: &str) -> Option<bool> {
        self.serves_declared.then(|| self.labels.borrow().contains_key(name))
    }

    pub fn selects(&self, spec: &LizardAccountSpec, namespace: &str) -> bool {
        self.labels.borrow().get(namespace).is_some_and(|labels| spec.selects(labels))
    }

    /// Whether it is certain that no namespace may use it.
    pub fn selects_none(&self, spec: &LizardAccountSpec) -> bool {
        let is_listed = self.are_namespaces_listed.load(Ordering::Relaxed);
        spec.namespace_selector.is_none()
            || (is_listed && !self.labels.borrow().values().any(|labels| spec.selects(labels)))
    }

    /// Waits until the labels of a namespace are known, if they decide on an object's access.
    pub async fn wait_for_labels(&self, namespace: &str, membership: &Membership) {
        if membership.account.is_some() && self.namespace_exists(namespace) == Some(false) {
            let mut labels = self.labels.subscribe();
            let _ = tokio::time::timeout(NAMESPACE_TIMEOUT, labels.wait_for(|all| all.contains_key(namespace))).await;
        }
    }

    /// The operator's `settings` with an object's account in them, and that account unless the object is cut off from it.
    pub fn settings_for(
        &self,
        settings: &Settings,
        namespace: &str,
        membership: &Membership,
    ) -> (Settings, Option<Arc<Account>>) {
        let (presence, account) = match &membership.account {
            None if self.is_own_key_missing.load(Ordering::SeqCst) => (Presence::OwnWithoutKey, self.own.clone()),
            None if self.own.is_some() => (Presence::Own, self.own.clone()),
            Some(_) if !self.serves_declared => (Presence::NotServed, None),
            Some(name) if let Some(declared) = self.declared(name) => {
                let state = declared.state();
                let is_open = !state.is_deleting && self.selects(&state.spec, namespace);
                (
                    Presence::Declared { is_open, has_key: state.has_key, is_held: state.is_held },
                    Some(declared.account.clone()),
                )
            }
            _ => (Presence::Missing, None),
        };
        let access = AccountAccess::of(membership, presence);
        let account = if matches!(access, AccountAccess::Cut { .. }) { None } else { account };
        let project = account.as_ref().map(|account| account.project.to_string()).unwrap_or_default();
        (Settings { account: membership.account.clone(), project, access, ..settings.clone() }, account)
    }
}
