//! `results`: a row for each item that has a result, and its files.
//!
//! Which items those are is what the batch has recorded. The rest comes from their Sandboxes, or else from the store.

mod folders;
mod rows;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use lizard_crds::{
    HasStatus, Reason, Sandbox, SandboxBatch,
    batch::{Checkpoint, HandedItem, ItemAttempt, ItemResult},
    handover::HandedFile,
    names::OUTPUT_KEY,
    outputs::file_name,
};

use self::{
    folders::Folders,
    rows::{Row, Writer},
};
use super::selection::MOST_AT_ONCE;
use crate::{
    args::Results,
    cleanup::Cleanup,
    cluster::Cluster,
    exit::{Code, FAILURE},
    objects::Reported,
    results::{self, Downloader},
    screen::{self, Progress},
};

/// An output of up to this many bytes goes into its item's row, if it is text.
const LARGEST_IN_A_ROW: i64 = 4 << 10;
/// Links last for 15 minutes, so only a few are asked for ahead of large downloads.
const LINKED_AT_ONCE: usize = 32;

/// An item that has a result, and the way to its files.
struct Item {
    index: u32,
    /// `None` if its Sandbox, or its record in the store, has been deleted.
    result: Option<ItemResult>,
    files: Files,
}

enum Files {
    Of(Box<Sandbox>),
    Linked(Vec<HandedFile>),
}

pub async fn results(cluster: &Cluster, flags: &Results, cleanup: &Cleanup) -> Result<Code> {
    let batch: SandboxBatch = cluster.get(&flags.name).await?;
    let checkpoint = batch.checkpoint();
    let checkpoint = checkpoint
        .with_context(|| format!("{} has not started: `{}` says why", batch.title(), batch.hint("status", "")))?;
    let mut tries: BTreeMap<u32, Vec<_>> = BTreeMap::new();
    if checkpoint.store.is_none() {
        for (item, sandbox) in cluster.tries_of(&batch).await? {
            tries.entry(item.index).or_default().push((item, sandbox));
        }
    }
    let template = checkpoint.template.as_ref().or(batch.spec.template.as_ref());
    let outputs = template.iter().flat_map(|template| &template.sandbox.outputs).map(|output| output.name.clone());
    let outputs: Vec<_> = outputs.collect();
    let mut writer = Writer::begin(flags.output, outputs.clone()).await?;
    let reader =
        Reader { cluster, cleanup, flags, checkpoint: &checkpoint, outputs, downloader: Downloader::default() };

    let (mut folders, mut code) = (flags.dir.clone().map(Folders::new), 0);
    let indexes: Vec<_> = checkpoint.done.iter().collect();
    let at_once = if flags.dir.is_some() { LINKED_AT_ONCE } else { HandedItem::MOST_AT_ONCE };
    for (number, page) in indexes.chunks(at_once).enumerate() {
        let progress = Progress::on_terminal("Fetching results");
        progress.count_items((number * at_once) as u64, indexes.len() as u64);
        let items: Vec<_> = match checkpoint.store {
            Some(_) => cluster.stored_items(&batch, page, cleanup).await?.into_iter().map(stored).collect(),
            None => page.iter().map(|index| kept(*index, tries.remove(index).unwrap_or_default())).collect(),
        };
        let fetches = items.iter().map(|item| {
            let name = item.result.as_ref().map(|result| result.item.name.as_str());
            reader.fetch(item, folders.as_mut().zip(name).map(|(folders, name)| folders.next(item.index, name)))
        });
        let (rows, fetched): (Vec<_>, Vec<_>) = stream::iter(fetches).buffered(MOST_AT_ONCE).unzip().await;
        drop(progress);
        for (row, error) in rows.iter().zip(fetched).filter_map(|(row, fetched)| Some((row, fetched.err()?))) {
            screen::error(&format!("item {}: {error:#}", row.index));
            code = FAILURE;
        }
        writer.write(rows).await?;
    }
    writer.finish().await?;
    if checkpoint.done.count() < checkpoint.total {
        screen::note(&format!("{} of {} items have a result", checkpoint.done.count(), checkpoint.total));
    }
    Ok(code)
}

fn stored(item: HandedItem) -> Item {
    Item { index: item.index, files: Files::Linked(item.files()), result: item.result }
}

/// From all the Sandboxes of an item. The one that has succeeded decides, or else the last.
fn kept(index: u32, tries: Vec<(ItemAttempt, Sandbox)>) -> Item {
    let decisive = tries
        .iter()
        .max_by_key(|(item, sandbox)| (item.round, sandbox.reason() == Some(Reason::Succeeded), item.attempt));
    let Some((item, last)) = decisive else { return Item { index, result: None, files: Files::Linked(Vec::new()) } };
    let of_round = tries.iter().filter(|(other, _)| other.round == item.round);
    let statuses = of_round.filter_map(|(_, sandbox)| sandbox.status.as_ref());
    let result = last.status.as_ref().and_then(|status| ItemResult::new(item.clone(), status, statuses));
    let has_files = last.status.as_ref().is_some_and(|status| status.output_secret_name.is_some());
    Item { index, result, files: if has_files { Files::Of(Box::new(last.clone())) } else { Files::Linked(Vec::new()) } }
}

struct Reader<'a> {
    cluster: &'a Cluster,
    cleanup: &'a Cleanup,
    flags: &'a Results,
    checkpoint: &'a Checkpoint,
    /// The names of those that the template declares.
    outputs: Vec<String>,
    downloader: Downloader,
}

impl Reader<'_> {
    /// An item has its row even if its files cannot be had.
    async fn fetch(&self, item: &Item, folder: Option<PathBuf>) -> (Row, Result<()>) {
        let mut row = Row::new(item.index, !self.checkpoint.failed.contains(item.index), item.result.as_ref());
        let fetched = self.fill(&mut row, item, folder).await;
        (row, fetched)
    }

    /// A score that an earlier run left in the folder must not pass for one of this run.
    fn remove_stale(&self, folder: &Path, files: &[HandedFile]) -> Result<()> {
        let possible = self.outputs.iter().flat_map(|name| [false, true].map(|is_archive| file_name(name, is_archive)));
        for name in possible.chain([OUTPUT_KEY.to_owned()]) {
            let path = folder.join(&name);
            if path.is_file() && !files.iter().any(|file| file.saved.file_name() == name) {
                std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
        }
        Ok(())
    }

    async fn fill(&self, row: &mut Row, item: &Item, folder: Option<PathBuf>) -> Result<()> {
        ensure!(
            item.result.is_some(),
            "all that is left of it is its phase: its Sandbox or its files have been deleted"
        );
        let wants_text = self.flags.output.is_some() && !row.not_shown.is_empty();
        if folder.is_none() && !wants_text {
            return Ok(());
        }
        let files = match &item.files {
            Files::Of(sandbox) => &results::of(self.cluster, sandbox, self.cleanup).await?,
            Files::Linked(files) => files,
        };
        if let Some(folder) = &folder {
            self.remove_stale(folder, files)?;
        }
        for file in files {
            if let Some(folder) = &folder {
                self.downloader.save(file, folder).await?;
            }
            let saved = &file.saved;
            let is_small = saved.size <= LARGEST_IN_A_ROW && saved.archive != Some(true) && saved.name != OUTPUT_KEY;
            if wants_text
                && is_small
                && let Ok(text) = String::from_utf8(self.downloader.read(file).await?)
                && !text.contains('\0')
            {
                row.not_shown.retain(|name| *name != saved.name);
                row.outputs.insert(saved.name.clone(), text);
            }
        }
        Ok(())
    }
}
