//! A finished job's log and outputs, from its Secret or its store, for someone who may read neither.
//!
//! [`of`] asks the operator for them, and [`Downloader`] gets the bytes of each.

use std::{
    cell::OnceCell,
    io::{Seek, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use lizard_crds::{
    Output, Sandbox,
    handover::{self, Content, HandedFile},
};
use ring::digest::{self, SHA256};

use crate::{
    cleanup::Cleanup,
    cluster::{Cluster, Refused, cause},
    retry::{self, Broken},
    session,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// The log, which is named `output`, and then each output that was saved. Links work for 15 minutes.
pub async fn of(cluster: &Cluster, sandbox: &Sandbox, cleanup: &Cleanup) -> Result<Vec<HandedFile>> {
    let packed = session::handed_over(cluster, sandbox, true, cleanup).await?;
    handover::unpack(&packed).context("the operator's answer cannot be read: upgrade the operator or this plugin")
}

/// Gets the bytes of handed files, and checks them against what the operator saved. One serves any number at once.
#[derive(Default)]
pub struct Downloader(OnceCell<reqwest::Client>);

impl Downloader {
    /// All of a file, in memory. `saved.size` says beforehand how much that is.
    pub async fn read(&self, file: &HandedFile) -> Result<Vec<u8>> {
        retry::repeat(async || {
            let mut bytes = Vec::new();
            self.copy(file, &mut bytes).await.map(|()| bytes)
        })
        .await
    }

    /// Writes a file into `folder`, which is made if it is missing. It gets its name only once it is whole.
    pub async fn save(&self, file: &HandedFile, folder: &Path) -> Result<PathBuf> {
        ensure!(Output::is_name(&file.saved.name), "{:?} cannot be the name of a file", file.saved.name);
        let path = folder.join(file.saved.file_name());
        let cannot = || format!("cannot write {}", path.display());
        std::fs::create_dir_all(folder).with_context(cannot)?;
        let mut partial = tempfile::NamedTempFile::new_in(folder).with_context(cannot)?;
        self.fill(file, partial.as_file_mut()).await?;
        partial.persist(&path).with_context(cannot)?;
        Ok(path)
    }

    /// Makes a file the whole content of `target`.
    pub async fn fill(&self, file: &HandedFile, target: &mut std::fs::File) -> Result<()> {
        retry::repeat(async || {
            target.set_len(0)?;
            target.rewind()?;
            self.copy(file, target).await
        })
        .await
    }

    async fn copy(&self, HandedFile { saved, content }: &HandedFile, target: &mut impl Write) -> Result<()> {
        let (name, mut hash) = (&saved.name, digest::Context::new(&SHA256));
        let mut take = |bytes: &[u8]| {
            hash.update(bytes);
            target.write_all(bytes).with_context(|| format!("cannot write the output {name}"))
        };
        match content {
            Content::Bytes(bytes) => take(bytes)?,
            Content::Link(link) => {
                let url = saved.url.as_deref().unwrap_or(name);
                // The link is a credential, and only the innermost cause is sure not to have it.
                let broken = |error: reqwest::Error| {
                    let why = cause(&error.without_url());
                    Broken(format!("cannot download {url}: {why}. This machine has to reach the store's endpoint"))
                };
                let mut reply = self.http()?.get(link).send().await.map_err(broken)?;
                if !reply.status().is_success() {
                    let (status, answer) = (reply.status().as_u16(), reply.status());
                    let message =
                        format!("the store answers {answer} for {url}: it was deleted, or the keys may not read it");
                    bail!(Refused { status, message });
                }
                while let Some(chunk) = reply.chunk().await.map_err(broken)? {
                    take(&chunk)?;
                }
            }
        }
        let sha256: String = hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        ensure!(sha256 == saved.sha256, "the output {name} has been changed since it was saved: its SHA-256 differs");
        Ok(())
    }

    fn http(&self) -> Result<&reqwest::Client> {
        if let Some(client) = self.0.get() {
            return Ok(client);
        }
        let client =
            lizard_client::http_client().connect_timeout(CONNECT_TIMEOUT).read_timeout(LONGEST_SILENCE).build()?;
        Ok(self.0.get_or_init(|| client))
    }
}
