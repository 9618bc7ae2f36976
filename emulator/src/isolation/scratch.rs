//! The one directory in which the emulator keeps files, and which goes however the emulator ends.
//!
//! Destructors do not run on SIGKILL. So a shell reads a pipe that only we hold open: each line names a folder to
//! remove, and the end of the pipe means all of them.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::SYSTEM_PATH;

/// A guest may have taken our own rights away, and a process that is still dying can write one more file.
const JANITOR: &str = r#"
trap '' HUP INT TERM
remove() { rm -rf -- "$1" || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }; }
while read -r name; do remove "$1/$name"; done
for _ in 1 2 3 4 5; do remove "$1" && break; sleep 1; done
"#;

type Janitor = Arc<Mutex<Child>>;

pub struct Scratch {
    path: PathBuf,
    janitor: Janitor,
    folders_made: AtomicU64,
}

/// A directory that is removed soon after this is dropped.
pub struct Folder {
    path: PathBuf,
    name: u64,
    janitor: Janitor,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let private = std::fs::Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix("lizard-emulator-").permissions(private).tempdir()?;
        let path = directory.path().canonicalize()?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", JANITOR, "janitor"])
            .arg(&path)
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            // Out of the reach of whatever kills our own group.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let _ = directory.keep();
        Ok(Self { path, janitor: Arc::new(Mutex::new(janitor)), folders_made: AtomicU64::new(0) })
    }

    pub fn folder(&self) -> io::Result<Folder> {
        let name = self.folders_made.fetch_add(1, Ordering::Relaxed);
        let path = self.path.join(name.to_string());
        make_directory(&path, 0o755)?;
        Ok(Folder { path, name, janitor: self.janitor.clone() })
    }

    pub fn remove(&self) {
        // Waiting closes the pipe first.
        if let Err(error) = self.janitor.lock().wait() {
            tracing::warn!(%error, path = ?self.path, "files may be left behind");
        }
    }
}

/// With exactly this mode, whatever the umask.
pub fn make_directory(path: &Path, mode: u32) -> io::Result<()> {
    std::fs::create_dir(path)?;
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode))
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(pipe) = &mut self.janitor.lock().stdin
            && let Err(error) = pipe.write_all(format!("{}\n", self.name).as_bytes())
        {
            tracing::warn!(%error, path = ?self.path, "files may be left behind");
        }
    }
}
