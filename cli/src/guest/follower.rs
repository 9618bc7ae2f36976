//! Makes one call after another to read files in a sandbox while they grow. After a failure it goes on where it was.

use anyhow::Result;
use lizard_guest::{Event, Follow, Next, Position};

use super::script::Script;
use crate::{
    gateway::Session,
    retry::{GaveUp, Retries},
};

pub struct Follower<'a> {
    session: &'a Session,
    follow: Follow,
    waits: bool,
    /// The call that is under way.
    script: Option<Script>,
}

impl<'a> Follower<'a> {
    /// One that `waits` has each call stay for more after [`Event::Idle`].
    pub fn new(session: &'a Session, follow: Follow, waits: bool) -> Self {
        Self { session, follow, waits, script: None }
    }

    /// How much of the file with this index the events have given.
    pub fn position(&self, index: usize) -> Position {
        self.follow.position(index)
    }

    pub async fn next(&mut self) -> Result<Event> {
        let mut retries = Retries::default();
        loop {
            match self.read_line().await {
                Ok(Next::Event(event)) => return Ok(event),
                Ok(Next::ReadOn) => {}
                Ok(Next::CallAgain | Next::Download(_)) => self.script = None,
                Err(error) => {
                    self.script = None;
                    retries.pause_after(error).await?;
                }
            }
        }
    }

    async fn read_line(&mut self) -> Result<Next> {
        let script = match &mut self.script {
            Some(script) => script,
            None => self.script.insert(self.session.start(&self.follow.call(self.waits)).await?),
        };
        let Some(line) = script.next_line().await? else { return Ok(Next::CallAgain) };
        match self.follow.read_line(&line) {
            Ok(Next::Download(path)) => match self.session.read_file(&path).await {
                Ok(bytes) => Ok(self.follow.read_chunk(bytes)),
                Err(error) if error.is::<GaveUp>() => Err(error),
                // The next call does without a download, and has the better reason if the sandbox has gone.
                Err(_) => Ok(Next::CallAgain),
            },
            Ok(next) => Ok(next),
            Err(unreadable) => {
                // A call that Lizard cuts off may end with half a line, and then the break is what counts.
                script.next_line().await?;
                Err(unreadable.into())
            }
        }
    }
}
