//! Makes an account of each LizardAccount, and takes the actions of its planner.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use lizard_client::{ApiKey, DEFAULT_URL};
use lizard_crds::{LizardAccount, LizardAccountSpec, LizardAccountStatus};
use lizard_daemon::{
    cluster::{self, Scope},
    time::Moment,
};
use lizard_runtime::{Controller, Unrestricted};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    plan::{Action, Notes, Observed, Plan, plan},
    users,
};
use crate::{
    accounts::{Accounts, DeclaredAccount, KeyCopies},
    object::{AsFailure, Failure, Object, Verdict},
    remote::{Account, Reporting},
    topic::Topic,
};

pub struct AccountController {
    pub kube: kube::Client,
    pub accounts: Arc<Accounts>,
    pub key_copies: Arc<KeyCopies>,
    pub reporting: Reporting,
    /// Hears of each new account, whose project is then listed until the account has gone.
    pub arrivals: UnboundedSender<Arc<DeclaredAccount>>,
    /// The namespace of the accounts' Secrets.
    pub home: String,
    pub scopes: Vec<Scope>,
    pub create_window: SignedDuration,
    pub resync_interval: SignedDuration,
    /// By the account's UID.
    pub memories: RefCell<HashMap<String, AccountMemory>>,
}

/// What only the controller has to know of an account.
#[derive(Default)]
pub struct AccountMemory {
    secret_problem: Option<String>,
    /// The last key that the account had.
    key: Option<ApiKey>,
    /// What its entry among the copies of keys is known to hold.
    copied: Option<ApiKey>,
    /// Whether it has been seen unused and without a finalizer since it was last in use. One that it has now is not ours.
    has_let_go: bool,
    last_write: Option<StatusWrite>,
}

/// A status that we asked for, and when the object first showed it.
struct StatusWrite {
    verdict: Verdict<LizardAccountStatus>,
    generation: i64,
    shown_at: Option<Timestamp>,
}

impl Controller for AccountController {
    type Object = Object<LizardAccount>;
    type Action = Action;
    type Notes = Notes;
    type Admission = Unrestricted<Topic>;

    fn topics(&self, object: &Self::Object) -> Vec<Topic> {
        vec![Topic::AccountState(object.name().to_owned())]
    }

    fn plan(&self, (): &(), object: &Self::Object, notes: &Notes, _: Timestamp) -> Plan {
        let Some(declared) = self.declared(object) else { return Plan::rest() };
        let (is_used, mut state) = (self.accounts.is_used(object.name()), declared.state());
        let is_watched = |scope: &Scope| scope.namespace().is_none_or(|name| self.accounts.selects(&state.spec, name));
        let is_served = is_used || declared.account.keyed.is_set() || self.scopes.iter().any(is_watched);
        state.is_served |= is_served;

        let mut memories = self.memories.borrow_mut();
        let memory = memories.entry(declared.uid.clone()).or_default();
        memory.has_let_go = !is_used && (memory.has_let_go || !object.has_finalizer());
        let mut plan = plan(&Observed {
            object,
            notes,
            state: state.clone(),
            is_used,
            may_hold: !memory.has_let_go,
            is_key_copy_outdated: memory.key.is_some() && memory.key != memory.copied,
            secret_problem: memory.secret_problem.clone(),
            lockout: declared.account.lockout(),
        });
        let now = self.reporting.clock.now();
        plan.verdict.take_if(|verdict| memory.was_just_overwritten(verdict, object, self.resync_interval, now));
        plan.until(now.plus(self.resync_interval))
    }

    async fn act(&self, object: &Self::Object, notes: &mut Notes, action: &Action, (): ()) -> Result<(), Failure> {
        let Some(declared) = self.declared(object) else { return Ok(()) };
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

    fn changed(&self, old: Option<&Self::Object>, new: Option<&Self::Object>) {
        let Some(object) = new.or(old) else { return };
        if old.zip(new).is_some_and(|(old, new)| old.generation() == new.generation()) {
            return;
        }
        let declared = new.map(|new| self.declare(new));
        if let Some(Err(error)) = &declared {
            tracing::error!(account = object.name(), %error, "cannot use a LizardAccount, so it counts as missing");
        }
        if !matches!(declared, Some(Ok(()))) {
            self.accounts.remove(object.name());
            self.memories.borrow_mut().remove(object.uid());
        }
        self.announce(object.name());
    }
}

impl AccountController {
    fn declared(&self, object: &Object<LizardAccount>) -> Option<Arc<DeclaredAccount>> {
        self.accounts.declared(object.name()).filter(|declared| declared.uid == object.uid())
    }

    /// `None` if the account has gone meanwhile.
    fn remember<T>(&self, declared: &DeclaredAccount, change: impl FnOnce(&mut AccountMemory) -> T) -> Option<T> {
        self.memories.borrow_mut().get_mut(&declared.uid).map(change)
    }

    /// Wakes the objects that name the account.
    fn announce(&self, name: &str) {
        self.reporting.topics.announce(&Topic::Account(name.to_owned()));
    }

    /// Takes in a new LizardAccount, an edit of one, or the beginning of its deletion.
    fn declare(&self, object: &Object<LizardAccount>) -> anyhow::Result<()> {
        let spec = object.spec.clone().map_err(|cause| anyhow::anyhow!(cause.message))?;
        let declared = match self.declared(object) {
            Some(declared) => declared,
            None => self.add(object, &spec)?,
        };
        let mut state = declared.state();
        (state.spec, state.is_deleting, state.is_key_stale) = (Arc::new(spec), object.is_deleting(), true);
        Ok(())
    }

    fn add(&self, object: &Object<LizardAccount>, spec: &LizardAccountSpec) -> anyhow::Result<Arc<DeclaredAccount>> {
        let url = spec.api_url.as_deref().unwrap_or(DEFAULT_URL).parse()?;
        let account =
            Account::keyless(object.name(), url, &spec.project_id, self.create_window, self.reporting.clone())?;
        let declared = Arc::new(DeclaredAccount::new(object.uid(), account, spec.clone()));
        self.accounts.declare(declared.clone());
        // The receiver goes only when the process stops.
        let _ = self.arrivals.send(declared.clone());
        Ok(declared)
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

impl AccountMemory {
    /// Whether the object showed this very status less than `interval` ago, and shows another now. Should two operators
    /// serve one account and disagree, that keeps them to a write for each interval.
    fn was_just_overwritten(
        &mut self,
        verdict: &Verdict<LizardAccountStatus>,
        object: &Object<LizardAccount>,
        interval: SignedDuration,
        now: Timestamp,
    ) -> bool {
        let generation = object.generation();
        let is_shown = verdict.render(&object.status, generation, now) == object.status;
        let same = self.last_write.as_mut().filter(|last| last.verdict == *verdict && last.generation == generation);
        match same {
            Some(last) if is_shown => {
                last.shown_at.get_or_insert(now);
                false
            }
            Some(StatusWrite { shown_at: Some(shown_at), .. }) if now < shown_at.plus(interval) => true,
            _ if is_shown => false,
            _ => {
                self.last_write = Some(StatusWrite { verdict: verdict.clone(), generation, shown_at: None });
                false
            }
        }
    }
}
