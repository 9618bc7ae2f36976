//! The actions of an ExposedPort.

use lizard_controllers::{
    admission::Permit,
    kinds::port::{Action, Notes, PortController, RouteSecret, SecretState},
    object::{AsFailure, Failure, Object},
};
use lizard_crds::ExposedPort;
use lizard_runtime::Actor;

use crate::{promises, replica::turn::Turn, world::World};

impl Actor<PortController> for Turn<'_, PortController> {
    async fn act(
        &self,
        object: &Object<ExposedPort>,
        notes: &mut Notes,
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        self.begin_action(object, action);
        let owner = object.uid();
        match action {
            // Its Secrets are kept by their owner's UID, so none is ever without an owner.
            Action::ReadSecret(_) | Action::AdoptSecret(_) => {}
            Action::DeleteSecret(name) => {
                let mut world = self.sim().world();
                world.cluster.port_secrets.remove(owner);
                world.secret_has_changed(name);
            }
            Action::RemoveLizardToken(name) => {
                let mut world = self.sim().world();
                world.cluster.port_secrets.insert(owner.to_owned(), SecretState::Unpublished);
                world.secret_has_changed(name);
            }
            Action::WriteRoute { secret: name, url, rotate, .. } => {
                let (url, rotate) = (Some(url.clone()), rotate.clone());
                let route = RouteSecret::Intact { token_sha256: format!("{owner} {rotate:?}"), url, rotate };
                let mut world = self.sim().world();
                world.cluster.port_secrets.entry(owner.to_owned()).or_insert(SecretState::Unpublished);
                world.cluster.port_routes.insert(owner.to_owned(), route);
                world.secret_has_changed(name);
            }
            Action::RemoveRoute(name) => {
                let mut world = self.sim().world();
                world.cluster.port_routes.remove(owner);
                world.secret_has_changed(name);
            }
            Action::Publish { sandbox_id, port, secret: name } => {
                self.set_port(permit, sandbox_id, *port, true).await?;
                self.request().await.map_err(|error| error.failure("write the Secret"))?;
                let (url, hostname) = (format!("https://{sandbox_id}"), sandbox_id.to_string());
                let secret = SecretState::Intact { url, hostname, sandbox_id: sandbox_id.to_string() };
                let mut world = self.sim().world();
                world.cluster.port_secrets.insert(owner.to_owned(), secret);
                world.secret_has_changed(name);
                notes.has_published = true;
            }
            Action::Close { sandbox_id, port } => {
                promises::before_close(&mut self.sim().world());
                return self.set_port(permit, sandbox_id, *port, false).await;
            }
        }
        notes.secret_state =
            Some(self.sim().world().cluster.port_secrets.get(owner).cloned().unwrap_or(SecretState::Missing));
        notes.route_secret = self.sim().world().cluster.port_routes.get(owner).cloned().unwrap_or_default();
        Ok(())
    }
}

impl Turn<'_, PortController> {
    async fn set_port(&self, permit: Permit, id: &str, port: u16, is_open: bool) -> Result<(), Failure> {
        let (caller, permit) = self.caller(permit)?;
        let order = self.sim().world().audit.port_request_sent();
        let effect = move |world: &mut World, id: &str| {
            world.audit.port_request_arrived(order);
            world.enter(id)?;
            let ports = &mut world.machine(id)?.ports;
            if is_open {
                ports.insert(port);
            } else {
                ports.remove(&port);
            }
            Ok(())
        };
        Ok(caller.ask(permit, id, effect).await?)
    }
}
