//! Makes an account of each LizardAccount, and gathers what its planner needs.

use std::{rc::Rc, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use lizard_client::DEFAULT_URL;
use lizard_crds::{LizardAccount, LizardAccountSpec};
use lizard_daemon::{cluster::Scope, time::Moment};
use lizard_runtime::{Controller, Unrestricted};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    AccountMemories,
    plan::{Action, Notes, Observed, Plan, plan},
};
use crate::{
    accounts::{Accounts, DeclaredAccount},
    object::Object,
    remote::{Account, Reporting},
    topic::Topic,
};

pub struct AccountController {
    pub accounts: Arc<Accounts>,
    pub reporting: Reporting,
    /// Hears of each new account, whose project is then listed until the account has gone.
    pub arrivals: UnboundedSender<Arc<DeclaredAccount>>,
    pub scopes: Vec<Scope>,
    pub create_window: SignedDuration,
    pub resync_interval: SignedDuration,
    pub memories: Rc<AccountMemories>,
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
        let Some(declared) = self.accounts.declared_by(object) else { return Plan::rest() };
        let is_used = self.accounts.is_used(object.name());
        let mut state = declared.state();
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
            selects_none: self.accounts.selects_none(&state.spec),
            may_hold: !memory.has_let_go,
            is_key_copy_outdated: memory.key.is_some() && memory.key != memory.copied,
            secret_problem: memory.secret_problem.clone(),
            lockout: declared.account.lockout(),
        });
        let now = self.reporting.clock.now();
        plan.verdict.take_if(|verdict| memory.was_just_overwritten(verdict, object, self.resync_interval, now));
        plan.until(now.plus(self.resync_interval))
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
        self.reporting.topics.announce(&Topic::Account(object.name().to_owned()));
    }
}

impl AccountController {
    /// Takes in a new LizardAccount, an edit of one, or the beginning of its deletion.
    fn declare(&self, object: &Object<LizardAccount>) -> anyhow::Result<()> {
        let spec = object.spec.clone().map_err(|cause| anyhow::anyhow!(cause.message))?;
        let declared = match self.accounts.declared_by(object) {
            Some(declared) => declared,
            None => self.add(object, &spec)?,
        };
        let mut state = declared.state();
        state.spec = Arc::new(spec);
        state.is_deleting = object.is_deleting();
        state.is_key_stale = true;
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
}
