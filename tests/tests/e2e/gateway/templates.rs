//! SandboxTemplates, as callers of the gateway use them, and the example that rests on one.

use std::fs;

use lizard_tests::programs::{self, repository};

use super::*;

#[tokio::test]
async fn a_create_copies_the_template_and_the_callers_choices_win() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let variable = |name, value| json!({"name": name, "value": value});
    let template = |word: &str| {
        json!({
            "metadata": {"labels": {"app": "chat", "tier": "free"}, "annotations": {"example.com/owner": "search"}},
            "sandbox": {
                "template": "base", "size": "mini", "lifetime": "2h", "region": "us-east-1",
                "env": [variable("A", "template"), variable("B", "template")],
                "setup": [format!("echo {word} >/root/word")],
            },
        })
    };
    g.apply(TEMPLATE, "workspace", template("first")).await?;
    let body = json!({
        "template": "workspace", "timeoutMs": 300_000, "envs": {"B": "caller"}, "metadata": {"k8s-label-tier": "paid"},
    });
    let name = g.door.create(body).await?;
    g.apply(TEMPLATE, "workspace", template("second")).await?;
    assert_eq!(run(&g.door, &name, "echo $A $B $(cat /root/word)").await?, "template caller first\n");
    let copy = g.get(SANDBOX, &name).await?;
    assert_eq!(["template", "size", "lifetime"].map(|field| &copy["status"][field]), ["base", "mini", "2h"]);
    assert_eq!(["app", "tier"].map(|label| &copy["metadata"]["labels"][label]), ["chat", "paid"]);
    assert_eq!(copy["metadata"]["annotations"]["example.com/owner"], "search");

    // As a custom image.
    provide(&g, SNAPSHOT, "prepared", snapshot_of(&name)).await?;
    g.apply(TEMPLATE, "image", json!({"sandbox": {"source": {"snapshotRef": {"name": "prepared"}}}})).await?;
    let restored = g.door.create(json!({"template": "image", "region": "us-east-1"})).await?;
    assert_eq!(run(&g.door, &restored, "cat /root/word").await?, "first\n");

    let rules = json!([{"apiGroups": ["sandbox.lizard.build"], "resources": ["sandboxes"], "verbs": ["create"]}]);
    let narrow = g.door.with_key(&Agent::with_rules(&g, rules).await?.token);
    narrow.create(json!({"template": "base"})).await?;
    assert_mentions(
        &narrow.refused("POST /api/sandboxes", json!({"template": "workspace"}), 403).await?,
        &["sandboxtemplates"],
    );
    Ok(())
}

#[tokio::test]
async fn the_chat_backend_keeps_a_users_files_across_a_sleep() -> Result<()> {
    let g = GatewayFixture::start().await?;
    // The ClusterRole of that name is for the test of Helm to make.
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "as-lizard-agent"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": g.agent.name},
        "subjects": [{"kind": "ServiceAccount", "name": "chat"}],
    });
    g.kubectl.apply(&binding.to_string()).await?;

    let text = fs::read_to_string(repository("examples/chat/workspace.yaml"))?;
    let commands = text.lines().filter_map(|line| line.strip_prefix("#   ")).collect::<Vec<_>>().join("\n");
    let kubectl = format!("kubectl() {{ command kubectl --namespace {} \"$@\"; }}", g.name);
    let mut session = programs::shell()?;
    session.current_dir(repository("")).env("HOME", g.directory()).env("KUBECONFIG", g.cluster.kubeconfig());
    session
        .env("LIZARD_GATEWAY_URL", &g.door.url)
        .env("IDLE_TIMEOUT", "2s")
        .env("PORT", process::free_port()?.to_string());
    // The trap ends the backend if a command fails before the last.
    let script = format!("{kubectl}\ntrap 'kill $! 2>/dev/null || true' EXIT\n{}", commands.replace("15m", "90s"));
    let printed = g.door.run(session.args(["-exc", &script])).await?;

    assert_mentions(&printed, &[r#"{"output": "milk\n", "error": ""}"#]);
    let [workspace] = &g.list(SANDBOX).await?[..] else { panic!("expected one Sandbox") };
    assert!(workspace.name().starts_with("chat-ada-example-com--"), "{}", workspace.name());
    assert!(g.lizard.count(Operation::ResumeSandbox).await? >= 1, "the kernel kept it awake");
    Ok(())
}
