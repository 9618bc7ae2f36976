//! The routes and their Sandboxes, kept up to date by watches.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::NamespaceResourceScope;
use kube::{Resource, ResourceExt, api::ObjectMeta, core::DeserializeGuard, runtime::watcher::Event};
use lizard_crds::{
    ExposedPort, RouteAccess, Sandbox, SandboxSpec,
    names::{ACTIVE_UNTIL_ANNOTATION, PUBLIC_HOSTS_ANNOTATION},
    route,
};
use lizard_daemon::{cluster::Scope, health::Health, watch::watch};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

/// A namespace and a name.
type Key = (String, String);

#[derive(Default)]
pub struct Table {
    /// By the label of their host.
    routes: Mutex<HashMap<String, Arc<Route>>>,
    sandboxes: Mutex<HashMap<Key, Arc<Sandbox>>>,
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
    pub async fn watch(kube: &kube::Client, scopes: &[Scope]) -> Arc<Self> {
        let (table, health) = (Arc::new(Self::default()), Arc::new(Health::default()));
        for scope in scopes {
            table.follow(kube, scope, &health, Self::set_port);
            table.follow(kube, scope, &health, Self::set_sandbox);
        }
        health.settled().await;
        table
    }

    pub fn route(&self, label: &str) -> Option<Arc<Route>> {
        self.routes.lock().get(label).cloned()
    }

    /// The Sandbox that a route leads to. Of its spec, it has only `paused`.
    pub fn sandbox(&self, route: &Route) -> Option<Arc<Sandbox>> {
        let key = (route.port.namespace()?, route.port.spec.sandbox_ref.name.clone());
        self.sandboxes.lock().get(&key).cloned()
    }

    /// Those of every namespace, but for any that is being deleted.
    pub fn sandboxes_named(&self, name: &str) -> Vec<Arc<Sandbox>> {
        let sandboxes = self.sandboxes.lock();
        let named =
            sandboxes.iter().filter(|(key, sandbox)| key.1 == name && sandbox.metadata.deletion_timestamp.is_none());
        named.map(|(_, sandbox)| sandbox.clone()).collect()
    }

    pub fn count_routes(&self, sandbox: &Sandbox) -> usize {
        let (namespace, name) = (&sandbox.metadata.namespace, sandbox.name_any());
        let leads_there =
            |port: &ExposedPort| port.metadata.namespace == *namespace && port.spec.sandbox_ref.name == name;
        self.routes.lock().values().filter(|route| leads_there(&route.port)).count()
    }

    /// Calls `set` with each change. An object that has gone, or cannot be read, is `None`.
    fn follow<K>(
        self: &Arc<Self>,
        kube: &kube::Client,
        scope: &Scope,
        health: &Arc<Health>,
        set: fn(&Self, Key, Option<K>),
    ) where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + std::fmt::Debug + DeserializeOwned + Send + 'static,
    {
        let table = self.clone();
        let key_of = |object: &DeserializeGuard<K>| (object.namespace().unwrap_or_default(), object.name_any());
        let (mut known, mut unlisted) = (HashSet::new(), HashSet::new());
        let handle = move |event: Event<DeserializeGuard<K>>| match event {
            Event::Init => unlisted.clone_from(&known),
            Event::Apply(object) | Event::InitApply(object) => {
                let key = key_of(&object);
                unlisted.remove(&key);
                known.insert(key.clone());
                set(&table, key, object.0.ok());
            }
            Event::Delete(object) => {
                known.remove(&key_of(&object));
                set(&table, key_of(&object), None);
            }
            Event::InitDone => {
                for key in std::mem::take(&mut unlisted) {
                    known.remove(&key);
                    set(&table, key, None);
                }
            }
        };
        tokio::spawn(watch(scope.api(kube), health.probe(&K::plural(&()), scope), handle));
    }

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

    fn set_sandbox(&self, key: Key, sandbox: Option<Sandbox>) {
        let mut sandboxes = self.sandboxes.lock();
        match sandbox {
            Some(Sandbox { metadata, spec, status }) => {
                let spec = SandboxSpec { paused: spec.paused, ..SandboxSpec::default() };
                sandboxes.insert(key, Arc::new(Sandbox { metadata: without_bulk(metadata), spec, status }))
            }
            None => sandboxes.remove(&key),
        };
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

fn without_bulk(mut metadata: ObjectMeta) -> ObjectMeta {
    let is_needed =
        |(key, _): &(String, String)| [ACTIVE_UNTIL_ANNOTATION, PUBLIC_HOSTS_ANNOTATION].contains(&key.as_str());
    let annotations = metadata.annotations.take().map(|all| all.into_iter().filter(is_needed).collect());
    ObjectMeta { annotations, labels: None, managed_fields: None, owner_references: None, finalizers: None, ..metadata }
}
