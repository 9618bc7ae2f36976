//! Two live clusters with one id in one project, and a restore, which must not be taken for that.

use super::support::*;

const ID: &str = "production";
const DUPLICATE: &str = "lizard_duplicate_cluster_id";

fn eager(command: OperatorCommand) -> OperatorCommand {
    command.flag("--orphan-grace", "1s")
}

/// `check` for `f`'s cluster, with the Lizard account of `owner`.
fn check(f: &Fixture, owner: &Fixture) -> OperatorCommand {
    let command = f.command("check").flag("--namespaces", &f.name);
    command.env("LIZARD_API_URL", &owner.lizard.url).env("LIZARD_API_KEY", &owner.lizard.key)
}

/// Waits until the sweeper has judged a sandbox, and asserts that it has left it alone.
async fn assert_spared(owner: &Fixture, operator: &Operator, sandbox: &Object) -> Result<()> {
    logged(operator, &["an orphaned sandbox", sandbox.id()]).await?;
    owner.lizard.sandbox(sandbox).await.map(drop)
}

#[tokio::test]
async fn with_a_copied_values_file_neither_deletes_the_others() -> Result<()> {
    let a = Fixture::without_operator().await?;
    let b = Fixture::on(Cluster::start().await?, &a.name).await?;
    let same_id = |command| eager(command).flag("--cluster-id", ID);
    let (mut first, second) =
        tokio::try_join!(same_id(a.operator()).start(), same_id(sharing_account(&b, &a)).start())?;
    let volume = provide(&a, VOLUME, "data", json!({})).await?;
    assert_eq!(provide(&b, VOLUME, "data", json!({})).await?.id(), volume.id());
    // Stamps are in whole seconds, and these have to be clearly later than either leader's start.
    a.listings(4).await?;
    let (ours, theirs) =
        tokio::try_join!(provide(&a, SANDBOX, "app", json!({})), provide(&b, SANDBOX, "app", json!({})))?;

    for (f, operator, others) in [(&a, &first, &theirs), (&b, &second, &ours)] {
        assert_spared(&a, operator, others).await?;
        operator.wait_for_metric(DUPLICATE, &[], 1.0).await?;
        let table = check(f, &a).flag("--cluster-id", ID).fail().await?;
        assert_mentions(&table, &["other clusters     FAILED", others.id(), ID, "another --cluster-id"]);
        f.delete(VOLUME, "data").await?;
        assert_mentions(f.waiting(VOLUME, "data", Reason::DuplicateClusterID).await?.message(), &[others.id()]);
    }

    // Each still cleans up after itself, and a restart forgets neither its own sandboxes nor the other cluster.
    b.remove(SANDBOX, "app").await?;
    first.kill();
    force_out(&a, SANDBOX, "app").await?;
    first.restart().await?;
    assert_eq!(ending(&a, ours.id()).await?, EndCause::Deleted);
    first.wait_for_metric(DUPLICATE, &[], 1.0).await?;
    a.listings(8).await?;
    a.lizard.volume(&volume).await.map(drop)
}

#[tokio::test]
async fn a_clone_of_etcd_takes_nothing_from_the_original() -> Result<()> {
    let original = Fixture::on(Cluster::start().await?, "apps").await?;
    let first = eager(original.operator()).start().await?;
    let volume = provide(&original, VOLUME, "data", json!({})).await?;
    let before = provide(&original, SANDBOX, "before", json!({})).await?;
    let snapshot = provide(&original, SNAPSHOT, "saved", snapshot_of("before")).await?;
    let clone = Fixture::on(original.cluster.clone_etcd().await?, "apps").await?;
    // The clone has the term in which this is started on record.
    let between = provide(&original, SANDBOX, "between", json!({})).await?;

    let second = eager(sharing_account(&clone, &original)).start().await?;
    assert_spared(&original, &second, &between).await?;
    for (kind, name) in [(VOLUME, "data"), (SNAPSHOT, "saved"), (SANDBOX, "before")] {
        clone.delete(kind, name).await?;
        assert_mentions(clone.waiting(kind, name, Reason::DuplicateClusterID).await?.message(), &["a clone"]);
    }

    let since = provide(&original, SANDBOX, "since", json!({})).await?;
    assert_spared(&original, &second, &since).await?;
    annotate(&clone, SANDBOX, "before", ABANDON_ANNOTATION, "true".into()).await?;
    assert_spared(&original, &second, &before).await?;

    assert_spared(&original, &first, &provide(&clone, SANDBOX, "own", json!({})).await?).await?;
    first.wait_for_metric(DUPLICATE, &[], 1.0).await?;
    clone.remove(SANDBOX, "own").await?;
    assert_eq!(alive(&original).await?, [before.id(), between.id(), since.id()]);
    original.lizard.volume(&volume).await?;
    original.lizard.snapshot(snapshot.id()).await.map(drop)
}

#[tokio::test]
async fn what_a_cluster_that_has_gone_left_behind_holds_volumes_only_for_a_time() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = eager(f.operator()).flag("--cluster-id", ID).flag("--deadline-horizon", "8s").start().await?;
    // One from before this leader, as after a restore, and one from a cluster that was stopped a little too late.
    for (name, offset) in [("sign", -3_600), ("proof", 1)] {
        provide(&f, VOLUME, name, json!({})).await?;
        let stamped = Timestamp::now().as_second() + offset;
        let leftover = start_by_hand(&f, ownership_tags(ID, &f.name, name, &format!("0-old-old-{stamped}"))).await?;
        operator.wait_for_metric(DUPLICATE, &[], 1.0).await?;
        f.delete(VOLUME, name).await?;
        f.waiting(VOLUME, name, Reason::DuplicateClusterID).await?;

        f.lizard.meddle(Meddle::RemoveSandbox { id: leftover }).await?;
        f.gone(VOLUME, name).await?;
        operator.wait_for_metric(DUPLICATE, &[], 0.0).await?;
        if name == "sign" {
            assert_eq!(check(&f, &f).flag("--cluster-id", ID).spawn()?.exit().await?.code(), Some(0));
        }
    }
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_sandbox_with_no_stamp_is_swept_only_if_an_object_here_has_had_it() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = eager(f.operator()).flag("--cluster-id", ID).start().await?;
    let mut export = provide(&f, SANDBOX, "app", json!({})).await?;
    f.remove(SANDBOX, "app").await?;
    operator.kill();
    let (nonce, mut unstamped) = ("0123456789abcdef".repeat(2), intent(&export));
    unstamped["nonce"] = nonce.as_str().into();
    export.0["metadata"]["annotations"][INTENT_ANNOTATION] = unstamped.to_string().into();
    let ours = start_by_hand(&f, ownership_tags(ID, &f.name, "app", &nonce)).await?;
    let anyones = start_by_hand(&f, ownership_tags(ID, &f.name, "other", &"f".repeat(32))).await?;
    restore(&f, SANDBOX, "app", &export, Status::Dropped).await?;
    operator.restart().await?;

    assert_eq!(taken_over(&f, SANDBOX, "app").await?.id(), ours);
    logged(&operator, &["not deleting an orphaned sandbox", &anyones, "no record"]).await?;
    f.listings(2).await?;
    annotate(&f, SANDBOX, "app", ABANDON_ANNOTATION, "true".into()).await?;
    f.remove(SANDBOX, "app").await?;
    assert_eq!(ending(&f, &ours).await?, EndCause::Deleted);
    assert_eq!((alive(&f).await?, operator.metrics().await?.sum(DUPLICATE, &[])), (vec![anyones], Some(0.0)));
    Ok(())
}
