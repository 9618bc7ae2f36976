//! One sandbox giving way to another: `updatePolicy: Recreate`, the restart annotation, and a loss with `Always`.

use crate::support::*;

#[tokio::test]
async fn an_edit_replaces_the_sandbox_and_the_old_one_goes_before_the_new_one_takes_the_volume() -> Result<()> {
    let f = start_without_resync().await?;
    let spec = |version: &str| {
        let setup = [format!("echo {version} >>/workspace/log")];
        json!({"volumeRef": {"name": "data"}, "setup": setup, "updatePolicy": "Recreate"})
    };
    f.apply(VOLUME, "data", json!({})).await?;
    let old = provide(&f, SANDBOX, "app", spec("one")).await?;
    let old_port = provide(&f, EXPOSED_PORT, "web", exposing("app", 3000)).await?;

    let new = provide(&f, SANDBOX, "app", spec("two")).await?;
    assert_eq!(f.lizard.run(new.id(), "cat /workspace/log").await?, "one\ntwo\n");
    let state = f.lizard.state().await?;
    let creates = f.lizard.count(Operation::CreateSandbox).await?;
    assert_eq!((creates, state.peak_running, state.sandboxes.len()), (3, 1, 1), "the second create is the trial");
    assert_eq!(state.ended_sandbox(old.id()).map(|it| it.cause), Some(EndCause::Deleted));
    let has_moved = |it: &Object| it.phase() == "Exposed" && it["status"]["url"] != old_port["status"]["url"];
    f.wait(EXPOSED_PORT, "web", "at the new sandbox", has_moved).await?;

    edit(&f, "app", json!({"lifetime": "2h", "size": "small", "restartPolicy": "Always"})).await?;
    assert_eq!(f.ready(SANDBOX, "app").await?.id(), new.id(), "none of these edits changes the machine");
    Ok(())
}

#[tokio::test]
async fn a_finished_job_runs_again_only_for_an_edit_or_a_new_restart_value() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().start().await?;
    f.apply(SANDBOX, "job", json!({"command": ["false"], "updatePolicy": "Recreate"})).await?;
    f.phase(SANDBOX, "job", "Failed").await?;
    operator.terminate().await?;
    f.operator().flag("--default-size", "large").start().await?;

    edit(&f, "job", json!({"command": ["echo", "fixed"]})).await?;
    let second = f.wait(SANDBOX, "job", "finished", |it| it["status"]["completionTime"].is_string()).await?;
    assert_eq!((second.phase(), second.text("/status/size")), ("Succeeded", "small"), "the defaults stay pinned");
    assert_eq!(f.secret_value("job-output", "output").await?, "fixed\n");

    restart(&f, "job", "2026-12-25").await?;
    assert_ne!(f.phase(SANDBOX, "job", "Succeeded").await?.id(), second.id());

    f.patch(SANDBOX, "job", json!({"metadata": {"annotations": {"sandbox.lizard.build/restart": null}}})).await?;
    edit(&f, "job", json!({"lifetime": "5h", "restartPolicy": "Always"})).await?;
    assert_creates_stay_at(&f, 3).await
}

#[tokio::test]
async fn a_restart_gives_a_running_or_expired_sandbox_a_new_clock() -> Result<()> {
    let f = Fixture::start().await?;
    let first = provide(&f, SANDBOX, "app", json!({})).await?;
    restart(&f, "app", "1").await?;
    let second = f.ready(SANDBOX, "app").await?;
    assert_ne!(first.id(), second.id());

    edit(&f, "app", json!({"lifetime": "1s"})).await?;
    f.phase(SANDBOX, "app", "Expired").await?;
    edit(&f, "app", json!({"lifetime": "1h"})).await?;
    assert_creates_stay_at(&f, 2).await?;
    restart(&f, "app", "2").await?;
    let third = f.ready(SANDBOX, "app").await?;
    assert_eq!(third.time("/status/startTime")? + SignedDuration::from_hours(1), third.time("/status/expirationTime")?);
    assert_eq!(f.lizard.state().await?.peak_running, 1);
    Ok(())
}

#[tokio::test]
async fn a_restart_tries_a_refused_create_again() -> Result<()> {
    let f = Fixture::start().await?;
    f.lizard.inject(Fault::reply(400, json!({"error": "not today"})).on(Operation::CreateSandbox).times(1)).await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    f.stalled(SANDBOX, "app", Reason::Refused).await?;
    restart(&f, "app", "1").await?;
    f.ready(SANDBOX, "app").await?;
    assert_creates_stay_at(&f, 2).await
}

#[tokio::test]
async fn an_edit_by_kubectl_replace_is_noticed_although_it_drops_the_intent() -> Result<()> {
    let f = Fixture::start().await?;
    let old = provide(&f, SANDBOX, "app", json!({"tags": {"v": "1"}, "updatePolicy": "Recreate"})).await?;
    let edited = manifest(SANDBOX, "app", "{tags: {v: '2'}, updatePolicy: Recreate}");
    assert!(f.kubectl.output(["replace", "-f", "-"], &edited).await?.status.success());
    let new = f.wait(SANDBOX, "app", "replaced", |it| it.phase() == "Running" && it.id() != old.id()).await?;
    assert_eq!(f.lizard.sandbox(&new).await?.tags["v"], "2");
    assert_eq!(f.lizard.state().await?.sandboxes.len(), 1);
    Ok(())
}

#[tokio::test]
async fn always_replaces_a_lost_sandbox_for_what_is_left_of_its_lifetime() -> Result<()> {
    let f = Fixture::start().await?;
    let first = provide(&f, SANDBOX, "web", json!({"restartPolicy": "Always", "setup": ["touch /ran"]})).await?;
    f.listings(3).await?;
    f.lizard.meddle(Meddle::SetStatus { id: first.id().into(), status: "crashed".into() }).await?;
    let second = f.wait(SANDBOX, "web", "replaced", |it| it.phase() == "Running" && it.id() != first.id()).await?;
    f.lizard.run(second.id(), "test -e /ran").await?;
    assert_eq!(second["status"]["restartCount"], 1);
    let left = second.time("/status/startTime")?.duration_until(second.time("/status/expirationTime")?);
    assert!(left < SignedDuration::from_secs(3_599), "{left:#}");

    f.listings(2).await?;
    f.lizard.meddle(Meddle::RemoveSandbox { id: second.id().into() }).await?;
    f.wait(SANDBOX, "web", "backing off", |it| it.message().contains("The next starts at")).await?;
    assert_eq!(f.ready(SANDBOX, "web").await?["status"]["restartCount"], 2);

    edit(&f, "web", json!({"lifetime": "1s"})).await?;
    f.phase(SANDBOX, "web", "Expired").await?;
    assert_creates_stay_at(&f, 3).await
}

/// Waits until the Sandbox has its first sandbox again, with the file that only that one has.
async fn has_its_disk_back(f: &Fixture, first: &Object) -> Result<()> {
    let is_back = |sandbox: &Object| State::of(sandbox).ok() == Some(State::Ready) && sandbox.id() == first.id();
    f.wait(SANDBOX, first.name(), "back", is_back).await?;
    f.lizard.run(first.id(), "test -e /root/work").await.map(drop)
}

#[tokio::test]
async fn a_bad_edit_costs_no_disk_and_undoing_it_brings_the_sandbox_back() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(VOLUME, "data", json!({})).await?;
    let missing = |kind: &str| json!([{kind: {"name": "absent"}}]);
    for (name, mut spec) in [("plain", json!({})), ("mounting", mounting("data"))] {
        spec["updatePolicy"] = "Recreate".into();
        let first = provide(&f, SANDBOX, name, spec).await?;
        f.lizard.run(first.id(), "touch /root/work").await?;
        let region = if name == "plain" { Reason::Refused } else { Reason::InvalidSpec };
        for (field, value, reason, phase) in [
            ("envFrom", missing("configMapRef"), Reason::WaitingForConfigMap, "Running"),
            ("envFrom", missing("secretRef"), Reason::WaitingForSecret, "Running"),
            ("source", json!({"snapshotRef": {"name": "absent"}}), Reason::WaitingForSnapshot, "Running"),
            ("template", json!("interperter"), Reason::Refused, "Paused"),
            ("region", json!("us-eats-1"), region, if name == "plain" { "Paused" } else { "Running" }),
        ] {
            edit(&f, name, json!({field: value})).await?;
            let is_held =
                |sandbox: &Object| sandbox.reason() == reason.to_string() && sandbox.message().contains("undone");
            let held = f.wait(SANDBOX, name, &format!("kept for {reason}"), is_held).await?;
            assert_eq!((held.id(), held.phase()), (first.id(), phase), "{field}");
            edit(&f, name, json!({field: null})).await?;
            has_its_disk_back(&f, &first).await?;
        }
    }
    assert_eq!(f.lizard.state().await?.sandboxes_created, 2);
    Ok(())
}

#[tokio::test]
async fn a_restart_during_a_402_keeps_the_old_sandbox_until_the_account_is_paid() -> Result<()> {
    let f = Fixture::start().await?;
    let first = provide(&f, SANDBOX, "app", json!({})).await?;
    let unpaid = json!({"error": "UNPAID_INVOICE", "message": "Pay"});
    f.lizard.inject(Fault::reply(402, unpaid).on(Operation::CreateSandbox)).await?;
    f.kubectl.run(["annotate", "lsb/app", "sandbox.lizard.build/restart=1"]).await?;
    f.waiting(SANDBOX, "app", Reason::PaymentRequired).await?;
    assert_eq!(f.lizard.sandbox(&first).await?.status, "paused");

    f.lizard.clear_faults().await?;
    f.wait(SANDBOX, "app", "replaced", |sandbox| sandbox.phase() == "Running" && sandbox.id() != first.id()).await?;
    assert_eq!(f.lizard.state().await?.sandboxes.len(), 1);
    Ok(())
}

#[tokio::test]
async fn the_cost_adds_up_over_all_starts() -> Result<()> {
    let f = Fixture::start().await?;
    let cost = |sandbox: &Object| sandbox.text("/status/estimatedCost").parse::<f64>();
    f.apply(SANDBOX, "app", json!({"lifetime": "2s"})).await?;
    let first = cost(&f.phase(SANDBOX, "app", "Expired").await?)?;
    assert!(cost(&restart(&f, "app", "1").await?)? >= first);
    let both = cost(&f.phase(SANDBOX, "app", "Expired").await?)?;
    assert!(first > 0.0 && (both - 2.0 * first).abs() < 1e-9, "{first}, and then {both}");
    Ok(())
}

#[tokio::test]
async fn a_restart_keeps_its_volume_and_its_room_from_those_that_wait_for_them() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, POLICY, "team", json!({"limits": {"running": 1}})).await?;
    f.apply(VOLUME, "data", json!({})).await?;
    f.apply(SANDBOX, "a-waiter", json!({"paused": true})).await?;
    let mut last = provide(&f, SANDBOX, "app", mounting("data")).await?;
    edit(&f, "a-waiter", json!({"paused": false})).await?;
    f.waiting(SANDBOX, "a-waiter", Reason::Queued).await?;
    f.apply(SANDBOX, "mounter", mounting("data")).await?;
    f.waiting(SANDBOX, "mounter", Reason::VolumeInUse).await?;

    for value in ["under the limit", "without it"] {
        restart(&f, "app", value).await?;
        let next = f.ready(SANDBOX, "app").await?;
        assert_ne!(next.id(), std::mem::replace(&mut last, next.clone()).id());
        edit(&f, "a-waiter", json!({"paused": true})).await?;
        f.apply(POLICY, "team", json!({})).await?;
    }
    f.remove(SANDBOX, "app").await?;
    f.ready(SANDBOX, "mounter").await.map(drop)
}
