//! Reading files in a sandbox while they grow.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Call, Unreadable, call::flag, names, scripts};

/// The bytes in one whole line of the script's. A piece of this length is nearly always followed by more at once.
pub const FULL_PIECE: usize = names::BASE64_LINE / 4 * 3;

/// What has happened to the files.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// More of the file with this index.
    Bytes(usize, Vec<u8>),
    /// A file was emptied, and is read from its start again.
    Cut,
    /// All has been read, and this is the exit code.
    End(u8),
    /// All that there is for now has been read. Only a call that does not wait says so.
    Idle,
}

/// What to do after a line of the script's.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Act on this.
    Event(Event),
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

/// How far one or two files have been read. Make a [`Self::call`], give each line of it to [`Self::read_line`], and
/// make another when it ends.
pub struct Follow {
    /// Each with how much of it has been read.
    files: Vec<(String, u64)>,
    /// It gets an exit code when nothing more will be written.
    end_file: String,
    /// It has the id of the process that is to write the end file. Its folder is removed at the end.
    runner_file: Option<String>,
    /// The index of the file whose bytes are arriving.
    current: usize,
    /// Whether the last piece was not as long as the script said.
    had_wrong_length: bool,
}

impl Follow {
    pub(crate) fn new(files: Vec<String>, end_file: String, runner_file: Option<String>) -> Self {
        let files = files.into_iter().map(|file| (file, 0)).collect();
        Self { files, end_file, runner_file, current: 0, had_wrong_length: false }
    }

    pub(crate) fn until(self, end_file: String) -> Self {
        Self { end_file, ..self }
    }

    /// The call that goes on from here. One that `waits` stays for more where another would say [`Event::Idle`].
    pub fn call(&self, waits: bool) -> Call<()> {
        let places: Vec<_> = self.files.iter().flat_map(|(file, read)| [file.clone(), read.to_string()]).collect();
        let mut arguments = vec![self.end_file.as_str(), self.runner_file.as_deref().unwrap_or_default(), flag(waits)];
        arguments.extend(places.iter().map(String::as_str));
        Call::new(&scripts::FOLLOW, &arguments)
    }

    /// Takes in one line of a call's standard output.
    pub fn read_line(&mut self, line: &str) -> Result<Next, FollowError> {
        let Some((word, number)) = line.split_once(' ') else {
            let bytes = BASE64_STANDARD.decode(line).or(Err(Unreadable))?;
            self.files[self.current].1 += bytes.len() as u64;
            return Ok(Next::Event(Event::Bytes(self.current, bytes)));
        };
        let number: u64 = number.parse().or(Err(Unreadable))?;
        let index = usize::try_from(number).ok().filter(|index| *index < self.files.len()).ok_or(Unreadable);
        Ok(match word {
            "from" => {
                self.current = index?;
                Next::ReadOn
            }
            "upto" => self.check_length(number)?,
            "cut" => {
                self.files[index?].1 = 0;
                Next::Event(Event::Cut)
            }
            "end" => Next::Event(Event::End(number.try_into().or(Err(Unreadable))?)),
            "idle" => Next::Event(Event::Idle),
            _ => return Err(Unreadable.into()),
        })
    }

    fn check_length(&mut self, expected: u64) -> Result<Next, FollowError> {
        let is_wrong = expected != self.files[self.current].1;
        // Once, it may be a file that was cut just then.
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

    #[test]
    fn a_piece_of_the_wrong_length_is_asked_for_once_more() {
        let mut follow = Follow::new(vec!["/log".into()], "/end".into(), None);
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
        assert_eq!(follow.call(true).argv()[4..], ["/end", "", "yes", "/log", "3"]);
    }
}
