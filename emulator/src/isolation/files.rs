//! A guest's files, by absolute path. No path and no link leads out of the guest.
//!
//! Looking is done from outside, with the kernel keeping each path under the guest's root. Reading and changing are
//! left to the guest's own tools, which have root's rights there even when the emulator is an ordinary user.

use std::fs::{File, Metadata};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Dir, Mode, OFlags, ResolveFlags, openat, openat2, readlinkat};
use rustix::io::Errno;
use tokio::io::AsyncWriteExt;

use super::SYSTEM_PATH;
use super::command::{Spawned, Wiring};
use super::{Boot, Command, Error, Result, complaint};

/// Reached only by a path that blocks, such as a named pipe.
const PATIENCE: Duration = Duration::from_secs(50);

/// A file, directory or link.
pub struct Entry {
    pub path: String,
    pub metadata: Metadata,
    pub link_target: Option<String>,
}

impl Entry {
    fn of(handle: OwnedFd, path: String) -> Result<Self> {
        let link_target = readlinkat(&handle, "", Vec::new()).ok().map(|target| target.to_string_lossy().into());
        Ok(Self { path, metadata: File::from(handle).metadata()?, link_target })
    }
}

impl Boot {
    pub(super) fn open(&self, path: &str, flags: OFlags) -> Result<OwnedFd> {
        loop {
            return match openat2(&self.root, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::IN_ROOT) {
                // Something, anywhere on the host, was renamed while `..` was being followed.
                Err(Errno::AGAIN) => continue,
                Ok(handle) => Ok(handle),
                Err(Errno::NOENT) => Err(self.blame(Error::NotFound("File"))),
                Err(errno) => Err(self.blame(Error::Refused(format!("Cannot open {path:?}: {errno}")))),
            };
        }
    }

    /// Describes a link itself, not what it leads to.
    pub fn stat(&self, path: &str) -> Result<Entry> {
        Entry::of(self.open(path, OFlags::PATH | OFlags::NOFOLLOW)?, path.into())
    }

    /// In the order of their names.
    pub fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let directory = self.open(path, OFlags::DIRECTORY)?;
        let mut entries = Vec::new();
        for entry in Dir::read_from(&directory)? {
            let entry = entry?;
            let (name, flags) = (entry.file_name(), OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC);
            // The guest may have removed it since.
            if ![c".", c".."].contains(&name)
                && let Ok(handle) = openat(&directory, name, flags, Mode::empty())
            {
                entries.push(Entry::of(handle, format!("{}/{}", path.trim_end_matches('/'), name.to_string_lossy()))?);
            }
        }
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// Reads up to `limit` bytes.
    pub async fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>> {
        if !self.follow(path)?.is_file() {
            return Err(Error::Refused(format!("{path:?} is not a regular file")));
        }
        let read = self.script(r#"exec head -c "$1" "$2""#, &[&limit.to_string(), path], &[]).await;
        // It may have gone in between.
        read.or_else(|error| self.follow(path).and(Err(error)))
    }

    pub async fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        self.script(r#"mkdir -p "$1" && exec cat >"$2""#, &[parent(path), path], content).await.map(drop)
    }

    pub async fn remove(&self, path: &str) -> Result<()> {
        self.stat(path)?;
        self.script(r#"exec rm -rf "$1""#, &[path], &[]).await.map(drop)
    }

    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.stat(from)?;
        // `mv` would put it inside.
        if self.follow(to).is_ok_and(|target| target.is_dir()) {
            return Err(Error::Refused(format!("{to:?} is a directory: give the whole new path")));
        }
        self.script(r#"mkdir -p "$1" && exec mv -f "$2" "$3""#, &[parent(to), from, to], &[]).await.map(drop)
    }

    fn follow(&self, path: &str) -> Result<Metadata> {
        Ok(File::from(self.open(path, OFlags::PATH)?).metadata()?)
    }

    async fn script(&self, script: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let argv = ["/bin/sh", "-c", script, "sh"].iter().chain(arguments).map(|word| (*word).into()).collect();
        let envs = [("PATH".into(), SYSTEM_PATH.into())].into();
        let command = Command { argv, envs, directory: "/".into(), ..Command::default() };
        let Spawned { pid, child } = self.spawn(&command, Wiring::Pipes(Stdio::piped()))?;
        let mut child = child.map_err(|error| self.blame(Error::Refused(format!("Cannot run /bin/sh: {error}"))))?;
        let stdin = child.stdin.take();
        let feed = async move {
            // If the script stops reading, its own complaint says why.
            stdin?.write_all(input).await.ok()
        };
        match tokio::time::timeout(PATIENCE, async { tokio::join!(feed, child.wait_with_output()).1 }).await {
            Ok(Ok(output)) if output.status.success() => Ok(output.stdout),
            Ok(Ok(output)) => Err(self.blame(Error::Refused(complaint(&output.stderr)))),
            Ok(Err(error)) => Err(error.into()),
            Err(_) => {
                self.kill_session(pid);
                Err(Error::Refused(format!("The file did not answer in {PATIENCE:?}")))
            }
        }
    }
}

fn parent(path: &str) -> &str {
    Path::new(path).parent().and_then(Path::to_str).unwrap_or("/")
}
