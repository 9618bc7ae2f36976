//! What must stay hidden: the key, a port's token, Secrets, and what callers run and write.

use super::*;

#[tokio::test]
async fn neither_the_key_nor_a_ports_token_is_passed_on_even_when_lizard_echoes_it() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let name = create(&g.door, json!({"envVars": {"A": "b"}})).await?;
    let script = format!("! env | grep -q {} && ! env | grep -qF {}", g.lizard.key, &g.agent.token[..40]);
    let mut seen = start(&g.door, &name, &script).await?;
    assert_mentions(&seen, &["exit status 0"]);

    let words = format!("cannot reach https://a.example/?lizard_token=sesame with {}", g.lizard.key);
    let events = format!("event: error\ndata: {words}\n\n");
    let faults = [400, 401, 404, 500, 302].map(Fault::echo).into_iter().chain([
        Fault::reply(400, json!({"error": words})),
        Fault::reply_with_header(200, &events, "content-type", "text/event-stream"),
    ]);
    for fault in faults {
        g.lizard.inject(fault.on(Operation::Exec)).await?;
        seen += &refusal(into(&g.door, &name, START).header("cookie", "a=crumb").body(start_message("true"))).await?;
        seen += &refusal(into(&g.door, &name, "GET /files?path=a")).await?;
        seen += &refusal(into(&g.door, &name, "POST /execute").json(&json!({"code": "1"}))).await?;
        g.lizard.clear_faults().await?;
    }
    assert_mentions(&seen, &["https://a.example/?[redacted]", "content-type"]);

    seen += &format!("{}{}{:?}", g.operator_logs(), g.gateway.metrics().await?.0, g.list(SANDBOX).await?);
    for secret in [&g.lizard.key[4..16], &g.agent.token[..40], "sesame", "crumb"] {
        assert!(!seen.contains(secret), "{secret} is in:\n{seen}");
    }
    Ok(())
}

#[tokio::test]
async fn no_create_can_name_a_secret_and_every_call_is_audited_without_its_content() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let reference = json!({"secretKeyRef": {"name": "private", "key": "PASSWORD"}});
    for body in [json!({"envFrom": [{"secretRef": {"name": "private"}}]}), json!({"envVars": {"A": reference}})] {
        assert_mentions(&refusal(g.door.request("POST /v2/sandboxes").json(&body)).await?, &["400: "]);
    }
    let name = create(&g.door, json!({"envVars": {"A": "private-value"}})).await?;
    start(&g.door, &name, "echo private-command").await?;
    into(&g.door, &name, "POST /files?path=private-path").body("private-content").send().await?.error_for_status()?;
    refusal(into(&g.door, &name, "GET /files?path=private-absent")).await?;
    refusal(into(&g.door.with_key("private-key"), &name, START)).await?;
    refusal(g.door.request("GET /secrets/private-route")).await?;

    let caller = g.agent.username();
    let expected = json!([
        [caller, null, "create", 400],
        [caller, null, "create", 400],
        [caller, name, "create", 201],
        [caller, name, "exec", 200],
        [caller, name, "write_file", 200],
        [caller, name, "read_file", 404],
        [null, name, "exec", 401],
        [caller, null, "unlisted", 501],
    ]);
    let fields = |line: &Value| json!(["caller", "sandbox", "verb", "status"].map(|field| &line[field]));
    assert_eq!(audit_lines(&g).iter().map(fields).collect::<Value>(), expected);
    assert!(!g.gateway.log().contains("private-"), "{}", g.gateway.log());
    Ok(())
}
