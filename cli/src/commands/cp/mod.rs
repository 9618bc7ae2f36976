//! `cp`. A file travels as it is and a folder as a tar archive, in parts, since Lizard serves no file over 15 MiB.
//!
//! What cannot be copied by its nature, or has vanished, gets a warning. What is there and cannot be read fails the copy,
//! once the rest has been copied.

mod download;
mod outcome;
mod pack;
mod unpack;
mod upload;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lizard_guest::Placed;

pub use self::upload::upload;
use crate::{
    args::{Usage, hint, remote_path, sandbox_name},
    cleanup::Cleanup,
    gateway::Session,
    guest::Scratch,
    screen,
};

pub struct Transfer {
    pub namespace: Option<String>,
    pub sandbox: String,
    remote: String,
    local: PathBuf,
    is_upload: bool,
}

impl Transfer {
    pub fn parse(source: &str, destination: &str, usual_namespace: Option<&str>) -> Result<Self> {
        let ((namespace, sandbox, path), local, is_upload) = match (remote(source), remote(destination)) {
            (None, Some(remote)) => (remote, source, true),
            (Some(remote), None) => (remote, destination, false),
            _ => bail!(Usage(
                "write one side as NAME:PATH, with a Sandbox's name, and the other as a local path, such as ./a:b if it \
                 has a colon"
                    .to_owned()
            )),
        };
        ensure!(!local.is_empty(), Usage("the local path is empty: write . for this folder".to_owned()));
        if local == "-" {
            let exec = hint(&format!("exec {sandbox}"), namespace.as_deref().or(usual_namespace));
            let stream = if is_upload { "-i -- dd of=PATH" } else { "-- cat PATH" };
            bail!(Usage(format!("cp does not stream: use `{exec} {stream}`, or write ./- for a file of that name")));
        }
        if is_upload {
            fs::metadata(local).with_context(|| format!("cannot read {local}"))?;
        }
        Ok(Self { namespace, sandbox, remote: remote_path(path), local: local.into(), is_upload })
    }

    /// Copies, and says where to, since that depends on what was there.
    pub async fn run(&self, session: &Session, cleanup: &Cleanup) -> Result<()> {
        let scratch = Scratch::new(session, cleanup);
        let (local, remote) = (self.local.display().to_string(), format!("{}:{}", self.sandbox, self.remote));
        let (source, destination, name) = if self.is_upload {
            (&local, &remote, last_name(&local))
        } else {
            (&remote, &local, last_name(&self.remote))
        };
        let label = format!("Copying {source} to {destination}");
        let copied = if self.is_upload {
            upload(&scratch, &self.local, &self.remote, name, &label).await?
        } else {
            download::download(&scratch, &self.remote, &self.local, name, &label).await?
        };

        let is_nested = copied.placed == Placed::Inside && !name.is_empty();
        let place =
            if is_nested { format!("{}/{name}", destination.trim_end_matches('/')) } else { destination.clone() };
        ensure!(copied.is_complete, "the copy at {place} lacks what could not be read, which the warnings above name");
        screen::note(&format!("Copied {source} to {place}"));
        if is_nested && copied.is_folder && !destination.ends_with(['/', '.']) {
            let source = source.trim_end_matches('/');
            screen::note(&format!(
                "{destination} was already there. To copy into it what is in {source}, write {source}/."
            ));
        }
        Ok(())
    }
}

/// The parts of `[NAMESPACE/]NAME:PATH`. What cannot be that is a local path, as `./a:b` is.
fn remote(text: &str) -> Option<(Option<String>, String, &str)> {
    let (place, path) = text.split_once(':').filter(|(place, _)| !place.starts_with(['.', '/']))?;
    let (namespace, name) = place.split_once('/').map_or((None, place), |(namespace, name)| (Some(namespace), name));
    Some((namespace.map(sandbox_name).transpose().ok()?, sandbox_name(name).ok()?, path))
}

/// Empty for a path such as `/` or `src/.`, whose content is copied without a folder around it.
fn last_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().filter(|name| !matches!(*name, "." | "..")).unwrap_or_default()
}
