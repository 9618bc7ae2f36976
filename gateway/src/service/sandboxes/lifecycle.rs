//! The operations on sandboxes.

use std::{sync::Arc, time::Duration};

use kube::ResourceExt;
use lizard_crds::Sandbox;

use super::{
    create,
    exec::{Connection, Connector},
    fork::{self, NewForks},
    info::SandboxInfo,
    laptop::{self, SuppliedEnv, with_finite_lifetime},
    metadata,
    new_sandbox::NewSandbox,
    pause,
    state::SandboxState,
    timeout,
    wait::{unless_ended, wait_while},
};
use crate::{
    auth::Verb,
    service::{accounts::Accounts, call::Call, error::Error, map_in_turns},
};

pub struct Sandboxes {
    accounts: Arc<Accounts>,
    connector: Connector,
}

impl Sandboxes {
    pub(in crate::service) fn new(accounts: Arc<Accounts>) -> Self {
        Self { connector: Connector::new(accounts.clone()), accounts }
    }

    /// Returns once the sandbox runs, or at once if one with the name that is asked for exists.
    pub async fn create<E: From<Error>>(
        &self,
        call: &Call,
        input: impl Future<Output = Result<NewSandbox, E>>,
    ) -> Result<SandboxInfo, E> {
        call.authorize::<Sandbox>(Verb::Create, None).await?;
        let new = input.await?;
        let Some(name) = create::fixed_name(call, &new) else {
            let sandbox = create::start(call, new).await?;
            return Ok(self.describe(call, &with_finite_lifetime(call, sandbox).await?));
        };
        let (sandbox, is_new) = create::get_or_start(call, &name, &new).await?;
        let sandbox = with_finite_lifetime(call, sandbox).await?;
        if is_new {
            // An earlier one with this name may be in the cache.
            self.connector.invalidate(call, &sandbox.name_any()).await;
        }
        let mut info = self.describe(call, &sandbox);
        if new.metadata.name.is_some() {
            info.metadata.insert(metadata::CREATED.to_owned(), is_new.to_string());
        }
        Ok(info)
    }

    /// Copies a running sandbox with its processes, and wakes it first if it sleeps. Each copy runs or fails by itself.
    pub async fn fork<E: From<Error>>(
        &self,
        call: &Call,
        name_or_id: &str,
        input: impl Future<Output = Result<NewForks, E>>,
    ) -> Result<Vec<Result<SandboxInfo, Error>>, E> {
        call.authorize::<Sandbox>(Verb::Create, None).await?;
        let new = input.await?;
        let copies = fork::fork(call, name_or_id, new).await?;
        Ok(copies.into_iter().map(|copy| Ok(self.describe(call, &copy?))).collect())
    }

    /// Every sandbox of the namespace that has not ended.
    pub async fn list(&self, call: &Call) -> Result<Vec<SandboxInfo>, Error> {
        call.authorize::<Sandbox>(Verb::List, None).await?;
        let mut sandboxes = call.list::<Sandbox>().await?;
        call.charge_for_rows(sandboxes.len()).await?;
        sandboxes.retain(|sandbox| SandboxState::of(sandbox) != SandboxState::Deleted);
        Ok(map_in_turns(sandboxes, |sandbox| self.describe(call, &sandbox)).await)
    }

    /// Waits if the sandbox is starting.
    pub async fn get(&self, call: &Call, name_or_id: &str) -> Result<SandboxInfo, Error> {
        let sandbox = call.find(Verb::Get, name_or_id).await?;
        Ok(self.describe(call, &wait_while(call, sandbox, &[SandboxState::Starting]).await?))
    }

    /// The way into a sandbox, for commands, files and the terminal. Waits for one that is starting or resuming, and
    /// wakes one that sleeps.
    pub async fn connect<'a>(&'a self, call: &'a Call, name_or_id: &'a str) -> Result<Connection<'a>, Error> {
        self.connector.connect(call, name_or_id).await
    }

    pub async fn kill(&self, call: &Call, name_or_id: &str) -> Result<(), Error> {
        let sandbox = unless_ended(call.find(Verb::Delete, name_or_id).await?)?;
        call.objects.delete_and_wait(sandbox).await?;
        self.connector.invalidate(call, name_or_id).await;
        Ok(())
    }

    /// Has the sandbox end once it has run for `timeout` more.
    pub async fn set_timeout<E: From<Error>>(
        &self,
        call: &Call,
        name_or_id: &str,
        timeout: impl Future<Output = Result<Duration, E>>,
    ) -> Result<SandboxInfo, E> {
        let sandbox = call.find(Verb::Patch, name_or_id).await?;
        let timeout = timeout.await?;
        Ok(self.describe(call, &timeout::set(call, sandbox, timeout).await?))
    }

    /// As at Lizard, a pause that fails is no error: the sandbox runs on, with a `pause_error`.
    pub async fn pause(&self, call: &Call, name_or_id: &str) -> Result<SandboxInfo, Error> {
        let sandbox = pause::pause(call, name_or_id).await?;
        self.connector.invalidate(call, name_or_id).await;
        Ok(self.describe(call, &sandbox))
    }

    pub async fn resume(&self, call: &Call, name_or_id: &str) -> Result<SandboxInfo, Error> {
        Ok(self.describe(call, &pause::resume(call, name_or_id).await?))
    }

    /// Stores the variables of a Sandbox that the holder of a session has just created.
    pub async fn supply_env<E: From<Error>>(
        &self,
        call: &Call,
        name: &str,
        input: impl Future<Output = Result<SuppliedEnv, E>>,
    ) -> Result<(), E> {
        if !call.has_session() {
            return Err(Error::Forbidden("This route is for kubectl lizard: give envs to the create".to_owned()).into());
        }
        let sandbox = call.find(Verb::Exec, name).await?;
        Ok(laptop::supply_env(call, &sandbox, input.await?).await?)
    }

    pub(super) fn describe(&self, call: &Call, sandbox: &Sandbox) -> SandboxInfo {
        let account = sandbox.status.as_ref().and_then(|status| status.account.as_deref());
        SandboxInfo::new(sandbox, self.accounts.reported_project(account, call.namespace()))
    }
}
