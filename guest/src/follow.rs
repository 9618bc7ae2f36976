//! Reading files in a sandbox while they grow.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Call, Unreadable, call::flag, names, scripts};

/// What has happened to the files.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// More of the file with this index.
    Bytes(usize, Vec<u8>),
    /// Something is missing: it was removed before it had been read, or could not be written.
    Gap,
    /// All has been read, and this is the exit code.
    End(u8),
    /// All that there is for now has been read.
    Idle,
}

/// What to do after a line of the script's.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Act on this.
    Event(Event),
    /// Download the file at this path and give it to [`Follow::read_chunk`], or else leave this call.
    Download(String),
    /// Read the next line.
    ReadOn,
    /// Leave this call, and make another.
    CallAgain,
}

/// Why the files cannot be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FollowError {
    /// A line is none that the script prints.
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    /// Twice in a row, a piece was not as long as the script said.
    #[error("cannot read the output: the sandbox needs dd, head, base64, tr and fold")]
    ToolsMissing,
}

/// A place in a file. Only a step's log has more than one segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The number of the segment.
    pub segment: u64,
    /// How many of its bytes come before.
    pub offset: u64,
}

/// How far up to two files have been read. Make a [`Self::call`], give each line of it to [`Self::read_line`], and make
/// another when it ends or breaks off.
pub struct Follow {
    files: Vec<(String, Position)>,
    /// It gets an exit code when nothing more will be written.
    end_file: String,
    /// It has the id of the process that is to write the end file.
    runner_file: Option<String>,
    /// It tells the writer what this reader still needs.
    lease_file: Option<String>,
    /// The index of the file whose bytes are arriving.
    current: usize,
    /// The length of the chunk that is being downloaded. If that fails, the next call prints what it can instead.
    chunk_length: Option<u64>,
    /// Whether the last piece was not as long as the script said.
    had_wrong_length: bool,
    /// The script reports a loss at an unknown place again and again.
    has_reported_loss: bool,
}

impl Follow {
    pub(crate) fn new(files: Vec<(String, Position)>, end_file: String) -> Self {
        Self {
            files,
            end_file,
            runner_file: None,
            lease_file: None,
            current: 0,
            chunk_length: None,
            had_wrong_length: false,
            has_reported_loss: false,
        }
    }

    pub(crate) fn with_runner(self, runner_file: String) -> Self {
        Self { runner_file: Some(runner_file), ..self }
    }

    pub(crate) fn with_lease(self, lease_file: String) -> Self {
        Self { lease_file: Some(lease_file), ..self }
    }

    /// How far the file with this index has been read.
    pub fn position(&self, index: usize) -> Position {
        self.files.get(index).map(|(_, position)| *position).unwrap_or_default()
    }

    /// The call that goes on from here. One that `waits` stays for more after [`Event::Idle`].
    pub fn call(&self, waits: bool) -> Call<()> {
        let [runner, lease] = [&self.runner_file, &self.lease_file].map(|file| file.as_deref().unwrap_or_default());
        let files = self.files.iter();
        let places: Vec<_> =
            files.flat_map(|(file, read)| [file.clone(), read.segment.to_string(), read.offset.to_string()]).collect();
        let chunks = if self.chunk_length.is_none() { self.chunk_stem() } else { String::new() };
        let mut arguments = vec![self.end_file.as_str(), runner, lease, &chunks, flag(waits)];
        arguments.extend(places.iter().map(String::as_str));
        Call::new(&scripts::FOLLOW, &arguments)
    }

    /// Takes in one line of a call's standard output.
    pub fn read_line(&mut self, line: &str) -> Result<Next, FollowError> {
        let Some((word, numbers)) = line.split_once(' ') else {
            let bytes = BASE64_STANDARD.decode(line).or(Err(Unreadable))?;
            let position = self.position_mut(self.current as u64)?;
            position.offset = position.offset.saturating_add(bytes.len() as u64);
            return Ok(Next::Event(Event::Bytes(self.current, bytes)));
        };
        let numbers: Vec<u64> = numbers.split(' ').map(str::parse).collect::<Result<_, _>>().or(Err(Unreadable))?;
        Ok(match (word, &numbers[..]) {
            ("from", &[index]) => {
                self.position_mut(index)?;
                self.current = index as usize;
                Next::ReadOn
            }
            ("upto", &[offset]) => {
                self.chunk_length = None;
                self.check_length(offset)?
            }
            ("chunk", &[index, length]) => {
                let Position { segment, offset } = *self.position_mut(index)?;
                (self.current, self.chunk_length) = (index as usize, Some(length));
                Next::Download(format!("{}.{index}.{segment}.{offset}.{length}", self.chunk_stem()))
            }
            ("next", &[index]) => {
                let position = self.position_mut(index)?;
                *position = Position { segment: position.segment.saturating_add(1), offset: 0 };
                Next::ReadOn
            }
            ("segment", &[index, segment]) => {
                *self.position_mut(index)? = Position { segment, offset: 0 };
                Next::Event(Event::Gap)
            }
            ("cut", &[index]) => {
                self.position_mut(index)?.offset = 0;
                Next::Event(Event::Gap)
            }
            ("lost", _) if self.has_reported_loss => Next::ReadOn,
            ("lost", _) => {
                self.has_reported_loss = true;
                Next::Event(Event::Gap)
            }
            ("end", &[code]) => Next::Event(Event::End(code.try_into().or(Err(Unreadable))?)),
            ("idle", _) => Next::Event(Event::Idle),
            _ => return Err(Unreadable.into()),
        })
    }

    /// Takes in the file that [`Next::Download`] named.
    pub fn read_chunk(&mut self, bytes: Vec<u8>) -> Next {
        if self.chunk_length != Some(bytes.len() as u64) {
            return Next::CallAgain;
        }
        let position = &mut self.files[self.current].1;
        position.offset = position.offset.saturating_add(bytes.len() as u64);
        self.chunk_length = None;
        Next::Event(Event::Bytes(self.current, bytes))
    }

    /// Empty if this reader has no place of its own in the sandbox.
    fn chunk_stem(&self) -> String {
        let owner = self.lease_file.as_ref().or(self.runner_file.as_ref());
        owner.map(|file| format!("{file}{}", names::CHUNK)).unwrap_or_default()
    }

    fn position_mut(&mut self, index: u64) -> Result<&mut Position, Unreadable> {
        let file = usize::try_from(index).ok().and_then(|index| self.files.get_mut(index));
        file.map(|(_, position)| position).ok_or(Unreadable)
    }

    fn check_length(&mut self, expected: u64) -> Result<Next, FollowError> {
        let is_wrong = expected != self.position(self.current).offset;
        // Once, it may be a file that was removed just then.
        if is_wrong && self.had_wrong_length {
            return Err(FollowError::ToolsMissing);
        }
        self.had_wrong_length = is_wrong;
        Ok(if is_wrong { Next::CallAgain } else { Next::ReadOn })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow() -> Follow {
        Follow::new(vec![("/log".into(), Position::default())], "/end".into())
    }

    #[test]
    fn a_piece_of_the_wrong_length_is_asked_for_once_more() {
        let mut follow = follow();
        for (line, next) in [
            ("from 0", Ok(Next::ReadOn)),
            ("YWJj", Ok(Next::Event(Event::Bytes(0, b"abc".into())))),
            ("upto 3", Ok(Next::ReadOn)),
            ("upto 9", Ok(Next::CallAgain)),
            ("upto 9", Err(FollowError::ToolsMissing)),
            ("from 1", Err(Unreadable.into())),
            ("end 256", Err(Unreadable.into())),
        ] {
            assert_eq!(follow.read_line(line), next, "{line}");
        }
        assert_eq!(follow.call(true).argv()[4..], ["/end", "", "", "", "yes", "/log", "0", "3"]);
    }

    #[test]
    fn a_chunk_counts_only_if_it_is_whole() {
        let mut follow = follow().with_runner("/runner".into());
        assert_eq!(follow.read_line("chunk 0 3"), Ok(Next::Download("/runner.chunk.0.0.0.3".into())));
        assert_eq!(follow.read_chunk(b"ab".into()), Next::CallAgain);
        assert_eq!(follow.call(true).argv()[7..], ["", "yes", "/log", "0", "0"]);
        assert_eq!(follow.read_chunk(b"abc".into()), Next::Event(Event::Bytes(0, b"abc".into())));
        assert_eq!(follow.call(true).argv()[7..], ["/runner.chunk", "yes", "/log", "0", "3"]);
    }

    #[test]
    fn only_the_next_segment_is_no_gap() {
        let mut follow = follow();
        for (line, next, segment) in [
            ("next 0", Next::ReadOn, 1),
            ("segment 0 2", Next::Event(Event::Gap), 2),
            ("lost 0", Next::Event(Event::Gap), 2),
            ("lost 0", Next::ReadOn, 2),
        ] {
            assert_eq!((follow.read_line(line), follow.position(0).segment), (Ok(next), segment), "{line}");
        }
    }
}
