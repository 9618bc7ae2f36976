//! A command as a job, which the operator sees through whatever becomes of this terminal.
//!
//! A job has one log for both streams, and its sandbox is deleted when it ends. So the command runs inside a script that
//! also keeps the streams apart, and holds the job until they have been read.

use anyhow::{Result, ensure};
use lizard_crds::{File, Sandbox, SandboxSpec};
use lizard_guest::{COPIED_PATH, Event, HOLD_PATH, LogReader, await_copies_script, hold_script, restoring_variables};

use super::copies::copy_files;
use crate::{
    args::LocalFile,
    cleanup::Cleanup,
    cluster::Cluster,
    commands::{
        logs::live::{await_steps, defer_release, log_reader, while_renewing},
        readiness::ensure_unfinished,
        visit::visit,
    },
    exit::Code,
    gateway::{Gateway, Session},
    guest::{Detached, Follower},
    output::{Stream, Unwritable},
};

/// Wraps the command in that script. With `awaits_copies`, the command starts only once [`follow`] has copied files.
pub fn hold(spec: &mut SandboxSpec, awaits_copies: bool) {
    let content = Some(hold_script().to_owned());
    spec.files.push(File { path: HOLD_PATH.to_owned(), content, value_from: None, mode: None });
    let variables =
        spec.env.iter().map(|variable| (variable.name.as_str(), variable.value.as_deref().unwrap_or_default()));
    spec.command = restoring_variables(variables, &spec.command);
    spec.command.splice(..0, ["/bin/sh", HOLD_PATH].map(str::to_owned));
    if awaits_copies {
        spec.setup.push(await_copies_script());
    }
}

/// Prints the output of a job that is held, and returns its exit code.
pub async fn follow(
    cluster: &Cluster,
    gateway: &Gateway,
    sandbox: Sandbox,
    copies: &[LocalFile],
    cleanup: &Cleanup,
) -> Result<Code> {
    let sandbox = await_steps(cluster, sandbox).await?;
    ensure_unfinished(&sandbox)?;
    let reader = log_reader(&sandbox)?;
    visit(cluster, gateway, &sandbox, cleanup, async |session| {
        if !copies.is_empty() {
            copy_files(session, copies, cleanup).await?;
            session.write_file(COPIED_PATH, b"\n").await?;
        }
        let release = defer_release(session, reader.release_held(), cleanup);
        let (code, has_gap) = while_renewing(session, &reader, show(session, &reader)).await.map_err(|cause| {
            let way_back =
                format!("The job goes on. `{}` prints its output from the beginning.", session.hint("logs", "-f"));
            if cause.is::<Unwritable>() { cause } else { Detached { cause, way_back }.into() }
        })?;
        // This waits for the disk to be flushed. It fails if the operator, which waits for the same, is quicker.
        let _ = await_result(session, &reader).await;
        release.cancel();
        ensure!(
            !has_gap,
            "the job exited with {code}, but some of its output is missing: the sandbox's disk was full, or the plugin \
             was out of touch for three minutes"
        );
        Ok(code)
    })
    .await
}

/// Returns the exit code, and whether any output is missing.
async fn show(session: &Session, reader: &LogReader) -> Result<(Code, bool)> {
    let (mut follower, mut has_gap) = (Follower::new(session, reader.follow_held(), true), false);
    loop {
        match follower.next().await? {
            Event::Bytes(index, bytes) => [Stream::Out, Stream::Err][index].write(bytes).await?,
            Event::Gap => has_gap = true,
            Event::End(code) => return Ok((code, has_gap)),
            Event::Idle => {}
        }
    }
}

async fn await_result(session: &Session, reader: &LogReader) -> Result<()> {
    session.run(reader.release_held()).await?;
    let mut follower = Follower::new(session, reader.follow_result(), true);
    while !matches!(follower.next().await?, Event::End(_)) {}
    Ok(())
}
