//! Whether a Sandbox runs or will run, and waiting until it does.

use anyhow::{Result, bail};
use jiff::Timestamp;
use lizard_crds::{
    HasStatus, Reason, Sandbox, SandboxStatus,
    names::{
        condition::{FINISHED, PAUSED},
        phase,
    },
};

use crate::{cluster::Cluster, objects::Reported};

/// It need not be Ready: a server whose probe does not answer is just what someone wants to look at. One that sleeps
/// counts, since the gateway wakes it.
pub fn is_set_up(status: &SandboxStatus) -> bool {
    matches!(status.phase.as_deref(), Some(phase::RUNNING | phase::SLEEPING))
}

pub fn is_up(status: &SandboxStatus) -> bool {
    is_set_up(status) || status.is_setting_up()
}

/// Whether the sandbox has gone, or is about to.
pub fn is_ending(sandbox: &Sandbox) -> bool {
    sandbox.current_condition(FINISHED).is_some() || sandbox.status.as_ref().is_some_and(SandboxStatus::has_work_ended)
}

/// An error, which says how and when, if it has come to its end.
pub fn ensure_unfinished(sandbox: &Sandbox) -> Result<()> {
    if is_ending(sandbox)
        && sandbox.is_observed()
        && let Some(ending) = sandbox.describe_ending(Timestamp::now())
    {
        let has_output = sandbox.status.as_ref().is_some_and(|status| status.output_secret_name.is_some());
        if has_output && sandbox.status.as_ref().is_some_and(|status| status.exit_code != Some(0)) {
            bail!("{ending}\n`{}` prints its last output.", sandbox.hint("logs", ""));
        }
        bail!("{ending}\n`{}` starts it afresh.", sandbox.hint("restart", ""));
    }
    Ok(())
}

/// An error if it has stalled or finished, but for a rolling update that has failed: the old sandbox goes on after that.
pub fn ensure_can_serve(sandbox: &Sandbox) -> Result<()> {
    if sandbox.reason() == Some(Reason::UpdateFailed) { Ok(()) } else { sandbox.ensure_can_be_ready() }
}

/// An error if it will not run until a person acts.
pub fn ensure_will_run(sandbox: &Sandbox) -> Result<()> {
    ensure_unfinished(sandbox)?;
    ensure_can_serve(sandbox)?;
    match sandbox.current_condition(PAUSED) {
        Some(paused) if paused.known_reason() != Some(Reason::Idle) => Err(sandbox.condition_error(paused)),
        // A failed update hides the condition.
        None if sandbox.spec.paused == Some(true) && sandbox.reason() == Some(Reason::UpdateFailed) => {
            bail!("{} is paused\n`{}` resumes it.", sandbox.title(), sandbox.hint("resume", ""))
        }
        _ => Ok(()),
    }
}

pub async fn await_running(
    cluster: &Cluster,
    sandbox: Sandbox,
    suffices: fn(&SandboxStatus) -> bool,
) -> Result<Sandbox> {
    let runs = |sandbox: &Sandbox| {
        ensure_unfinished(sandbox)?;
        Ok(sandbox.status.as_ref().is_some_and(suffices) || ensure_will_run(sandbox).map(|()| false)?)
    };
    cluster.until(sandbox, "to run", runs).await
}
