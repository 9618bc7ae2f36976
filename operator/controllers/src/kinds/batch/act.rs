//! Takes a batch's actions. It reaches the cluster through [`BatchApi`], so the simulation runs this very code.

use std::{rc::Rc, sync::Arc};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::ObjectMeta};
use lizard_crds::{
    OutputFolder, OutputStore, Sandbox, SandboxBatch, SandboxTemplateSpec,
    batch::{
        ItemResult, ItemsKey, MOST_ITEMS, Part,
        items::{Names, Row},
    },
};
use lizard_daemon::cluster;
use lizard_runtime::{Actor, Clock};

use super::{Action, BatchController, BatchMemories, Doomed, NewItem, Notes, action::Survey, survey};
use crate::{
    admission::Permit,
    kinds::common::Obstacle,
    object::{AsFailure, Failure, Object},
    store::StoreError,
};

/// As many as a lane has writes under way.
pub const REQUESTS_AT_ONCE: usize = 32;

/// The requests of a batch, all in its own namespace.
#[allow(async_fn_in_trait, reason = "no future here has to be Send")]
pub trait BatchApi {
    async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<ConfigMap>, cluster::Error>;
    async fn template(&self, namespace: &str, name: &str) -> Result<Option<SandboxTemplateSpec>, cluster::Error>;
    async fn create(&self, sandbox: &Sandbox) -> Result<(), cluster::Error>;
    async fn delete(&self, namespace: &str, sandbox: &Doomed) -> Result<(), cluster::Error>;
    /// The Sandboxes that have the batch's label.
    async fn list(&self, batch: &Object<SandboxBatch>) -> Result<Vec<ObjectMeta>, cluster::Error>;
    /// Writes each object, by its key.
    async fn put(
        &self,
        namespace: &str,
        store: &OutputStore,
        objects: Vec<(String, Vec<u8>)>,
    ) -> Result<(), StoreError>;
    /// Deletes this very version.
    async fn delete_batch(&self, batch: &Object<SandboxBatch>) -> Result<(), cluster::Error>;
}

pub struct BatchActor<A> {
    pub api: A,
    pub clock: Arc<dyn Clock>,
    pub memories: Rc<BatchMemories>,
}

impl<A: BatchApi> Actor<BatchController> for BatchActor<A> {
    async fn act(
        &self,
        batch: &Object<SandboxBatch>,
        notes: &mut Notes,
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        match action {
            Action::Survey => match self.survey(batch).await? {
                Ok(survey) => notes.survey = Some(survey),
                Err(obstacle) => notes.obstacle = Some(obstacle),
            },
            Action::ReadItems { position, file, expected, keep } => {
                match self.read(batch, file).await?.and_then(|rows| survey::ensure_unchanged(file, rows, expected)) {
                    Ok(rows) => {
                        let held = &mut self.memories.of(batch.uid()).rows;
                        held.retain(|other, _| keep.contains(other));
                        held.insert(*position, rows);
                    }
                    Err(obstacle) => notes.obstacle = Some(obstacle),
                }
            }
            Action::Adjust { make, delete } => {
                if let Ok((account, _)) = permit.for_lizard() {
                    account.inventory().unsent.note(make.iter().filter_map(|new| new.nonce.as_ref()), self.clock.now());
                }
                let made = each(make.iter().map(|new| self.make(batch, new)));
                let deleted = each(delete.iter().map(|doomed| self.delete(batch, doomed)));
                let (made, deleted) = futures::join!(made, deleted);
                made.and(deleted)?;
                notes.has_adjusted = true;
            }
            Action::StoreResults { store, results } => {
                let objects = results.iter().map(|result| {
                    let folder =
                        OutputFolder::of_item(batch.namespace(), batch.name(), &result.item.run, result.item.index);
                    (folder.key(store, ItemResult::FILE), serde_json::json!(result).to_string().into_bytes())
                });
                let stored = self.api.put(batch.namespace(), store, objects.collect()).await;
                stored.map_err(|error| Failure::without_effect(error.obstacle().1))?;
                notes.has_stored = true;
            }
            Action::List => {
                notes.listed = Some(self.api.list(batch).await.map_err(|error| error.failure("list its Sandboxes"))?);
            }
            Action::DeleteObject => {
                unless_overtaken(self.api.delete_batch(batch).await)
                    .map_err(|error| error.failure("delete the batch"))?;
                notes.has_deleted_object = true;
            }
        }
        Ok(())
    }
}

impl<A: BatchApi> BatchActor<A> {
    /// It holds one file at a time.
    async fn survey(&self, batch: &Object<SandboxBatch>) -> Result<Result<Survey, Obstacle>, Failure> {
        let mut found = Survey::default();
        let Ok(spec) = &batch.spec else { return Ok(Ok(found)) };
        if let Some(name) = spec.template_ref.as_ref().map(|reference| &reference.name) {
            let read = self.api.template(batch.namespace(), name).await;
            found.template = read.map_err(|error| error.failure(&format!("read SandboxTemplate {name:?}")))?;
            if found.template.is_none() {
                return Ok(Err(survey::missing_template(name)));
            }
        }
        let mut names = Names::default();
        for file in spec.item_files() {
            let part = self.read(batch, file).await?.and_then(|rows| {
                names.add_rows(&rows).map_err(|error| survey::invalid(file, &error))?;
                Ok(Part::of(&rows))
            });
            match part {
                Ok(part) => found.parts.push(part),
                Err(obstacle) => return Ok(Err(obstacle)),
            }
            // That is enough for the planner to refuse it.
            if found.parts.iter().map(|part| part.count).sum::<u32>() > MOST_ITEMS {
                break;
            }
        }
        Ok(Ok(found))
    }

    async fn read(&self, batch: &Object<SandboxBatch>, file: &ItemsKey) -> Result<Result<Vec<Row>, Obstacle>, Failure> {
        let read = self.api.config_map(batch.namespace(), &file.name).await;
        Ok(survey::rows(file, read.map_err(|error| error.failure(&format!("read ConfigMap {:?}", file.name)))?))
    }

    async fn make(&self, batch: &Object<SandboxBatch>, NewItem { sandbox, .. }: &NewItem) -> Result<(), Failure> {
        match self.api.create(sandbox).await {
            // A name that is taken is that of this very try.
            Ok(()) | Err(cluster::Error { code: Some(409), .. }) => {
                self.memories.of(batch.uid()).made.insert(sandbox.name_any(), self.clock.now());
                Ok(())
            }
            Err(error) => Err(error.failure(&format!("create Sandbox {:?}", sandbox.name_any()))),
        }
    }

    async fn delete(&self, batch: &Object<SandboxBatch>, doomed: &Doomed) -> Result<(), Failure> {
        let deleted = unless_overtaken(self.api.delete(batch.namespace(), doomed).await);
        deleted.map_err(|error| error.failure(&format!("delete Sandbox {:?}", doomed.name)))?;
        self.memories.of(batch.uid()).deleted.insert(doomed.uid.clone(), self.clock.now());
        Ok(())
    }
}

/// Sees every request to its end, and gives the failure of the first in order, so that the status does not waver.
async fn each(requests: impl Iterator<Item: Future<Output = Result<(), Failure>>>) -> Result<(), Failure> {
    stream::iter(requests).buffered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
}

/// What has gone or changed needs no delete, and the watch will say which.
fn unless_overtaken(deleted: Result<(), cluster::Error>) -> Result<(), cluster::Error> {
    match deleted {
        Err(cluster::Error { code: Some(404 | 409), .. }) => Ok(()),
        other => other,
    }
}
