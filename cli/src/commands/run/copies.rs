//! Copying the files of `--file` that do not fit into the Sandbox's spec.

use anyhow::{Result, ensure};

use crate::{args::LocalFile, cleanup::Cleanup, commands::cp::upload, gateway::Session, guest::Scratch};

pub async fn copy_files(session: &Session, copies: &[LocalFile], cleanup: &Cleanup) -> Result<()> {
    for LocalFile { local, remote } in copies {
        let label = format!("Copying {} to {remote}", local.display());
        // A folder's content goes to the path, whether or not that exists.
        let name = if local.is_dir() { None } else { local.file_name().and_then(|name| name.to_str()) };
        let copied = upload(&Scratch::new(session, cleanup), local, remote, name.unwrap_or_default(), &label).await?;
        ensure!(copied.is_complete, "not all of --file {} could be read, as the warnings above say", local.display());
    }
    Ok(())
}
