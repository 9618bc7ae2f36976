//! Takes the ExposedPort planner's actions.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lizard_client::{Class, SandboxId};
use lizard_crds::{ExposedPort, Reason, Sandbox, route};
use lizard_daemon::cluster;
use lizard_runtime::{Actor, Cache};

use super::{Action, Notes, PortController, RouteSecret, SecretState, route_secret, secret};
use crate::{
    admission::Permit,
    object::{AsFailure, Cause, Failure, Object},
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
            Action::AdoptSecret(name) => self.write(object, notes, name, |_| {}).await?,
            Action::RemoveLizardToken(name) => self.write(object, notes, name, secret::remove).await?,
            Action::RemoveRoute(name) => self.write(object, notes, name, route_secret::remove).await?,
            Action::WriteRoute { secret: name, url, keeps_token, rotate } => {
                let token =
                    if *keeps_token { notes.secret.as_ref().and_then(route_secret::token) } else { route::new_token() };
                let token = token.ok_or_else(|| {
                    let message = "Cannot make the route's token: the operator's system gives no randomness";
                    Failure::without_effect(Cause::new(Reason::KubernetesError, message))
                })?;
                self.write(object, notes, name, |secret| route_secret::insert(secret, url, &token, rotate.as_deref()))
                    .await?;
            }
            Action::Publish { sandbox_id, port, secret: name } => {
                let (account, permit) = permit.for_lizard()?;
                let exposure = permit.send("expose_port", account.client.expose_port(sandbox_id, *port)).await?;
                self.write(object, notes, name, |secret| secret::insert(secret, sandbox_id, &exposure)).await?;
                notes.has_published = true;
            }
            Action::Close { sandbox_id, port } => {
                let (account, permit) = permit.for_lizard()?;
                return close(&account, permit, sandbox_id, *port).await;
            }
        }
        notes.secret_state = Some(SecretState::of(notes.secret.as_ref(), object));
        notes.route_secret = RouteSecret::of(notes.secret.as_ref(), object);
        Ok(())
    }
}

impl PortActor {
    /// Creates the Secret, or replaces the very version of it that was found to be ours. Others' keys and labels stay.
    async fn write(
        &self,
        port: &Object<ExposedPort>,
        notes: &mut Notes,
        name: &str,
        change: impl FnOnce(&mut Secret),
    ) -> Result<(), Failure> {
        let mut secret = notes.secret.take().unwrap_or_default();
        secret.metadata.name = Some(name.to_owned());
        if let Some(sandbox) = port.sandbox_name().and_then(|name| self.sandboxes.get(port.namespace(), name)) {
            owned::copy_labels(&mut secret, &sandbox);
        }
        change(&mut secret);
        owned::adopt(&mut secret, port, secret::PORT_ANNOTATION);
        let written = cluster::create_or_replace(&Api::namespaced(self.kube.clone(), port.namespace()), &secret).await;
        notes.secret = Some(written.map_err(|error| error.failure(&format!("write Secret {name:?}")))?);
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
