//! The ExposedPort controller.

mod observe;
mod plan;
mod secret;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lizard_client::Class;
use lizard_crds::{ExposedPort, ExposedPortSpec, ExposedPortStatus, Sandbox};

use crate::runner::AsFailure;

pub use self::{
    observe::{Observed, Peers, Target},
    plan::{Action, Plan, plan},
    secret::SecretState,
};
use lizard_daemon::cluster;

use crate::{
    account::{Account, Call, Ticket},
    context::Context,
    runner::{Controlled, Failure, Key, Kind, Lane, Object, Topic},
    tenancy::{Membership, Tenancy},
};

/// What actions have found out in this pass.
#[derive(Default)]
pub struct Notes {
    has_read_secret: bool,
    secret: Option<Secret>,
    has_published: bool,
}

impl Kind for ExposedPort {
    type Spec = ExposedPortSpec;
    type Status = ExposedPortStatus;
    type Action = Action;
}

impl Controlled for ExposedPort {
    type Notes = Notes;

    fn topics(context: &Context, object: &Object<Self>) -> Vec<Topic> {
        let Ok(spec) = &object.spec else { return Vec::new() };
        let key = |name: &str| Key::new(object.namespace(), name);
        let sandbox = &spec.sandbox_ref.name;
        let id = context.sandboxes.get(object.namespace(), sandbox).and_then(|it| it.status.sandbox_id.clone());
        let in_cluster = [
            Topic::Sandbox(key(sandbox)),
            Topic::PortsOfSandbox(key(sandbox)),
            Topic::Secret(key(&object.secret_name(spec))),
        ];
        in_cluster.into_iter().chain(id.map(Topic::Remote)).collect()
    }

    fn membership(context: &Context, object: &Object<Self>) -> Membership {
        let sandbox = object.sandbox_name().and_then(|name| context.sandboxes.get(object.namespace(), name));
        sandbox.map(|sandbox| Sandbox::membership(context, &sandbox)).unwrap_or_default()
    }

    fn plan(context: &Context, tenancy: &Tenancy, object: &Object<Self>, notes: &Notes, _: Timestamp) -> Plan {
        let sandbox = object.sandbox_name().and_then(|name| context.sandboxes.get(object.namespace(), name));
        let target = Target::of(sandbox.as_deref(), &tenancy.settings, &tenancy.account.holdings());
        let peers = Peers::of(object, &context.ports.select(object.namespace(), |other| object.names_same_port(other)));
        let secret = notes.has_read_secret.then(|| SecretState::of(notes.secret.as_ref(), object));
        plan(&Observed {
            object,
            target,
            peers,
            secret,
            has_published: notes.has_published,
            obstacle: tenancy.settings.standing.growth_obstacle(),
        })
    }

    async fn act(
        context: &Context,
        object: &Object<Self>,
        notes: &mut Notes,
        action: &Action,
        ticket: Ticket<'_>,
    ) -> Result<(), Failure> {
        let (account, secrets) = (ticket.account, Api::<Secret>::namespaced(context.kube.clone(), object.namespace()));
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
                let exposure =
                    ticket.send("expose_port", account.client.expose_port(&sandbox_id.into(), *port)).await?;
                let mut secret = notes.secret.take().unwrap_or_default();
                let sandbox = object.sandbox_name().and_then(|name| context.sandboxes.get(object.namespace(), name));
                sandbox.inspect(|sandbox| crate::owned::copy_labels(&mut secret, sandbox));
                let written = secret::write(&secrets, object, name, secret, sandbox_id, &exposure).await;
                notes.secret = Some(written.map_err(|error| error.failure(&format!("write Secret {name:?}")))?);
                notes.has_published = true;
            }
            Action::Close { sandbox_id, port } => close(account, ticket, sandbox_id, *port).await?,
        }
        Ok(())
    }

    fn lane(object: &Object<Self>) -> Lane {
        Lane::starts_if(object.status.url.is_none())
    }

    fn changed(context: &Context, old: Option<&Object<Self>>, new: Option<&Object<Self>>) {
        let holding = |port: Option<&Object<Self>>| port.filter(|it| it.has_finalizer()).map(Object::is_deleting);
        if let Some(object) = new.or(old).filter(|_| holding(old) != holding(new))
            && let Some(sandbox) = object.sandbox_name()
        {
            context.topics.announce(&Topic::PortsOfSandbox(Key::new(object.namespace(), sandbox)));
        }
    }
}

/// A 404 may mean that the port is closed already, or that Lizard has not caught up with the sandbox. It is the former
/// if Lizard answers for the sandbox itself. A sandbox that is really gone ends the matter through its own object.
async fn close(account: &Account, ticket: Ticket<'_>, id: &str, port: u16) -> Result<(), Failure> {
    match ticket.send("unexpose_port", account.client.unexpose_port(&id.into(), port)).await {
        Err(refusal) if refusal.error.class == Class::NotFound => {
            account.read_sandbox(account.admit(Call::Upkeep)?, id).await?;
            if account.holdings().sandboxes.seems_gone(id) {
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
