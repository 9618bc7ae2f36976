//! The actions of a SandboxBatch. The real actor takes them, with the model of the API server behind its requests.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use lizard_controllers::{
    admission::Permit,
    kinds::batch::{Action, BatchActor, BatchApi, BatchController, Doomed, Notes},
    object::{Failure, Object},
    store::StoreError,
};
use lizard_crds::{OutputStore, Sandbox, SandboxBatch, SandboxTemplateSpec, batch::ItemResult};
use lizard_daemon::cluster::Error;
use lizard_runtime::Actor;
use serde_json::json;

use crate::{
    promises,
    replica::{caller::after_side_effect, turn::Turn},
};

impl Actor<BatchController> for Turn<'_, BatchController> {
    async fn act(
        &self,
        batch: &Object<SandboxBatch>,
        notes: &mut Notes,
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        self.begin_action(batch, action);
        let memories = self.shared.informer.kind.controller.memories.clone();
        let actor = BatchActor { api: Requests(self), clock: Arc::new(self.sim().clock().clone()), memories };
        actor.act(batch, notes, action, permit).await
    }
}

struct Requests<'a>(&'a Turn<'a, BatchController>);

impl Requests<'_> {
    /// The process may crash, and the reply may be lost.
    async fn after_write(&self) -> Result<(), Error> {
        after_side_effect(self.0.sim(), &self.0.shared.process).await;
        self.0.request().await
    }
}

impl BatchApi for Requests<'_> {
    /// Each has three items.
    async fn config_map(&self, _: &str, name: &str) -> Result<Option<ConfigMap>, Error> {
        self.0.request().await?;
        let text = format!("name\n{name}-a\n{name}-b\n{name}-c");
        Ok(Some(ConfigMap { data: Some([("items".into(), text)].into()), ..ConfigMap::default() }))
    }

    async fn template(&self, _: &str, _: &str) -> Result<Option<SandboxTemplateSpec>, Error> {
        self.0.request().await?;
        let mut sandbox = json!({"command": ["run"], "lifetime": "30s"});
        if self.0.sim().world().scenario.seed / 4 % 2 == 1 {
            sandbox["outputStore"] = json!({"url": "s3://bucket", "secretRef": {"name": "s3"}});
            sandbox["outputs"] = json!([{"name": "score", "path": "/score"}]);
        }
        Ok(serde_json::from_value(json!({"sandbox": sandbox})).ok())
    }

    async fn create(&self, sandbox: &Sandbox) -> Result<(), Error> {
        self.0.request().await?;
        let sandbox: Object<Sandbox> = serde_json::from_value(json!(sandbox)).unwrap();
        let name = sandbox.name().to_owned();
        // As for the actor, a name that is taken is a success.
        if self.0.sim().world().get::<Sandbox>(&name).is_none() {
            self.0.tell(format_args!("makes {name}: {:?}", sandbox.item()));
            let mut world = self.0.sim().world();
            promises::before_item(&mut world, &sandbox);
            world.create(&name, sandbox);
        }
        self.after_write().await
    }

    async fn delete(&self, _: &str, Doomed { name, uid, version }: &Doomed) -> Result<(), Error> {
        self.0.request().await?;
        let current = self.0.sim().world().get::<Sandbox>(name);
        let is_same = |current: &Object<Sandbox>| {
            current.uid() == uid && version.as_ref().is_none_or(|version| version == current.resource_version())
        };
        if current.is_some_and(|current| is_same(&current)) {
            self.0.tell(format_args!("deletes {name}"));
            self.0.sim().world().change::<Sandbox>(name, Object::delete);
        }
        self.after_write().await
    }

    async fn list(&self, _: &Object<SandboxBatch>) -> Result<Vec<ObjectMeta>, Error> {
        self.0.request().await?;
        Ok(self.0.sim().world().cluster.sandboxes.values().map(|sandbox| sandbox.meta.clone()).collect())
    }

    async fn put(&self, _: &str, _: &OutputStore, objects: Vec<(String, Vec<u8>)>) -> Result<(), StoreError> {
        let unavailable = |error: Error| StoreError::Unavailable(error.to_string());
        for (_, bytes) in objects {
            self.0.request().await.map_err(unavailable)?;
            let result: ItemResult = serde_json::from_slice(&bytes).unwrap();
            self.0.sim().world().audit.batch.stored.insert(result.item.index);
            self.after_write().await.map_err(unavailable)?;
        }
        Ok(())
    }

    async fn delete_batch(&self, _: &Object<SandboxBatch>) -> Result<(), Error> {
        unreachable!("no simulated batch has a ttlAfterFinished")
    }
}
