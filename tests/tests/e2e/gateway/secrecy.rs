//! What must stay hidden: the key, other people's Secrets, and what callers run and write.

use super::*;

#[tokio::test]
async fn the_key_is_in_no_reply_log_metric_object_or_guest_even_when_lizard_echoes_it() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let name = g.door.create(json!({"envs": {"A": "b"}})).await?;
    let mut seen = run(&g.door, &name, "env").await?;
    g.door.ok(&format!("POST /api/sandboxes/{name}/expose/80"), NO_BODY).await?;
    for (lizards, ours) in [(400, 400), (401, 502), (404, 404), (500, 500), (302, 502)] {
        g.lizard.inject(Fault::echo(lizards)).await?;
        let direct = g.lizard.request(reqwest::Method::GET, "/api/projects").send().await?.text().await?;
        assert!(direct.contains(&g.lizard.key), "the fault does not echo: {direct}");
        for route in ["POST /exec", "GET /files?path=/a", "GET /desktop", "POST /expose/80"] {
            seen += &g.door.refused(&route.replace(' ', &format!(" /api/sandboxes/{name}")), NO_BODY, ours).await?;
        }
        seen += &g.door.refused("GET /api/projects", NO_BODY, ours).await?;
        let terminal = format!("GET /api/sandboxes/terminal?id={name}");
        seen += &read_all(&mut send_head(&g.door, &terminal, "upgrade: websocket\r\n").await?).await?;
        g.lizard.clear_faults().await?;
    }
    g.lizard.inject(Fault::echo(400).on(Operation::CreateSandbox)).await?;
    seen += &g.door.refused("POST /api/sandboxes", json!({}), 400).await?;
    g.lizard.inject(Fault::reply_with_header(200, "{}", "x-debug", &g.lizard.key).on(Operation::Exec)).await?;
    seen += &read_all(&mut send_head(&g.door, &format!("POST /api/sandboxes/{name}/exec"), "").await?).await?;

    seen += &format!("{}{}{:?}", g.operator_logs(), g.gateway.metrics().await?.0, g.list(SANDBOX).await?);
    for secret in [&g.lizard.key[4..16], &g.agent.token] {
        assert!(!seen.contains(secret), "{secret} is in:\n{seen}");
    }
    Ok(())
}

#[tokio::test]
async fn a_ports_token_in_an_error_of_lizards_is_relayed_on_no_path() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let name = g.door.create(json!({})).await?;
    let words = "cannot reach https://a.example/?lizard_token=sesame";
    g.lizard.inject(Fault::reply(400, json!({"error": words}))).await?;
    for route in ["POST /exec", "GET /files?path=/a", "GET /desktop", "POST /expose/80", "POST /snapshot"] {
        let refusal = g.door.refused(&route.replace(' ', &format!(" /api/sandboxes/{name}")), NO_BODY, 400).await?;
        assert_mentions(&refusal, &["https://a.example/?[redacted]"]);
    }
    g.lizard.clear_faults().await?;

    let events = format!("event: error\ndata: {words}\n\n");
    g.lizard
        .inject(Fault::reply_with_header(200, &events, "content-type", "text/event-stream").on(Operation::Exec))
        .await?;
    assert_mentions(&stream(&g.door, &name, "true").await?.text().await?, &["https://a.example/?[redacted]\n"]);
    Ok(())
}

#[tokio::test]
async fn the_callers_token_and_headers_do_not_reach_lizard() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let name = g.door.create(json!({})).await?;
    g.lizard.inject(Fault::echo(400).on(Operation::Exec)).await?;
    let request = g.door.request(&format!("POST /api/sandboxes/{name}/exec")).header("cookie", "a=crumb");
    let echo = request.json(&json!({"cmd": "marker"})).send().await?.text().await?;
    assert_mentions(&echo, &["content-type", "[redacted]"]);
    assert!(!echo.contains("crumb") && !echo.contains(&g.agent.token[..20]), "{echo}");
    Ok(())
}

#[tokio::test]
async fn no_create_can_name_a_secret_and_the_gateway_can_read_none() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.apply_object(SECRET, "private", json!({"stringData": {"0": "sesame", "PASSWORD": "sesame"}})).await?;
    let reference = json!({"secretKeyRef": {"name": "private", "key": "PASSWORD"}});
    for body in [
        json!({"envFrom": [{"secretRef": {"name": "private"}}]}),
        json!({"env": [{"name": "A", "valueFrom": reference}]}),
        json!({"envs": {"A": {"valueFrom": reference}}}),
        json!({"name": "private", "envs": {"A": "b"}}),
    ] {
        g.door.refused("POST /api/sandboxes", body, 400).await?;
    }
    assert_eq!(g.list(SANDBOX).await?, []);

    let gateway = Kubectl::new(&g.gateway_identity.kubeconfig, &g.name);
    for verb in ["get", "list", "watch", "update", "patch", "delete"] {
        assert_eq!(gateway.output(["auth", "can-i", verb, "secrets"], "").await?.stdout, b"no\n", "{verb}");
    }
    Ok(())
}

#[tokio::test]
async fn every_call_is_audited_and_counted_without_its_command_path_or_content() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let name = g.door.create(json!({"envs": {"A": "private-value"}})).await?;
    run(&g.door, &lizard_id(&g, &name).await?, "echo private-command").await?;
    let files = |method: &str, query: &str| format!("{method} /api/sandboxes/{name}/files{query}");
    g.door.ok(&files("POST", ""), json!({"path": "/private-path", "content": "private-content"})).await?;
    g.door.refused(&files("GET", "?path=/private-absent"), NO_BODY, 404).await?;
    g.door.refused("GET /api/private-route", NO_BODY, 403).await?;
    g.door.refused(&format!("POST /api/sandboxes/{name}/schedules"), NO_BODY, 501).await?;
    g.door.with_key("private-key").refused(&files("GET", ""), NO_BODY, 401).await?;

    let (caller, pod) = (g.agent.username(), &g.agent.name);
    let expected = json!([
        [caller, pod, name, "create", 201],
        [caller, pod, name, "exec", 200],
        [caller, pod, name, "write_file", 201],
        [caller, pod, name, "read_file", 404],
        [caller, pod, null, "unlisted", 403],
        [caller, pod, name, "unlisted", 501],
        [null, null, name, "read_file", 401],
    ]);
    let fields = |line: &Value| json!(["caller", "pod", "sandbox", "verb", "status"].map(|field| &line[field]));
    assert_eq!(audit_lines(&g).iter().map(fields).collect::<Value>(), expected);

    let metrics = g.gateway.metrics().await?;
    assert_eq!(metrics.sum("lizard_gateway_requests_total", &[("verb", "read_file"), ("code", "404")]), Some(1.0));
    assert_eq!(metrics.sum("lizard_gateway_request_duration_seconds_count", &[]), Some(7.0));
    assert!(!g.gateway.log().contains("private-") && !metrics.0.contains(&name), "{}{metrics:?}", g.gateway.log());
    Ok(())
}
