//! Takes the ExposedPort planner's actions.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lizard_client::{Class, SandboxId};
use lizard_crds::{ExposedPort, Sandbox};
use lizard_daemon::cluster;
use lizard_runtime::{Actor, Cache};

use super::{Action, Notes, PortController, SecretState, secret};
use crate::{
    admission::Permit,
    object::{AsFailure, Failure, Object},
    ownership::owned,
    remote::{Account, Call, CallPermit},
};

pub struct PortActor {
    pub kube: kube::Client,
    /// A port's Secret gets the labels of its Sandbox.
    pub sandboxes: Cache<Object<Sandbox>>,
}

impl Actor<PortController> for PortActor {
    async fn act(
        &self,
        object: &Object<ExposedPort>,
        notes: &mut Notes,
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        let secrets = Api::<Secret>::namespaced(self.kube.clone(), object.namespace());
        match action {
            Action::ReadSecret(name) => {
                let read = cluster::request(secrets.get_opt(name)).await;
                notes.secret = read.map_err(|error| error.failure(&format!("read Secret {name:?}")))?;
            }
            Action::DeleteSecret(name) => {
                let seen = notes.secret.take().unwrap_or_default().metadata;
                let unchanged = cluster::only_if(seen.uid, seen.resource_version);
                match cluster::request(secrets.delete(name, &unchanged)).await {
                    Ok(_) | Err(cluster::Error { code: Some(404), .. }) => {}
                    Err(error) => return Err(error.failure(&format!("delete Secret {name:?}"))),
                }
            }
            Action::AdoptSecret(name) => {
                let written = secret::adopt(&secrets, object, notes.secret.take().unwrap_or_default()).await;
                notes.secret = Some(written.map_err(|error| error.failure(&format!("write Secret {name:?}")))?);
            }
            Action::Publish { sandbox_id, port, secret: name } => {
                let (account, permit) = permit.for_lizard()?;
                let exposure = permit.send("expose_port", account.client.expose_port(sandbox_id, *port)).await?;
                let mut secret = notes.secret.take().unwrap_or_default();
                let sandbox = object.sandbox_name().and_then(|name| self.sandboxes.get(object.namespace(), name));
                if let Some(sandbox) = sandbox {
                    owned::copy_labels(&mut secret, &sandbox);
                }
                let written = secret::write(&secrets, object, name, secret, sandbox_id, &exposure).await;
                notes.secret = Some(written.map_err(|error| error.failure(&format!("write Secret {name:?}")))?);
                notes.has_published = true;
            }
            Action::Close { sandbox_id, port } => {
                let (account, permit) = permit.for_lizard()?;
                return close(&account, permit, sandbox_id, *port).await;
            }
        }
        notes.secret_state = Some(SecretState::of(notes.secret.as_ref(), object));
        Ok(())
    }
}

/// A 404 may mean that the port is closed already, or that Lizard has not caught up with the sandbox. It is the former
/// if Lizard answers for the sandbox itself. A sandbox that is really gone ends the matter through its own object.
async fn close(account: &Account, permit: CallPermit, id: &SandboxId, port: u16) -> Result<(), Failure> {
    match permit.send("unexpose_port", account.client.unexpose_port(id, port)).await {
        Err(refusal) if refusal.error.class == Class::NotFound => {
            account.read_sandbox(account.admit(Call::Upkeep)?, id).await?;
            if account.inventory().sandboxes.seems_gone(id) {
                return Err(refusal.failure);
            }
            // The sandbox may have appeared between the two calls.
            match account.admit(Call::Upkeep)?.send("unexpose_port", account.client.unexpose_port(id, port)).await {
                Err(refusal) if refusal.error.class != Class::NotFound => Err(refusal.failure),
                _ => Ok(()),
            }
        }
        other => Ok(other?),
    }
}
