//! Exposing a port, through an ExposedPort that ends with its Sandbox.

use std::sync::Arc;

use kube::ResourceExt;
use lizard_client::{Exposure, SandboxId};
use lizard_crds::{
    ExposedPort, ExposedPortSpec, HasStatus, Reference, Sandbox, names::condition::READY, naming::with_suffix,
};

use super::{
    accounts::Accounts,
    call::Call,
    conditions,
    error::Error,
    objects::{DeleteGuard, Kind},
    sandboxes::{SandboxState, find_running},
};
use crate::auth::Verb;

/// How often a create is tried while an ExposedPort with its name is on its way out.
const MOST_CREATES: usize = 3;

pub struct Ports {
    accounts: Arc<Accounts>,
}

impl Ports {
    pub(super) fn new(accounts: Arc<Accounts>) -> Self {
        Self { accounts }
    }

    /// The result has the token, which opens every published port of the sandbox. The right to make an ExposedPort does
    /// not include reading its Secret, so this also takes the right to exec, with which those ports are in reach anyway.
    ///
    /// A session publishes nothing. It gets the token only for a port that an ExposedPort already names.
    pub async fn expose(&self, call: &Call, name_or_id: &str, port: u16) -> Result<Exposure, Error> {
        if !call.has_session() {
            call.authorize::<ExposedPort>(Verb::Create, None).await?;
        }
        let sandbox = find_running(call, Verb::Exec, name_or_id).await?;
        let account_name = sandbox.status.as_ref().and_then(|status| status.account.as_deref());
        let account = self.accounts.connect(account_name, call.namespace()).await?;

        let (object, guard) = if call.has_session() {
            let refusal = format!("A session cannot publish port {port}: create an ExposedPort first");
            (find_live(call, &sandbox, port).await?.ok_or(Error::Forbidden(refusal))?, None)
        } else {
            get_or_create(call, &sandbox, port).await?
        };
        let is_new = guard.is_some();
        if let Some(guard) = guard {
            // Another call may be given the same object, so a hang-up does not take it back. It ends with its Sandbox.
            guard.keep();
        }
        let object = call.objects.wait_until(object, conditions::is_settled).await?;
        if is_new && conditions::final_error(&object).is_some() {
            call.objects.delete(&object).await?;
        }
        let (Some(_), Some(id)) = (object.current_condition(READY), sandbox.lizard_id().map(SandboxId::from)) else {
            return Err(conditions::error_after_waiting(&object));
        };

        // Publishing again changes nothing and gives the token, so the gateway needs no right to read the port's Secret.
        let client = account.client();
        let exposure = client.expose_port(&id, port).await.map_err(Error::from_own_call)?;
        if find_live(call, &sandbox, port).await?.is_none() {
            client.unexpose_port(&id, port).await.map_err(Error::from_own_call)?;
            return Err(Error::Conflict(format!("Port {port} was unexposed during this call")));
        }
        Ok(exposure)
    }

    /// A port stays open while any ExposedPort names it, so this deletes them all, or none.
    pub async fn unexpose(&self, call: &Call, name_or_id: &str, port: u16) -> Result<(), Error> {
        let sandbox: Sandbox = call.find(Verb::Get, name_or_id).await?;
        let state = SandboxState::of(&sandbox);
        if state == SandboxState::Deleted {
            return Err(sandbox.gone());
        }
        call.authorize::<ExposedPort>(Verb::Delete, None).await?;
        let mut objects = call.objects.list::<ExposedPort>().await?;
        objects.retain(|object| publishes(object, &sandbox, port));
        for object in &objects {
            match call.objects.delete(object).await {
                Ok(()) | Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if state != SandboxState::Running {
            // A paused sandbox serves nothing, and the operator closes its port when it resumes.
            return Ok(());
        }
        for object in objects {
            if !call.objects.wait_until_gone(object).await {
                return Err(Error::TimedOut(format!("Port {port} is not closed yet. The operator goes on trying")));
            }
        }
        Ok(())
    }
}

fn publishes(object: &ExposedPort, sandbox: &Sandbox, port: u16) -> bool {
    object.spec.sandbox_ref.name == sandbox.name_any() && object.spec.port == i32::from(port)
}

/// Any ExposedPort for this port that is not being deleted.
async fn find_live(call: &Call, sandbox: &Sandbox, port: u16) -> Result<Option<ExposedPort>, Error> {
    let objects = call.objects.list::<ExposedPort>().await?;
    Ok(objects.into_iter().find(|object| publishes(object, sandbox, port) && !object.is_deleting()))
}

/// The ExposedPort for this port, with a guard if it is new. Its name follows from the port, so calls at the same time
/// agree on one.
async fn get_or_create(
    call: &Call,
    sandbox: &Sandbox,
    port: u16,
) -> Result<(ExposedPort, Option<DeleteGuard<ExposedPort>>), Error> {
    let name = with_suffix(&sandbox.name_any(), &port.to_string());
    let sandbox_ref = Reference { name: sandbox.name_any() };
    let spec = ExposedPortSpec { sandbox_ref, port: port.into(), secret_name: None, route: None };
    let object = ExposedPort { metadata: call.objects.metadata(&name, sandbox.as_owner()), spec, status: None };
    for _ in 0..MOST_CREATES {
        match call.objects.create_guarded(object.clone()).await {
            Ok((created, guard)) => return Ok((created, Some(guard))),
            Err(error) if error.code == Some(409) => {}
            Err(error) => return Err(error.into()),
        }
        match call.objects.get::<ExposedPort>(&name).await? {
            Some(leaving) if leaving.is_deleting() => {
                call.objects.wait_until_gone(leaving).await;
            }
            Some(existing) if publishes(&existing, sandbox, port) => return Ok((existing, None)),
            Some(_) => break,
            None => {}
        }
    }
    Err(Error::Conflict(format!("The ExposedPort {name} is for another port, or is still being deleted")))
}
