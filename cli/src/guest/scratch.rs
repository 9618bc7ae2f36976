//! A folder in a sandbox in which one program runs once, and which the cleanup removes.

use std::{cell::Cell, rc::Rc};

use anyhow::{Error, Result, bail};
use lizard_guest::{Call, Event, ScratchFolder, Stopped};

use super::Follower;
use crate::{
    cleanup::{Cleanup, Deferred},
    cluster::status_of,
    gateway::Session,
    retry::{self, Broken},
    screen,
};

/// Enough for a remark on each of several thousand files.
const LONGEST_REMARKS: usize = 1 << 20;

pub struct Scratch<'a> {
    pub session: &'a Session,
    pub folder: ScratchFolder,
    /// How many launches have been sent and not answered. Any of them may still arrive.
    open_launches: Rc<Cell<u32>>,
    removal: Deferred<'a>,
}

impl<'a> Scratch<'a> {
    pub fn new(session: &'a Session, cleanup: &'a Cleanup) -> Self {
        Self::at(ScratchFolder::random(), 0, session, cleanup)
    }

    /// The folder of an earlier run of the plugin, whose launch may have gone unanswered.
    pub fn adopt(folder: ScratchFolder, session: &'a Session, cleanup: &'a Cleanup) -> Self {
        Self::at(folder, 1, session, cleanup)
    }

    fn at(folder: ScratchFolder, open_launches: u32, session: &'a Session, cleanup: &'a Cleanup) -> Self {
        let open_launches = Rc::new(Cell::new(open_launches));
        let removal = cleanup.defer(format!("remove {folder} in the sandbox, and stop what may run there"), false, {
            let (session, folder, open_launches) = (session.clone(), folder.clone(), open_launches.clone());
            async move {
                if session.is_out_of_reach() {
                    return Ok(());
                }
                match session.run(folder.remove(open_launches.get() > 0)).await {
                    Ok(Stopped::Killed) => screen::warn("the command still ran 3 s after SIGTERM, and was killed"),
                    // Otherwise the sandbox has ended or been paused, and its processes with it.
                    Err(error) if !matches!(status_of(&error), Some(404 | 409)) => return Err(error),
                    _ => {}
                }
                Ok(())
            }
        });
        Self { session, folder, open_launches, removal }
    }

    /// Leaves the folder, and what runs in it, alone.
    pub fn keep(self) {
        self.removal.cancel();
    }

    /// Whether a launch that failed may have started the program all the same.
    pub fn may_be_launched(&self) -> bool {
        self.open_launches.get() > 0
    }

    pub async fn launch(&self, command: &[String], has_input: bool) -> Result<()> {
        let call = self.folder.launch(command, has_input);
        retry::repeat(async || {
            self.open_launches.update(|count| count + 1);
            let launched = self.session.run_once(&call).await;
            let is_unknown = |error: &Error| error.is::<Broken>() || matches!(status_of(error), Some(408 | 500..));
            if !launched.as_ref().is_err_and(is_unknown) {
                self.open_launches.update(|count| count - 1);
            }
            launched
        })
        .await
    }

    /// Runs a script that is not safe to repeat, for however long it takes. Returns its answer and its standard error.
    pub async fn run_detached<T>(&self, call: Call<T>) -> Result<(T, String)> {
        self.launch(call.argv(), false).await?;
        let (mut follower, mut streams) =
            (Follower::new(self.session, self.folder.follow([0, 0]), true), [vec![], vec![]]);
        let code = loop {
            match follower.next().await? {
                Event::Bytes(index, bytes) if streams[index].len() < LONGEST_REMARKS => streams[index].extend(bytes),
                Event::Gap => bail!("the sandbox's disk is full, or something removed {}", self.folder),
                Event::End(code) => break code,
                Event::Bytes(..) | Event::Idle => {}
            }
        };
        let is_cut = streams[1].len() >= LONGEST_REMARKS;
        let [answer, mut remarks] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if is_cut {
            remarks += "\nand more";
        }
        match code {
            0 => Ok((call.read(answer.lines().last().unwrap_or_default())?, remarks)),
            _ if remarks.is_empty() => bail!("a script in the sandbox exited with {code}"),
            _ => bail!("in the sandbox: {}", remarks.trim_end()),
        }
    }
}
