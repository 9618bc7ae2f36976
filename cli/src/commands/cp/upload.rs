//! Copying into a sandbox.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use lizard_guest::PART_SIZE;
use tokio::task::spawn_blocking;

use super::{
    outcome::Copied,
    pack::{as_it_was, has_changed, pack},
};
use crate::{
    guest::Scratch,
    screen::{self, Progress},
};

/// Puts `local` at `remote`, or at `name` inside it if that is a folder.
pub async fn upload(scratch: &Scratch<'_>, local: &Path, remote: &str, name: &str, label: &str) -> Result<Copied> {
    let (Scratch { session, folder, .. }, progress) = (scratch, Progress::start(label));
    let cannot = || format!("cannot read {}", local.display());
    let metadata = fs::metadata(local).with_context(cannot)?;
    ensure!(metadata.is_dir() || metadata.is_file(), "{} is neither a file nor a folder", local.display());
    let (content, mode, is_complete) = if metadata.is_dir() {
        let source = local.to_owned();
        let packed = spawn_blocking(move || pack(&source)).await?.with_context(cannot)?;
        packed.remarks.iter().for_each(|remark| screen::warn(remark));
        (packed.content, None, packed.is_complete)
    } else {
        (File::open(local).with_context(cannot)?, Some(metadata.mode() & 0o777), true)
    };

    ensure!(session.run(folder.prepare()).await?, "nothing can be written in the sandbox's /var/tmp: make room there");
    let before = content.metadata()?;
    let (mut unread, mut size) = (as_it_was(&content, &before), 0);
    for number in 0.. {
        progress.count(size, before.len());
        let mut part = Vec::new();
        let length = unread.by_ref().take(PART_SIZE).read_to_end(&mut part).with_context(cannot)? as u64;
        if length > 0 {
            let written = session.write_file(&folder.upload_path(number), &part).await;
            written.with_context(|| format!("nothing was copied to {remote}"))?;
        }
        size += length;
        if length < PART_SIZE {
            break;
        }
    }
    progress.count(size, before.len());
    if has_changed(&content, &before) {
        screen::warn(&format!("{local:?} changed while it was copied"));
    }
    let placed = scratch.run_detached(folder.place(size, remote, name, mode)).await;
    let (placed, _) = placed.with_context(|| format!("the copy at {remote} may be incomplete"))?;
    Ok(Copied { placed, is_folder: mode.is_none(), is_complete })
}
