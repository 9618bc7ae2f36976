//! Making a tar archive of a local folder that may be in use.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Read, Seek, Write},
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
};

use anyhow::{Context, Result};
use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};
use tar::{Builder, EntryType, Header};
use walkdir::WalkDir;

pub struct Packed {
    pub content: File,
    /// One on each thing that was left out, or changed meanwhile.
    pub remarks: Vec<String>,
    /// Whether all that is still there could be read.
    pub is_complete: bool,
}

/// Why an entry is not in the archive as it is on the disk.
enum Flaw {
    /// It cannot be copied by its nature.
    Unfit(&'static str),
    Changed,
    Unreadable(io::Error),
    /// The archive itself cannot be written.
    Fatal(io::Error),
}

pub fn pack(folder: &Path) -> Result<Packed> {
    // A folder that cannot be listed at all is no partial copy.
    fs::read_dir(folder)?;
    let cannot = || {
        format!(
            "cannot write a temporary file in {}: set TMPDIR to a folder that has room",
            std::env::temp_dir().display()
        )
    };
    let content = tempfile::tempfile().with_context(cannot)?;
    let mut packed = Packed { content, remarks: Vec::new(), is_complete: true };
    add_folder(&mut packed, &folder.canonicalize()?, folder).with_context(cannot)?;
    packed.content.rewind()?;
    Ok(packed)
}

impl Packed {
    fn note(&mut self, path: &Path, flaw: Flaw) -> io::Result<()> {
        self.remarks.push(match flaw {
            Flaw::Unfit(what) => format!("left out {path:?}, which is {what}"),
            Flaw::Changed => format!("{path:?} changed while it was copied"),
            Flaw::Unreadable(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                format!("left out {path:?}, which vanished before it was read")
            }
            Flaw::Unreadable(error) => {
                self.is_complete = false;
                format!("cannot read {path:?}: {error}")
            }
            Flaw::Fatal(error) => return Err(error),
        });
        Ok(())
    }
}

/// Remarks name each entry below `shown_root`, which is the folder as the person wrote it.
fn add_folder(packed: &mut Packed, root: &Path, shown_root: &Path) -> io::Result<()> {
    let mut builder = Builder::new(packed.content.try_clone()?);
    for entry in WalkDir::new(root).sort_by_file_name() {
        let path = entry.as_ref().map_or_else(|error| error.path().unwrap_or(root), |entry| entry.path()).to_owned();
        let name = path.strip_prefix(root).unwrap_or(&path);
        let added = match entry {
            Ok(_) => add(&mut builder, &path, &Path::new(".").join(name)),
            Err(error) => Err(Flaw::Unreadable(error.into_io_error().unwrap_or_else(|| Errno::LOOP.into()))),
        };
        added.or_else(|flaw| packed.note(&shown_root.join(name), flaw))?;
    }
    builder.finish()
}

fn add(builder: &mut Builder<File>, path: &Path, name: &Path) -> Result<(), Flaw> {
    let metadata = fs::symlink_metadata(path).map_err(Flaw::Unreadable)?;
    let kind = metadata.file_type();
    let written = if kind.is_file() {
        return add_file(builder, path, name);
    } else if kind.is_symlink() {
        let target = fs::read_link(path).map_err(Flaw::Unreadable)?;
        builder.append_link(&mut header(EntryType::Symlink, &metadata), name, target)
    } else if kind.is_dir() {
        builder.append_data(&mut header(EntryType::Directory, &metadata), name, io::empty())
    } else if kind.is_fifo() {
        builder.append_data(&mut header(EntryType::Fifo, &metadata), name, io::empty())
    } else {
        return Err(Flaw::Unfit(if kind.is_socket() { "a socket" } else { "a device" }));
    };
    written.map_err(Flaw::Fatal)
}

/// The entry gets the length of what was read, so the archive stays whole however the file changes.
fn add_file(builder: &mut Builder<File>, path: &Path, name: &Path) -> Result<(), Flaw> {
    // Should it have become a FIFO or a link just now, that is neither waited on nor followed.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file =
        File::from(rustix::fs::open(path, flags, Mode::empty()).map_err(|errno| Flaw::Unreadable(errno.into()))?);
    let metadata = file.metadata().map_err(Flaw::Unreadable)?;
    let (mut header, start) = (header(EntryType::Regular, &metadata), builder.get_mut().stream_position());
    let mut entry = builder.append_writer(&mut header, name).map_err(Flaw::Fatal)?;
    let copied = copy(&file, &metadata, &mut entry);
    entry.finish().map_err(Flaw::Fatal)?;
    if matches!(copied, Err(Flaw::Unreadable(_))) {
        // Half a file must not replace a whole one.
        let archive = builder.get_mut();
        start
            .and_then(|start| archive.set_len(start).and(archive.seek(io::SeekFrom::Start(start))))
            .map_err(Flaw::Fatal)?;
    }
    copied
}

/// No more than the file had at first, since a log may grow as fast as it is read. One in /proc has no length.
pub fn as_it_was<'a>(file: &'a File, before: &Metadata) -> impl Read + use<'a> {
    file.take(if before.len() == 0 { u64::MAX } else { before.len() })
}

pub fn has_changed(file: &File, before: &Metadata) -> bool {
    let version = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
    file.metadata().is_ok_and(|now| version(&now) != version(before))
}

fn copy(file: &File, before: &Metadata, destination: &mut impl Write) -> Result<(), Flaw> {
    let mut source = as_it_was(file, before);
    let mut buffer = [0; 64 << 10];
    loop {
        match source.read(&mut buffer) {
            Ok(0) => break,
            Ok(length) => destination.write_all(&buffer[..length]).map_err(Flaw::Fatal)?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(Flaw::Unreadable(error)),
        }
    }
    if has_changed(file, before) { Err(Flaw::Changed) } else { Ok(()) }
}

fn header(kind: EntryType, metadata: &Metadata) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(metadata.mode() & 0o7777);
    header.set_mtime(metadata.mtime().try_into().unwrap_or_default());
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_grows_or_shrinks_gives_a_beginning_and_is_noticed() {
        for (later, expected) in [("abcdef", "abc"), ("a", "a")] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, "abc").unwrap();
            let (before, mut copied) = (fs::metadata(&file).unwrap(), Vec::new());
            fs::write(&file, later).unwrap();
            assert!(matches!(copy(file.as_file(), &before, &mut copied), Err(Flaw::Changed)), "{later}");
            assert_eq!(copied, expected.as_bytes());
        }
    }

    #[test]
    fn what_vanished_is_a_remark_and_what_is_unreadable_is_a_lack() {
        let folder = tempfile::tempdir().unwrap();
        let (mut packed, gone) = (pack(folder.path()).unwrap(), folder.path().join("gone"));
        let mut builder = Builder::new(tempfile::tempfile().unwrap());
        packed.note(&gone, add(&mut builder, &gone, Path::new("gone")).unwrap_err()).unwrap();
        assert!(packed.is_complete && packed.remarks[0].contains("vanished"), "{:?}", packed.remarks);

        // A folder opens, and then cannot be read as a file, not even by root.
        packed.note(&gone, add_file(&mut builder, folder.path(), Path::new("half")).unwrap_err()).unwrap();
        assert!(!packed.is_complete && packed.remarks[1].contains("cannot read"), "{:?}", packed.remarks);
        assert_eq!(builder.get_ref().metadata().unwrap().len(), 0);
    }
}
