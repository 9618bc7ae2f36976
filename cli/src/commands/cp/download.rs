//! Copying out of a sandbox.

use std::{
    fs::{self, File, Permissions},
    io::{Seek, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use lizard_guest::{PART_SIZE, Packed, Placed};
use tokio::task::spawn_blocking;

use super::{outcome::Copied, unpack::unpack};
use crate::{
    guest::Scratch,
    screen::{self, Progress},
};

/// Puts `remote` at `local`, or at `name` inside it if that is a folder. The name is never the sandbox's to choose.
pub async fn download(scratch: &Scratch<'_>, remote: &str, local: &Path, name: &str, label: &str) -> Result<Copied> {
    let progress = Progress::start(label);
    let (Packed { size, mode, is_complete }, remarks) = scratch.run_detached(scratch.folder.pack(remote)).await?;
    remarks.lines().for_each(|remark| screen::warn(&format!("in the sandbox: {remark}")));

    let is_inside = local.is_dir() || local.as_os_str().as_encoded_bytes().ends_with(b"/");
    let target = if is_inside { local.join(name) } else { local.to_owned() };
    let cannot = || format!("cannot write {}", target.display());
    let beside = if is_inside { local } else { target.parent().unwrap_or(&target) };
    let beside = if beside.as_os_str().is_empty() { Path::new(".") } else { beside };
    fs::create_dir_all(beside).with_context(cannot)?;
    // Beside the target, so that it is on the same disk, and a copy that fails leaves the target as it was.
    let mut content = tempfile::Builder::new().prefix(".kubectl-lizard-").tempfile_in(beside).with_context(cannot)?;

    for number in 0..size.div_ceil(PART_SIZE) {
        progress.count(number * PART_SIZE, size);
        let part = fetch(scratch, number, PART_SIZE.min(size - number * PART_SIZE)).await;
        content
            .write_all(&part.with_context(|| format!("nothing was copied to {}", target.display()))?)
            .with_context(cannot)?;
    }
    drop(progress);

    content.rewind()?;
    match mode {
        // Such as /dev/stdout, which must not be replaced.
        Some(_) if !is_inside && fs::symlink_metadata(&target).is_ok_and(|metadata| !metadata.is_file()) => {
            std::io::copy(&mut content, &mut File::create(&target).with_context(cannot)?).with_context(cannot)?;
        }
        Some(mode) => {
            content.as_file().set_permissions(Permissions::from_mode(mode & 0o777))?;
            content.persist(&target).map_err(|failure| failure.error).with_context(cannot)?;
        }
        None => {
            // An earlier copy may have made that link.
            ensure!(!(is_inside && target.is_symlink()), "{} is a link: name another folder", target.display());
            let (archive, root) = (content.into_file(), target.clone());
            let skipped = spawn_blocking(move || unpack(archive, &root)).await?.with_context(cannot)?;
            skipped.iter().for_each(|warning| screen::warn(warning));
        }
    }
    Ok(Copied { placed: if is_inside { Placed::Inside } else { Placed::At }, is_folder: mode.is_none(), is_complete })
}

async fn fetch(Scratch { session, folder, .. }: &Scratch<'_>, number: u64, length: u64) -> Result<Vec<u8>> {
    session.run(folder.cut(number)).await?;
    let part = session.read_file(&folder.download_path(number)).await?;
    ensure!(part.len() as u64 == length, "a part came with {} bytes in place of {length}", part.len());
    Ok(part)
}
