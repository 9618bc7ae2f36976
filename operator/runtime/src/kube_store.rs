//! The API server as a [`Store`].

use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Resource, api::Patch};
use lizard_daemon::{
    cluster::{self, patch_params},
    leader::Leadership,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::{
    events::Events,
    managed::{FinalizerAndIntent, Managed, Notice},
    store::{Interruption, Store},
};

/// An object that can be read from the API server, and whose status can be written there.
pub trait Stored:
    Managed<Status: Serialize> + Resource<Scope = NamespaceResourceScope> + DeserializeOwned + Send + Sync
{
}

impl<O> Stored for O where
    O: Managed<Status: Serialize> + Resource<Scope = NamespaceResourceScope> + DeserializeOwned + Send + Sync
{
}

pub struct KubeStore<'a, O> {
    pub kube: &'a kube::Client,
    pub events: &'a Events,
    pub leadership: &'a Leadership,
    /// Bounds how many writes are under way.
    pub writes: &'a Semaphore,
    /// Hears of each write that made a new version, and of when it was sent.
    pub on_write: &'a dyn Fn(&O, Timestamp),
}

impl<O: Stored> KubeStore<'_, O> {
    fn api(&self, object: &O) -> Api<O> {
        match object.namespace() {
            "" => Api::all(self.kube.clone()),
            namespace => Api::namespaced(self.kube.clone(), namespace),
        }
    }

    /// The wait for a turn counts against the request's deadline, so that no plan is carried out later than that.
    async fn write(&self, object: &O, request: impl Future<Output = kube::Result<O>>) -> Result<O, Interruption> {
        let in_turn = async {
            let _turn = self.writes.acquire().await;
            if !self.leadership.holds() {
                return Ok(None);
            }
            let sent = Timestamp::now();
            Ok(Some((request.await?, sent)))
        };
        let (written, sent) = cluster::request(in_turn).await?.ok_or(Interruption::Over)?;
        if written.resource_version() != object.resource_version() {
            (self.on_write)(&written, sent);
        }
        Ok(written)
    }
}

impl<O: Stored> Store<O> for KubeStore<'_, O> {
    async fn get(&self, object: &O) -> Result<O, Interruption> {
        Ok(cluster::request(self.api(object).get(object.name())).await?)
    }

    async fn write_status(&self, object: &O, status: &O::Status) -> Result<O, Interruption> {
        // A JSON patch replaces the status whole. Unlike an apply, it can never create the object again.
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).expect("these are two valid operations"));
        self.write(object, self.api(object).patch_status(object.name(), &patch_params(), &patch)).await
    }

    async fn write_metadata(&self, object: &O, metadata: &FinalizerAndIntent) -> Result<O, Interruption> {
        let others = object.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != O::FINALIZER);
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": object.resource_version(),
            "finalizers": others.chain(metadata.finalizer.then_some(O::FINALIZER)).collect::<Vec<_>>(),
            "annotations": {(O::INTENT_ANNOTATION): metadata.intent},
        }}));
        self.write(object, self.api(object).patch(object.name(), &patch_params(), &patch)).await
    }

    fn publish_event(&self, object: &O, notice: &Notice) {
        // The Events of a cluster-scoped object would go to the namespace `default`, where we may have no rights.
        if !object.namespace().is_empty() && (notice.is_warning || object.has_routine_events()) {
            self.events.publish(object.object_ref(&()), notice);
        }
    }
}
