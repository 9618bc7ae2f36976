//! Sandboxes that callers find by a name of their own.

use futures::future::try_join_all;

use super::*;

const CREATE: &str = "POST /api/sandboxes";

fn named(name: &str) -> Value {
    json!({"timeoutMs": 300_000, "metadata": {"k8s-name": name, "k8s-idle-timeout": "10m"}})
}

#[tokio::test]
async fn fifty_callers_on_two_replicas_get_one_sandbox_which_no_pod_owns() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let doors = [g.door.clone(), second_door(&g).await?];
    let mut body = named("Ada@example.com");
    body["envs"] = json!({"GREETING": "hello"});
    for (key, value) in [("k8s-label-team", "search"), ("k8s-keep-paused-for", "30d"), ("plan", "free")] {
        body["metadata"][key] = value.into();
    }
    let replies = try_join_all((0..50).map(|caller| doors[caller % 2].ok(CREATE, body.clone()))).await?;

    let [sandbox] = &g.list(SANDBOX).await?[..] else { panic!("expected one Sandbox") };
    assert!(replies.iter().all(|reply| reply["sandboxId"] == sandbox.name()), "{replies:?}");
    let count = |created: &str| replies.iter().filter(|reply| reply["metadata"]["k8s-created"] == created).count();
    assert_eq!((count("true"), count("false")), (1, 49));
    assert_eq!(replies[0]["metadata"]["k8s-name"], "Ada@example.com");
    assert_creates_stay_at(&g, 1).await?;
    assert_eq!(run(&doors[1], sandbox.name(), "echo $GREETING").await?, "hello\n");

    let spec = &sandbox["spec"];
    assert_eq!(
        json!([spec["idleTimeout"], spec["keepPausedFor"], spec["lifetime"], spec["tags"]]),
        json!(["10m", "30d", null, {"plan": "free"}])
    );
    assert_eq!(sandbox["metadata"]["labels"]["team"], "search");
    assert_eq!(sandbox["metadata"]["ownerReferences"], Value::Null);
    assert_ne!(g.door.create(named("ada@example.com")).await?, sandbox.name());
    assert_ne!(g.door.create(named(sandbox.name())).await?, sandbox.name(), "nobody can choose another's name");
    Ok(())
}

#[tokio::test]
async fn a_finished_one_is_replaced_with_the_new_variables_and_a_declared_result_is_not() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let with = |value| json!({"metadata": {"k8s-name": "user-1"}, "envs": {"WORD": value}});
    assert_eq!(g.door.create(with("old")).await?, "user-1");
    edit(&g, "user-1", json!({"lifetime": "1s"})).await?;
    g.phase(SANDBOX, "user-1", "Expired").await?;
    let replies = try_join_all((0..5).map(|_| g.door.ok(CREATE, with("new")))).await?;
    assert_eq!(replies.iter().filter(|reply| reply["metadata"]["k8s-created"] == "true").count(), 1, "{replies:?}");
    assert_eq!(run(&g.door, "user-1", "echo $WORD").await?, "new\n");
    assert_creates_stay_at(&g, 2).await?;

    g.apply(SANDBOX, "report", json!({"command": ["true"]})).await?;
    g.phase(SANDBOX, "report", "Succeeded").await?;
    assert_mentions(&g.door.refused(CREATE, named("report"), 409).await?, &["declared", "another k8s-name"]);
    Ok(())
}

#[tokio::test]
async fn a_create_that_is_refused_says_why_and_leaves_the_name_free() -> Result<()> {
    let g = GatewayFixture::start().await?;
    for (metadata, status, words) in [
        (json!({"k8s-name": " "}), 400, "it is empty"),
        (json!({"k8s-name": "a".repeat(1025)}), 400, "at most 1024 bytes"),
        (json!({"k8s-idle-timeout": "600"}), 400, "such as 90s"),
        (json!({"k8s-keep-paused-for": "a month"}), 400, "k8s-keep-paused-for"),
        (json!({"k8s-idle-timout": "1m"}), 400, "k8s-idle-timeout"),
        (json!({"k8s-label-sandbox.lizard.build/share": "true"}), 400, "the operator's"),
        (json!({"k8s-label-user": "ada@example.com"}), 400, "a valid label"),
        (json!({"k8s-name": "box"}), 403, "set k8s-idle-timeout"),
        (json!({"k8s-name": "box", "k8s-idle-timeout": "unlimited"}), 403, "set k8s-idle-timeout"),
    ] {
        let refusal = g.door.refused(CREATE, json!({"timeoutMs": 0, "metadata": metadata}), status).await?;
        assert_mentions(&refusal, &[words]);
    }
    let mut mistaken = named("box");
    mistaken["template"] = "no-such-template".into();
    assert_mentions(&g.door.refused(CREATE, mistaken, 400).await?, &["no-such-template"]);
    assert_eq!(g.door.ok(CREATE, named("box")).await?["metadata"]["k8s-created"], "true");

    let rules = json!([{"apiGroups": ["sandbox.lizard.build"], "resources": ["sandboxes"], "verbs": ["create"]}]);
    let blind = Agent::with_rules(&g, rules).await?;
    g.door.with_key(&blind.token).refused(CREATE, named("box"), 403).await.map(drop)
}
