//! Lets an action through once its namespace's quota has room for it, and its account's circuit breaker allows the call.

use std::sync::Arc;

use jiff::Timestamp;
use lizard_crds::{Reason, Sandbox, names::condition};
use lizard_runtime::{Admission, Attempt, Cache, Denial, Reservation, ReservationOutcome};

use super::{EffectiveSettings, InAccount, Tenancy};
use crate::{
    accounts::{Accounts, Membership},
    object::{Cause, Failure, Object},
    ownership::provenance::Provenance,
    quota::{QueuePosition, QuotaReservation, Quotas, Wait},
    remote::{Account, Call, CallPermit, no_key},
    settings::Settings,
    topic::{Topic, Topics},
};

/// An action of a kind whose passes run in an account.
pub trait LizardAction {
    /// What the account has to admit before anything is written or sent.
    fn call(&self) -> Call;
}

/// The right to take one action. For an object that has no account, that can only be one in the cluster.
pub struct Permit(Option<(Arc<Account>, CallPermit)>);

impl Permit {
    pub fn for_lizard(self) -> Result<(Arc<Account>, CallPermit), Failure> {
        self.0.ok_or_else(no_key)
    }
}

/// Tells which sandboxes this cluster has started, and what the list of the account with this name said of others.
pub type ProvenanceSource = Box<dyn Fn(&str) -> Provenance>;

pub struct AccountAdmission {
    pub settings: Settings,
    pub accounts: Arc<Accounts>,
    pub quotas: Arc<Quotas>,
    pub provenance: ProvenanceSource,
    /// A port and a snapshot are in the account of their Sandbox.
    pub sandboxes: Cache<Object<Sandbox>>,
    pub topics: Arc<Topics>,
}

impl AccountAdmission {
    fn membership<K: InAccount>(&self, object: &Object<K>) -> Membership {
        K::membership(object, &self.quotas, &self.sandboxes)
    }
}

impl<K: InAccount, A: LizardAction> Admission<Object<K>, A> for AccountAdmission {
    type Topic = Topic;
    type Tenancy = Tenancy;
    type Permit = Permit;
    type Reservation = Option<QuotaReservation>;

    async fn prepare(&self, object: &Object<K>) -> String {
        self.quotas.are_known.wait().await;
        let membership = self.membership(object);
        self.accounts.wait_for_labels(object.namespace(), &membership).await;
        let Some(account) = self.accounts.settings_for(&self.settings, object.namespace(), &membership).1 else {
            return String::new();
        };
        account.warm.wait().await;
        account.name.clone()
    }

    fn tenancy(&self, object: &Object<K>) -> Tenancy {
        let (general, account) =
            self.accounts.settings_for(&self.settings, object.namespace(), &self.membership(object));
        let settings = EffectiveSettings {
            general,
            isolation: account.as_ref().and_then(|account| account.isolation()),
            rules: self.quotas.rules(object.namespace()),
            provenance: (self.provenance)(account.as_ref().map_or("", |account| &account.name)),
        };
        Tenancy { account, settings }
    }

    fn topics(&self, object: &Object<K>) -> Vec<Topic> {
        let mut topics = vec![Topic::Rules(object.namespace().to_owned())];
        if let Some(account) = self.membership(object).account {
            topics.extend([Topic::Account(account), Topic::Namespace(object.namespace().to_owned())]);
        }
        topics
    }

    fn admit(
        &self,
        tenancy: &Tenancy,
        object: &Object<K>,
        attempt: &Attempt<Object<K>, A>,
        asking_since: Timestamp,
    ) -> Result<(Permit, Self::Reservation), Denial<Cause, Topic>> {
        let call = attempt.action.call();
        let mut reservation = None;
        if let Some(claim) = &attempt.claim {
            match self.quotas.reserve(object.namespace(), QueuePosition::of(object), claim, call.clone()) {
                Ok(reserved) => reservation = Some(reserved),
                Err(wait) => {
                    let cause = explain(wait, tenancy, object, call);
                    return Err(Denial::Queued { cause, turn: Topic::Turn(object.uid().to_owned()) });
                }
            }
        }
        // The status is to say nothing of a refusal that may be over. The next probe tells.
        if let Some(until) = tenancy.account.as_ref().and_then(|account| account.recheck(&call, asking_since)) {
            reservation.set_outcome(ReservationOutcome::Held);
            return Err(Denial::Deferred { until });
        }
        match permit(tenancy, call) {
            Ok(permit) => Ok((permit, reservation)),
            Err(failure) => {
                if failure.retry_at.is_some() {
                    reservation.set_outcome(ReservationOutcome::Held);
                }
                Err(Denial::Refused(failure))
            }
        }
    }

    fn retry_topic(&self, tenancy: &Tenancy) -> Option<Topic> {
        Some(Topic::Admission(tenancy.account.as_ref()?.name.clone()))
    }

    fn leave_queue(&self, object: &Object<K>) {
        self.quotas.leave(object.namespace(), || QueuePosition::of(object));
    }

    /// Counts the users of each LizardAccount, and tells its controller of the first and the last.
    fn changed(&self, old: Option<&Object<K>>, new: Option<&Object<K>>) {
        let [before, after] = [old, new].map(|object| object?.account_in_use());
        if before == after {
            return;
        }
        let emptied = before.filter(|account| self.accounts.remove_user(account));
        let entered = after.filter(|account| self.accounts.add_user(account));
        for account in emptied.into_iter().chain(entered) {
            self.topics.announce(&Topic::AccountState(account.to_owned()));
        }
    }
}

fn permit(tenancy: &Tenancy, call: Call) -> Result<Permit, Failure> {
    match &tenancy.account {
        Some(account) => Ok(Permit(Some((account.clone(), account.admit(call)?)))),
        None if call == Call::None => Ok(Permit(None)),
        None => Err(no_key()),
    }
}

/// What the status says while the object is in its namespace's queue.
fn explain<K: InAccount>(wait: Wait, tenancy: &Tenancy, object: &Object<K>, call: Call) -> Cause {
    match wait {
        Wait::For(cause) => cause,
        Wait::ForLedger => {
            let message =
                "Waiting for the record of this namespace's starts. If this lasts, see its SandboxPolicy's conditions";
            Cause::new(Reason::LedgerUnavailable, message)
        }
        Wait::ForList if let Err(failure) = permit(tenancy, call) => failure.cause,
        // The words stay as they are, so that a new leader has no need to write to every waiter.
        Wait::ForList => {
            object.cause(condition::RECONCILING).filter(|cause| cause.reason == Reason::Queued).unwrap_or_else(|| {
                Cause::new(Reason::Queued, "Waiting for a list from Lizard, to count what this namespace has there")
            })
        }
    }
}
