//! The route that forks. `external_clients` calls it with the SDKs.

use super::*;
use crate::forks::CREATE_WINDOW;

#[tokio::test]
async fn copies_belong_to_the_caller_fail_one_by_one_and_go_if_it_hangs_up() -> Result<()> {
    let g = GatewayFixture::on(start_with(&[CREATE_WINDOW]).await?, &[]).await?;
    let source = g.door.create(json!({"timeoutMs": 600_000, "metadata": {"k8s-label-team": "search"}})).await?;
    let route = format!("POST /api/sandboxes/{source}/fork");
    for (body, words) in
        [(json!({"count": 101}), "count"), (json!({"timeoutMs": -1}), "timeoutMs"), (json!({"a": 1}), "a")]
    {
        assert_mentions(&g.door.refused(&route, body, 400).await?, &[words]);
    }
    let rules =
        json!([{"apiGroups": ["sandbox.lizard.build"], "resources": ["sandboxes"], "verbs": ["get", "create"]}]);
    let without_exec = g.door.with_key(&Agent::with_rules(&g, rules).await?.token);
    assert_mentions(&without_exec.refused(&route, NO_BODY, 403).await?, &["exec"]);

    g.lizard.inject(Fault::reply(400, json!({"error": "no such host"})).on(Operation::ForkSandbox).times(1)).await?;
    let copies = g.door.ok(&route, json!({"count": 2})).await?;
    let (made, failed) =
        if copies[0]["sandbox"].is_object() { (&copies[0], &copies[1]) } else { (&copies[1], &copies[0]) };
    assert_mentions(failed["error"].as_str().unwrap_or_default(), &["no such host"]);
    let copy = g.get(SANDBOX, made["sandbox"]["id"].as_str().context("no copy was made")?).await?;
    let facts =
        ["/spec/lifetime", "/metadata/labels/team", "/metadata/ownerReferences/0/name"].map(|path| copy.text(path));
    assert_eq!(facts, ["10m", "search", &g.agent.name]);

    let hold = g.lizard.inject(Fault::hold().after_effect().on(Operation::ForkSandbox).times(1)).await?;
    let one_is_held_and_one_runs = async {
        crate::faults::support::caught(&g, &[hold]).await?;
        let running = |all: &Vec<Object>| all.iter().filter(|object| object.phase() == "Running").count() == 3;
        g.until("one copy to run", async || g.list(SANDBOX).await, running).await
    };
    tokio::select! {
        reply = g.door.call(&route, json!({"count": 2})) => anyhow::bail!("it did not wait for both: {reply:?}"),
        waited = one_is_held_and_one_runs => drop(waited?),
    }
    g.lizard.clear(hold).await?;
    g.until("both copies to go", async || g.list(SANDBOX).await, |all| all.len() == 2).await?;
    assert_eq!(g.lizard.state().await?.sandboxes.len(), 2);

    provide(&g, POLICY, "team", json!({"allowed": {"sizes": ["nano"]}})).await?;
    assert_mentions(&g.door.refused(&route, NO_BODY, 403).await?, &["allowed.sizes"]);
    Ok(())
}
