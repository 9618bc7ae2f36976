//! Objects that come back from a backup, with new UIDs.

use super::support::*;

async fn restore_each(namespace: &Namespace, backup: &[Object], status: Status) -> Result<()> {
    for ((kind, name), export) in EACH.into_iter().zip(backup).rev() {
        restore(namespace, kind, name, export, status).await?;
    }
    Ok(())
}

/// Asserts that [`EACH`] has again what it had in `backup`, and cleans up after it. `owner` has the Lizard.
async fn assert_taken_back(f: &Fixture, owner: &Fixture, backup: &[Object]) -> Result<()> {
    for ((kind, name), old) in EACH.into_iter().zip(backup).take(2) {
        let new = taken_over(f, kind, name).await?;
        assert_ne!(new["metadata"]["uid"], old["metadata"]["uid"]);
        assert_eq!((new.id(), new.has_finalizer()), (old.id(), true));
    }
    let (sandbox, expiry) = (f.get(SANDBOX, "app").await?, "/status/expirationTime");
    let moved = sandbox.time(expiry)?.duration_since(backup[1].time(expiry)?);
    assert!(moved.abs() <= SignedDuration::from_secs(3), "the restore moved the expiry by {moved}");

    let port = f.ready(EXPOSED_PORT, "web").await?;
    let is_owned = |secret: &Object| secret["metadata"]["ownerReferences"][0]["uid"] == port["metadata"]["uid"];
    f.wait(SECRET, "web-port", "the new port's", is_owned).await?;
    assert_eq!(f.secret_value("web-port", "token").await?, owner.lizard.sandbox(&sandbox).await?.token);
    assert_eq!(owner.lizard.count(Operation::CreateVolume).await?, 1);
    assert_creates_stay_at(owner, 1).await?;

    delete_each(f).await?;
    each_gone(f).await?;
    owner.lizard.ensure_empty().await
}

#[tokio::test]
async fn live_things_are_taken_back_with_or_without_the_status() -> Result<()> {
    let restores = async |status| {
        let f = Fixture::without_operator().await?;
        let mut operator = f.operator().flag("--orphan-grace", "1s").start().await?;
        let backup = provide_stack(&f).await?;
        operator.kill();
        if status == Status::Kept {
            // A whole backup brings the port's Secret back too, without its owner.
            f.patch(SECRET, "web-port", json!({"metadata": {"ownerReferences": null}})).await?;
        }
        for (kind, name) in EACH {
            force_out(&f, kind, name).await?;
        }
        restore_each(&f, &backup, status).await?;
        operator.restart().await?;

        f.event(SANDBOX, "app", Reason::Restored).await?;
        f.event(VOLUME, "data", Reason::Restored).await?;
        assert_taken_back(&f, &f, &backup).await
    };
    tokio::try_join!(restores(Status::Dropped), restores(Status::Kept)).map(drop)
}

#[tokio::test]
async fn what_has_gone_since_the_backup_is_lost_and_never_made_again() -> Result<()> {
    let restores = async |status| {
        let f = Fixture::without_operator().await?;
        let mut operator = f.operator().start().await?;
        let backup = provide_stack(&f).await?;
        delete_each(&f).await?;
        each_gone(&f).await?;
        operator.kill();
        restore_each(&f, &backup, status).await?;
        operator.restart().await?;

        for (kind, name) in &EACH[..2] {
            assert_eq!(State::of(&f.phase(*kind, name, "Lost").await?)?, State::Failed);
        }
        f.waiting(EXPOSED_PORT, "web", Reason::WaitingForSandbox).await?;
        assert_creates_stay_at(&f, 1).await?;
        f.lizard.ensure_empty().await?;
        delete_each(&f).await?;
        each_gone(&f).await
    };
    tokio::try_join!(restores(Status::Dropped), restores(Status::Kept)).map(drop)
}

#[tokio::test]
async fn a_sandbox_that_expired_before_or_after_the_backup_stays_expired() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let mut backups = Vec::new();
    for name in ["a", "b", "c", "d"] {
        f.apply(SANDBOX, name, json!({"lifetime": "8s"})).await?;
    }
    for (name, status) in [("a", Status::Dropped), ("b", Status::Kept)] {
        backups.push((f.wait(SANDBOX, name, "bound", |it| !it.id().is_empty()).await?, status));
    }
    for (name, status) in [("c", Status::Dropped), ("d", Status::Kept)] {
        backups
            .push((f.wait(SANDBOX, name, "over", |it| it.phase() == "Expired" && !it.has_finalizer()).await?, status));
    }
    for (export, _) in &backups {
        f.remove(SANDBOX, export.name()).await?;
    }

    operator.kill();
    for (export, status) in &backups {
        restore(&f, SANDBOX, export.name(), export, *status).await?;
    }
    operator.restart().await?;
    for (export, _) in &backups {
        f.phase(SANDBOX, export.name(), "Expired").await?;
    }
    assert_creates_stay_at(&f, 4).await
}

#[tokio::test]
async fn kubectl_replace_which_drops_the_intent_and_the_finalizer_changes_nothing() -> Result<()> {
    let f = start_with(&[("--orphan-grace", "1s")]).await?;
    let before = provide_stack(&f).await?;
    for ((kind, name), old) in EACH.into_iter().zip(&before).rev() {
        let original = manifest(kind, name, &old["spec"].to_string());
        // It conflicts with any write of the operator's that comes in between.
        let replace = async || f.kubectl.output(["replace", "-f", "-", "-o", "json"], &original).await;
        let output = f.until("kubectl replace to succeed", replace, |output| output.status.success()).await?;
        assert!(!Object(serde_json::from_slice(&output.stdout)?).has_finalizer());
        f.wait(kind, name, "held again", Object::has_finalizer).await?;
    }
    assert_creates_stay_at(&f, 1).await?;
    for (new, old) in each_ready(&f).await?.iter().zip(&before) {
        assert_eq!((new.id(), &new["status"]["expirationTime"]), (old.id(), &old["status"]["expirationTime"]));
    }
    delete_each(&f).await?;
    each_gone(&f).await?;
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_restore_with_an_edited_spec_stalls_and_is_still_cleaned_up() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let mut export = provide(&f, SANDBOX, "app", json!({"size": "mini"})).await?;
    operator.kill();
    force_out(&f, SANDBOX, "app").await?;
    export.0["spec"]["size"] = "large".into();
    restore(&f, SANDBOX, "app", &export, Status::Dropped).await?;
    operator.restart().await?;

    assert_eq!(f.stalled(SANDBOX, "app", Reason::SpecMismatch).await?.id(), export.id());
    f.remove(SANDBOX, "app").await?;
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_rebuilt_cluster_names_the_cluster_id_to_set_and_with_it_takes_everything_back() -> Result<()> {
    let old = Fixture::without_operator().await?;
    let operator = old.operator().start().await?;
    let backup = provide_stack(&old).await?;
    let id = old.lizard.sandbox(&backup[1]).await?.tags["k8s-cluster"].clone();
    // A cluster's age is in whole seconds, and this one's has to be clearly less than the sandbox's.
    old.listings(2).await?;
    operator.kill();
    let new = Fixture::on(Cluster::start().await?, &old.name).await?;
    let command = sharing_account(&new, &old).flag("--orphan-grace", "1s");

    // Until the objects are restored, their sandbox looks like an orphan.
    let early = command.clone().flag("--cluster-id", &id).start().await?;
    logged(&early, &["not deleting an orphaned sandbox", backup[1].id(), "older than this cluster"]).await?;
    early.wait_for_metric("lizard_orphans", &[], 2.0).await?;
    early.kill();

    let unaware = command.clone().start().await?;
    restore_each(&new, &backup, Status::Dropped).await?;
    for (kind, name) in &EACH[..2] {
        let stalled = new.stalled(*kind, name, Reason::ClusterMismatch).await?;
        assert_mentions(stalled.message(), &[&format!("--cluster-id={id}")]);
    }
    unaware.kill();

    command.flag("--cluster-id", &id).start().await?;
    assert_taken_back(&new, &old, &backup).await
}

#[tokio::test]
async fn a_lifetime_that_was_extended_after_the_backup_is_not_cut_short() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let mut backup = provide(&f, SANDBOX, "app", json!({"lifetime": "2h"})).await?;
    operator.kill();
    // As it would have been saved with a lifetime that is long over by now.
    backup.0["spec"]["lifetime"] = "1s".into();
    let saved = backup.text("/metadata/annotations/sandbox.lizard.build~1intent").replace("\"2h\"", "\"1s\"");
    backup.0["metadata"]["annotations"]["sandbox.lizard.build/intent"] = saved.into();
    force_out(&f, SANDBOX, "app").await?;
    restore(&f, SANDBOX, "app", &backup, Status::Dropped).await?;
    operator.restart().await?;

    let is_kept =
        |sandbox: &Object| sandbox.reason() == "LifetimeDiffers" && State::of(sandbox).ok() == Some(State::Ready);
    let restored = f.wait(SANDBOX, "app", "running until Lizard's deadline", is_kept).await?;
    assert_mentions(restored.message(), &["although lifetime is 1s"]);
    let moved = restored.time("/status/expirationTime")?.duration_since(backup.time("/status/expirationTime")?);
    assert!(moved.abs() <= SignedDuration::from_secs(3), "the restore moved the expiry by {moved}");

    edit(&f, "app", json!({"lifetime": "3h"})).await?;
    assert_eq!(f.ready(SANDBOX, "app").await?.reason(), "Running");
    Ok(())
}

#[tokio::test]
async fn secrets_that_come_back_without_an_owner_are_taken_back_and_go_with_their_sandbox() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    f.apply(SANDBOX, "job", json!({"command": ["echo", "result"]})).await?;
    let crashes_once = shell("[ -e /ran ] && exec sleep 1000; touch /ran; echo result");
    f.apply(SANDBOX, "server", json!({"command": crashes_once, "restartPolicy": "Always"})).await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    let job = f.wait(SANDBOX, "job", "released", |job| !job.has_finalizer()).await?;
    let server =
        f.wait(SANDBOX, "server", "with output", |server| server["status"]["outputSecretName"].is_string()).await?;
    operator.kill();
    for (name, export) in [("job", job), ("server", server)] {
        f.patch(SECRET, &format!("{name}-output"), json!({"metadata": {"ownerReferences": null}})).await?;
        force_out(&f, SANDBOX, name).await?;
        restore(&f, SANDBOX, name, &export, Status::Dropped).await?;
    }
    operator.restart().await?;

    f.wait(SANDBOX, "job", "with its output", |job| job["status"]["outputSecretName"] == "job-output").await?;
    taken_over(&f, SANDBOX, "server").await?;
    for name in ["job", "server"] {
        let secret = format!("{name}-output");
        let owner = &f.get(SECRET, &secret).await?["metadata"]["ownerReferences"][0];
        assert_eq!(owner["uid"], f.get(SANDBOX, name).await?["metadata"]["uid"], "{name}");
        assert_eq!(f.secret_value(&secret, "output").await?, "result\n");
        f.remove(SANDBOX, name).await?;
        f.gone(SECRET, &secret).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_secrets_of_a_desktop_and_of_a_paused_sandboxs_port_are_taken_back() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    provide(&f, SANDBOX, "screen", json!({"desktop": {}})).await?;
    provide(&f, SANDBOX, "app", json!({})).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("app", 80)).await?;
    edit(&f, "app", json!({"paused": true})).await?;
    f.phase(SANDBOX, "app", "Paused").await?;
    operator.kill();
    let owners = [(SANDBOX, "screen", "screen-desktop"), (EXPOSED_PORT, "web", "web-port")];
    let mut urls = Vec::new();
    for (kind, name, secret) in owners {
        urls.push(f.secret_value(secret, "url").await?);
        f.patch(SECRET, secret, json!({"metadata": {"ownerReferences": null}})).await?;
        let export = f.get(kind, name).await?;
        force_out(&f, kind, name).await?;
        restore(&f, kind, name, &export, Status::Dropped).await?;
    }
    operator.restart().await?;

    for ((kind, name, secret), url) in owners.into_iter().zip(urls) {
        let uid = f.get(kind, name).await?["metadata"]["uid"].clone();
        f.wait(SECRET, secret, "taken back", |secret| secret["metadata"]["ownerReferences"][0]["uid"] == uid).await?;
        assert_eq!(f.secret_value(secret, "url").await?, url);
    }
    assert_eq!(f.get(SANDBOX, "app").await?.phase(), "Paused");
    Ok(())
}
