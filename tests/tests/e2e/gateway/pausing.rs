//! Which pod a sandbox ends with, across a pause and a resume.

use super::*;

/// The name of the pod that owns a Sandbox, or null.
async fn owner(g: &GatewayFixture, name: &str) -> Result<Value> {
    Ok(g.get(SANDBOX, name).await?["metadata"]["ownerReferences"][0]["name"].clone())
}

async fn power(door: &Door, name: &str, verb: &str) -> Result<Value> {
    Ok(door.ok(&format!("POST /api/sandboxes/{name}/{verb}"), NO_BODY).await?["status"].clone())
}

#[tokio::test]
async fn a_paused_sandbox_outlives_its_pod_and_ends_with_the_one_that_resumes_it() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let next = Agent::create(&g).await?;
    let next_door = g.door.with_key(&next.token);
    let (name, unpaused) = (g.door.create(json!({"timeoutMs": 0})).await?, g.door.create(json!({})).await?);
    run(&g.door, &name, "echo kept > /root/note").await?;
    assert_eq!(power(&next_door, &unpaused, "resume").await?, "running");
    assert_eq!(owner(&g, &unpaused).await?, g.agent.name, "a resume that resumes nothing takes nothing over");

    assert_eq!(power(&g.door, &name, "pause").await?, "paused");
    g.delete(POD, &g.agent.name).await?;
    g.gone(SANDBOX, &unpaused).await?;

    let refusal = Fault::reply(429, json!({"error": "No room", "code": "SANDBOX_LIMIT_REACHED"}));
    g.lizard.inject(refusal.on(Operation::ResumeSandbox).times(1)).await?;
    next_door.refused(&format!("POST /api/sandboxes/{name}/resume"), NO_BODY, 429).await?;
    assert_eq!(owner(&g, &name).await?, Value::Null);

    let resume = async || next_door.call(&format!("POST /api/sandboxes/{name}/resume"), NO_BODY).await;
    g.until("the resume to find room", resume, |(_, reply)| reply["status"] == "running").await?;
    assert_eq!(run(&next_door, &name, "cat /root/note").await?, "kept\n");
    assert_eq!(owner(&g, &name).await?, next.name);
    g.delete(POD, &next.name).await?;
    await_nothing_left(&g).await
}

#[tokio::test]
async fn the_pause_and_the_release_are_one_write_that_needs_no_operator() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().start().await?;
    let g = GatewayFixture::on(f, &[]).await?;
    let name = g.door.create(json!({})).await?;
    operator.process().kill();
    let _pausing = send_head(&g.door, &format!("POST /api/sandboxes/{name}/pause"), "").await?;
    let paused =
        g.until("the edit", async || g.get(SANDBOX, &name).await, |seen| seen["spec"]["paused"] == true).await?;
    assert_eq!(paused["metadata"]["ownerReferences"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn a_pause_releases_a_declared_sandbox_too_and_a_pod_with_keep_takes_nothing_over() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    let owners = g.get(SANDBOX, &name).await?["metadata"]["ownerReferences"].clone();
    g.apply_object(SANDBOX, "declared", json!({"metadata": {"ownerReferences": owners}})).await?;
    let keeper = Agent::create(&g).await?;
    g.patch(POD, &keeper.name, json!({"metadata": {"annotations": {"sandbox.lizard.build/keep": "true"}}})).await?;
    for name in [name.as_str(), "declared"] {
        assert_eq!(power(&g.door, name, "pause").await?, "paused");
        assert_eq!(power(&g.door.with_key(&keeper.token), name, "resume").await?, "running");
        g.until("its release", async || owner(&g, name).await, Value::is_null).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_container_that_restarted_during_the_pause_can_resume_its_sandbox() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    assert_eq!(power(&g.door, &name, "pause").await?, "paused");
    // Kubernetes keeps whole seconds, and the restart has to fall between the create and the resume.
    let restarted = g.get(SANDBOX, &name).await?.time("/metadata/creationTimestamp")? + SignedDuration::from_secs(1);
    g.until("that second to come", async || Ok(Timestamp::now()), |now| *now > restarted).await?;
    let container = json!({
        "name": "agent", "image": "localhost/agent", "imageID": "", "ready": true, "restartCount": 1,
        "state": {"running": {"startedAt": restarted}},
    });
    let status = json!({"status": {"containerStatuses": [container]}}).to_string();
    g.kubectl.run(["patch", "pod", &g.agent.name, "--subresource=status", "--type=merge", "-p", &status]).await?;

    assert_eq!(power(&g.door, &name, "resume").await?, "running");
    // An edit makes the operator look at the pod again.
    g.door.ok(&format!("POST /api/sandboxes/{name}/timeout"), json!({"timeoutMs": 600_000})).await?;
    assert_eq!(owner(&g, &name).await?, g.agent.name);
    run(&g.door, &name, "true").await.map(drop)
}

#[tokio::test]
async fn a_kept_sandbox_without_a_timeout_is_paused_in_the_end_and_a_resume_gives_it_a_bound_again() -> Result<()> {
    let g = GatewayFixture::on(start_with(&[("--default-lifetime", "8s")]).await?, &[]).await?;
    g.patch(POD, &g.agent.name, json!({"metadata": {"annotations": {"sandbox.lizard.build/keep": "true"}}})).await?;
    let name = g.door.create(json!({"timeoutMs": 0})).await?;
    g.phase(SANDBOX, &name, "Paused").await?;
    assert_eq!(power(&g.door, &name, "resume").await?, "running");
    let paused_again = g.phase(SANDBOX, &name, "Paused").await?;
    let stretch = paused_again.time("/status/pauseTime")?.duration_since(paused_again.time("/status/resumeTime")?);
    assert!(stretch >= SignedDuration::from_secs(7), "it ran for only {stretch:#}");
    assert_eq!(paused_again["metadata"]["ownerReferences"], Value::Null);

    let next = Agent::create(&g).await?;
    assert_eq!(power(&g.door.with_key(&next.token), &name, "resume").await?, "running");
    assert_eq!(g.ready(SANDBOX, &name).await?["status"]["lifetime"], "unlimited");
    g.delete(POD, &next.name).await?;
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_pod_that_is_deleted_in_the_foreground_can_use_and_kill_its_sandbox_while_it_shuts_down() -> Result<()> {
    let g = GatewayFixture::start().await?;
    // Kubernetes gives a grace period only to a pod that is on a node.
    let pod = &g.agent.name;
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod}, "target": {"name": "node"}});
    let bound = g.kubectl.output(["create", "-f", "-"], &binding.to_string()).await?;
    assert!(bound.status.success(), "{bound:?}");
    let name = g.door.create(json!({})).await?;
    g.kubectl.run(["delete", "pod", pod, "--cascade=foreground", "--grace-period=600", "--wait=false"]).await?;
    // As the garbage collector does, unless it has yet to hear of the Sandbox.
    g.delete(SANDBOX, &name).await?;
    g.waiting(SANDBOX, &name, Reason::WaitingForPod).await?;

    assert_eq!(run(&g.door, &name, "echo saved").await?, "saved\n");
    g.door.ok(&format!("DELETE /api/sandboxes/{name}"), NO_BODY).await?;
    g.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_pause_by_lizard_does_not_cost_the_disk_when_the_pod_then_fails() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({})).await?;
    g.lizard.inject(Fault::reply(402, json!({"error": "UNPAID_INVOICE"})).on(Operation::ResumeSandbox)).await?;
    g.lizard.meddle(Meddle::Pause { id: lizard_id(&g, &name).await? }).await?;
    let paused = g.phase(SANDBOX, &name, "Paused").await?;

    let failed = json!({"status": {"phase": "Failed"}}).to_string();
    g.kubectl.run(["patch", "pod", &g.agent.name, "--subresource=status", "--type=merge", "--patch", &failed]).await?;
    g.until("its release", async || owner(&g, &name).await, Value::is_null).await?;
    g.lizard.sandbox(&paused).await.map(drop)
}
