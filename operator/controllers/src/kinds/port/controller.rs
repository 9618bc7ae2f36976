//! What an ExposedPort waits for, and what its changes mean to others.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use lizard_crds::{ExposedPort, Sandbox};
use lizard_runtime::{Cache, Controller, Key, Lane};

use super::{Action, Observed, Peers, Plan, RouteFacts, RouteSecret, SecretState, Target};
use crate::{
    admission::{AccountAdmission, Tenancy},
    kinds::sandbox::Dependent,
    object::Object,
    topic::{Topic, Topics},
};

pub struct PortController {
    /// [`plan`](super::plan()), but for the simulation's broken planners.
    pub planner: fn(&Observed) -> Plan,
    pub topics: Arc<Topics>,
    /// Indexed by [`named_sandbox`].
    pub ports: Cache<Object<ExposedPort>>,
    pub sandboxes: Cache<Object<Sandbox>>,
}

/// What actions have found out in this pass.
#[derive(Default)]
pub struct Notes {
    /// `None` until the Secret has been read.
    pub secret_state: Option<SecretState>,
    /// The version of the Secret that a write or a delete builds on.
    pub secret: Option<Secret>,
    pub route_secret: RouteSecret,
    pub has_published: bool,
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
        let id = self.sandboxes.get(object.namespace(), sandbox).and_then(|sandbox| sandbox.status.sandbox_id.clone());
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
        (self.planner)(&Observed {
            object,
            target,
            peers,
            secret: notes.secret_state.clone(),
            has_published: notes.has_published,
            obstacle: tenancy.settings.access.growth_obstacle(),
            route: RouteFacts::of(object, &tenancy.settings, notes.route_secret.clone()),
            sandbox_can_sleep: sandbox.is_some_and(|sandbox| sandbox.activity().can_sleep()),
        })
    }

    fn lane(&self, object: &Object<ExposedPort>) -> Lane {
        Lane::starts_if(object.status.url.is_none() && object.status.route_url.is_none())
    }

    fn changed(&self, old: Option<&Object<ExposedPort>>, new: Option<&Object<ExposedPort>>) {
        if old.and_then(Dependent::of_port) != new.and_then(Dependent::of_port)
            && let Some(object) = new.or(old)
            && let Some(sandbox) = object.sandbox_name()
        {
            self.topics.announce(&Topic::DependentsOfSandbox(Key::new(object.namespace(), sandbox)));
        }
        let holding =
            |port: Option<&Object<ExposedPort>>| port.filter(|port| port.has_finalizer()).map(Object::is_deleting);
        if holding(old) != holding(new)
            && let Some(object) = new.or(old)
            && let Some(sandbox) = object.sandbox_name()
        {
            self.topics.announce(&Topic::PortsOfSandbox(Key::new(object.namespace(), sandbox)));
        }
    }
}

pub fn named_sandbox(port: &Object<ExposedPort>) -> Vec<String> {
    port.sandbox_name().map(str::to_owned).into_iter().collect()
}
