//! Reading a file of items: JSON Lines, or CSV as a spreadsheet saves it. The operator and the plugin both do it here.

mod row;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use serde_json::{Map, Value};

pub use self::row::{InvalidItems, LARGEST_ITEM, Row};
use self::row::{is_name_field, push};
use super::Part;
use crate::naming::digest;

const LONGEST_NAME: usize = 253;

/// The items of a file. It is JSON Lines if it begins with `{`, and otherwise CSV.
pub fn parse(bytes: &[u8]) -> Result<Vec<Row>, InvalidItems> {
    // A byte order mark wins, so the UTF-16 of Excel and PowerShell is read too.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(position) = text.find(|character| character == '\0' || (is_malformed && character == '\u{fffd}')) {
        let line = text[..position].matches('\n').count() + 1;
        return Err(InvalidItems::at(line, "this is not UTF-8 text: save the file as JSON Lines, or as CSV UTF-8"));
    }
    let rows = match text.trim_start().chars().next() {
        Some('{') => json_lines(&text)?,
        Some('[') => {
            return Err(InvalidItems("it is a JSON array: put each item on a line, as jq -c '.[]' does".into()));
        }
        // Below a comment or a title. In CSV, a quote inside a value is doubled.
        _ if text.lines().any(|line| line.starts_with("{\"") && line.contains("\":") && !line.contains("\"\":")) => {
            json_lines(&text)?
        }
        _ => table::parse(&text)?,
    };
    if rows.is_empty() {
        return Err(InvalidItems("it has no items: write a JSON object on each line, or rows under a header".into()));
    }
    Ok(rows)
}

fn json_lines(text: &str) -> Result<Vec<Row>, InvalidItems> {
    let mut rows = Vec::new();
    // Files that were joined with cat have a byte order mark where each began.
    let lines = (1..).zip(text.lines().map(|json| json.trim_start_matches('\u{feff}').trim()));
    for (line, json) in lines.filter(|(_, json)| !json.is_empty()) {
        let fields: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
            let at_fault = json.get(error.column().saturating_sub(1)..).unwrap_or_default();
            // Python writes these unless it is told not to.
            if at_fault.starts_with("NaN") || at_fault.starts_with("Infinity") {
                return InvalidItems::at(line, "JSON has no NaN and no Infinity: write null");
            }
            let cause =
                format!("it is not a JSON object from column {} on: write a whole one on each line", error.column());
            InvalidItems::at(line, cause)
        })?;
        let named = fields.get("name").or(fields.iter().find(|(key, _)| is_name_field(key)).map(|(_, value)| value));
        let name = match named {
            Some(Value::String(name)) => name.clone(),
            Some(Value::Number(number)) => number.to_string(),
            _ => String::new(),
        };
        push(&mut rows, line, &name, json.to_owned())?;
    }
    Ok(rows)
}

impl Part {
    /// The record of a file that has these rows.
    pub fn of(rows: &[Row]) -> Self {
        let texts: Vec<_> = rows.iter().map(|row| row.json.as_str()).collect();
        Self { count: rows.len() as u32, hash: digest(&texts, 16) }
    }
}

/// The names of a batch's items so far. Only their hashes are kept.
#[derive(Default)]
pub struct Names {
    indexes: HashMap<u64, usize>,
    hasher: RandomState,
}

impl Names {
    /// Takes in the name of the next item, or says why it cannot have that.
    pub fn add(&mut self, name: Option<&str>) -> Result<(), String> {
        let index = self.indexes.len();
        let name = name.map_or_else(|| index.to_string(), str::to_owned);
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            return Err(format!(
                "write a name of 1 to {LONGEST_NAME} bytes on one line, with no tab or control character, or call that field otherwise"
            ));
        }
        match self.indexes.insert(self.hasher.hash_one(&name), index) {
            Some(earlier) => Err(format!(
                "the item with the index {earlier} has the name {name:?} too: give each its own, or call that field otherwise"
            )),
            None => Ok(()),
        }
    }

    /// Takes in the names of the next rows.
    pub fn add_rows(&mut self, rows: &[Row]) -> Result<(), InvalidItems> {
        rows.iter().try_for_each(|row| self.add(row.name.as_deref()).map_err(|cause| InvalidItems::at(row.line, cause)))
    }
}
