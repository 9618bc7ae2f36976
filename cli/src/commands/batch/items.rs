//! The file of `--items`, from this machine into ConfigMaps that go with their batch.

use std::{
    fs::File,
    io::{Read, stdin},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use lizard_crds::{
    SandboxBatch,
    batch::{
        ItemsKey,
        items::{self, Names},
    },
    names::BATCH_LABEL,
    naming::{digest, shorten},
};

use crate::{
    cluster::{Cluster, status_of},
    objects::random_word,
    screen::Progress,
};

const LARGEST_FILE: usize = 100 << 20;
/// A ConfigMap holds 1 MiB.
const LARGEST_PART: usize = 900 << 10;
const TOO_LARGE: &str = "the items have over 100 MiB: split the file, or put their data into a snapshot";

/// The items as JSON Lines, in parts.
pub async fn read(path: &Path) -> Result<Vec<String>> {
    let owned = path.to_owned();
    // A pipe may block, and a signal is still to be heard.
    let parts = tokio::task::spawn_blocking(move || split(&bytes_of(&owned)?)).await?;
    parts.with_context(|| format!("cannot read --items {}", path.display()))
}

fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == Path::new("-") { Box::new(stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= LARGEST_FILE, TOO_LARGE);
    Ok(bytes)
}

fn split(bytes: &[u8]) -> Result<Vec<String>> {
    let rows = items::parse(bytes)?;
    Names::default().add_rows(&rows)?;
    // As JSON, each row of a CSV file repeats the header.
    ensure!(rows.iter().map(|row| row.json.len()).sum::<usize>() <= LARGEST_FILE, TOO_LARGE);
    let mut parts: Vec<String> = Vec::new();
    for row in rows {
        match parts.last_mut() {
            Some(part) if part.len() + row.json.len() < LARGEST_PART => part.extend(["\n", &row.json]),
            _ => parts.push(row.json),
        }
    }
    Ok(parts)
}

/// Where the parts are to be. The garbage collector may have yet to delete those of an earlier batch of this name.
pub fn keys(batch: &str, parts: &[String]) -> Vec<ItemsKey> {
    let word = random_word(6);
    let key = |(position, part): (usize, &String)| ItemsKey {
        name: format!("{}-items-{word}-{position}", shorten(batch, 63)),
        key: format!("{}.jsonl", digest(&[part], 16)),
    };
    parts.iter().enumerate().map(key).collect()
}

pub async fn upload(cluster: &Cluster, batch: &SandboxBatch, parts: &[String]) -> Result<()> {
    let progress = Progress::on_terminal("Uploading the items");
    let (mut sent, total) = (0, parts.iter().map(|part| part.len() as u64).sum());
    // The operator reads from the first on whenever one arrives, so the first comes last.
    for (ItemsKey { name, key }, part) in batch.spec.item_files().iter().zip(parts).rev() {
        let mut labels = batch.labels().clone();
        labels.insert(BATCH_LABEL.to_owned(), batch.name_any());
        let owner_references = batch.owner_ref(&()).map(|owner| vec![owner]);
        let config_map = ConfigMap {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                labels: Some(labels),
                owner_references,
                ..ObjectMeta::default()
            },
            data: Some([(key.clone(), part.clone())].into()),
            immutable: Some(true),
            ..ConfigMap::default()
        };
        match cluster.create(&config_map, false).await {
            // The name is random, so it is there from an earlier try.
            Err(error) if status_of(&error) != Some(409) => return Err(error.context("cannot upload the items")),
            _ => sent += part.len() as u64,
        }
        progress.count(sent, total);
    }
    Ok(())
}
