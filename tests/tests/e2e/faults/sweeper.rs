//! What the sweeper deletes, what it only reports, and what it leaves alone.

use super::support::*;

const CLUSTER: &str = "ours";

async fn sweeping(f: &Fixture) -> Result<Operator> {
    f.operator().flag("--cluster-id", CLUSTER).flag("--orphan-grace", "1s").start().await
}

async fn start_orphan(f: &Fixture) -> Result<String> {
    start_by_hand(f, ownership_tags(CLUSTER, &f.name, "forgotten", &recorded_nonce(f).await?)).await
}

async fn assert_orphans(operator: &Operator, kind: &str, count: f64, deleted: f64) -> Result<()> {
    operator.wait_for_metric("lizard_orphans_deleted_total", &[], deleted).await?;
    operator.wait_for_metric("lizard_orphans", &[("kind", kind)], count).await.map(drop)
}

#[tokio::test]
async fn after_finalizers_are_stripped_it_deletes_the_sandbox_and_reports_the_volume() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = sweeping(&f).await?;
    let stack = provide_stack(&f).await?;
    let (volume, sandbox) = (stack[0].text("/status/name"), stack[1].id());
    operator.kill();
    for (kind, name) in EACH {
        force_out(&f, kind, name).await?;
    }
    operator.restart().await?;

    assert_eq!(ending(&f, sandbox).await?, EndCause::Deleted);
    logged(&operator, &["deleted an orphaned sandbox", sandbox, &f.name, "app"]).await?;
    assert_orphans(&operator, "Sandbox", 0.0, 1.0).await?;
    assert_orphans(&operator, "Volume", 1.0, 1.0).await?;
    f.listings(3).await?;
    let log = operator.log();
    let reports = log.lines().filter(|line| line.contains("not deleting an orphaned volume") && line.contains(volume));
    assert_eq!(reports.count(), 1, "{log}");
    f.lizard.volume(&stack[0]).await.map(drop)
}

#[tokio::test]
async fn an_orphan_is_counted_but_left_for_the_length_of_the_grace() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().flag("--cluster-id", CLUSTER).flag("--orphan-grace", "1h").start().await?;
    let orphan = start_orphan(&f).await?;
    logged(&operator, &["no object claims", &orphan]).await?;
    f.listings(4).await?;
    assert_orphans(&operator, "Sandbox", 1.0, 0.0).await?;
    assert_eq!(alive(&f).await?, [orphan]);
    Ok(())
}

#[tokio::test]
async fn it_asks_the_api_server_twice_before_it_deletes() -> Result<()> {
    let f = Fixture::without_operator().await?;
    sweeping(&f).await?;
    ending(&f, &start_orphan(&f).await?).await?;
    let asked = async || Ok(f.requests()?.iter().filter(|it| it.is_about(SANDBOX, "forgotten")).count());
    f.until("two requests to be in the audit log", asked, |&count| count == 2).await.map(drop)
}

#[tokio::test]
async fn with_orphans_report_it_says_so_once_and_deletes_nothing() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let command = f.operator().flag("--cluster-id", CLUSTER).flag("--orphan-grace", "1s");
    let operator = command.flag("--orphans", "report").start().await?;
    let orphan = start_orphan(&f).await?;
    logged(&operator, &["not deleting an orphaned sandbox", &orphan, "--orphans"]).await?;
    f.listings(3).await?;
    assert_orphans(&operator, "Sandbox", 1.0, 0.0).await?;
    assert_eq!(operator.log().matches("not deleting").count(), 1);
    assert_eq!(f.lizard.count(Operation::DeleteSandbox).await?, 0);

    f.lizard.meddle(Meddle::RemoveSandbox { id: orphan }).await?;
    assert_orphans(&operator, "Sandbox", 0.0, 0.0).await
}

#[tokio::test]
async fn it_touches_no_fork_no_stranger_and_nothing_that_is_claimed() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = sweeping(&f).await?;
    let claimed = provide(&f, SANDBOX, "app", json!({})).await?;
    operator.kill();
    // A fork may inherit every tag, the nonce included, and so look like a twin.
    let fork = start_by_hand(&f, json!(f.lizard.sandbox(&claimed).await?.tags)).await?;
    f.lizard.meddle(Meddle::SetForkedFrom { id: fork, source: claimed.id().into() }).await?;
    let nonce = recorded_nonce(&f).await?;
    for tags in [
        json!({}),
        json!({"k8s-cluster": CLUSTER}),
        ownership_tags("theirs", &f.name, "app", &nonce),
        ownership_tags(CLUSTER, "unwatched", "app", &nonce),
        ownership_tags(CLUSTER, &f.name, "not/a name", &nonce),
    ] {
        start_by_hand(&f, tags).await?;
    }
    let innocent = alive(&f).await?;

    // This one shows that the sweeper has been at work.
    let orphan = start_by_hand(&f, ownership_tags(CLUSTER, &f.name, "app", &nonce)).await?;
    operator.restart().await?;
    ending(&f, &orphan).await?;
    f.listings(3).await?;
    assert_eq!(alive(&f).await?, innocent);
    f.remove(SANDBOX, "app").await?;
    assert_eq!(alive(&f).await?, innocent[1..]);
    Ok(())
}

#[tokio::test]
async fn an_orphan_that_has_crashed_or_whose_delete_fails_is_still_deleted() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let orphan = start_orphan(&f).await?;
    f.lizard.meddle(Meddle::SetStatus { id: orphan.clone(), status: "crashed".into() }).await?;
    f.lizard.inject(Fault::status(500).on(Operation::DeleteSandbox).times(1)).await?;
    let operator = sweeping(&f).await?;
    assert_eq!(ending(&f, &orphan).await?, EndCause::Deleted);
    logged(&operator, &["cannot delete an orphaned sandbox", &orphan, "500"]).await?;
    assert_orphans(&operator, "Sandbox", 0.0, 1.0).await
}
