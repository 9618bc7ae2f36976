//! `logs` of a batch: those of its Sandboxes, or that of one item from the store.

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use lizard_crds::{SandboxBatch, names::OUTPUT_KEY};

use super::printer::Printer;
use crate::{args::Logs, cleanup::Cleanup, cluster::Cluster, objects::Reported, results::Downloader, screen};

/// The names of the Sandboxes to read. There are none if the log that was asked for has been printed from the store.
pub async fn sandboxes(
    cluster: &Cluster,
    batch: &SandboxBatch,
    flags: &Logs,
    cleanup: &Cleanup,
) -> Result<Vec<String>> {
    if let Some((index, total)) = flags.index.zip(batch.checkpoint().map(|checkpoint| checkpoint.total)) {
        ensure!(index < total, "{} has {total} items: give an index below that", batch.title());
    }
    let is_stored = |index| batch.checkpoint().is_some_and(|seen| seen.store.is_some() && seen.done.contains(index));
    if let Some(index) = flags.index.filter(|index| is_stored(*index)) {
        return print_stored(cluster, batch, index, flags, cleanup).await.map(|()| Vec::new());
    }
    let mut tries = cluster.tries_of(batch).await?;
    if let Some(index) = flags.index {
        let last = tries.iter().rfind(|(item, _)| item.index == index);
        let (_, sandbox) = last.with_context(|| format!("item {index} of {} has not started", batch.title()))?;
        return Ok(vec![sandbox.name_any()]);
    }
    if batch.checkpoint().is_some_and(|checkpoint| checkpoint.store.is_some()) {
        screen::note(&format!(
            "The log of an item that has ended is in the store: `{}` prints one",
            batch.hint("logs", "--index 0")
        ));
    }
    // One that waits has no log yet, and one that was lost has none left.
    tries.retain(|(_, sandbox)| {
        let status = sandbox.status.clone().unwrap_or_default();
        status.output_secret_name.is_some()
            || (status.completion_time.is_none() && (flags.follow || status.step.is_some()))
    });
    Ok(tries.iter().map(|(_, sandbox)| sandbox.name_any()).collect())
}

async fn print_stored(
    cluster: &Cluster,
    batch: &SandboxBatch,
    index: u32,
    flags: &Logs,
    cleanup: &Cleanup,
) -> Result<()> {
    let items = cluster.stored_items(batch, &[index], cleanup).await?;
    let log = items.iter().flat_map(|item| item.files()).find(|file| file.saved.name == OUTPUT_KEY);
    let log = log.with_context(|| {
        format!("the store has no log of item {index}: `{}` says how it ended", batch.hint("results", ""))
    })?;
    ensure!(
        log.saved.size <= 256 << 20,
        "the log has over 256 MiB: `{}` downloads it",
        batch.hint("results", "--dir out")
    );
    let mut printer =
        Printer::new(flags.tail.and_then(|lines| lines.try_into().ok()), flags.prefix.then(|| format!("[{index}] ")));
    printer.print(Downloader::default().read(&log).await?).await?;
    printer.finish().await
}
