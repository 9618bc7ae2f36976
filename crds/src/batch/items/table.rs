//! Items as CSV. Every value stays the text that it is, so `007` and `1,5` arrive as they were written.

use csv::{ReaderBuilder, StringRecord};
use serde_json::Value;

use super::row::{InvalidItems, Row, is_name_field, push};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A line that no file has. The reader takes a quote that is never closed to run to the end, and then this is missing.
const END: &str = "\0";

/// The line that a record begins on, the record, and the text from there on.
type Record<'a> = (usize, StringRecord, &'a str);

/// `text` has only LF for line ends.
pub fn parse(text: &str) -> Result<Vec<Row>, InvalidItems> {
    // Excel's way to name the delimiter. Its line stays, blank, so that the others keep their numbers.
    if let [b's', b'e', b'p', b'=', delimiter, b'\n', ..] = text.as_bytes() {
        return rows(&format!("{}\n{END}", &text["sep=,".len()..]), *delimiter);
    }
    let text = format!("{text}\n{END}");
    let width = |delimiter| records(&text, delimiter).next().map_or(0, |(_, header, _)| header.len());
    let mut candidates: Vec<_> = DELIMITERS.into_iter().filter(|delimiter| width(*delimiter) > 1).collect();
    candidates.sort_by_key(|delimiter| std::cmp::Reverse(width(*delimiter)));
    let Some(&widest) = candidates.first() else { return one_column(&text) };

    let mut readings = candidates.iter().filter_map(|delimiter| Some((*delimiter, rows(&text, *delimiter).ok()?)));
    match (readings.next(), readings.next()) {
        (Some((first, _)), Some((second, _))) if width(first) == width(second) => {
            let (first, second) = (char::from(first), char::from(second));
            let cause =
                format!("both {first:?} and {second:?} could part the columns: put the header's names in quotes");
            Err(InvalidItems::at(1, cause))
        }
        (Some((_, rows)), _) => Ok(rows),
        (None, _) => rows(&text, widest),
    }
}

/// A title above a table looks like the header of a single column.
fn one_column(text: &str) -> Result<Vec<Row>, InvalidItems> {
    for delimiter in DELIMITERS {
        let widths: Vec<_> = records(text, delimiter).map(|(_, record, _)| record.len()).collect();
        if let [.., before, last, _end] = widths[..]
            && last > 1
            && last == before
        {
            return rows(text, delimiter);
        }
    }
    rows(text, b',')
}

/// Those that are not blank.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Record<'_>> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    // With rows of any length, text cannot fail to be read.
    let filled = reader.into_records().flatten().filter(|record| record.iter().any(|value| !value.trim().is_empty()));
    filled.map(move |record| {
        // A position is from before the empty lines that the reader has skipped.
        let (line, byte) = record.position().map_or((1, 0), |position| (position.line(), position.byte()));
        let skipped = text.as_bytes().iter().skip(byte as usize).take_while(|byte| **byte == b'\n').count();
        (line as usize + skipped, record, text.get(byte as usize + skipped..).unwrap_or_default())
    })
}

fn rows(text: &str, delimiter: u8) -> Result<Vec<Row>, InvalidItems> {
    let mut columns: Option<(usize, Vec<String>)> = None;
    let (mut rows, mut is_spaced) = (Vec::new(), false);
    for (line, mut record, written) in records(text, delimiter) {
        match record.iter().next_back() {
            Some(END) => break,
            Some(last) if last.ends_with(END) => {
                return Err(InvalidItems::at(line, "a quote is never closed: close it"));
            }
            _ => {}
        }
        if !is_quoted_well(&record, written) {
            let cause = "a quote is not closed, or text follows a closing one: put the whole value in quotes, and double those inside it";
            return Err(InvalidItems::at(line, cause));
        }
        let Some((header_line, names)) = &columns else {
            is_spaced = record.len() > 1 && record.iter().skip(1).all(|name| name.starts_with(' '));
            columns = Some((line, header(line, &record)?));
            continue;
        };
        if is_spaced {
            record = without_spaces(line, &record)?;
        }
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let is_unnamed = |position: usize| names.get(position).is_none_or(String::is_empty);
        if let Some(position) = (0..record.len()).find(|at| is_unnamed(*at) && !record[*at].trim().is_empty()) {
            let cause = format!(
                "column {} has no name in the header on line {header_line}: begin the file with a name for each column, \
                 and put a value that has {:?} in quotes",
                position + 1,
                char::from(delimiter)
            );
            return Err(InvalidItems::at(line, cause));
        }
        if record.len() < named {
            let cause = format!("it has {} of the header's {named} columns: fill it up, or remove it", record.len());
            return Err(InvalidItems::at(line, cause));
        }
        let fields: Vec<_> =
            names.iter().map(String::as_str).zip(&record).filter(|(name, _)| !name.is_empty()).collect();
        let exact = fields.iter().find(|(name, _)| *name == "name");
        let name = exact.or(fields.iter().find(|(name, _)| is_name_field(name))).map_or("", |(_, value)| value);
        // By hand, since a JSON map would sort the columns.
        let members: Vec<_> =
            fields.iter().map(|(name, value)| format!("{}:{}", Value::from(*name), Value::from(*value))).collect();
        push(&mut rows, line, name, format!("{{{}}}", members.join(",")))?;
    }
    Ok(rows)
}

/// The reader drops stray quotes without a word, and with them may join two rows into one.
fn is_quoted_well(record: &StringRecord, mut written: &str) -> bool {
    record.iter().all(|value| {
        let expected =
            if written.starts_with('"') { format!("\"{}\"", value.replace('"', "\"\"")) } else { value.to_owned() };
        let Some(rest) = written.strip_prefix(&expected) else { return false };
        written = rest.get(1..).unwrap_or_default();
        true
    })
}

/// For a file that was typed with a space after each delimiter, as its header shows.
fn without_spaces(line: usize, record: &StringRecord) -> Result<StringRecord, InvalidItems> {
    if record.iter().any(|value| value.starts_with(" \"")) {
        return Err(InvalidItems::at(line, "a quote after a space would be part of the value: remove the space"));
    }
    Ok(record.iter().map(|value| value.strip_prefix(' ').unwrap_or(value)).collect())
}

fn header(line: usize, record: &StringRecord) -> Result<Vec<String>, InvalidItems> {
    let mut seen = std::collections::HashSet::new();
    match record.iter().map(str::trim).find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => {
            Err(InvalidItems::at(line, format!("the header has {name:?} twice: give each column its own name")))
        }
        None => Ok(record.iter().map(|name| name.trim().to_owned()).collect()),
    }
}
