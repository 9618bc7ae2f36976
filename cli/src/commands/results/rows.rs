//! An item's result as a row of a table, of CSV or of JSON Lines.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use lizard_crds::{
    batch::ItemResult,
    names::{OUTPUT_KEY, phase},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{args::RowFormat, output::Stream, screen::printable};

/// The fields of a [`Row`] that are columns of CSV. A column for each output follows, and then `notShown`.
const COLUMNS: [&str; 10] =
    ["index", "name", "phase", "reason", "exitCode", "attempts", "startTime", "seconds", "costUSD", "message"];
const TABLE_COLUMNS: [(&str, &str); 8] = [
    ("INDEX", "index"),
    ("NAME", "name"),
    ("PHASE", "phase"),
    ("EXIT", "exitCode"),
    ("TRIES", "attempts"),
    ("SECONDS", "seconds"),
    ("COST", "costUSD"),
    ("WHY", "message"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub index: u32,
    name: Option<String>,
    phase: &'static str,
    reason: Option<String>,
    exit_code: Option<i32>,
    attempts: Option<u32>,
    start_time: Option<Timestamp>,
    seconds: Option<i64>,
    #[serde(rename = "costUSD")]
    cost: Option<f64>,
    /// Only for an item that has failed.
    message: Option<String>,
    /// The small ones that are text, by name.
    pub outputs: BTreeMap<String, String>,
    /// The names of the others that were saved.
    pub not_shown: Vec<String>,
}

impl Row {
    pub fn new(index: u32, has_succeeded: bool, result: Option<&ItemResult>) -> Self {
        let saved = result.iter().flat_map(|result| &result.files).map(|file| file.name.clone());
        Self {
            index,
            name: result.map(|result| result.item.name.clone()),
            phase: if has_succeeded { phase::SUCCEEDED } else { phase::FAILED },
            reason: result.map(|result| result.reason.clone()),
            exit_code: result.and_then(|result| result.exit_code),
            attempts: result.map(|result| result.item.attempt),
            start_time: result.and_then(|result| result.start_time),
            seconds: result
                .and_then(|result| Some(result.completion_time?.duration_since(result.start_time?).as_secs())),
            cost: result.map(|result| result.cost),
            message: result.filter(|result| !result.is_success()).map(ItemResult::cause),
            outputs: BTreeMap::new(),
            not_shown: saved.filter(|name| name != OUTPUT_KEY).collect(),
        }
    }

    fn cells<'a>(&self, fields: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let all = json!(self);
        let cell = |field| match &all[field] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            // JSON would write a small cost with an exponent.
            number => number.as_f64().unwrap_or_default().to_string(),
        };
        fields.into_iter().map(cell).collect()
    }
}

pub struct Writer {
    format: Option<RowFormat>,
    outputs: Vec<String>,
    /// A table is printed at the end, when its widths are known.
    table: Vec<Vec<String>>,
}

impl Writer {
    pub async fn begin(format: Option<RowFormat>, outputs: Vec<String>) -> Result<Self> {
        if let Some(RowFormat::Csv) = format {
            let of_outputs = outputs.iter().map(|name| format!("outputs.{name}"));
            let header = COLUMNS.map(str::to_owned).into_iter().chain(of_outputs).chain(["notShown".to_owned()]);
            Stream::Out.write(csv_line(header)?).await?;
        }
        Ok(Self { format, outputs, table: vec![TABLE_COLUMNS.map(|(heading, _)| heading.to_owned()).into()] })
    }

    pub async fn write(&mut self, rows: Vec<Row>) -> Result<()> {
        let mut bytes = Vec::new();
        for row in rows {
            match self.format {
                Some(RowFormat::Jsonl) => bytes.extend((serde_json::to_string(&row)? + "\n").into_bytes()),
                Some(RowFormat::Csv) => {
                    let texts = self.outputs.iter().map(|name| row.outputs.get(name).map_or("", String::as_str));
                    let texts = texts.map(|text| text.trim_end_matches(['\r', '\n']).to_owned());
                    bytes.extend(csv_line(
                        row.cells(COLUMNS).into_iter().chain(texts).chain([row.not_shown.join(" ")]),
                    )?);
                }
                None => {
                    let cells = row.cells(TABLE_COLUMNS.map(|(_, field)| field));
                    self.table.push(cells.iter().map(|cell| printable(cell).replace('\n', " ")).collect());
                }
            }
        }
        Stream::Out.write(bytes).await
    }

    pub async fn finish(self) -> Result<()> {
        if self.format.is_some() {
            return Ok(());
        }
        let width = |at: usize| self.table.iter().map(|row| row[at].chars().count()).max().unwrap_or_default() + 3;
        let widths: Vec<_> = (0..TABLE_COLUMNS.len()).map(width).collect();
        let lines = self.table.iter().map(|row| {
            let line: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            format!("{}\n", line.trim_end())
        });
        Stream::Out.write(lines.collect::<String>().into()).await
    }
}

fn csv_line(cells: impl Iterator<Item = String>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.map(as_text))?;
    Ok(writer.into_inner()?)
}

/// A spreadsheet runs a cell that begins like a formula, unless a quote comes first. A negative number is none.
fn as_text(cell: String) -> String {
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !cell.parse::<f64>().is_ok_and(f64::is_finite) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_becomes_a_formula_or_two_cells() {
        let cells = ["=1+1", " @a", "-2+3", "-0.5", "-inf", "a,\"b\"\nc", "a=b"].map(str::to_owned);
        assert_eq!(csv_line(cells.into_iter()).unwrap(), b"'=1+1,' @a,'-2+3,-0.5,'-inf,\"a,\"\"b\"\"\nc\",a=b\n");
    }
}
