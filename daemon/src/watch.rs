//! Watches that recover by themselves or say that they cannot, and the caches that they fill.

use std::{fmt::Debug, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Resource,
    api::PartialObjectMeta,
    runtime::{
        reflector::{ObjectRef, Store},
        watcher::{self, Event},
    },
};
use serde::de::DeserializeOwned;

use super::{Key, Kind, Object, Topic};
use crate::{
    cluster::{self, Scope},
    context::Context,
    health::Probe,
};

/// The server ends each watch after this long, so a connection that died silently is replaced soon after.
const WATCH_SECONDS: u32 = 60;
/// Lists have no deadline of their own.
const LONGEST_PAGE: Duration = Duration::from_secs(90);
/// Even a quiet watch is started anew this often. One whose every reconnect hangs reports no error.
const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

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

/// Hands every event of `api` to `handle`, for ever.
///
/// A watcher resumes after an error without a word, so whether it has recovered cannot be told. After a second error
/// in a row this lists afresh, and the end of that list is the proof.
pub async fn watch<R>(api: Api<R>, probe: Probe, mut handle: impl FnMut(Event<R>))
where
    R: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut pause = FIRST_PAUSE;
    loop {
        let mut events = pin!(watcher::watcher(api.clone(), watcher::Config::default().timeout(WATCH_SECONDS)));
        let (mut listed, mut may_resume) = (false, false);
        loop {
            let patience = if listed { LONGEST_SILENCE } else { LONGEST_PAGE };
            let error = match tokio::time::timeout(patience, events.next()).await {
                Ok(Some(Ok(event))) => {
                    let is_change = matches!(event, Event::Apply(_) | Event::Delete(_));
                    listed = is_change || matches!(event, Event::InitDone);
                    may_resume = listed;
                    handle(event);
                    if listed {
                        probe.working();
                        pause = FIRST_PAUSE;
                    }
                    continue;
                }
                Ok(Some(Err(error))) => error,
                _ if listed => break,
                _ => {
                    probe.failing("the list did not arrive", false);
                    break;
                }
            };
            if !may_resume {
                probe.failing(&cluster::describe(&error), is_forbidden(&error));
            }
            tokio::time::sleep(pause.mul_f64(1.0 - fastrand::f64() / 2.0)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            if !std::mem::take(&mut may_resume) {
                break;
            }
        }
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(it)) | WatchStartFailed(kube::Error::Api(it)) if it.code == 403)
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
