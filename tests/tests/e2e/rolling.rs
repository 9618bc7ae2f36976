//! `updatePolicy: Rolling`: the new sandbox starts while the old one serves.

use crate::support::*;

/// A server that says its version. Its setup ends with `last_step`.
fn app(version: &str, last_step: &str) -> Value {
    json!({
        "setup": [format!("echo {version} >index.html"), last_step],
        "template": "base",
        "command": ["httpd", "-f", "-p", "3000"],
        "readinessProbe": {"port": 3000},
        "restartPolicy": "Always",
        "updatePolicy": "Rolling",
    })
}

/// What the URL in the port's Secret answers.
async fn page(f: &Fixture) -> Result<String> {
    Ok(f.lizard.browse(&f.secret_value("web-port", "url").await?).await?.text().await?)
}

/// Waits until the new sandbox is at its last step of setup, and gives its id.
async fn new_sandbox(f: &Fixture) -> Result<String> {
    let updating = f.wait(SANDBOX, "app", "updating", |app| app["status"]["update"]["step"] == "setup[1]").await?;
    Ok(updating.text("/status/update/sandboxID").to_owned())
}

async fn only_is_left(f: &Fixture, id: &str) -> Result<()> {
    let ids =
        async || Ok(f.lizard.state().await?.sandboxes.iter().map(|sandbox| sandbox.id.clone()).collect::<Vec<_>>());
    f.until(&format!("only sandbox {id} to be left"), ids, |ids| *ids == [id]).await.map(drop)
}

#[tokio::test]
async fn the_port_moves_when_the_new_sandbox_is_ready_and_the_old_one_drains_across_a_restart() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let old = provide(&f, SANDBOX, "app", app("one", "true")).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("app", 3000)).await?;

    f.apply(SANDBOX, "app", app("two", &until_there_is("/go"))).await?;
    let new = new_sandbox(&f).await?;
    operator.restart().await?;
    assert_eq!(f.waiting(SANDBOX, "app", Reason::Updating).await?.id(), old.id());
    assert_eq!(page(&f).await?, "one\n");

    f.lizard.run(&new, "touch /go").await?;
    assert_eq!(f.ready(SANDBOX, "app").await?.id(), new);
    f.wait(EXPOSED_PORT, "web", "moved", |port| port["status"]["sandboxID"] == new).await?;
    assert_eq!(page(&f).await?, "two\n");
    let has_drain = |app: &Object| app["metadata"]["annotations"].to_string().contains("drainUntil");
    let draining = f.wait(SANDBOX, "app", "draining", has_drain).await?;
    let intent = Object(serde_json::from_str(draining.text("/metadata/annotations/sandbox.lizard.build~1intent"))?);
    operator.restart().await?;

    only_is_left(&f, &new).await?;
    assert!(Timestamp::now() >= intent.time("/predecessor/drainUntil")?, "the drain was cut short");
    assert_eq!(f.lizard.count(Operation::PauseSandbox).await?, 0);
    assert_creates_stay_at(&f, 2).await
}

#[tokio::test]
async fn a_broken_update_leaves_its_output_and_an_old_sandbox_that_still_sleeps_and_wakes() -> Result<()> {
    let f = Fixture::start().await?;
    let old = provide(&f, SANDBOX, "app", app("one", "true")).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("app", 3000)).await?;

    let mut crashing = app("three", "true");
    crashing["command"] = shell("echo no such module; exit 4");
    for (spec, words, output) in [
        (app("two", "echo syntax error; exit 3"), "exited with 3", "syntax error\n"),
        (crashing, "The command exited", "no such module\n"),
    ] {
        f.apply(SANDBOX, "app", spec).await?;
        let failed = f.stalled(SANDBOX, "app", Reason::UpdateFailed).await?;
        assert_mentions(failed.message(), &[old.id(), words, "app-update-output"]);
        assert_mentions(&f.secret_value("app-update-output", "output").await?, &[output]);
        only_is_left(&f, old.id()).await?;
        assert_eq!(page(&f).await?, "one\n");
    }

    f.remove(EXPOSED_PORT, "web").await?;
    edit(&f, "app", json!({"idleTimeout": "1s"})).await?;
    assert_eq!(f.phase(SANDBOX, "app", "Sleeping").await?.reason(), "UpdateFailed");
    provide(&f, EXPOSED_PORT, "web", exposing("app", 3000)).await?;
    assert_eq!(page(&f).await?, "one\n", "the old command runs again");

    f.apply(SANDBOX, "app", app("one", "true")).await?;
    let undone = f.ready(SANDBOX, "app").await?;
    assert_eq!((undone.id(), undone["status"].get("update")), (old.id(), None));
    assert_creates_stay_at(&f, 3).await
}

#[tokio::test]
async fn an_update_waits_for_room_gives_way_to_a_further_edit_and_goes_with_its_object() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, POLICY, "team", json!({"limits": {"running": 1}})).await?;
    let old = provide(&f, SANDBOX, "app", app("one", "true")).await?;

    f.apply(SANDBOX, "app", app("two", "sleep 1000")).await?;
    let queued = f.wait(SANDBOX, "app", "queued", |app| app["status"]["update"]["reason"] == "Queued").await?;
    assert_mentions(queued.message(), &[old.id(), "limits.running: 1", "room for both"]);
    assert_creates_stay_at(&f, 1).await?;

    f.apply(POLICY, "team", json!({"limits": {"running": 2}})).await?;
    let second = new_sandbox(&f).await?;
    f.apply(SANDBOX, "app", app("three", "sleep 1000")).await?;
    assert_ne!(new_sandbox(&f).await?, second);
    assert_eq!(f.lizard.state().await?.peak_running, 2);

    f.remove(SANDBOX, "app").await?;
    f.lizard.ensure_empty().await
}
