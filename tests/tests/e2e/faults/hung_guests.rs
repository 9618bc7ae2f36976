//! Guests that do not answer hold up nothing but their own jobs.

use lizard_emulator::control::{Fault, Operation};

use crate::support::*;

/// The calls to guests that one namespace may have under way.
const LANE: usize = 128;

#[tokio::test]
async fn jobs_are_deleted_and_paused_and_another_namespace_runs_while_a_lane_of_guests_hangs() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let other = f.add_namespace("other").await?;
    let hold = f.lizard.inject(Fault::hold().on(Operation::Exec).tagged("k8s-namespace", &f.name)).await?;
    f.operator().flag("--namespaces", &format!("{},{}", f.name, other.name)).start().await?;
    let job = json!({"template": "base", "command": ["true"]});
    for index in 0..LANE + 2 {
        f.apply(SANDBOX, &format!("hung-{index}"), job.clone()).await?;
    }
    f.calls_reach(Operation::Exec, LANE as u64).await?;

    // The first two are in the middle of a call, and the last two wait for their turn.
    let [deleted, paused] = [0, 1].map(|offset| [offset, LANE + offset].map(|index| format!("hung-{index}")));
    for (deleted, paused) in deleted.iter().zip(&paused).rev() {
        f.wait(SANDBOX, paused, "bound", |seen| !seen.id().is_empty()).await?;
        f.patch(SANDBOX, paused, json!({"spec": {"paused": true}})).await?;
        tokio::try_join!(f.remove(SANDBOX, deleted), f.phase(SANDBOX, paused, "Paused"))?;
    }
    other.apply(SANDBOX, "fine", job).await?;
    other.phase(SANDBOX, "fine", "Succeeded").await?;
    f.lizard.clear(hold).await
}

#[tokio::test]
async fn a_long_job_is_awaited_by_a_call_that_returns_when_it_exits() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().start().await?;
    // The job exits once a process of the sandbox has the text of the operator's script that waits.
    let script = "until grep -qs 'lz_look[s]' /proc/[0-9]*/cmdline; do sleep 0.2; done";
    f.apply(SANDBOX, "job", json!({"template": "base", "command": ["sh", "-c", script]})).await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    let labels = [("operation", "await_exit"), ("code", "no_answer")];
    assert_eq!(operator.metrics().await?.sum("lizard_api_requests_total", &labels).unwrap_or(0.0), 0.0);
    f.lizard.ensure_empty().await
}
