//! One call's requests to the API server. They are made with the gateway's own rights, so the caller's come first.

use std::sync::Arc;

use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
    core::DeserializeGuard,
};
use lizard_crds::names::{CREATED_BY_ANNOTATION, PROXY_LABEL};
use lizard_daemon::cluster;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::{
    delete_guard::DeleteGuard,
    kind::{Kind, not_found},
    mirror::Mirror,
    reader::Reader,
};
use crate::{
    auth::{Caller, Login},
    service::{audit::AuditEntry, error::Error},
};

const FIELD_MANAGER: &str = "lizard-gateway";

#[derive(Clone)]
pub struct Objects {
    reader: Reader,
    caller: Arc<Caller>,
    audit: Arc<AuditEntry>,
    deadline: Instant,
    tasks: TaskTracker,
}

impl Objects {
    pub fn new(
        reader: Reader,
        caller: Arc<Caller>,
        audit: Arc<AuditEntry>,
        deadline: Instant,
        tasks: TaskTracker,
    ) -> Self {
        Self { reader, caller, audit, deadline, tasks }
    }

    /// When the call stops waiting for the operator, however many things it has waited for.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn tasks(&self) -> &TaskTracker {
        &self.tasks
    }

    pub fn login(&self) -> Option<&Login> {
        self.caller.login.as_ref()
    }

    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.reader.kube.clone(), &self.caller.namespace)
    }

    pub fn mirror<K: Kind>(&self) -> Option<&Mirror<K>> {
        self.reader.mirror()
    }

    /// The metadata of an object that is made for the caller.
    pub fn metadata(&self, name: &str, owner: Option<OwnerReference>) -> ObjectMeta {
        let manager = ("app.kubernetes.io/managed-by".to_owned(), FIELD_MANAGER.to_owned());
        let proxy = self.login().map(|login| (PROXY_LABEL.to_owned(), login.proxy_id.clone()));
        ObjectMeta {
            name: Some(name.to_owned()),
            labels: Some([manager].into_iter().chain(proxy).collect()),
            annotations: Some([(CREATED_BY_ANNOTATION.to_owned(), self.caller.username.clone())].into()),
            owner_references: owner.map(|owner| vec![owner]),
            ..Default::default()
        }
    }

    /// Every object of a kind that can be read, in the order of their names.
    pub async fn list<K>(&self) -> Result<Vec<K>, Error>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + std::fmt::Debug + DeserializeOwned,
    {
        let list = cluster::request(self.api::<DeserializeGuard<K>>().list(&Default::default())).await?;
        Ok(list.into_iter().filter_map(|object| object.0.ok()).collect())
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Result<Option<K>, Error> {
        Ok(cluster::request(self.api::<K>().get_opt(name)).await?)
    }

    /// Creates an object that stays, whatever becomes of the call. A 409 means that the name is taken.
    pub async fn create<K>(&self, object: &K) -> Result<K, cluster::Error>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + std::fmt::Debug + Serialize + DeserializeOwned,
    {
        cluster::create(&self.api(), &post_params(), object).await
    }

    /// Creates an object, which is deleted again unless [`DeleteGuard::keep`] is called.
    pub async fn create_guarded<K: Kind>(&self, object: K) -> Result<(K, DeleteGuard<K>), cluster::Error> {
        self.audit.set_object(K::NOUN, &object.name_any());
        let (api, tasks) = (self.api::<K>(), self.tasks.clone());
        // In a task of its own: if the caller hung up during the request, the deletion could otherwise overtake it.
        let creating = self.tasks.spawn(async move {
            match cluster::create(&api, &post_params(), &object).await {
                Ok(created) => {
                    let guard = DeleteGuard::new(api, object.name_any(), created.uid(), tasks);
                    Ok((created, guard))
                }
                Err(error) => {
                    let may_exist = error.code.is_none_or(|code| code >= 500);
                    if may_exist {
                        drop(DeleteGuard::new(api, object.name_any(), None, tasks));
                    }
                    Err(error)
                }
            }
        });
        creating.await.unwrap_or_else(|_| Err(cluster::Error::other("the gateway is stopping")))
    }

    /// Merges `spec` into that of this very object, and not of a later one with its name.
    pub async fn patch_spec<K: Kind>(&self, object: &K, spec: Value) -> Result<K, Error> {
        self.patch(object, spec, json!({})).await
    }

    /// Like [`Self::patch_spec`], and in the same write merges `metadata`.
    pub async fn patch<K: Kind>(&self, object: &K, spec: Value, metadata: Value) -> Result<K, Error> {
        merge(&self.api(), object, spec, metadata).await
    }

    /// Takes back an edit that was refused. At Lizard a refused call changes nothing, and leaves nothing stalled.
    pub async fn revert<K: Kind>(&self, object: &K, spec: Value) -> Result<(), Error> {
        let reverted = self.patch_spec(object, spec).await?;
        self.wait_until(reverted, K::is_observed).await?;
        Ok(())
    }

    /// Asks for the deletion of this very object, and does not wait.
    pub async fn delete<K: Kind>(&self, object: &K) -> Result<(), Error> {
        let params = cluster::only_if(object.uid(), None);
        cluster::request(self.api::<K>().delete(&object.name_any(), &params)).await?;
        Ok(())
    }

    /// Deletes an object and waits for it to go, so that the next call finds its quota and its volume free. The
    /// operator finishes the deletion whether or not the wait runs out.
    pub async fn delete_and_wait<K: Kind>(&self, object: K) -> Result<(), Error> {
        self.delete(&object).await?;
        if let Some(object) = self.watch(object, K::waits_for_pod).await
            && object.waits_for_pod()
        {
            // A pod that deletes its sandbox as it shuts down is done with it. If this fails, the grace period ends it.
            let _ = self.patch(&object, json!({}), json!({"ownerReferences": null})).await;
            self.wait_until_gone(object).await;
        }
        Ok(())
    }

    /// The object once it passes a test, or as it was last seen at the deadline. One that is deleted is not found.
    pub async fn wait_until<K: Kind>(&self, object: K, test: impl Fn(&K) -> bool) -> Result<K, Error> {
        let name = object.name_any();
        match self.watch(object, |object| object.is_deleting() || test(object)).await {
            Some(object) if object.is_deleting() => Err(object.gone()),
            Some(object) => Ok(object),
            None => Err(not_found::<K>(&name)),
        }
    }

    /// Returns whether the object went before the deadline.
    pub async fn wait_until_gone<K: Kind>(&self, object: K) -> bool {
        self.watch(object, |_| false).await.is_none()
    }

    /// Like [`Self::wait_until`], but it also follows an object that is being deleted. `None` once that has gone.
    pub async fn watch<K: Kind>(&self, object: K, test: impl Fn(&K) -> bool) -> Option<K> {
        self.reader.watch_until(object, self.deadline, test).await
    }
}

/// Merges `spec` and `metadata` into those of this very object, and not of a later one with its name.
pub async fn merge<K: Kind>(api: &Api<K>, object: &K, spec: Value, mut metadata: Value) -> Result<K, Error> {
    metadata["uid"] = object.uid().into();
    let patch = Patch::Merge(json!({"metadata": metadata, "spec": spec}));
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
    Ok(cluster::request(api.patch(&object.name_any(), &params, &patch)).await?)
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() }
}
