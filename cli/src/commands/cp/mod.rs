//! `cp`. A file travels as it is and a folder as a tar archive, in parts, since Lizard serves no file over 15 MiB.

mod unpack;

use std::{
    fs::{self, File, Permissions},
    io::{Read, Seek, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use lizard_guest::{PART_SIZE, Packed, ScratchFolder};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::{
    args::{Usage, hint, sandbox_name},
    cleanup::Cleanup,
    gateway::{Session, next_chunk},
    screen::{self, Progress},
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
        let remote = match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("/root{rest}"),
            _ if path.starts_with('/') => path.to_owned(),
            _ => format!("/root/{path}"),
        };
        Ok(Self { namespace, sandbox, remote, local: local.into(), is_upload })
    }

    pub async fn run(&self, session: &Session, cleanup: &Cleanup) -> Result<()> {
        let folder = ScratchFolder::random();
        cleanup.defer(format!("remove {folder} in the sandbox"), false, {
            let (session, folder) = (session.clone(), folder.clone());
            async move { if session.has_ended() { Ok(()) } else { session.run(folder.remove()).await } }
        });
        if self.is_upload { self.upload(session, &folder).await } else { self.download(session, &folder).await }
    }

    async fn upload(&self, session: &Session, folder: &ScratchFolder) -> Result<()> {
        let (local, cannot) = (self.local.clone(), || format!("cannot read {}", self.local.display()));
        let progress = Progress::start(&format!("Copying {} to {}:{}", local.display(), self.sandbox, self.remote));
        let metadata = fs::metadata(&local).with_context(cannot)?;
        ensure!(metadata.is_dir() || metadata.is_file(), "{} is neither a file nor a folder", local.display());
        let is_folder = metadata.is_dir();
        let content = spawn_blocking(move || if is_folder { archive(&local) } else { Ok(File::open(local)?) });
        let content = content.await?.with_context(cannot)?;

        let (total, mut done) = (content.metadata()?.len(), 0);
        for number in 0.. {
            progress.count(done, total);
            let mut part = Vec::new();
            let length = (&content).take(PART_SIZE).read_to_end(&mut part).with_context(cannot)? as u64;
            let body = json!({"path": folder.upload_path(number), "content": BASE64_STANDARD.encode(part), "encoding": "base64"});
            if length > 0 {
                session.call(Method::POST, "files", Some(&body)).await?;
            }
            done += length;
            if length < PART_SIZE {
                break;
            }
        }
        progress.count(done, total);
        let name = last_name(self.local.to_str().context("the local path is not UTF-8")?);
        let mode = if is_folder { None } else { Some(metadata.permissions().mode() & 0o777) };
        session.run(folder.place(done.div_ceil(PART_SIZE), &self.remote, name, mode)).await
    }

    async fn download(&self, session: &Session, folder: &ScratchFolder) -> Result<()> {
        let progress =
            Progress::start(&format!("Copying {}:{} to {}", self.sandbox, self.remote, self.local.display()));
        let Packed { size: total, mode } = session.run(folder.pack(&self.remote)).await?;

        // The name comes from what the user typed, and never from the sandbox.
        let is_inside = self.local.is_dir() || self.local.as_os_str().as_encoded_bytes().ends_with(b"/");
        let target = if is_inside { self.local.join(last_name(&self.remote)) } else { self.local.clone() };
        let cannot = || format!("cannot write {}", target.display());
        let beside = if is_inside { &self.local } else { target.parent().unwrap_or(&target) };
        let beside = if beside.as_os_str().is_empty() { Path::new(".") } else { beside };
        fs::create_dir_all(beside).with_context(cannot)?;
        // Beside the target, so that it is on the same disk, and a copy that fails leaves the target as it was.
        let mut content =
            tempfile::Builder::new().prefix(".kubectl-lizard-").tempfile_in(beside).with_context(cannot)?;

        let mut done = 0;
        for number in 0..total.div_ceil(PART_SIZE) {
            progress.count(done, total);
            session.run(folder.cut(number)).await?;
            let request = session.request(Method::GET, &format!("files?path={}", folder.download_path()));
            let (mut part, end) = (session.send(request, None).await?.into_body(), total.min(done + PART_SIZE));
            while done <= end
                && let Some(chunk) = next_chunk(&mut part).await?
            {
                content.write_all(&chunk).with_context(cannot)?;
                done += chunk.len() as u64;
                progress.count(done, total);
            }
            ensure!(done == end, "{} changed its size while it was copied, or the sandbox's disk is full", self.remote);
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
                ensure!(
                    !(is_inside && target.is_symlink()),
                    "{} is a link: remove it, or name another folder",
                    target.display()
                );
                let (archive, root) = (content.into_file(), target.clone());
                let skipped = spawn_blocking(move || unpack::unpack(archive, &root)).await?.with_context(cannot)?;
                skipped.iter().for_each(|warning| screen::warn(warning));
            }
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

fn archive(folder: &Path) -> Result<File> {
    let mut builder = tar::Builder::new(tempfile::tempfile()?);
    builder.follow_symlinks(false);
    // Busybox cannot unpack sparse files.
    builder.sparse(false);
    builder.append_dir_all(".", folder.canonicalize()?)?;
    let mut file = builder.into_inner()?;
    file.rewind()?;
    Ok(file)
}
