//! The guards of Lizard's protocol, against MCP.

use super::*;

/// Each tool with a right that it needs, and arguments for the Sandbox `box`.
fn tools() -> Vec<(&'static str, &'static str, &'static str, Value)> {
    let sandbox = "box";
    vec![
        ("create_sandbox", "create", "sandboxes", json!({})),
        ("create_sandbox", "get", "sandboxes", json!({"name": sandbox})),
        ("list_sandboxes", "list", "sandboxes", json!({})),
        ("set_lifetime", "patch", "sandboxes", json!({"sandbox": sandbox, "lifetime": "1h"})),
        ("delete_sandbox", "delete", "sandboxes", json!({"sandbox": sandbox})),
        ("run_command", "create", "sandboxes/exec", json!({"sandbox": sandbox, "command": "true"})),
        ("run_code", "create", "sandboxes/exec", json!({"sandbox": sandbox, "code": "1"})),
        ("read_file", "create", "sandboxes/exec", json!({"sandbox": sandbox, "path": "/etc/hosts"})),
        ("write_file", "create", "sandboxes/exec", json!({"sandbox": sandbox, "path": "a", "content": ""})),
        ("expose_port", "create", "sandboxes/exec", json!({"sandbox": sandbox, "port": 80})),
        ("expose_port", "create", "exposedports", json!({"sandbox": sandbox, "port": 80})),
    ]
}

fn tools_list() -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
}

#[tokio::test]
async fn no_token_a_missing_verb_and_an_unlisted_route_are_refused_and_nothing_happens() -> Result<()> {
    let g = access::guarded().await?;
    let listed = post(&g.door, &tools_list()).send().await?.json::<Value>().await?;
    for tool in listed["result"]["tools"].as_array().context("no tools")? {
        assert!(tools().iter().any(|(name, ..)| tool["name"] == *name), "{} is not tested here", tool["name"]);
    }

    for key in ["", "a.b.c", &g.lizard.key, &g.agent.token_for("vault").await?] {
        let door = g.door.with_key(key);
        for request in [post(&door, &tools_list()), modern_call(&door, "create_sandbox", json!({}))] {
            let reply = request.send().await?;
            assert_eq!(reply.status(), 401);
            assert_mentions(&reply.text().await?, &["audience lizard-gateway"]);
        }
    }

    for (tool, verb, resource, arguments) in tools() {
        let others = tools().into_iter().filter(|other| (other.1, other.2) != (verb, resource));
        let agent = Agent::with_rules(&g, others.map(|other| access::rule(other.2, other.1)).collect()).await?;
        let refusal = fails(&g.door.with_key(&agent.token), tool, arguments).await?;
        assert_mentions(&refusal, &[&format!("may not {verb} {resource} "), "lizard-agent"]);
    }

    for (route, status) in [("GET /mcp", 405), ("DELETE /mcp", 405), ("PUT /mcp", 405), ("POST /mcp/tools", 403)] {
        assert_eq!(g.door.request(route).send().await?.status(), status, "{route}");
        assert_eq!(g.door.with_key("").request(route).send().await?.status(), 401, "{route}");
    }
    let unknown = post(&g.door, &json!({"jsonrpc": "2.0", "id": 1, "method": "resources/list"})).send().await?;
    assert_eq!(unknown.json::<Value>().await?["error"]["code"], -32601);
    for body in ["", "[]", "{", r#"{"method": "tools/call", "id": {}, "params": 1}"#] {
        assert!(post(&g.door, &NO_BODY).body(body).send().await?.status().is_client_error(), "{body}");
    }
    access::assert_nothing_happened(&g).await
}

#[tokio::test]
async fn another_namespaces_sandbox_is_not_found_by_its_name_or_its_id() -> Result<()> {
    let mut g = access::guarded().await?;
    let other = g.add_namespace("other").await?;
    g.gateway_identity.grant(Role::Gateway, Some(&other.name)).await?;
    g.gateway = g.gateway_command().flag("--namespaces", &format!("{},{}", g.name, other.name)).start().await?;
    let door = Door::to(&g, g.gateway.process(), &Agent::create(&other).await?.token).await?;
    for sandbox in ["box", &lizard_id(&g, "box").await?] {
        for (tool, _, _, mut arguments) in tools().into_iter().filter(|tool| tool.3.get("sandbox").is_some()) {
            arguments["sandbox"] = sandbox.into();
            assert_mentions(&fails(&door, tool, arguments).await?, &["There is no sandbox"]);
        }
    }
    assert_eq!(succeeds(&door, "list_sandboxes", json!({})).await?, json!({"sandboxes": []}));
    access::assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_web_page_a_fetched_url_and_a_body_past_the_limit_are_refused() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let sidecar = g.sidecar(g.sidecar_command()?).await?;
    for (door, name, value, status) in [
        (&sidecar, "host", "localhost", 200),
        (&sidecar, "host", "page.example", 403),
        (&sidecar, "origin", "https://page.example", 403),
        (&sidecar.with_key(""), "host", "localhost", 401),
        (&sidecar, "mcp-protocol-version", "1999-01-01", 400),
        (&g.door, "host", "lizard-operator-gateway.lizard-system.svc", 200),
        (&g.door, "origin", "https://page.example", 403),
    ] {
        assert_eq!(post(door, &tools_list()).header(name, value).send().await?.status(), status, "{name}: {value}");
    }
    for door in [&g.door, &sidecar] {
        let mut socket = send_head(door, "POST /mcp", "content-length: 9000000\r\n").await?;
        let mut reply = vec![0; 12];
        socket.read_exact(&mut reply).await?;
        assert_eq!(String::from_utf8(reply)?, "HTTP/1.1 413");
    }
    Ok(())
}

#[tokio::test]
async fn a_caller_that_vanishes_leaves_neither_a_sandbox_nor_a_command() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "1h")]).await?;
    let sidecar = g.sidecar(g.sidecar_command()?).await?;
    let hold = g.lizard.inject(Fault::hold().after_effect().on(Operation::CreateSandbox)).await?;
    let creating = tokio::spawn(modern_call(&sidecar, "create_sandbox", json!({})).send());
    g.calls_reach(Operation::CreateSandbox, 1).await?;
    creating.abort();
    g.gateway.wait_for_metric("lizard_gateway_requests_total", &[("verb", "create"), ("code", "499")], 1.0).await?;
    g.lizard.clear(hold).await?;
    await_nothing_left(&g).await?;

    let sandbox = provide(&g, SANDBOX, "box", json!({})).await?;
    let open = start_endless(&g, &sandbox, "left", |arguments| modern_call(&sidecar, "run_command", arguments)).await?;
    open.abort();
    await_command(&g, &sandbox, "left", "ended").await
}

#[tokio::test]
async fn calls_are_audited_and_no_key_token_or_content_is_where_it_should_not_be() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let created = succeeds(&g.door, "create_sandbox", json!({"name": "box", "env": {"A": "private-value"}})).await?;
    let url = succeeds(&g.door, "expose_port", json!({"sandbox": "box", "port": 80})).await?["url"].to_string();
    let port_token = url.split_once("lizard_token=").context("the URL has no token")?.1.trim_end_matches('"');
    let environment = succeeds(&g.door, "run_command", json!({"sandbox": "box", "command": "env # private-"})).await?;
    fails(&g.door, "read_file", json!({"sandbox": "box", "path": "/private-path"})).await?;
    let fields = |line: &Value| json!(["caller", "sandbox", "verb", "status"].map(|field| &line[field]));
    let (requests, operations): (Vec<_>, Vec<_>) =
        audit_lines(&g).iter().map(fields).partition(|line| line[2] == "mcp");
    let caller = g.agent.username();
    assert_eq!(requests, vec![json!([caller, null, "mcp", 200]); 4]);
    let expected = [("create", 200), ("expose", 200), ("exec", 200), ("read_file", 404)];
    assert_eq!(operations, expected.map(|(verb, status)| json!([caller, "box", verb, status])));

    let mut seen = format!("{created}{environment}{}", succeeds(&g.door, "list_sandboxes", json!({})).await?);
    let words = format!("cannot reach {url}");
    for fault in [Fault::echo(400), Fault::echo(401), Fault::reply(400, json!({"error": words}))] {
        g.lizard.inject(fault).await?;
        for (tool, _, _, arguments) in tools().into_iter().filter(|tool| tool.2 == "sandboxes/exec") {
            seen += &fails(&g.door, tool, arguments).await?;
        }
        g.lizard.clear_faults().await?;
    }
    assert_mentions(&seen, &["[redacted]"]);
    seen += &format!("{}{}{:?}", g.gateway.log(), g.gateway.metrics().await?.0, g.list(SANDBOX).await?);
    for secret in [&g.lizard.key[4..16], &g.agent.token, port_token] {
        assert!(!seen.contains(secret), "{secret} is in:\n{seen}");
    }
    assert!(!g.gateway.log().contains("private-"), "{}", g.gateway.log());
    Ok(())
}
