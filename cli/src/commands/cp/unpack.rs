//! Unpacking an archive that a sandbox made. Root there can put anything into it.
//!
//! No link is ever followed: each folder on the way to a name is checked to be a real one, and what has the name is
//! removed before it is made anew.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use tar::{Archive, EntryType};

/// Returns a remark on each entry that was left out. A folder that is already there keeps its mode.
pub fn unpack(archive: impl Read, root: &Path) -> Result<Vec<String>> {
    let is_root_new = !root.exists();
    fs::create_dir_all(root)?;
    let (mut skipped, mut new_folders) = (Vec::new(), Vec::new());
    for entry in Archive::new(archive).entries()? {
        let mut entry = entry?;
        let (name, link) = (entry.path()?.into_owned(), entry.link_name()?.unwrap_or_default().into_owned());
        let (kind, mode) = (entry.header().entry_type(), entry.header().mode()? & 0o777);
        let Some(path) = inside(root, &name)? else {
            new_folders.extend((is_root_new && kind.is_dir()).then(|| (root.to_owned(), mode)));
            continue;
        };
        let mut make = || match kind {
            EntryType::Directory if fs::symlink_metadata(&path).is_ok() => ensure_folder(&path),
            EntryType::Directory => {
                ensure_folder(&path)?;
                new_folders.push((path.clone(), mode));
                // Its owner has to be able to fill it.
                Ok(fs::set_permissions(&path, Permissions::from_mode(mode | 0o700))?)
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = File::create_new(vacated(&path)?)?;
                file.set_permissions(Permissions::from_mode(mode))?;
                ensure!(io::copy(&mut entry, &mut file)? == entry.size(), "the archive ends too soon");
                let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
                Ok(modified.map_or(Ok(()), |time| file.set_modified(time))?)
            }
            EntryType::Link => {
                let original = inside(root, &link)?
                    .filter(|path| fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file()));
                match original {
                    Some(original) => fs::hard_link(original, vacated(&path)?)?,
                    None => skipped.push(format!("left out {name:?}, a hard link to {link:?}, which is no file")),
                }
                Ok(())
            }
            EntryType::Symlink if stays_inside(&name, &link) => Ok(symlink(&link, vacated(&path)?)?),
            EntryType::Symlink => {
                skipped.push(format!("left out {name:?}, a link to {link:?}, which may lead out of the folder"));
                Ok(())
            }
            _ => {
                skipped.push(format!("left out {name:?}, which is a FIFO or a device"));
                anyhow::Ok(())
            }
        };
        make().with_context(|| format!("at {name:?}"))?;
    }
    for (folder, mode) in new_folders.into_iter().rev() {
        fs::set_permissions(folder, Permissions::from_mode(mode))?;
    }
    Ok(skipped)
}

/// The path for a name, with the folders above it made. `None` for the root itself.
fn inside(root: &Path, name: &Path) -> Result<Option<PathBuf>> {
    let mut path: Option<PathBuf> = None;
    for component in name.components().filter(|part| *part != Component::CurDir) {
        let Component::Normal(part) = component else {
            bail!("the sandbox sent the name {name:?}, which leads outside")
        };
        path.as_deref().map(ensure_folder).transpose()?;
        path = Some(path.as_deref().unwrap_or(root).join(part));
    }
    Ok(path)
}

fn ensure_folder(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => Ok(()),
        Ok(_) => bail!("{path:?} is a link or a file, where the sandbox has a folder"),
        Err(_) => Ok(fs::create_dir(path)?),
    }
}

fn vacated(path: &Path) -> io::Result<&Path> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(path),
    }
}

/// `..` counts only at the beginning: after a name it would start from wherever that name leads.
fn stays_inside(name: &Path, link: &Path) -> bool {
    let parts = |path| Path::components(path).filter(|part| *part != Component::CurDir);
    let ups = parts(link).take_while(|part| *part == Component::ParentDir).count();
    ups < parts(name).count() && parts(link).skip(ups).all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use tar::{Builder, EntryType::*, Header};

    use super::*;

    /// The names go into the headers as they are, which the builder's own methods would refuse.
    fn archive(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
        let mut builder = Builder::new(Vec::new());
        for (kind, name, link) in entries {
            let (mut header, content) = (Header::new_gnu(), if *kind == Regular { "new" } else { "" });
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(*kind);
            header.set_mode(0o4755);
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn no_name_and_no_link_writes_outside_the_target() {
        let home = tempfile::tempdir().unwrap();
        let (root, precious) = (home.path().join("target"), home.path().join("precious"));
        fs::write(&precious, "old").unwrap();
        for (entries, expected) in [
            (&[(Regular, "../precious", "")][..], None),
            (&[(Regular, "a/../../precious", "")], None),
            (&[(Regular, precious.to_str().unwrap(), "")], None),
            (&[(Link, "a", "../precious")], None),
            (&[(Link, "a", "folder-link/precious")], None),
            (&[(Regular, "folder-link/precious", "")], None),
            (&[(Directory, "folder-link", "")], None),
            (&[(Symlink, "a", "."), (Regular, "a/b", "")], None),
            (&[(Regular, "file-link", "")], Some(0)),
            (&[(Symlink, "a", ".."), (Regular, "a/precious", "")], Some(1)),
            (&[(Symlink, "a", "."), (Symlink, "b", "a/../precious"), (Symlink, "c", "/"), (Fifo, "d", "")], Some(3)),
            (&[(Regular, "./a", ""), (Symlink, "./b/c", "../a"), (Link, "d", "./a")], Some(0)),
        ] {
            let _ = fs::remove_dir_all(&root);
            fs::create_dir(&root).unwrap();
            symlink("..", root.join("folder-link")).unwrap();
            symlink("../precious", root.join("file-link")).unwrap();
            assert_eq!(unpack(&archive(entries)[..], &root).ok().map(|skipped| skipped.len()), expected, "{entries:?}");
            assert_eq!(fs::read_to_string(&precious).unwrap(), "old", "{entries:?}");
            assert_eq!(fs::read_dir(&home).unwrap().count(), 2, "{entries:?}");
        }
        assert_eq!(fs::read_to_string(root.join("b/c")).unwrap(), "new");
        assert_eq!(fs::metadata(root.join("d")).unwrap().permissions().mode() & 0o7777, 0o755);
    }
}
