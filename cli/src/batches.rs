//! Finding a SandboxBatch and its items, for the commands that also take a Sandbox.

use anyhow::Result;
use kube::{Api, ResourceExt, api::ListParams};
use lizard_crds::{
    Sandbox, SandboxBatch,
    batch::{HandedItem, Indexes, ItemAttempt},
    names::BATCH_LABEL,
};

use crate::{
    args::{BATCH_PREFIX, SANDBOX_PREFIX},
    cleanup::Cleanup,
    cluster::{Cluster, status_of},
    session,
};

/// What a name on the command line stands for.
pub enum Named {
    /// It need not exist.
    Sandbox(String),
    Batch(Box<SandboxBatch>),
}

/// A role or a cluster from before batches has none to show.
fn none_if_unknown<T: Default>(read: Result<T>) -> Result<T> {
    match read {
        Err(error) if matches!(status_of(&error), Some(403 | 404)) => Ok(T::default()),
        other => other,
    }
}

impl Cluster {
    /// A name without a kind is that of a batch only if no Sandbox has it.
    pub async fn resolve(&self, text: &str) -> Result<Named> {
        if let Some(name) = text.strip_prefix(BATCH_PREFIX) {
            return Ok(Named::Batch(Box::new(self.get(name).await?)));
        }
        if let Some(name) = text.strip_prefix(SANDBOX_PREFIX) {
            return Ok(Named::Sandbox(name.to_owned()));
        }
        let batch = match self.find_sandbox(text).await? {
            Some(_) => None,
            None => none_if_unknown(self.find(text).await)?,
        };
        Ok(batch.map_or_else(|| Named::Sandbox(text.to_owned()), |batch| Named::Batch(Box::new(batch))))
    }

    /// The batches that have these labels.
    pub async fn batches(&self, selector: &str, everywhere: bool) -> Result<Vec<SandboxBatch>> {
        let api: Api<SandboxBatch> = if everywhere { Api::all(self.kube.clone()) } else { self.api() };
        let params = ListParams::default().labels(selector);
        none_if_unknown(self.repeat(|| api.list(&params)).await.map(|list| list.items))
    }

    /// The Sandboxes of a batch, by index, round and attempt. Those of an earlier batch of its name are left out.
    pub async fn tries_of(&self, batch: &SandboxBatch) -> Result<Vec<(ItemAttempt, Sandbox)>> {
        let Some(checkpoint) = batch.checkpoint() else { return Ok(Vec::new()) };
        let (api, params) =
            (self.api::<Sandbox>(), ListParams::default().labels(&format!("{BATCH_LABEL}={}", batch.name_any())));
        let listed = self.repeat(|| api.list(&params)).await?.into_iter();
        let mut tries: Vec<_> =
            listed.filter_map(|sandbox| Some((ItemAttempt::of(&sandbox.metadata)?, sandbox))).collect();
        tries.retain(|(item, _)| item.run == checkpoint.run);
        tries.sort_by_key(|(item, _)| (item.index, item.round, item.attempt));
        Ok(tries)
    }

    /// What the batch's store has of these items, which the operator fetches. Links work for 15 minutes.
    pub async fn stored_items(
        &self,
        batch: &SandboxBatch,
        indexes: &[u32],
        cleanup: &Cleanup,
    ) -> Result<Vec<HandedItem>> {
        let mut items = Vec::new();
        // An answer has as many as fit.
        while items.len() < indexes.len() {
            let wanted: Indexes = indexes[items.len()..].iter().copied().take(HandedItem::MOST_AT_ONCE).collect();
            let answer = session::handed_over_items(self, batch, wanted, cleanup).await?;
            let page: Vec<HandedItem> = serde_json::from_slice(&answer).unwrap_or_default();
            anyhow::ensure!(
                !page.is_empty(),
                "the operator's answer cannot be read: upgrade the operator or this plugin"
            );
            items.extend(page);
        }
        Ok(items)
    }
}
