//! The caches that watches fill.

use std::{fmt::Debug, sync::Arc};

use kube::{
    Resource,
    api::PartialObjectMeta,
    runtime::{
        reflector::{ObjectRef, Store},
        watcher::Event,
    },
};
pub use lizard_daemon::watch::watch;

use lizard_daemon::cluster::Scope;

use super::{Key, Kind, Object, Topic};
use crate::context::Context;

/// The cached objects of one kind, in every namespace that is watched.
pub struct Cache<K: Kind>(pub(super) Vec<(Scope, Store<Object<K>>)>);

impl<K: Kind> Cache<K> {
    fn store(&self, namespace: &str) -> Option<&Store<Object<K>>> {
        self.0.iter().find(|(scope, _)| scope.covers(namespace)).map(|(_, store)| store)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Object<K>>> {
        self.store(namespace)?.get(&ObjectRef::new(name).within(namespace))
    }

    /// The objects in `namespace` that `match`, by name.
    pub fn select(&self, namespace: &str, matches: impl Fn(&Object<K>) -> bool) -> Vec<Arc<Object<K>>> {
        let wanted = |object: &Object<K>| object.namespace() == namespace && matches(object);
        let mut found = self.store(namespace).map(|store| store.state_filter(wanted)).unwrap_or_default();
        found.sort_by(|a, b| a.name().cmp(b.name()));
        found
    }

    pub fn all(&self) -> Vec<Arc<Object<K>>> {
        self.0.iter().flat_map(|(_, store)| store.state()).collect()
    }
}

/// Announces every change of a Secret, a ConfigMap or a Pod. It asks for metadata only, and keeps nothing.
pub fn announce_changes<R>(
    context: &Arc<Context>,
    scope: &Scope,
    topic: fn(Key) -> Topic,
) -> impl Future<Output = ()> + use<R>
where
    R: Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope> + Clone + Debug + Send + 'static,
{
    let api = scope.api::<PartialObjectMeta<R>>(&context.kube);
    let probe = context.health.probe(&R::plural(&()), scope);
    let (context, variant) = (context.clone(), std::mem::discriminant(&topic(Key::new("", ""))));
    watch(api, probe, move |event| match event {
        Event::Apply(object) | Event::Delete(object) => {
            let (namespace, name) = (object.metadata.namespace, object.metadata.name);
            let key = Key { namespace: namespace.unwrap_or_default(), name: name.unwrap_or_default() };
            context.topics.announce(&topic(key));
        }
        Event::InitDone => context.topics.announce_all(variant),
        Event::Init | Event::InitApply(_) => {}
    })
}
