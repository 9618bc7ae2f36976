//! Makes one call after another to read files in a sandbox while they grow.

use anyhow::Result;
use lizard_guest::{Event, Follow, Next};

use super::script::Script;
use crate::gateway::Session;

pub struct Follower<'a> {
    session: &'a Session,
    follow: Follow,
    waits: bool,
    /// The call that is under way.
    script: Option<Script>,
}

impl<'a> Follower<'a> {
    /// One that `waits` never says [`Event::Idle`].
    pub fn new(session: &'a Session, follow: Follow, waits: bool) -> Self {
        Self { session, follow, waits, script: None }
    }

    /// After [`Event::Idle`], has it wait for more.
    pub fn keep_waiting(&mut self) {
        self.waits = true;
    }

    /// After [`Event::End`], goes on from there with what `change` makes of it.
    pub fn go_on(self, change: impl FnOnce(Follow) -> Follow) -> Self {
        Self::new(self.session, change(self.follow), self.waits)
    }

    pub async fn next(&mut self) -> Result<Event> {
        loop {
            let script = match &mut self.script {
                Some(script) => script,
                None => self.script.insert(self.session.start(&self.follow.call(self.waits)).await?),
            };
            let next = match script.next_line().await? {
                Some(line) => self.follow.read_line(&line)?,
                None => Next::CallAgain,
            };
            match next {
                Next::Event(event) => return Ok(event),
                Next::ReadOn => {}
                Next::CallAgain => self.script = None,
            }
        }
    }
}
