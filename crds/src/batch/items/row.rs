//! What both formats of a file of items are read into.

use crate::batch::MOST_ITEMS;

/// How large one item may be as JSON. It is the most that a Sandbox takes for a file.
pub const LARGEST_ITEM: usize = 256 << 10;

/// One item of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Where it begins, from 1.
    pub line: usize,
    /// Its field `name`, unless that is empty.
    pub name: Option<String>,
    /// A JSON object on one line.
    pub json: String,
}

/// What is wrong with a file of items, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidItems(pub(super) String);

impl InvalidItems {
    pub(super) fn at(line: usize, cause: impl std::fmt::Display) -> Self {
        Self(format!("line {line}: {cause}"))
    }
}

pub(super) fn is_name_field(key: &str) -> bool {
    key.eq_ignore_ascii_case("name")
}

pub(super) fn push(rows: &mut Vec<Row>, line: usize, name: &str, json: String) -> Result<(), InvalidItems> {
    if rows.len() >= MOST_ITEMS as usize {
        return Err(InvalidItems::at(line, "a batch has at most 100,000 items: split the file"));
    }
    if json.len() > LARGEST_ITEM {
        return Err(InvalidItems::at(line, "the item is over 256 KiB: put its data into a snapshot, and name it here"));
    }
    rows.push(Row { line, name: Some(name.trim().to_owned()).filter(|name| !name.is_empty()), json });
    Ok(())
}
