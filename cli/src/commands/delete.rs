//! `delete`. The object goes only once its sandbox is gone at Lizard, so the bill has stopped when this returns.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use lizard_crds::Sandbox;

use super::selection::{MOST_AT_ONCE, concurrently, matching};
use crate::{
    args::Delete,
    cluster::Cluster,
    exit::Code,
    objects::{if_timed_out, qualified},
    output,
};

pub async fn delete(cluster: &Cluster, flags: &Delete) -> Result<Code> {
    let are_named = !flags.names.is_empty();
    let names = if are_named {
        flags.names.clone()
    } else {
        matching(cluster, flags.selector.as_deref().unwrap_or_default()).await?
    };
    concurrently(&names, MOST_AT_ONCE, async |name| {
        let Some(sandbox) = cluster.find_sandbox(name).await? else {
            ensure!(
                flags.ignore_not_found || !are_named,
                "there is no Sandbox {name} in the namespace {}",
                cluster.namespace
            );
            return Ok(());
        };
        cluster.delete::<Sandbox>(name, sandbox.uid()).await?;
        let text = format!("{} deleted", qualified(&sandbox));
        if flags.wait {
            let gone = cluster.until_gone(sandbox).await;
            gone.map_err(|error| if_timed_out(error, "The deletion stays in force, and ends as soon as it can."))?;
        }
        output::print(None, &(), &text).await
    })
    .await
}
