//! What an ExposedPort waits for, and how its actions are taken.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lizard_client::Class;
use lizard_crds::{ExposedPort, Sandbox};
use lizard_daemon::cluster;
use lizard_runtime::{Cache, Controller, Key, Lane};

use super::{Action, Observed, Peers, Plan, SecretState, Target, plan::plan, secret};
use crate::{
    admission::{AccountAdmission, Permit, Tenancy},
    object::{AsFailure, Failure, Object},
    ownership::owned,
    remote::{Account, Call, CallPermit},
    topic::{Topic, Topics},
};

pub struct PortController {
    pub kube: kube::Client,
    pub topics: Arc<Topics>,
    /// Indexed by [`named_sandbox`].
    pub ports: Cache<Object<ExposedPort>>,
    pub sandboxes: Cache<Object<Sandbox>>,
}

/// What actions have found out in this pass.
#[derive(Default)]
pub struct Notes {
    has_read_secret: bool,
    secret: Option<Secret>,
    has_published: bool,
}

impl Controller for PortController {
    type Object = Object<ExposedPort>;
    type Action = Action;
    type Notes = Notes;
    type Admission = AccountAdmission;

    fn topics(&self, object: &Object<ExposedPort>) -> Vec<Topic> {
        let Ok(spec) = &object.spec else { return Vec::new() };
        let key = |name: &str| Key::new(object.namespace(), name);
        let sandbox = &spec.sandbox_ref.name;
        let id = self.sandboxes.get(object.namespace(), sandbox).and_then(|it| it.status.sandbox_id.clone());
        let in_cluster = [
            Topic::Sandbox(key(sandbox)),
            Topic::PortsOfSandbox(key(sandbox)),
            Topic::Secret(key(&object.secret_name(spec))),
        ];
        in_cluster.into_iter().chain(id.map(Topic::Remote)).collect()
    }

    fn plan(&self, tenancy: &Tenancy, object: &Object<ExposedPort>, notes: &Notes, _: Timestamp) -> Plan {
        let sandbox = object.sandbox_name().and_then(|name| self.sandboxes.get(object.namespace(), name));
        let target = tenancy.with_inventory(|inventory| Target::of(sandbox.as_deref(), &tenancy.settings, inventory));
        let mut peers = self.ports.indexed_by(object.namespace(), object.sandbox_name().unwrap_or_default());
        peers.retain(|other| object.names_same_port(other));
        let peers = Peers::of(object, &peers);
        let secret = notes.has_read_secret.then(|| SecretState::of(notes.secret.as_ref(), object));
        plan(&Observed {
            object,
            target,
            peers,
            secret,
            has_published: notes.has_published,
            obstacle: tenancy.settings.access.growth_obstacle(),
        })
    }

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
                notes.has_read_secret = true;
            }
            Action::DeleteSecret(name) => {
                let seen = notes.secret.take().unwrap_or_default().metadata;
                let unchanged = cluster::only_if(seen.uid, seen.resource_version);
                match cluster::request(secrets.delete(name, &unchanged)).await {
                    Ok(_) | Err(cluster::Error { code: Some(404), .. }) => {}
                    Err(error) => return Err(error.failure(&format!("delete Secret {name:?}"))),
                }
            }
            Action::Publish { sandbox_id, port, secret: name } => {
                let (account, permit) = permit.for_lizard()?;
                let exposure =
                    permit.send("expose_port", account.client.expose_port(&sandbox_id.into(), *port)).await?;
                let mut secret = notes.secret.take().unwrap_or_default();
                let sandbox = object.sandbox_name().and_then(|name| self.sandboxes.get(object.namespace(), name));
                sandbox.inspect(|sandbox| owned::copy_labels(&mut secret, sandbox));
                let written = secret::write(&secrets, object, name, secret, sandbox_id, &exposure).await;
                notes.secret = Some(written.map_err(|error| error.failure(&format!("write Secret {name:?}")))?);
                notes.has_published = true;
            }
            Action::Close { sandbox_id, port } => {
                let (account, permit) = permit.for_lizard()?;
                close(&account, permit, sandbox_id, *port).await?;
            }
        }
        Ok(())
    }

    fn lane(&self, object: &Object<ExposedPort>) -> Lane {
        Lane::starts_if(object.status.url.is_none())
    }

    fn changed(&self, old: Option<&Object<ExposedPort>>, new: Option<&Object<ExposedPort>>) {
        let holding =
            |port: Option<&Object<ExposedPort>>| port.filter(|it| it.has_finalizer()).map(Object::is_deleting);
        if let Some(object) = new.or(old).filter(|_| holding(old) != holding(new))
            && let Some(sandbox) = object.sandbox_name()
        {
            self.topics.announce(&Topic::PortsOfSandbox(Key::new(object.namespace(), sandbox)));
        }
    }
}

pub fn named_sandbox(port: &Object<ExposedPort>) -> Vec<String> {
    port.sandbox_name().map(str::to_owned).into_iter().collect()
}

/// A 404 may mean that the port is closed already, or that Lizard has not caught up with the sandbox. It is the former
/// if Lizard answers for the sandbox itself. A sandbox that is really gone ends the matter through its own object.
async fn close(account: &Account, permit: CallPermit, id: &str, port: u16) -> Result<(), Failure> {
    match permit.send("unexpose_port", account.client.unexpose_port(&id.into(), port)).await {
        Err(refusal) if refusal.error.class == Class::NotFound => {
            account.read_sandbox(account.admit(Call::Upkeep)?, id).await?;
            if account.inventory().sandboxes.seems_gone(id) {
                return Err(refusal.failure);
            }
            // The sandbox may have appeared between the two calls.
            match account
                .admit(Call::Upkeep)?
                .send("unexpose_port", account.client.unexpose_port(&id.into(), port))
                .await
            {
                Err(refusal) if refusal.error.class != Class::NotFound => Err(refusal.failure),
                _ => Ok(()),
            }
        }
        other => Ok(other?),
    }
}
