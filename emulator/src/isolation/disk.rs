//! Files that outlast a boot: a sandbox's root, its workspace, or a volume.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::SYSTEM_PATH;
use super::host::{Host, Toolset};
use super::scratch::Folder;
use super::{Result, blocking, complaint};

const COPY_ATTEMPTS: usize = 4;

/// What a disk held at one time. Nothing writes to it. Unset if the disk had never been used.
pub(super) type Frozen = Option<Arc<Folder>>;

#[derive(Default)]
pub struct Disk {
    /// What it holds until its first use.
    origin: Frozen,
    own: OnceCell<Arc<Folder>>,
}

impl Disk {
    pub(super) fn starting_from(origin: Frozen) -> Self {
        Self { origin, own: OnceCell::new() }
    }

    /// Its directory, which at first use is copied from its origin, or else filled by `format`.
    pub(super) async fn open(
        &self,
        toolset: &Arc<Toolset>,
        format: impl FnOnce(&Toolset, &Path) -> io::Result<()> + Send + 'static,
    ) -> Result<Arc<Folder>> {
        let (toolset, origin) = (toolset.clone(), self.origin.clone());
        let make = move || match origin {
            Some(origin) => copy(&toolset, &origin),
            None => {
                let folder = toolset.scratch.folder()?;
                format(&toolset, folder.path())?;
                Ok(Arc::new(folder))
            }
        };
        self.own.get_or_try_init(|| blocking(make)).await.cloned()
    }

    pub(super) async fn freeze(&self, host: &Host) -> Result<Frozen> {
        let Some(own) = self.own.get().cloned() else { return Ok(self.origin.clone()) };
        let toolset = host.toolset().await?.clone();
        blocking(move || copy(&toolset, &own).map(Some)).await
    }
}

fn copy(toolset: &Toolset, source: &Folder) -> Result<Arc<Folder>> {
    // `cp` gives up on a file that the guest replaces just as it is opened.
    (1..COPY_ATTEMPTS).find_map(|_| try_copy(toolset, source).ok()).map_or_else(|| try_copy(toolset, source), Ok)
}

fn try_copy(toolset: &Toolset, source: &Folder) -> Result<Arc<Folder>> {
    let target = toolset.scratch.folder()?;
    // As the root of a user namespace, which like the guest's can read a file of any mode.
    let output = Command::new(&toolset.bubblewrap)
        .args(["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "CAP_DAC_OVERRIDE", "--die-with-parent"])
        .args(["--ro-bind", "/", "/", "--bind"])
        .args([target.path(), target.path()])
        .args(["cp", "-a", "--"])
        .args([&source.path().join("."), target.path()])
        .env_clear()
        .env("PATH", SYSTEM_PATH)
        .stdin(Stdio::null())
        .output()?;
    // The guest runs on, and may remove a file that `cp` has already listed.
    let said = String::from_utf8_lossy(&output.stderr);
    let vanished = |line: &str| line.starts_with("cp: ") && line.ends_with("No such file or directory");
    if output.status.success() || (!said.is_empty() && said.lines().all(vanished)) {
        Ok(Arc::new(target))
    } else {
        Err(io::Error::other(format!("cannot copy a disk: {}", complaint(&output.stderr))).into())
    }
}
