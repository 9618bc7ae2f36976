//! Printing a log: only its last lines, with a prefix, or line by line beside others. It keeps track of any gap.

use anyhow::Result;
use lizard_guest::LONGEST_OUTPUT;

use crate::{output::Stream, screen};

#[derive(Default)]
pub struct Printer {
    /// With `--tail`, what was there already, until all of that has been read.
    backlog: Option<Backlog>,
    /// If set, only whole lines are printed, each after this text.
    prefix: Option<String>,
    unfinished_line: Vec<u8>,
    /// The end of what it has been given of this step's output.
    recent: Vec<u8>,
    has_gap: bool,
}

#[derive(Default)]
struct Backlog {
    wanted_lines: u32,
    bytes: Vec<u8>,
    /// Why something is missing before those bytes, which matters only if they have too few lines.
    gap: Option<&'static str>,
}

impl Printer {
    pub fn new(tail: Option<u32>, prefix: Option<String>) -> Self {
        let backlog = tail.map(|wanted_lines| Backlog { wanted_lines, ..Backlog::default() });
        Self { backlog, prefix, ..Self::default() }
    }

    /// How many lines are wanted of what is there already, if not all.
    pub fn tail(&self) -> Option<u32> {
        self.backlog.as_ref().map(|backlog| backlog.wanted_lines)
    }

    pub fn recent(&self) -> &[u8] {
        &self.recent
    }

    pub fn has_gap(&self) -> bool {
        self.has_gap
    }

    pub fn begin_step(&mut self) {
        self.recent.clear();
    }

    pub async fn print(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.recent.extend(&bytes);
        self.recent.drain(..self.recent.len().saturating_sub(LONGEST_OUTPUT));
        match &mut self.backlog {
            Some(backlog) => backlog.bytes.extend(bytes),
            None => self.write(bytes).await?,
        }
        Ok(())
    }

    /// Notes that something is missing here.
    pub fn note_gap(&mut self, warning: &'static str) {
        match &mut self.backlog {
            Some(backlog) => {
                backlog.bytes.clear();
                backlog.gap = Some(warning);
            }
            None => {
                self.has_gap = true;
                screen::warn(&format!("{}{warning}", self.prefix.as_deref().unwrap_or_default()));
            }
        }
    }

    /// Keeps the two sides of a gap from making one line.
    pub async fn end_line(&mut self) -> Result<()> {
        if self.recent.last().is_some_and(|byte| *byte != b'\n') { self.print(b"\n".to_vec()).await } else { Ok(()) }
    }

    /// From here on, all is printed as it comes.
    pub async fn end_backlog(&mut self) -> Result<()> {
        let Some(Backlog { wanted_lines, bytes, gap }) = self.backlog.take() else { return Ok(()) };
        let lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let unwanted = lines.len().checked_sub(wanted_lines as usize);
        if let (Some(warning), None) = (gap, unwanted) {
            self.note_gap(warning);
        }
        self.write(lines[unwanted.unwrap_or_default()..].concat()).await
    }

    pub async fn finish(&mut self) -> Result<()> {
        self.end_backlog().await?;
        if self.unfinished_line.is_empty() { Ok(()) } else { self.write(b"\n".to_vec()).await }
    }

    async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        let Some(prefix) = &self.prefix else { return Stream::Out.write(bytes).await };
        let mut whole_lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished_line.extend(piece);
            if piece.ends_with(b"\n") {
                whole_lines.extend(prefix.bytes().chain(self.unfinished_line.drain(..)));
            }
        }
        Stream::Out.write(whole_lines).await
    }
}
