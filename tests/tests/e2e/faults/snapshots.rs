//! A snapshot's create has no idempotency key either, and it has neither tags nor a deadline.

use super::support::*;

async fn snapshots(f: &Fixture) -> Result<Vec<String>> {
    Ok(f.lizard.state().await?.snapshots.into_iter().map(|snapshot| snapshot.id).collect())
}

#[tokio::test]
async fn one_whose_reply_was_lost_or_never_read_is_found_and_bound() -> Result<()> {
    let (f, mut operator) = start_with_host(&[]).await?;
    f.lizard.inject(Fault::lost_reply().on(Operation::CreateSnapshot).times(1)).await?;
    let first = provide(&f, SNAPSHOT, "lost-reply", snapshot_of("host")).await?;

    let held = f.lizard.inject(Fault::hold().after_effect().on(Operation::CreateSnapshot).times(1)).await?;
    f.apply(SNAPSHOT, "killed", snapshot_of("host")).await?;
    caught(&f, &[held]).await?;
    operator.restart().await?;
    let second = f.ready(SNAPSHOT, "killed").await?;
    assert_eq!(snapshots(&f).await?, [first.id(), second.id()]);
    Ok(())
}

#[tokio::test]
async fn a_twin_that_the_list_hid_is_deleted_when_it_shows() -> Result<()> {
    let (f, _operator) = start_with_host(&[]).await?;
    f.lizard.quirk(Quirk::SnapshotUnlisted).await?;
    f.lizard.inject(Fault::lost_reply().on(Operation::CreateSnapshot).times(1)).await?;
    let snapshot = provide(&f, SNAPSHOT, "deps", snapshot_of("host")).await?;
    assert_eq!(snapshots(&f).await?.len(), 2);

    f.lizard.end_quirk(Quirk::SnapshotUnlisted).await?;
    f.event(SNAPSHOT, "deps", Reason::TwinDeleted).await?;
    assert_eq!(snapshots(&f).await?, [snapshot.id()]);
    Ok(())
}

#[tokio::test]
async fn an_object_deleted_in_the_gap_or_in_an_outage_leaves_nothing() -> Result<()> {
    let (f, _operator) = start_with_host(&[]).await?;
    f.lizard.quirk(Quirk::SnapshotUnlisted).await?;
    f.lizard.inject(Fault::lost_reply().on(Operation::CreateSnapshot)).await?;
    f.apply(SNAPSHOT, "deps", snapshot_of("host")).await?;
    f.calls_reach(Operation::CreateSnapshot, 1).await?;
    f.delete(SNAPSHOT, "deps").await?;
    f.waiting(SNAPSHOT, "deps", Reason::Deleting).await?;

    f.lizard.inject(Fault::status(503).on(Operation::DeleteSnapshot)).await?;
    f.lizard.end_quirk(Quirk::SnapshotUnlisted).await?;
    assert!(f.waiting(SNAPSHOT, "deps", Reason::LizardUnavailable).await?.has_finalizer());
    f.lizard.clear_faults().await?;
    f.gone(SNAPSHOT, "deps").await?;
    assert_eq!(snapshots(&f).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_restore_takes_its_snapshot_back_or_is_lost_and_a_copied_manifest_gets_its_own() -> Result<()> {
    let (f, mut operator) = start_with_host(&[]).await?;
    let export = provide(&f, SNAPSHOT, "deps", snapshot_of("host")).await?;
    for status in [Status::Dropped, Status::Kept] {
        operator.kill();
        force_out(&f, SNAPSHOT, "deps").await?;
        restore(&f, SNAPSHOT, "deps", &export, status).await?;
        operator.restart().await?;
        assert_eq!(taken_over(&f, SNAPSHOT, "deps").await?.id(), export.id());
    }
    restore(&f, SNAPSHOT, "other", &export, Status::Dropped).await?;
    assert_ne!(f.ready(SNAPSHOT, "other").await?.id(), export.id());
    f.remove(SNAPSHOT, "other").await?;
    assert_eq!(snapshots(&f).await?, [export.id()]);

    f.remove(SNAPSHOT, "deps").await?;
    restore(&f, SNAPSHOT, "deps", &export, Status::Dropped).await?;
    f.phase(SNAPSHOT, "deps", "Lost").await?;
    assert_eq!(snapshots(&f).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn an_annotation_that_names_anothers_snapshot_reaches_nothing() -> Result<()> {
    let (f, _operator) = start_with_host(&[]).await?;
    let mut export = provide(&f, SNAPSHOT, "theirs", snapshot_of("host")).await?;
    let mut forged = intent(&export);
    forged["name"] = "mine".into();
    export.0["metadata"]["annotations"][INTENT_ANNOTATION] = forged.to_string().into();
    restore(&f, SNAPSHOT, "mine", &export, Status::Dropped).await?;
    f.phase(SNAPSHOT, "mine", "Lost").await?;
    f.remove(SNAPSHOT, "mine").await?;
    assert_eq!(snapshots(&f).await?, [export.id()]);
    Ok(())
}

#[tokio::test]
async fn one_that_takes_over_a_minute_is_waited_for_and_holds_up_nothing_else() -> Result<()> {
    let (f, operator) = start_with_host(&[]).await?;
    let held = f.lizard.inject(Fault::hold().after_effect().on(Operation::CreateSnapshot).times(1)).await?;
    f.apply(SNAPSHOT, "slow", snapshot_of("host")).await?;
    caught(&f, &[held]).await?;
    let past_other_deadlines = Timestamp::now() + SignedDuration::from_secs(62);
    provide(&f, SNAPSHOT, "quick", snapshot_of("host")).await?;
    f.remove(SNAPSHOT, "quick").await?;
    f.until("a minute to pass", async || Ok(Timestamp::now()), |now| *now > past_other_deadlines).await?;
    assert_eq!(f.get(SNAPSHOT, "slow").await?.phase(), "Building");

    f.lizard.clear(held).await?;
    let slow = f.ready(SNAPSHOT, "slow").await?;
    assert_eq!(snapshots(&f).await?, [slow.id()]);
    let answered = [("operation", "create_snapshot"), ("code", "2xx")];
    operator.wait_for_metric("lizard_api_requests_total", &answered, 2.0).await.map(drop)
}
