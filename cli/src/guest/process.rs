//! The user's command: started detached, fed and followed. It is stopped if the person leaves first, and left running if
//! the connection does.

use std::{cell::Cell, convert::Infallible, fmt};

use anyhow::{Context, Error, Result, anyhow};
use lizard_guest::Event;

use super::{Follower, Scratch};
use crate::{
    args::Bookmark,
    cleanup::Cleanup,
    cluster::status_of,
    exit::Code,
    gateway::Session,
    output::{self, Stream},
    retry::GaveUp,
};

/// The plugin has lost touch with work that may be going on, so nothing may delete that.
#[derive(Debug)]
pub struct Detached {
    pub cause: Error,
    /// What became of the work, and how to get back to it.
    pub way_back: String,
}

impl fmt::Display for Detached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}\n{}", self.cause, self.way_back)
    }
}

impl std::error::Error for Detached {}

/// Why a command was not followed to its end.
enum Failure {
    /// In the sandbox, or on the way there.
    Remote(Error),
    /// With our own input or output, or after the command had ended.
    Final(Error),
}

/// Runs a command with its two streams on ours, byte for byte, and returns its exit code.
pub async fn execute(session: &Session, command: &[String], has_input: bool, cleanup: &Cleanup) -> Result<Code> {
    let scratch = Scratch::new(session, cleanup);
    match scratch.launch(command, has_input).await {
        Ok(()) => see_through(scratch, [0, 0], has_input).await,
        Err(error) if scratch.may_be_launched() => Err(detach(scratch, error, [0, 0], has_input)),
        Err(refusal) => Err(refusal),
    }
}

/// Goes on with a command from which an earlier run of the plugin was detached.
pub async fn attach(session: &Session, Bookmark { folder, offsets }: Bookmark, cleanup: &Cleanup) -> Result<Code> {
    see_through(Scratch::adopt(folder, session, cleanup), offsets, false).await
}

async fn see_through(scratch: Scratch<'_>, offsets: [u64; 2], has_input: bool) -> Result<Code> {
    let mut follower = Follower::new(scratch.session, scratch.folder.follow(offsets), true);
    let lacks_input = Cell::new(has_input);
    let ended = tokio::select! {
        ended = show(&scratch, &mut follower) => ended,
        Err(failure) = feed(&scratch, &lacks_input), if has_input => Err(failure),
    };
    ended.map_err(|failure| match failure {
        Failure::Final(error) => error,
        Failure::Remote(error) => {
            detach(scratch, error, [0, 1].map(|index| follower.position(index).offset), lacks_input.get())
        }
    })
}

fn detach(scratch: Scratch<'_>, cause: Error, offsets: [u64; 2], lacks_input: bool) -> Error {
    let (session, folder) = (scratch.session, scratch.folder.clone());
    scratch.keep();
    let shell = session.hint("shell", "");
    let way_back = if lacks_input {
        format!("The command has not had all of its input, and may still wait for it. `{shell}` gets you back in.")
    } else if cause.is::<GaveUp>() || status_of(&cause).is_some() {
        let attach = session.hint("attach", &Bookmark { folder, offsets }.to_string());
        format!("The command may still run. `{attach}` prints the rest of its output, and exits with its code.")
    } else {
        format!("`{shell}` gets you back in, and any output is in {folder}.")
    };
    Detached { cause, way_back }.into()
}

async fn show(scratch: &Scratch<'_>, follower: &mut Follower<'_>) -> Result<Code, Failure> {
    let mut has_gap = false;
    loop {
        match follower.next().await.map_err(Failure::Remote)? {
            Event::Bytes(index, bytes) => {
                [Stream::Out, Stream::Err][index].write(bytes).await.map_err(Failure::Final)?
            }
            Event::Gap => has_gap = true,
            Event::End(code) if has_gap => {
                return Err(Failure::Final(anyhow!(
                    "the command exited with {code}, but some of its output is missing: the sandbox's disk is full, or \
                     something emptied a file in {}",
                    scratch.folder
                )));
            }
            Event::End(code) => return Ok(code),
            Event::Idle => {}
        }
    }
}

async fn feed(scratch: &Scratch<'_>, lacks_input: &Cell<bool>) -> Result<Infallible, Failure> {
    let mut input = output::input();
    for number in 0_u64.. {
        let read = input.recv().await.transpose().context("cannot read standard input");
        let bytes = read.map_err(Failure::Final)?.unwrap_or_default();
        scratch.session.run(scratch.folder.feed(number, &bytes)).await.map_err(Failure::Remote)?;
        if bytes.is_empty() {
            break;
        }
    }
    lacks_input.set(false);
    std::future::pending().await
}
