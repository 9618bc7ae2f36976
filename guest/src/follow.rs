//! Reading files in a sandbox while they grow.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Script;
use crate::{Code, gateway::Session};

const FOLLOW: &str = include_str!("follow.sh");
/// The bytes in one whole line of the script's. A piece of this length is nearly always followed by more at once.
pub const FULL_PIECE: usize = 6000;

pub enum Event {
    /// More of the file with this index.
    Bytes(usize, Vec<u8>),
    /// A file was emptied, and is read from its start again.
    Cut,
    /// All has been read, and this is the code in the end file.
    End(Code),
    /// All that there is for now has been read. Only a follower that does not wait says so.
    Idle,
}

pub struct Follower<'a> {
    session: &'a Session,
    /// One or two, each with how much of it has been read.
    files: Vec<(String, u64)>,
    /// It gets an exit code when nothing more will be written.
    end_file: String,
    /// It has the id of the process that is to write the end file. Its folder is removed at the end.
    runner_file: String,
    waits: bool,
    script: Option<Script>,
    current: usize,
    /// Whether the last piece was not as long as the script said.
    has_slipped: bool,
}

impl<'a> Follower<'a> {
    pub fn new(session: &'a Session, files: &[String], end_file: String, waits: bool) -> Self {
        let files = files.iter().map(|file| (file.clone(), 0)).collect();
        Self {
            session,
            files,
            end_file,
            runner_file: String::new(),
            waits,
            script: None,
            current: 0,
            has_slipped: false,
        }
    }

    pub(super) fn watching(self, runner_file: String) -> Self {
        Self { runner_file, ..self }
    }

    /// After [`Event::Idle`], has it wait for more.
    pub fn keep_waiting(&mut self) {
        self.waits = true;
    }

    /// After [`Event::End`], goes on from there until another end file.
    pub fn go_on_until(&mut self, end_file: String) {
        (self.end_file, self.script) = (end_file, None);
    }

    pub async fn next(&mut self) -> Result<Event> {
        let garbled = "the sandbox's answer cannot be read";
        loop {
            let Some(script) = &mut self.script else {
                self.script = Some(self.start().await?);
                continue;
            };
            let Some(line) = script.next_line().await? else {
                self.script = None;
                continue;
            };
            let Some((word, number)) = line.split_once(' ') else {
                let bytes = BASE64_STANDARD.decode(line).context(garbled)?;
                self.files[self.current].1 += bytes.len() as u64;
                return Ok(Event::Bytes(self.current, bytes));
            };
            let number: u64 = number.parse().context(garbled)?;
            let index = usize::try_from(number).ok().filter(|index| *index < self.files.len()).context(garbled);
            match word {
                "from" => self.current = index?,
                "upto" if number == self.files[self.current].1 => self.has_slipped = false,
                // Once, it may be a file that was cut just then.
                "upto" if !self.has_slipped => (self.script, self.has_slipped) = (None, true),
                "upto" => anyhow::bail!("cannot read the output: the sandbox needs dd, head, base64, tr and fold"),
                "cut" => {
                    self.files[index?].1 = 0;
                    return Ok(Event::Cut);
                }
                "end" => return Ok(Event::End(number.try_into().context(garbled)?)),
                "idle" => return Ok(Event::Idle),
                _ => anyhow::bail!(garbled),
            }
        }
    }

    async fn start(&self) -> Result<Script> {
        let places: Vec<_> = self.files.iter().flat_map(|(file, read)| [file.clone(), read.to_string()]).collect();
        let mut arguments = vec![self.end_file.as_str(), &self.runner_file, if self.waits { "yes" } else { "" }];
        arguments.extend(places.iter().map(String::as_str));
        self.session.start(FOLLOW, &arguments).await
    }
}
