//! `helm --wait` on a user's chart of Sandboxes. It reads them with kstatus, as Flux does.

use std::sync::atomic::{AtomicU32, Ordering};

use lizard_tests::process::Process;
use lizard_tests::programs::{repository, tool};

use crate::support::*;

/// Starts to install or upgrade the chart. Its timeout is beyond the tests' deadline, so only a verdict ends it.
fn deploy(f: &Fixture, sandboxes: Value) -> Result<Process> {
    deploy_with(f, &format!("sandboxes={sandboxes}"))
}

fn deploy_with(f: &Fixture, values: &str) -> Result<Process> {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let mut helm = tool("helm")?;
    helm.env("HOME", f.directory()).env("KUBECONFIG", f.cluster.kubeconfig());
    helm.args(["upgrade", "--install", "app"]).arg(repository("tests/data/sandbox-chart"));
    helm.args(["--namespace", &f.name, "--wait", "--timeout=1h", "--set-json", values]);
    Process::spawn(&mut helm, &f.directory().join(format!("helm-{}.log", RUNS.fetch_add(1, Ordering::Relaxed))))
}

#[tokio::test]
async fn it_returns_once_the_sandboxes_run_and_no_sooner() -> Result<()> {
    let f = Fixture::start().await?;
    let helm = deploy(&f, json!({"plain": {}, "mounting": mounting("data")}))?;
    f.ready(SANDBOX, "plain").await?;
    f.waiting(SANDBOX, "mounting", Reason::WaitingForVolume).await?;
    f.listings(3).await?;
    helm.ensure_running()?;

    f.apply(VOLUME, "data", json!({})).await?;
    assert!(helm.exit().await?.success(), "{}", helm.tail());
    assert_eq!(f.get(SANDBOX, "mounting").await?.phase(), "Running");
    Ok(())
}

#[tokio::test]
async fn an_expired_sandbox_does_not_hold_up_an_upgrade() -> Result<()> {
    let f = Fixture::start().await?;
    let install = deploy(&f, json!({"brief": {"lifetime": "2s"}}))?;
    assert!(install.exit().await?.success(), "{}", install.tail());
    f.phase(SANDBOX, "brief", "Expired").await?;

    let upgrade = deploy(&f, json!({"brief": {"lifetime": "2s"}, "next": {}}))?;
    assert!(upgrade.exit().await?.success(), "{}", upgrade.tail());
    assert_eq!([f.get(SANDBOX, "brief").await?.phase(), f.get(SANDBOX, "next").await?.phase()], ["Expired", "Running"]);
    assert_creates_stay_at(&f, 2).await
}

#[tokio::test]
async fn it_fails_for_a_stalled_sandbox_until_the_spec_is_mended() -> Result<()> {
    let f = Fixture::start().await?;
    let install = deploy(&f, json!({"fine": {}, "typo": {"template": "unknown"}}))?;
    assert!(!install.exit().await?.success(), "{}", install.tail());
    let stalled = f.stalled(SANDBOX, "typo", Reason::Refused).await?;
    assert_mentions(&install.log(), &["typo", "Failed", stalled.message()]);

    let upgrade = deploy(&f, json!({"fine": {}, "typo": {"template": "base"}}))?;
    assert!(upgrade.exit().await?.success(), "{}", upgrade.tail());
    assert_eq!(f.get(SANDBOX, "typo").await?.phase(), "Running");
    Ok(())
}

#[tokio::test]
async fn a_paused_sandbox_passes_and_a_lost_one_fails() -> Result<()> {
    let f = Fixture::start().await?;
    let upgrade = async |paused: bool| {
        let helm = deploy(&f, json!({"app": {"paused": paused}}))?;
        anyhow::Ok((helm.exit().await?.success(), helm.log()))
    };
    let (passed, log) = upgrade(false).await?;
    assert!(passed, "{log}");
    let id = f.get(SANDBOX, "app").await?.id().to_owned();

    let (passed, log) = upgrade(true).await?;
    assert!(passed, "{log}");
    assert_eq!(f.get(SANDBOX, "app").await?.phase(), "Paused");

    f.lizard.meddle(Meddle::RemoveSandbox { id }).await?;
    let lost = f.phase(SANDBOX, "app", "Lost").await?;
    let (passed, log) = upgrade(true).await?;
    assert!(!passed, "{log}");
    assert_mentions(&log, &[lost.message()]);
    Ok(())
}

#[tokio::test]
async fn a_job_that_succeeded_passes_and_one_whose_setup_fails_does_not() -> Result<()> {
    let f = Fixture::start().await?;
    let install = deploy(&f, json!({"good": {"command": ["true"]}}))?;
    assert!(install.exit().await?.success(), "{}", install.tail());
    f.phase(SANDBOX, "good", "Succeeded").await?;

    let upgrade = deploy(&f, json!({"good": {"command": ["true"]}, "bad": {"setup": ["exit 3"]}}))?;
    assert!(!upgrade.exit().await?.success(), "{}", upgrade.tail());
    assert_mentions(&upgrade.log(), &[f.get(SANDBOX, "bad").await?.message()]);
    assert!(!upgrade.log().contains("good"), "{}", upgrade.log());
    Ok(())
}

#[tokio::test]
async fn it_waits_for_the_end_of_a_batch_and_fails_if_an_item_has() -> Result<()> {
    let f = Fixture::start().await?;
    let batch = |command| json!({"template": {"sandbox": {"template": "base", "command": [command]}}, "count": 2});
    let install = deploy_with(&f, &format!("batches={}", json!({"good": batch("true")})))?;
    assert!(install.exit().await?.success(), "{}", install.tail());
    assert_eq!(f.get(BATCH, "good").await?.phase(), "Succeeded");

    let upgrade = deploy_with(&f, &format!("batches={}", json!({"good": batch("true"), "bad": batch("false")})))?;
    assert!(!upgrade.exit().await?.success(), "{}", upgrade.tail());
    assert_mentions(&upgrade.log(), &["0 of 2 succeeded, 2 failed"]);
    assert_creates_stay_at(&f, 4).await
}
