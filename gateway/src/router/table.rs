//! The routes and their Sandboxes, kept up to date by watches.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube::{Resource, ResourceExt, api::ObjectMeta, core::DeserializeGuard, runtime::watcher::Event};
use lizard_crds::{ExposedPort, RouteAccess, Sandbox, route};
use lizard_daemon::{cluster::Scope, health::Health, watch::watch};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::service::Mirror;

/// A namespace and a name.
type Key = (String, String);

pub struct Table {
    /// By the label of their host.
    routes: Mutex<HashMap<String, Arc<Route>>>,
    sandboxes: Arc<Mirror<Sandbox>>,
}

pub struct Route {
    /// Without its status.
    pub port: ExposedPort,
    pub token_sha256: String,
    pub is_public: bool,
    /// Cancelled when those who were let in would no longer be.
    pub revoked: CancellationToken,
}

impl Table {
    /// Returns once each scope has been listed, or has been forbidden to be.
    pub async fn watch(kube: &kube::Client, scopes: &[Scope], sandboxes: Arc<Mirror<Sandbox>>) -> Arc<Self> {
        let (table, health) = (Arc::new(Self { routes: Mutex::default(), sandboxes }), Arc::new(Health::default()));
        for scope in scopes {
            table.follow(kube, scope, &health);
        }
        health.settled().await;
        table
    }

    pub fn route(&self, label: &str) -> Option<Arc<Route>> {
        self.routes.lock().get(label).cloned()
    }

    /// The Sandbox that a route leads to.
    pub fn sandbox(&self, route: &Route) -> Option<Arc<Sandbox>> {
        self.sandboxes.last_heard(route.port.metadata.namespace.as_ref()?, &route.port.spec.sandbox_ref.name)
    }

    /// Those of every namespace, but for any that is being deleted.
    pub fn sandboxes_named(&self, name: &str) -> Vec<Arc<Sandbox>> {
        let mut named = self.sandboxes.last_heard_named(name);
        named.retain(|sandbox| sandbox.metadata.deletion_timestamp.is_none());
        named
    }

    pub fn count_routes(&self, sandbox: &Sandbox) -> usize {
        let (namespace, name) = (&sandbox.metadata.namespace, sandbox.name_any());
        let leads_there =
            |port: &ExposedPort| port.metadata.namespace == *namespace && port.spec.sandbox_ref.name == name;
        self.routes.lock().values().filter(|route| leads_there(&route.port)).count()
    }

    fn follow(self: &Arc<Self>, kube: &kube::Client, scope: &Scope, health: &Arc<Health>) {
        let table = self.clone();
        let key_of =
            |object: &DeserializeGuard<ExposedPort>| (object.namespace().unwrap_or_default(), object.name_any());
        let (mut known, mut unlisted) = (HashSet::new(), HashSet::new());
        let handle = move |event: Event<DeserializeGuard<ExposedPort>>| match event {
            Event::Init => unlisted.clone_from(&known),
            Event::Apply(object) | Event::InitApply(object) => {
                let key = key_of(&object);
                unlisted.remove(&key);
                known.insert(key.clone());
                table.set_port(key, object.0.ok());
            }
            Event::Delete(object) => {
                known.remove(&key_of(&object));
                table.set_port(key_of(&object), None);
            }
            Event::InitDone => {
                for key in std::mem::take(&mut unlisted) {
                    known.remove(&key);
                    table.set_port(key, None);
                }
            }
        };
        tokio::spawn(watch(scope.api(kube), health.probe(&ExposedPort::plural(&()), scope), handle));
    }

    /// `port` is `None` if it has gone, or cannot be read.
    fn set_port(&self, (namespace, name): Key, port: Option<ExposedPort>) {
        let (label, mut routes) = (route::label(&namespace, &name), self.routes.lock());
        let mut new = port.and_then(Route::of);
        match (routes.remove(&label), &mut new) {
            (Some(old), Some(new)) if old.token_sha256 == new.token_sha256 && (new.is_public || !old.is_public) => {
                new.revoked = old.revoked.clone();
            }
            (Some(old), _) => old.revoked.cancel(),
            (None, _) => {}
        }
        routes.extend(new.map(|route| (label, Arc::new(route))));
    }
}

impl Route {
    /// Only the operator writes the status, so a spec can close a route at once, but never open one.
    fn of(ExposedPort { metadata, spec, status }: ExposedPort) -> Option<Self> {
        if metadata.deletion_timestamp.is_some() {
            return None;
        }
        let status = status?;
        Some(Self {
            is_public: spec.route.as_ref()?.is_public() && status.route_access == Some(RouteAccess::Public),
            token_sha256: status.route_token_sha256?,
            port: ExposedPort { metadata: without_bulk(metadata), spec, status: None },
            revoked: CancellationToken::new(),
        })
    }
}

fn without_bulk(metadata: ObjectMeta) -> ObjectMeta {
    ObjectMeta {
        annotations: None,
        labels: None,
        managed_fields: None,
        owner_references: None,
        finalizers: None,
        ..metadata
    }
}
