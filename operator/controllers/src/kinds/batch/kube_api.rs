//! A batch's requests, to a real API server and a real store.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::ConfigMap};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, ObjectMeta},
};
use lizard_crds::{OutputStore, Sandbox, SandboxBatch, SandboxTemplate, SandboxTemplateSpec, names::BATCH_LABEL};
use lizard_daemon::cluster;

use super::{BatchApi, Doomed, act::REQUESTS_AT_ONCE};
use crate::{
    object::Object,
    store::{StoreError, Stores},
};

pub struct KubeApi {
    pub kube: kube::Client,
    pub stores: Arc<Stores>,
}

impl KubeApi {
    fn of<R: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Api<R> {
        Api::namespaced(self.kube.clone(), namespace)
    }
}

impl BatchApi for KubeApi {
    async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<ConfigMap>, cluster::Error> {
        cluster::request(self.of(namespace).get_opt(name)).await
    }

    async fn template(&self, namespace: &str, name: &str) -> Result<Option<SandboxTemplateSpec>, cluster::Error> {
        Ok(cluster::request(self.of::<SandboxTemplate>(namespace).get_opt(name)).await?.map(|template| template.spec))
    }

    async fn create(&self, sandbox: &Sandbox) -> Result<(), cluster::Error> {
        let api = self.of(&sandbox.namespace().unwrap_or_default());
        cluster::create(&api, &cluster::post_params(), sandbox).await.map(drop)
    }

    async fn delete(&self, namespace: &str, Doomed { name, uid, version }: &Doomed) -> Result<(), cluster::Error> {
        let same = cluster::only_if(Some(uid.clone()), version.clone());
        cluster::request(self.of::<Object<Sandbox>>(namespace).delete(name, &same)).await.map(drop)
    }

    async fn list(&self, batch: &Object<SandboxBatch>) -> Result<Vec<ObjectMeta>, cluster::Error> {
        let labelled = ListParams::default().labels(&format!("{BATCH_LABEL}={}", batch.name()));
        let listed = cluster::request(self.of::<Sandbox>(batch.namespace()).list_metadata(&labelled)).await?;
        Ok(listed.into_iter().map(|sandbox| sandbox.metadata).collect())
    }

    async fn put(
        &self,
        namespace: &str,
        store: &OutputStore,
        objects: Vec<(String, Vec<u8>)>,
    ) -> Result<(), StoreError> {
        let bucket = &self.stores.open(namespace, store).await?;
        let put = |(key, bytes): (String, Vec<u8>)| async move { bucket.put(&key, bytes).await };
        stream::iter(objects).map(Ok).try_for_each_concurrent(REQUESTS_AT_ONCE, put).await
    }

    async fn delete_batch(&self, batch: &Object<SandboxBatch>) -> Result<(), cluster::Error> {
        let unchanged = cluster::only_if(batch.meta.uid.clone(), batch.meta.resource_version.clone());
        cluster::request(self.of::<Object<SandboxBatch>>(batch.namespace()).delete(batch.name(), &unchanged))
            .await
            .map(drop)
    }
}
