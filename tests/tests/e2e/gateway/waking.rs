//! What a call to a sleeping sandbox meets.

use futures::future::try_join_all;

use super::*;

async fn read_note(door: &Door, name: &str) -> Result<String> {
    let reply = door.request(&format!("GET /api/sandboxes/{name}/files?path=/root/note")).send().await?;
    let (status, text) = (reply.status(), reply.text().await?);
    anyhow::ensure!(status.is_success(), "{status}: {text}");
    Ok(text)
}

async fn write_note(door: &Door, name: &str, text: &str) -> Result<()> {
    door.ok(&format!("POST /api/sandboxes/{name}/files"), json!({"path": "/root/note", "content": text}))
        .await
        .map(drop)
}

/// A sleeping sandbox, whose note says `kept`, and which no gateway still believes to be awake.
async fn sleeper_with_note(g: &GatewayFixture) -> Result<String> {
    let name = create_sleeper(&g.door, "box", "1s").await?;
    write_note(&g.door, &name, "kept").await?;
    g.wait(SANDBOX, &name, "asleep", |seen| seen.phase() == "Sleeping" && seen.reason() == "Idle").await?;
    // So that it does not fall asleep again while the test looks at it.
    edit(g, &name, json!({"idleTimeout": "1h"})).await?;
    g.patch(SANDBOX, &name, json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": null}}})).await?;
    g.phase(SANDBOX, &name, "Sleeping").await?;
    Ok(name)
}

#[tokio::test]
async fn fifty_calls_on_two_replicas_get_one_resume_and_fifty_answers() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().start().await?;
    let g = GatewayFixture::on(f, &[]).await?;
    let (name, doors) = (sleeper_with_note(&g).await?, [g.door.clone(), second_door(&g).await?]);
    let resumes = g.lizard.count(Operation::ResumeSandbox).await?;
    let woken = async || Ok(operator.metrics().await?.sum("lizard_sandbox_wake_duration_seconds_count", &[]));
    let wakes = woken().await?;

    let answers = try_join_all((0..50).map(|caller| read_note(&doors[caller % 2], &name))).await?;
    assert_eq!(answers, vec!["kept"; 50]);
    assert_eq!(g.lizard.count(Operation::ResumeSandbox).await?, resumes + 1);
    assert_eq!(g.ready(SANDBOX, &name).await?["metadata"]["generation"], 2, "a wake writes no spec");
    g.until("the wake to be timed", woken, |count| *count == wakes.map(|wakes| wakes + 1.0)).await?;
    assert!(g.gateway.metrics().await?.sum("lizard_gateway_wake_duration_seconds_count", &[]) >= Some(1.0));
    Ok(())
}

#[tokio::test]
async fn files_survive_a_hundred_cycles() -> Result<()> {
    let g = GatewayFixture::start().await?;
    // A gateway believes for a second what it has read, and `put_to_sleep` does not give it that second. Each cycle takes one.
    let (name, doors) =
        (create_sleeper(&g.door, "box", "1s").await?, [g.door.clone(), second_door(&g).await?, second_door(&g).await?]);
    for cycle in 0..100 {
        let file = json!({"path": format!("/root/cycles/{cycle}"), "content": cycle.to_string()});
        doors[cycle % 3].ok(&format!("POST /api/sandboxes/{name}/files"), file).await?;
        put_to_sleep(&g, &name).await?;
    }
    let all = run(&doors[1], &name, "cd /root/cycles; for cycle in $(seq 0 99); do cat $cycle; done").await?;
    assert_eq!(all, (0..100).map(|cycle| cycle.to_string()).collect::<String>());
    assert!(g.lizard.count(Operation::ResumeSandbox).await? >= 100);
    assert_eq!(g.lizard.count(Operation::CreateSandbox).await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_call_that_meets_the_pause_is_answered_although_the_operator_and_a_gateway_are_killed() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let g = GatewayFixture::on(f, &[]).await?;
    let (name, doomed) = (create_sleeper(&g.door, "box", "1s").await?, second_door(&g).await?);
    write_note(&g.door, &name, "kept").await?;
    g.lizard.quirk(Quirk::PauseHangs).await?;
    g.waiting(SANDBOX, &name, Reason::Pausing).await?;
    operator.process().kill();

    let _first = send_head(&doomed, &format!("GET /api/sandboxes/{name}/files?path=/root/note"), "").await?;
    let is_asked = |seen: &Object| {
        seen.time("/metadata/annotations/sandbox.lizard.build~1active-until").ok() > seen.time("/status/sleepTime").ok()
    };
    g.wait(SANDBOX, &name, "asked to wake", is_asked).await?;
    doomed.process.kill();
    let recovery = async {
        operator.restart().await?;
        g.lizard.end_quirk(Quirk::PauseHangs).await
    };
    assert_eq!(tokio::try_join!(read_note(&g.door, &name), recovery)?.0, "kept");
    Ok(())
}

#[tokio::test]
async fn a_wake_that_a_limit_or_a_budget_refuses_is_a_429_and_goes_ahead_of_queued_starts() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let impatient = Door::to(&g, g.gateway_command().flag("--create-wait", "5s").spawn()?, &g.agent.token).await?;
    // The oldest in the queue, once it asks for room.
    g.apply(SANDBOX, "queued", json!({"paused": true})).await?;
    let name = sleeper_with_note(&g).await?;
    let read = format!("GET /api/sandboxes/{name}/files?path=/root/note");
    let refused = async |words: &str| {
        let call = async || impatient.call(&read, NO_BODY).await;
        // A busy machine may not get to the reason within one wait.
        let (status, reply) = g.until("an answer", call, |(status, _)| *status != 504).await?;
        assert_eq!(status, 429, "{reply}");
        assert_mentions(&reply.to_string(), &[words]);
        anyhow::Ok(())
    };

    provide(&g, POLICY, "team", json!({"limits": {"running": 1}})).await?;
    provide(&g, SANDBOX, "holder", json!({})).await?;
    edit(&g, "queued", json!({"paused": null})).await?;
    g.waiting(SANDBOX, "queued", Reason::Queued).await?;
    refused("limits.running: 1").await?;
    g.remove(SANDBOX, "holder").await?;
    assert_eq!(read_note(&g.door, &name).await?, "kept");
    g.waiting(SANDBOX, "queued", Reason::Queued).await?;

    g.remove(SANDBOX, "queued").await?;
    edit(&g, &name, json!({"idleTimeout": "1s"})).await?;
    put_to_sleep(&g, &name).await?;
    g.identity.grant(Role::Ledger, Some(&g.identity.namespace)).await?;
    g.apply(POLICY, "team", json!({"budget": {"usd": "0.0001"}})).await?;
    g.wait(POLICY, "team", "counted", |policy| !policy["status"]["used"]["usd"].is_null()).await?;
    refused("budget").await?;
    g.remove(POLICY, "team").await?;
    g.until("the wake", async || Ok(read_note(&g.door, &name).await.ok()), |note| note.as_deref() == Some("kept"))
        .await
        .map(drop)
}

#[tokio::test]
async fn no_call_overrides_paused_and_a_resume_or_a_snapshot_wakes() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = sleeper_with_note(&g).await?;
    g.door.ok(&format!("POST /api/sandboxes/{name}/pause"), NO_BODY).await?;
    g.door.refused(&format!("POST /api/sandboxes/{name}/exec"), json!({"cmd": "true"}), 409).await?;
    g.phase(SANDBOX, &name, "Paused").await?;
    g.door.ok(&format!("POST /api/sandboxes/{name}/resume"), NO_BODY).await?;
    let resumed = g.ready(SANDBOX, &name).await?;
    assert_eq!(resumed["metadata"]["ownerReferences"], Value::Null, "no pod takes a named sandbox over");

    edit(&g, &name, json!({"idleTimeout": "1s"})).await?;
    put_to_sleep(&g, &name).await?;
    let resumes = g.lizard.count(Operation::ResumeSandbox).await?;
    g.door.ok(&format!("POST /api/sandboxes/{name}/resume"), NO_BODY).await?;
    assert_eq!(g.lizard.count(Operation::ResumeSandbox).await?, resumes + 1);

    put_to_sleep(&g, &name).await?;
    provide(&g, SNAPSHOT, "backup", snapshot_of(&name)).await?;
    g.phase(SANDBOX, &name, "Sleeping").await.map(drop)
}
