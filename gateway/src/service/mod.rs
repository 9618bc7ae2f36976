//! What callers can do, as typed operations. Every protocol translates to and from these.
//!
//! A protocol hands each request to [`Service::serve`], which authenticates the caller, audits the call, and ends it
//! with its session. The operations check RBAC themselves, and take back what a failed or abandoned call has made.
//!
//! An operation that takes its input as a future awaits it only once the caller is authorized, so that no body is read
//! or judged for a caller without the right.

mod accounts;
mod audit;
mod call;
mod conditions;
mod error;
pub mod excerpts;
pub mod guest;
mod hosts;
mod limits;
mod metrics;
mod objects;
mod operation;
mod ownership;
mod policies;
pub mod ports;
pub mod projects;
mod rows;
pub mod sandboxes;
pub mod snapshots;
mod templates;
mod traffic;
pub mod volumes;
mod wake;
mod wording;

use std::{sync::Arc, time::Duration};

use lizard_crds::{Sandbox, route::RouterDomain};
use lizard_daemon::cluster::Scope;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use self::{
    accounts::Accounts,
    audit::AuditEntry,
    objects::{Objects, Reader},
    ports::Ports,
    projects::Projects,
    sandboxes::Sandboxes,
    snapshots::Snapshots,
    volumes::Volumes,
};
pub use self::{
    audit::Outcome,
    call::Call,
    error::{Error, LizardDetails, SizeProblem},
    hosts::Hosts,
    limits::Limits,
    metrics::Metrics,
    objects::{Mirror, is_plain_name, not_a_plain_name},
    operation::Operation,
    rows::map_in_turns,
    templates::Template,
    traffic::Traffic,
    wake::{KeepAwake, Waker},
};
use crate::{
    auth::{Authenticator, Authorizer, Caller, Credential, session},
    upstream::Account,
};

pub struct Config {
    pub kube: kube::Client,
    /// The namespaces whose callers are served.
    pub scopes: Vec<Scope>,
    pub own_account: Option<Account>,
    /// The namespace of the LizardAccounts' Secrets. `None` if LizardAccounts are not served.
    pub accounts_namespace: Option<String>,
    /// How long one call may wait for the operator.
    pub operator_timeout: Duration,
    /// Takes the work that outlives a call, such as its cleanup, so that a shutdown can wait for it.
    pub tasks: TaskTracker,
    pub metrics: Arc<Metrics>,
    /// Neither of these two is needed on a person's own machine.
    pub mirror: Option<Arc<Mirror<Sandbox>>>,
    pub limits: Option<Arc<Limits>>,
}

pub struct Service {
    pub sandboxes: Sandboxes,
    pub ports: Ports,
    pub volumes: Volumes,
    pub snapshots: Snapshots,
    pub projects: Projects,
    pub waker: Arc<Waker>,
    pub traffic: Traffic,
    pub hosts: Hosts,
    authenticator: Authenticator,
    authorizer: Arc<Authorizer>,
    limits: Option<Arc<Limits>>,
    reader: Reader,
    operator_timeout: Duration,
    tasks: TaskTracker,
    metrics: Arc<Metrics>,
}

impl Service {
    pub fn new(config: Config) -> Self {
        let Config { kube, scopes, own_account, accounts_namespace, operator_timeout, tasks, metrics, mirror, limits } =
            config;
        let reader = Reader { kube: kube.clone(), sandboxes: mirror };
        let accounts = Arc::new(Accounts::new(own_account, kube.clone(), accounts_namespace));
        let waker = Arc::new(Waker::new(reader.clone(), metrics.clone()));
        Self {
            traffic: Traffic::new(reader.clone(), accounts.clone(), waker.clone(), operator_timeout),
            hosts: Hosts::new(reader.clone(), accounts.clone(), operator_timeout),
            sandboxes: Sandboxes::new(accounts.clone()),
            ports: Ports::new(accounts.clone()),
            volumes: Volumes::new(accounts.clone()),
            snapshots: Snapshots::new(accounts.clone()),
            projects: Projects::new(accounts),
            waker,
            authenticator: Authenticator::new(kube.clone(), scopes.clone()),
            authorizer: Arc::new(Authorizer::new(kube, scopes)),
            limits,
            reader,
            operator_timeout,
            tasks,
            metrics,
        }
    }

    /// Serves nobody but the person whose login [`Config::kube`] has.
    pub fn only_for(mut self, person: Caller) -> Self {
        self.authenticator.admit_only(person);
        self
    }

    /// Has sandboxes' hosts lie under the domain of the router, if there is one.
    pub fn with_router_domain(mut self, domain: Option<RouterDomain>) -> Self {
        self.hosts.domain = domain;
        self
    }

    /// Serves one request. `handler` gets the [`Call`] that every operation needs, and there is no other way to get one.
    /// `sandbox` is the sandbox that the request names, for the audit log.
    pub async fn serve<T, E, F>(
        &self,
        operation: Operation,
        sandbox: Option<&str>,
        credential: Credential<'_>,
        handler: impl FnOnce(Call) -> F,
    ) -> Result<T, E>
    where
        T: Outcome,
        E: Outcome + From<Error>,
        F: Future<Output = Result<T, E>>,
    {
        let audit = Arc::new(AuditEntry::begin(self.metrics.clone(), operation, sandbox));
        let result = match self.admit(operation, credential, &audit).await {
            Err(error) => Err(error.into()),
            Ok(call) if call.has_session() => {
                // Boxed, or else every call would be as large as a watch.
                let session_ended = Box::pin(call.session_ended());
                tokio::select! {
                    biased;
                    result = handler(call) => result,
                    () = session_ended => Err(Error::from(session::over()).into()),
                }
            }
            Ok(call) => handler(call).await,
        };
        audit.finish(result.as_ref().map_or_else(E::code, T::code));
        result
    }

    async fn admit(
        &self,
        operation: Operation,
        credential: Credential<'_>,
        audit: &Arc<AuditEntry>,
    ) -> Result<Call, Error> {
        let caller = self.authenticator.authenticate(credential).await;
        if let (Err(_), Some(limits)) = (&caller, &self.limits) {
            limits.pace_failed_login().await;
        }
        let caller = caller?;
        audit.set_caller(caller.clone());
        if let Some(session) = &caller.session
            && !operation.is_open_to_sessions()
        {
            return Err(session::out_of_reach(session).into());
        }
        let deadline = Instant::now() + self.operator_timeout;
        let objects = Objects::new(self.reader.clone(), caller.clone(), audit.clone(), deadline, self.tasks.clone());
        let call =
            Call::new(caller, objects, self.authorizer.clone(), self.limits.clone(), self.waker.clone(), audit.clone());
        if operation == Operation::Kill {
            call.charge_for_a_kill().await?;
            return Ok(call);
        }
        call.charge(1).await?;
        if operation.always_needs_the_cluster() {
            call.charge_for_the_cluster().await?;
        }
        Ok(call)
    }
}
