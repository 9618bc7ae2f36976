//! The user's command: started detached, fed, followed, and stopped if the plugin leaves first.

use std::convert::Infallible;

use anyhow::{Context, Result, bail};
use lizard_guest::{Event, ScratchFolder, Stopped};

use super::Follower;
use crate::{
    cleanup::Cleanup,
    exit::Code,
    gateway::Session,
    output::{self, Stream},
    screen,
};

/// Runs a command with its two streams on ours, byte for byte, and returns its exit code.
pub async fn execute(session: &Session, command: &[String], has_input: bool, cleanup: &Cleanup) -> Result<Code> {
    let folder = ScratchFolder::random();
    let stop = cleanup.defer("stop the command, which may still run".to_owned(), false, {
        let (session, folder) = (session.clone(), folder.clone());
        async move {
            if !session.has_ended() && session.run(folder.stop()).await? == Stopped::Killed {
                screen::warn("the command still ran 3 s after SIGTERM, and was killed");
            }
            Ok(())
        }
    });
    if let Err(error) = session.run(folder.launch(command, has_input)).await {
        if crate::cluster::status_of(&error).is_some_and(|status| status < 500 || status == 503) {
            stop.cancel();
        }
        return Err(error);
    }

    let code = tokio::select! {
        code = show(session, &folder) => code?,
        Err(error) = feed(session, &folder), if has_input => return Err(error),
    };
    stop.cancel();
    Ok(code)
}

async fn show(session: &Session, folder: &ScratchFolder) -> Result<Code> {
    let mut follower = Follower::new(session, folder.follow(), true);
    loop {
        match follower.next().await? {
            Event::Bytes(index, bytes) => [Stream::Out, Stream::Err][index].write(bytes).await?,
            Event::End(code) => return Ok(code),
            Event::Cut | Event::Idle => bail!("something in the sandbox removed the command's output from {folder}"),
        }
    }
}

async fn feed(session: &Session, folder: &ScratchFolder) -> Result<Infallible> {
    let mut input = output::input();
    for number in 0_u64.. {
        let bytes = input.recv().await.transpose().context("cannot read standard input")?.unwrap_or_default();
        session.run(folder.feed(number, &bytes)).await?;
        if bytes.is_empty() {
            break;
        }
    }
    std::future::pending().await
}
