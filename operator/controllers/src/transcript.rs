//! Snapshots of what people read in conditions and Events, in the folder `messages`.
//!
//! To rewrite them, run the tests with `UPDATE_EXPECT=1`, and then read the diff as a user would.

use std::{cell::RefCell, collections::BTreeSet, fs, path::PathBuf};

use lizard_crds::Reason;
use strum::IntoEnumIterator;

use crate::object::{Cause, State};

thread_local! {
    static LINES: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

/// Adds a line to this test's transcript. A cause without a state is an Event.
pub fn record(state: Option<State>, cause: &Cause) {
    let state = state.map_or_else(|| "Event".to_owned(), |state| format!("{state:?}"));
    LINES.with_borrow_mut(|lines| lines.insert(format!("{} ({state}): {}\n", cause.reason, cause.message)));
}

/// Compares every message of the plans that `situations` follows with `messages/<name>.txt`.
pub fn assert_snapshot(name: &str, situations: impl FnOnce()) {
    LINES.take();
    situations();
    expect_test::expect_file![folder().join(format!("{name}.txt"))].assert_eq(&String::from_iter(LINES.take()));
}

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("messages")
}

#[test]
fn every_reason_has_a_snapshot_in_plain_text() {
    let read = |entry: std::io::Result<fs::DirEntry>| fs::read_to_string(entry.unwrap().path()).unwrap();
    let all: String = fs::read_dir(folder()).unwrap().map(read).collect();
    let has_a_line = |reason: &Reason| all.lines().any(|line| line.starts_with(&format!("{reason} (")));
    let missing: Vec<_> = Reason::iter().filter(|reason| !has_a_line(reason)).collect();
    assert!(missing.is_empty(), "no call of assert_snapshot triggers {missing:?}");
    for line in all.lines() {
        assert!(["`", "](", "**", "\"\"", ".."].iter().all(|mark| !line.contains(mark)), "{line}");
    }
}
