//! Whether a Sandbox runs or will run, and waiting until it does.

use anyhow::{Result, bail};
use lizard_crds::{
    HasStatus, Sandbox, SandboxStatus,
    names::{
        condition::{FINISHED, PAUSED},
        phase,
    },
};

use crate::{cluster::Cluster, objects::Reported};

/// It need not be Ready: a server whose probe does not answer is just what someone wants to look at.
pub fn is_set_up(status: &SandboxStatus) -> bool {
    status.phase.as_deref() == Some(phase::RUNNING)
}

pub fn is_up(status: &SandboxStatus) -> bool {
    is_set_up(status) || status.is_setting_up()
}

/// An error if it will not run until a person acts.
pub fn ensure_will_run(sandbox: &Sandbox) -> Result<()> {
    if let Some(code) =
        sandbox.current_condition(FINISHED).and(sandbox.status.as_ref()).and_then(|status| status.exit_code)
    {
        let (logs, restart) = (sandbox.hint("logs", ""), sandbox.hint("restart", ""));
        bail!(
            "{} no longer runs: its own job ended earlier, with the code {code}\n\
             `{logs}` prints that job's output, and `{restart}` starts it afresh.",
            sandbox.title()
        );
    }
    sandbox.ensure_can_be_ready()?;
    sandbox.current_condition(PAUSED).map_or(Ok(()), |condition| Err(sandbox.condition_error(condition)))
}

pub async fn await_running(
    cluster: &Cluster,
    sandbox: Sandbox,
    suffices: fn(&SandboxStatus) -> bool,
) -> Result<Sandbox> {
    let runs = |sandbox: &Sandbox| {
        Ok(sandbox.status.as_ref().is_some_and(suffices) || ensure_will_run(sandbox).map(|()| false)?)
    };
    cluster.until(sandbox, "to run", runs).await
}
