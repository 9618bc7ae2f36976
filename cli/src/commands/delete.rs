//! `delete`. The object goes only once its sandbox is gone at Lizard, so the bill has stopped when this returns.

use anyhow::{Result, bail};
use kube::ResourceExt;
use lizard_crds::SandboxBatch;

use super::selection::{MOST_AT_ONCE, concurrently, matching};
use crate::{
    args::{BATCH_PREFIX, Delete},
    batches::Named,
    cluster::Cluster,
    exit::Code,
    objects::{Reported, if_timed_out, qualified},
    output,
};

pub async fn delete(cluster: &Cluster, flags: &Delete) -> Result<Code> {
    if !flags.names.is_empty() {
        return concurrently(&flags.names, MOST_AT_ONCE, async |name| delete_named(cluster, flags, name).await).await;
    }
    // Batches go first, since one would make its Sandboxes again.
    let selector = flags.selector.as_deref().unwrap_or_default();
    let batches: Vec<_> = cluster.batches(selector, false).await?.iter().map(ResourceExt::name_any).collect();
    let delete_batch = async |name: &str| remove(cluster, flags, cluster.find::<SandboxBatch>(name).await?).await;
    let code = concurrently(&batches, MOST_AT_ONCE, delete_batch).await?;
    if !batches.is_empty() && cluster.select(selector, false).await?.is_empty() {
        return Ok(code);
    }
    let delete_sandbox = async |name: &str| remove(cluster, flags, cluster.find_sandbox(name).await?).await;
    Ok(code.max(concurrently(&matching(cluster, selector).await?, MOST_AT_ONCE, delete_sandbox).await?))
}

async fn delete_named(cluster: &Cluster, flags: &Delete, text: &str) -> Result<()> {
    let missing = match text.strip_prefix(BATCH_PREFIX) {
        Some(name) => match cluster.find::<SandboxBatch>(name).await? {
            None => format!("SandboxBatch {name}"),
            found => return remove(cluster, flags, found).await,
        },
        None => match cluster.resolve(text).await? {
            Named::Batch(batch) => return remove(cluster, flags, Some(*batch)).await,
            Named::Sandbox(name) => match cluster.find_sandbox(&name).await? {
                None => format!("Sandbox {name}"),
                found => return remove(cluster, flags, found).await,
            },
        },
    };
    if !flags.ignore_not_found {
        bail!("there is no {missing} in the namespace {}", cluster.namespace);
    }
    Ok(())
}

/// Does nothing for one that has gone already.
async fn remove<K: Reported>(cluster: &Cluster, flags: &Delete, object: Option<K>) -> Result<()> {
    let Some(object) = object else { return Ok(()) };
    cluster.delete::<K>(&object.name_any(), object.uid()).await?;
    let text = format!("{} deleted", qualified(&object));
    if flags.wait {
        let gone = cluster.until_gone(object).await;
        gone.map_err(|error| if_timed_out(error, "The deletion stays in force, and ends as soon as it can."))?;
    }
    output::print(None, &(), &text).await
}
