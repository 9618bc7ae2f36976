//! Our resources in the caller's namespace: finding them, writing them, and waiting for the operator.

use std::{fmt::Debug, pin::pin, time::Duration};

use futures::StreamExt;
use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use lizard_crds::{
    Condition, ExposedPort, Reason, Sandbox, SandboxSnapshot, Summary, Volume, names::CREATED_BY_ANNOTATION,
};
use lizard_daemon::cluster;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout_at};
use tokio_util::task::TaskTracker;

use super::{
    call::{Call, Verb},
    refusals,
    route::{is_plain, not_plain},
};
use crate::proxy::Refusal;

const MANAGER: &str = "lizard-gateway";

pub trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    /// What Lizard calls it.
    const NOUN: &'static str;

    fn summary(&self) -> Option<&Summary>;

    fn lizard_id(&self) -> Option<&str>;

    fn is_deleting(&self) -> bool {
        self.meta().deletion_timestamp.is_some() && !self.waits_for_pod()
    }

    /// Whether it has been deleted together with its pod, which may use it until that has shut down.
    fn waits_for_pod(&self) -> bool {
        self.reason() == Some(Reason::WaitingForPod)
    }

    /// Whether the status describes the present spec.
    fn is_observed(&self) -> bool {
        self.summary().map(|summary| summary.observed_generation) == self.meta().generation
    }

    fn condition(&self, type_: &str) -> Option<&Condition> {
        self.summary()?.holding(type_)
    }

    /// Like [`Self::condition`], but never one that was about an earlier spec.
    fn verdict(&self, type_: &str) -> Option<&Condition> {
        self.condition(type_).filter(|_| self.is_observed())
    }

    /// The reason that its conditions share.
    fn reason(&self) -> Option<Reason> {
        self.summary()?.conditions.first()?.reason.parse().ok()
    }

    fn as_owner(&self) -> Option<OwnerReference> {
        // Blocking would need the right to update the owner's finalizers, and would gain nothing.
        self.controller_owner_ref(&()).map(|owner| OwnerReference { block_owner_deletion: None, ..owner })
    }
}

macro_rules! kind {
    ($type:ty, $noun:literal, |$status:pat_param| $id:expr) => {
        impl Kind for $type {
            const NOUN: &'static str = $noun;

            fn summary(&self) -> Option<&Summary> {
                self.status.as_ref().map(|status| &status.summary)
            }

            fn lizard_id(&self) -> Option<&str> {
                self.status.as_ref().and_then(|$status| $id)
            }
        }
    };
}

kind!(Sandbox, "sandbox", |status| status.sandbox_id.as_deref());
kind!(Volume, "volume", |status| status.volume_id.as_deref());
kind!(SandboxSnapshot, "snapshot", |status| status.snapshot_id.as_deref());
kind!(ExposedPort, "port", |_| None);

pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() }
}

/// A name that no other object has.
pub fn fresh_name(prefix: &str) -> String {
    let word: String = std::iter::repeat_with(|| fastrand::digit(36)).take(12).collect();
    format!("{prefix}-{word}")
}

impl Call<'_> {
    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.gateway.kube.clone(), &self.caller.namespace)
    }

    pub fn metadata(&self, name: &str, owner: Option<OwnerReference>) -> ObjectMeta {
        ObjectMeta {
            name: Some(name.to_owned()),
            labels: Some([("app.kubernetes.io/managed-by".to_owned(), MANAGER.to_owned())].into()),
            annotations: Some([(CREATED_BY_ANNOTATION.to_owned(), self.caller.username.clone())].into()),
            owner_references: owner.map(|owner| vec![owner]),
            ..Default::default()
        }
    }

    /// Every object of a kind that can be read, whatever the caller's rights.
    pub async fn all<K: Kind>(&self) -> Result<Vec<K>, Refusal> {
        let list = cluster::request(self.api::<DeserializeGuard<K>>().list(&Default::default())).await;
        Ok(list.map_err(refusals::of_cluster)?.into_iter().filter_map(|object| object.0.ok()).collect())
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Result<Option<K>, Refusal> {
        cluster::request(self.api::<K>().get_opt(name)).await.map_err(refusals::of_cluster)
    }

    /// The object with this name, or else with this id at Lizard, if the caller may do `verb` to it. The right is
    /// checked first, so that a refusal says nothing of what exists.
    pub async fn find<K: Kind>(&self, verb: Verb, id: &str) -> Result<K, Refusal> {
        if !is_plain(id) {
            return Err(not_plain(&format!("The id of a {}", K::NOUN)));
        }
        self.entry.concerns(K::NOUN, id);
        self.authorize::<K>(verb, Some(id)).await?;
        let object = match self.get::<K>(id).await? {
            Some(object) => object,
            None => {
                let found = self.all::<K>().await?.into_iter().find(|it| it.lizard_id() == Some(id));
                let object = found.ok_or_else(|| refusals::not_found::<K>(id))?;
                self.entry.concerns(K::NOUN, &object.name_any());
                self.authorize::<K>(verb, Some(&object.name_any())).await?;
                object
            }
        };
        if let Some(session) = &self.caller.session
            && object.meta().uid.as_ref() != Some(&session.spec.sandbox_ref.uid)
        {
            return Err(super::session::out_of_reach(session));
        }
        // Only the operator can tell whether its pod is still shutting down.
        let has_pod = object.owner_references().iter().any(|owner| owner.kind == "Pod");
        let object =
            if has_pod && object.is_deleting() { self.watch(object, K::is_observed).await } else { Some(object) };
        object.filter(|object| !object.is_deleting()).ok_or_else(|| refusals::not_found::<K>(id))
    }

    /// Creates an object, which is deleted again unless [`Tentative::keep`] is called.
    pub async fn create<K: Kind>(&self, object: K) -> Result<(K, Tentative<K>), cluster::Error> {
        self.entry.concerns(K::NOUN, &object.name_any());
        let (api, tasks) = (self.api::<K>(), self.gateway.tasks.clone());
        // In a task of its own: if the caller hung up during the request, the deletion could otherwise overtake it.
        let creating = self.gateway.tasks.spawn(async move {
            let made = cluster::create(&api, &post_params(), &object).await;
            let is_refused = made.as_ref().is_err_and(|error| error.code.is_some_and(|code| code < 500));
            let uid = made.as_ref().ok().and_then(ResourceExt::uid);
            let tentative = Tentative { doomed: (!is_refused).then(|| object.name_any()), uid, api, tasks };
            made.map(|made| (made, tentative))
        });
        creating.await.unwrap_or_else(|_| Err(cluster::Error::other("the gateway is stopping")))
    }

    /// Merges `spec` into that of this very object, and not of a later one with its name.
    pub async fn edit<K: Kind>(&self, object: &K, spec: Value) -> Result<K, Refusal> {
        self.edit_with_metadata(object, spec, json!({})).await
    }

    /// Like [`Self::edit`], and in the same write merges `metadata`.
    pub async fn edit_with_metadata<K: Kind>(
        &self,
        object: &K,
        spec: Value,
        mut metadata: Value,
    ) -> Result<K, Refusal> {
        metadata["uid"] = object.uid().into();
        let patch = Patch::Merge(json!({"metadata": metadata, "spec": spec}));
        let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
        cluster::request(self.api::<K>().patch(&object.name_any(), &params, &patch)).await.map_err(refusals::of_cluster)
    }

    /// Takes back an edit that was refused. At Lizard a refused call changes nothing, and leaves nothing stalled.
    pub async fn undo<K: Kind>(&self, object: &K, spec: Value) -> Result<(), Refusal> {
        self.until(self.edit(object, spec).await?, K::is_observed).await.map(drop)
    }

    /// Asks for the deletion of this very object, and does not wait.
    pub async fn delete<K: Kind>(&self, object: &K) -> Result<(), Refusal> {
        let (api, name, params) = (self.api::<K>(), object.name_any(), cluster::only_if(object.uid(), None));
        cluster::request(api.delete(&name, &params)).await.map(drop).map_err(refusals::of_cluster)
    }

    /// Deletes an object and waits for it to go, so that the next call finds its quota and its volume free. The
    /// operator finishes the deletion whether or not the wait runs out.
    pub async fn remove<K: Kind>(&self, object: K) -> Result<(), Refusal> {
        self.delete(&object).await?;
        if let Some(waiting) = self.watch(object, K::waits_for_pod).await.filter(K::waits_for_pod) {
            // A pod that deletes its sandbox as it shuts down is done with it. If this fails, the grace period ends it.
            let _ = self.edit_with_metadata(&waiting, json!({}), json!({"ownerReferences": null})).await;
            self.watch(waiting, |_| false).await;
        }
        Ok(())
    }

    /// The object once it passes a test, or as it was last seen at the call's deadline. One that goes is a 404.
    pub async fn until<K: Kind>(&self, object: K, test: impl Fn(&K) -> bool) -> Result<K, Refusal> {
        let name = object.name_any();
        let last = self.watch(object, |it| it.is_deleting() || test(it)).await;
        last.filter(|it| !it.is_deleting()).ok_or_else(|| refusals::not_found::<K>(&name))
    }

    /// Like [`Self::until`], but it also follows an object that is being deleted. `None` once that has gone.
    pub async fn watch<K: Kind>(&self, mut object: K, test: impl Fn(&K) -> bool) -> Option<K> {
        // It sends nothing until it is polled, and then begins with a list, so it never goes back in time.
        let mut changes = pin!(watch_object(self.api::<K>(), &object.name_any()).default_backoff());
        while !test(&object) {
            match timeout_at(self.deadline, changes.next()).await {
                Ok(Some(Ok(seen))) => object = seen.filter(|seen| seen.uid() == object.uid())?,
                Ok(Some(Err(error))) => tracing::warn!(error = cluster::describe(&error), "a watch failed"),
                Ok(None) | Err(_) => break,
            }
        }
        Some(object)
    }
}

/// An object whose caller has not been told of it yet. If the call fails, or the caller hangs up, it is deleted.
pub struct Tentative<K: Kind> {
    doomed: Option<String>,
    uid: Option<String>,
    api: Api<K>,
    tasks: TaskTracker,
}

impl<K: Kind> Tentative<K> {
    pub fn keep(mut self) {
        self.doomed = None;
    }
}

impl<K: Kind> Drop for Tentative<K> {
    fn drop(&mut self) {
        let Some(name) = self.doomed.take() else { return };
        let (api, params) = (self.api.clone(), cluster::only_if(self.uid.take(), None));
        self.tasks.spawn(async move {
            for pause in [1, 2, 4, 8, 16, 0] {
                match cluster::request(api.delete(&name, &params)).await {
                    Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => return,
                    Err(error) => {
                        tracing::warn!(%error, namespace = api.namespace(), name, "cannot delete an unwanted {}", K::NOUN);
                    }
                }
                sleep(Duration::from_secs(pause)).await;
            }
        });
    }
}
