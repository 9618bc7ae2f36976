//! When a sandbox falls asleep, what keeps it awake, and what it costs.

use futures::{SinkExt, future::try_join_all};
use tokio_tungstenite::tungstenite::{Message, client::IntoClientRequest};

use super::*;

async fn asleep(g: &GatewayFixture, name: &str) -> Result<Object> {
    g.phase(SANDBOX, name, "Sleeping").await
}

/// Gives the others time to fall asleep: another sandbox, whose last call came after all of theirs, does so twice.
async fn assert_stay_awake(g: &GatewayFixture, names: &[&str]) -> Result<()> {
    let witness = create_sleeper(&g.door, "witness", "1s").await?;
    for _ in 0..2 {
        run(&g.door, &witness, "true").await?;
        asleep(g, &witness).await?;
    }
    for name in names {
        let status = &g.get(SANDBOX, name).await?["status"];
        assert!(status["sleepTime"].is_null() && status["resumeTime"].is_null(), "{name} has slept: {status}");
    }
    Ok(())
}

#[tokio::test]
async fn a_long_command_a_terminal_a_detached_process_a_setup_and_a_port_each_keep_it_awake() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let waiting = until_there_is("/tmp/done");
    g.apply(SANDBOX, "setup", json!({"idleTimeout": "1s", "setup": [waiting]})).await?;
    g.apply(SANDBOX, "job", json!({"idleTimeout": "1s", "command": shell(&waiting)})).await?;
    g.apply(EXPOSED_PORT, "http", exposing("port", 3000)).await?;
    g.apply(SANDBOX, "port", json!({"idleTimeout": "1s"})).await?;
    // Each gets its idle timeout only once it is in use, which an open call has to notice.
    let in_use = ["command", "terminal", "detached"];
    try_join_all(in_use.map(|name| create_sleeper(&g.door, name, "1h"))).await?;

    // Without the variable, nothing but the open call says that it is in use.
    let unmarked = json!({"cmd": format!("echo begun; {waiting}; echo ended"), "envs": {"LIZARD_KEEPS_AWAKE": ""}});
    let request = g.door.request("POST /api/sandboxes/command/exec").header("accept", "text/event-stream");
    let mut command = request.json(&unmarked).send().await?;
    read_until(&mut command, "begun").await?;
    let mut request =
        format!("{}/api/sandboxes/terminal?id=terminal", g.door.url.replace("http", "ws")).into_client_request()?;
    request.headers_mut().insert("x-api-key", g.door.key.parse()?);
    let (mut terminal, _) = tokio_tungstenite::connect_async(request).await?;
    run(&g.door, "detached", &format!("setsid sh -c '{waiting}' >/dev/null 2>&1 &")).await?;
    for name in in_use {
        // Until the status has the new timeout, an open call would write the annotation a quarter of an hour ahead again.
        g.patch(SANDBOX, name, json!({"spec": {"idleTimeout": "3s"}})).await?;
        g.wait(SANDBOX, name, "quicker to sleep", |sandbox| sandbox["status"]["idleTimeout"] == "3s").await?;
        g.patch(SANDBOX, name, json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": null}}}))
            .await?;
    }

    assert_stay_awake(&g, &["setup", "job", "port", "command", "terminal", "detached"]).await?;
    assert_mentions(g.get(SANDBOX, "port").await?.message(), &[r#"ExposedPort "http" has no route"#]);
    assert_mentions(g.get(SANDBOX, "detached").await?.message(), &["A process that exec started"]);

    for name in ["setup", "job", "command", "detached"] {
        g.lizard.run(&lizard_id(&g, name).await?, "touch /tmp/done").await?;
    }
    read_until(&mut command, "ended").await?;
    terminal.send(Message::Close(None)).await?;
    drop((command, terminal));
    g.delete(EXPOSED_PORT, "http").await?;
    for name in ["setup", "port", "command", "terminal", "detached"] {
        asleep(&g, name).await?;
    }
    g.phase(SANDBOX, "job", "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_command_outlives_its_gateway_and_a_server_alone_keeps_nothing_awake() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let server =
        json!({"idleTimeout": "1s", "restartPolicy": "Always", "command": shell("echo >>/root/boots; sleep 600")});
    g.apply(SANDBOX, "server", server).await?;
    let (name, doomed) = (create_sleeper(&g.door, "box", "2s").await?, second_door(&g).await?);
    let mut command = stream(&doomed, &name, "setsid sleep 600 >/dev/null 2>&1 & echo begun; wait").await?;
    read_until(&mut command, "begun").await?;
    doomed.process.kill();
    assert_stay_awake(&g, &[&name]).await?;

    asleep(&g, "server").await?;
    let boots = async || run(&g.door, "server", "wc -l </root/boots").await;
    g.until("the server to run again", boots, |count| count.trim() == "2").await.map(drop)
}

#[tokio::test]
async fn a_sleeping_sandbox_costs_nothing_and_a_busy_one_a_write_for_each_lease() -> Result<()> {
    let g = GatewayFixture::start().await?;
    provide(&g, POLICY, "team", json!({"limits": {"running": 5}})).await?;
    let (busy, sleeper) = (create_sleeper(&g.door, "busy", "1h").await?, create_sleeper(&g.door, "box", "1s").await?);
    let sleeping = asleep(&g, &sleeper).await?;
    assert_eq!((State::of(&sleeping)?, sleeping.reason()), (State::Paused, "Idle"));
    assert_eq!(g.lizard.sandbox(&sleeping).await?.status, "paused");
    assert_eq!(sleeping["status"]["lifetime"], "unlimited");
    g.wait(POLICY, "team", "counting one", |policy| policy["status"]["used"]["running"] == 1).await?;
    g.listings(2).await?;

    let gateway_writes = || {
        let requests = g.cluster.requests_by(&g.gateway_identity.username())?;
        anyhow::Ok(requests.iter().filter(|request| request.is_write() && request.verb == "patch").count())
    };
    let operator_writes = || anyhow::Ok(g.writes_to(SANDBOX, &busy)?.len() + g.writes_to(SANDBOX, &sleeper)?.len());
    let before = operator_writes()?;
    g.lizard.forget_calls().await?;
    for _ in 0..3 {
        for _ in 0..20 {
            g.door.ok(&format!("GET /api/sandboxes/{busy}/files/list?path=/root"), NO_BODY).await?;
        }
        let info = g.door.ok(&format!("GET /api/sandboxes/{sleeper}"), NO_BODY).await?;
        assert_eq!([&info["status"], &info["metadata"]["k8s-sleeping"]], ["running", "true"]);
        g.door.ok("GET /api/sandboxes", NO_BODY).await?;
        create_sleeper(&g.door, "box", "1s").await?;
        g.listings(1).await?;
    }
    assert_eq!((gateway_writes()?, operator_writes()?), (1, before));
    let calls = g.lizard.calls().await?;
    let about_it = [Operation::GetSandbox, Operation::ResumeSandbox, Operation::PauseSandbox, Operation::SetTimeout];
    let about_it = about_it.into_iter().flat_map(|operation| calls.of(operation));
    assert_eq!(about_it.filter(|call| call.tags.get("k8s-name") == Some(&sleeper)).count(), 0);
    assert_eq!(calls.count(Operation::Exec), 0);
    Ok(())
}

#[tokio::test]
async fn a_lifetime_ends_in_sleep_and_only_keep_paused_for_or_the_pod_takes_the_disk() -> Result<()> {
    let g = GatewayFixture::start().await?;
    provide(&g, POLICY, "team", json!({"defaults": {"idleTimeout": "1h"}, "allowed": {"maxLifetime": "8h"}})).await?;
    let owned = g.door.create(json!({"timeoutMs": 300_000})).await?;
    let status = g.ready(SANDBOX, &owned).await?["status"].clone();
    assert_eq!([&status["idleTimeout"], &status["lifetime"]], ["1h", "8h"], "the SDK's own timeout is left out");

    g.apply(SANDBOX, "short", json!({"lifetime": "4s"})).await?;
    g.apply(SANDBOX, "forgotten", json!({"idleTimeout": "1s", "keepPausedFor": "1s"})).await?;
    edit(&g, &owned, json!({"idleTimeout": "1s"})).await?;
    let first = asleep(&g, "short").await?;
    g.door.ok("POST /api/sandboxes/short/files", json!({"path": "/root/note", "content": "kept"})).await?;
    let second = g.wait(SANDBOX, "short", "asleep again", |seen| {
        seen.phase() == "Sleeping" && seen["status"]["sleepTime"] != first["status"]["sleepTime"]
    });
    let cost = |object: &Object| object.text("/status/estimatedCost").parse::<f64>();
    assert!(cost(&second.await?)? > cost(&first)?, "each stretch adds to the cost");

    // The lifetime is a sum again, and its end still spares the disk.
    edit(&g, "short", json!({"idleTimeout": "unlimited"})).await?;
    g.wait(SANDBOX, "short", "paused at its expiry", |seen| seen.reason() == "PausedAtExpiry").await?;
    edit(&g, "short", json!({"lifetime": "1h"})).await?;
    g.ready(SANDBOX, "short").await?;
    assert_eq!(run(&g.door, "short", "cat /root/note").await?, "kept");

    g.phase(SANDBOX, "forgotten", "Expired").await?;
    asleep(&g, &owned).await?;
    g.delete(POD, &g.agent.name).await?;
    g.gone(SANDBOX, &owned).await?;
    assert_eq!(g.lizard.state().await?.sandboxes.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_pause_that_fails_leaves_it_awake_and_usable() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.lizard.quirk(Quirk::PauseFails("the disk is busy")).await?;
    let name = create_sleeper(&g.door, "box", "1s").await?;
    assert_mentions(g.event(SANDBOX, &name, Reason::SleepFailed).await?.text("/note"), &["the disk is busy"]);
    assert_eq!(run(&g.door, &name, "echo here").await?, "here\n");
    g.ready(SANDBOX, &name).await.map(drop)
}
