//! What the tools do to objects, and what takes more than one replica to see.

use super::*;

#[tokio::test]
async fn a_named_sandbox_comes_from_a_template_sleeps_and_is_kept_awake_by_a_background_command() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let spec = json!({"sandbox": {"size": "medium", "env": [{"name": "FROM", "value": "template"}]}});
    g.apply(TEMPLATE, "tooling", spec).await?;
    let wanted = json!({"name": "Ada's", "template": "tooling", "idle_timeout": "2s", "internet_access": false});
    let first = succeeds(&g.door, "create_sandbox", wanted.clone()).await?;
    assert_eq!(json!([first["name"], first["size"], first["created"]]), json!(["Ada's", "medium", true]));
    let name = first["sandbox"].as_str().context("it has no id")?;
    assert_eq!(g.get(SANDBOX, name).await?["spec"]["network"]["egress"], "None");
    succeeds(&g.door, "write_file", json!({"sandbox": name, "path": "kept", "content": "kept "})).await?;

    g.phase(SANDBOX, name, "Sleeping").await?;
    let again = succeeds(&g.door, "create_sandbox", wanted).await?;
    assert_eq!(json!([again["sandbox"], again["state"], again["created"]]), json!([name, "sleeping", false]));

    // It outlasts its call by more than the idle timeout, and a sleep would end it before it has written.
    let command = "cat kept; echo $FROM; sleep 8; touch survived";
    let started = json!({"sandbox": name, "command": command, "background": true, "timeout_seconds": 1});
    assert_mentions(&succeeds(&g.door, "run_command", started).await?.to_string(), &["background"]);
    g.phase(SANDBOX, name, "Sleeping").await?;
    let ran = succeeds(&g.door, "run_command", json!({"sandbox": name, "command": "cat kept; echo $FROM; ls"})).await?;
    assert_eq!(ran, "Exit code: 0\n--- stdout ---\nkept template\nkept\nsurvived\n");
    Ok(())
}

#[tokio::test]
async fn the_older_handshake_needs_no_one_replica_and_a_cancel_stops_only_its_own_command() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let (sandbox, replica) = tokio::try_join!(provide(&g, SANDBOX, "box", json!({})), g.gateway_command().start())?;
    let other_replica = Door::to(&g, replica.process(), &g.agent.token).await?;
    let sidecar = g.sidecar(g.sidecar_command()?).await?;
    let initialize = async |door: &Door| {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let reply =
            post(door, &json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})).send().await?;
        reply.headers().get("mcp-session-id").cloned().context("there is no session id")
    };
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}});

    for (door, way) in [(&g.door, "direct"), (&sidecar, "sidecar")] {
        let (mine, theirs) = (initialize(&other_replica).await?, initialize(door).await?);
        let request =
            |session, arguments| post(door, &tool_call(7, "run_command", arguments)).header("mcp-session-id", session);
        let open = start_endless(&g, &sandbox, way, |arguments| request(&mine, arguments)).await?;
        let bystander = format!("{way}-bystander");
        let _theirs = start_endless(&g, &sandbox, &bystander, |arguments| request(&theirs, arguments)).await?;

        assert_eq!(post(door, &cancel).header("mcp-session-id", &mine).send().await?.status(), 202);
        await_command(&g, &sandbox, way, "ended").await?;
        assert_eq!(open.await??.text().await?, "");
        await_command(&g, &sandbox, &bystander, "runs").await?;
    }
    Ok(())
}
