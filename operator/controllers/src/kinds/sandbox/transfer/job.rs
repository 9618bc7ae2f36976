//! What one transfer is to save, and which of it can be.

use jiff::Timestamp;
use lizard_crds::{Output, OutputStore, SavedOutput, names::OUTPUT_KEY, outputs::file_name};
use lizard_guest::{Collected, Collection, Guest, OUTPUT_PART, WorkStep};

/// S3 takes 10,000 parts.
const MOST_GIB_IN_STORE: u64 = (10_000 * OUTPUT_PART as u64) >> 30;

#[derive(Clone, Debug)]
pub struct Job {
    pub guest: Guest,
    /// When the sandbox last began to run.
    pub boot: Timestamp,
    pub outputs: Vec<Output>,
    pub store: Option<Box<OutputStore>>,
    /// All of its steps, and the one that it has ended at.
    pub steps: Vec<WorkStep>,
    pub last_step: WorkStep,
    /// Whether it has run out of time, and may still be running.
    pub stops: bool,
}

/// A file that the guest has packed, and that is to be saved.
#[derive(Debug, PartialEq)]
pub(super) struct Packed {
    pub name: String,
    /// Its place in the guest's list.
    pub index: usize,
    pub size: u64,
    pub is_archive: bool,
}

impl Packed {
    pub fn file_name(&self) -> String {
        file_name(&self.name, self.is_archive)
    }

    pub fn saved(&self, sha256: String, url: Option<String>) -> SavedOutput {
        let size = self.size.try_into().unwrap_or(i64::MAX);
        SavedOutput { name: self.name.clone(), size, sha256, archive: self.is_archive.then_some(true), url }
    }
}

impl Job {
    pub(super) fn collection(&self) -> Collection {
        Collection {
            paths: self.outputs.iter().map(|output| output.path.clone()).collect(),
            logs: if self.store.is_some() { self.steps.clone() } else { Vec::new() },
            stops: self.stops,
        }
    }

    /// The files to save, and a sentence for each that will be missing or incomplete. The first ones get the room.
    pub(super) fn sort(&self, collected: &[Collected]) -> (Vec<Packed>, Vec<String>) {
        let (mut files, mut problems, mut room) = (Vec::new(), Vec::new(), Output::MOST_BYTES_IN_SECRET);
        for (index, item) in collected.iter().enumerate() {
            let output = self.outputs.get(index);
            let name = output.map_or(OUTPUT_KEY, |output| &output.name);
            let path = output.map(|output| abridged(&output.path)).unwrap_or_default();
            let mut complain = |what: &str| problems.push(problem(name, what));
            match *item {
                Collected::Missing if output.is_some_and(|output| output.optional == Some(true)) => {}
                Collected::Missing => complain(&format!("is missing: there is no {path}")),
                Collected::Special => complain(&format!("is neither a file nor a folder: see what {path} is")),
                Collected::Unreadable => complain("cannot be packed: the disk is full, or it keeps changing"),
                Collected::File(size) | Collected::Folder(size) | Collected::Incomplete(size) => {
                    if self.store.is_none() && size > room {
                        complain(&format!(
                            "has {size} bytes, and the Secret has room for {room} more of its {} KiB: write an outputStore",
                            Output::MOST_BYTES_IN_SECRET >> 10
                        ));
                    } else if size > MOST_GIB_IN_STORE << 30 {
                        complain(&format!("has more than {MOST_GIB_IN_STORE} GiB: split it"));
                    } else {
                        if matches!(item, Collected::Incomplete(_)) {
                            complain("lacks a part, for which the disk had no room");
                        }
                        room = room.saturating_sub(size);
                        let is_archive = matches!(item, Collected::Folder(_));
                        files.push(Packed { name: name.to_owned(), index, size, is_archive });
                    }
                }
            }
        }
        (files, problems)
    }
}

/// A sentence about an output or the log. `what` completes it.
pub(super) fn problem(name: &str, what: &str) -> String {
    if name == OUTPUT_KEY { format!("The log {what}") } else { format!("The output {name:?} {what}") }
}

/// Short enough for a sentence about each output to fit into the status.
fn abridged(path: &str) -> String {
    let escaped = path.escape_debug().to_string();
    let start = &escaped[..escaped.floor_char_boundary(100)];
    format!("\"{start}{}\"", if start.len() < escaped.len() { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use Collected::*;
    use serde_json::json;

    use super::*;

    fn sorted(has_store: bool, collected: &[Collected]) -> (Vec<String>, String) {
        let outputs = json!([{"name": "a", "path": "/a"}, {"name": "b", "path": "/b", "optional": true}]);
        let store = has_store.then(|| json!({"url": "s3://bucket", "secretRef": {"name": "s3"}}));
        let job = Job {
            guest: Guest::new(&"sb".into(), "nonce"),
            boot: Timestamp::UNIX_EPOCH,
            outputs: serde_json::from_value(outputs).unwrap(),
            store: serde_json::from_value(json!(store)).unwrap(),
            steps: Vec::new(),
            last_step: WorkStep::Command,
            stops: false,
        };
        let (files, problems) = job.sort(collected);
        (files.iter().map(Packed::file_name).collect(), problems.join(". "))
    }

    #[test]
    fn whatever_is_not_saved_whole_is_named() {
        for (has_store, collected, files, words) in [
            (false, &[File(921_599), Folder(1)][..], &["a", "b.tar.gz"][..], ""),
            (false, &[File(921_600), File(1)], &["a"], r#""b" has 1 bytes, and the Secret has room for 0 more"#),
            (false, &[File(921_601), File(1)], &["b"], r#""a" has 921601 bytes"#),
            (false, &[File(0), Missing], &["a"], ""),
            (false, &[Missing, File(0)], &["b"], r#""a" is missing: there is no "/a""#),
            (false, &[File(0), Special], &["a"], r#""b" is neither"#),
            (false, &[File(0), Unreadable], &["a"], r#""b" cannot be packed"#),
            (true, &[File(1 << 30), Missing, File(1 << 30)], &["a", "output"], ""),
            (true, &[File(u64::MAX), Missing, File(0)], &["output"], "more than 78 GiB"),
            (true, &[File(0), Missing, Incomplete(9)], &["a", "output"], "The log lacks a part"),
        ] {
            let (saved, problems) = sorted(has_store, collected);
            assert_eq!(saved, files, "{collected:?}");
            assert!(problems.contains(words) && problems.is_empty() == words.is_empty(), "{collected:?}: {problems}");
        }
    }
}
