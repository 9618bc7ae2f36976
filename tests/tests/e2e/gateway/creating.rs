//! What a create makes, and that one which fails leaves nothing.

use lizard_emulator::control::{Network, Plan};

use super::*;

const CREATE: &str = "POST /api/sandboxes";

#[tokio::test]
async fn a_create_becomes_a_sandbox_that_the_calling_pod_owns() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let envs = json!({"TOKEN": "hunter2-hunter2", "odd:name": "a\nb"});
    let body = json!({
        "projectId": "anything", "template": "base", "size": "mini", "region": "eu-west-lim-a", "timeoutMs": 299_001,
        "metadata": {"team": "search"}, "envs": envs, "internetAccess": false, "allowedHosts": ["a.example"],
    });
    let (status, reply) = g.door.call(CREATE, body).await?;
    assert_eq!(status, 201, "{reply}");
    let name = reply["sandboxId"].as_str().context("an id")?;
    let object = g.get(SANDBOX, name).await?;
    let expected = json!({
        "sandboxId": name, "id": name, "projectId": g.lizard.project, "status": "running", "pauseError": null,
        "template": "base", "size": "mini", "cpus": 1, "memoryMb": 2048, "region": "eu-west-lim-a", "pricePerHour": 0.0081,
        "startedAt": object["status"]["startTime"], "endAt": object["status"]["expirationTime"],
        "expiresAt": object["status"]["expirationTime"], "metadata": {"team": "search"},
        "internetAccess": false, "allowedHosts": ["a.example"],
    });
    assert_eq!(reply, expected);
    assert_eq!(g.door.ok("GET /api/projects/anything/sandboxes", NO_BODY).await?, json!([expected]));

    let pod = &g.agent.pod["metadata"];
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": pod["name"], "uid": pod["uid"], "controller": true});
    assert_eq!(object["metadata"]["ownerReferences"], json!([owner]));
    assert_eq!(object["metadata"]["annotations"]["sandbox.lizard.build/created-by"], g.agent.username());
    assert_eq!([&object["spec"]["lifetime"], &object["spec"]["ttlAfterFinished"]], ["5m", "10m"]);
    assert!(!object.to_string().contains("hunter2"), "{object:?}");
    let real = g.lizard.sandbox(&object).await?;
    assert_eq!((json!(real.envs), real.network), (envs, Network::AllowList(vec!["a.example".into()])));

    g.delete(POD, &g.agent.name).await?;
    g.gone(SECRET, &format!("{name}-env")).await?;
    await_nothing_left(&g).await
}

#[tokio::test]
async fn with_the_keep_annotation_it_outlives_the_pod_and_one_that_was_declared_with_that_owner_does_not() -> Result<()>
{
    let g = GatewayFixture::start().await?;
    let earlier = g.door.create(json!({})).await?;
    let owners = g.get(SANDBOX, &earlier).await?["metadata"]["ownerReferences"].clone();
    g.patch(POD, &g.agent.name, json!({"metadata": {"annotations": {"sandbox.lizard.build/keep": "true"}}})).await?;
    let has_no_owner = |it: &Object| it["metadata"]["ownerReferences"].is_null();
    g.wait(SANDBOX, &earlier, "without an owner", has_no_owner).await?;
    let later = g.door.create(json!({})).await?;
    assert!(has_no_owner(&g.get(SANDBOX, &later).await?), "the pod could be deleted as soon as it has the answer");
    g.apply_object(SANDBOX, "declared", json!({"metadata": {"ownerReferences": owners}})).await?;
    g.ready(SANDBOX, "declared").await?;

    g.delete(POD, &g.agent.name).await?;
    g.gone(SANDBOX, "declared").await?;
    for name in [earlier, later] {
        g.lizard.sandbox(&g.ready(SANDBOX, &name).await?).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_timeout_of_zero_is_unlimited_and_none_is_the_operators_default() -> Result<()> {
    let g = GatewayFixture::start().await?;
    for (body, lifetime) in [(json!({"timeoutMs": 0}), "unlimited"), (json!({"region": null}), "1h")] {
        assert_eq!(g.get(SANDBOX, &g.door.create(body).await?).await?["status"]["lifetime"], lifetime);
    }
    Ok(())
}

#[tokio::test]
async fn a_policys_default_region_wins_over_the_one_that_the_sdk_sends_unasked() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let region_of = async |body| anyhow::Ok(g.door.ok(CREATE, body).await?["region"].clone());
    assert_eq!(region_of(json!({"region": "us-east-1"})).await?, "us-east-1");

    provide(&g, POLICY, "team", json!({"defaults": {"region": "eu-west-lim-a"}})).await?;
    let program = "from lizard import Sandbox; print(Sandbox.create(project_id='any').get_info().region)";
    assert_eq!(g.door.run(programs::sdk_python()?.args(["-c", program])).await?, "eu-west-lim-a\n");
    provide(&g, VOLUME, "data", json!({"region": "us-east-1"})).await?;
    assert_eq!(region_of(json!({"region": "us-east-1", "volumeName": "data"})).await?, "us-east-1");

    provide(&g, POLICY, "team", json!({"defaults": {"region": "us-east-1"}})).await?;
    assert_eq!(region_of(json!({"region": "eu-west-lim-a"})).await?, "eu-west-lim-a");
    Ok(())
}

#[tokio::test]
async fn metadata_takes_sixty_entries_and_one_more_is_told_the_limit() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let with = |entries: usize| json!({"metadata": (0..entries).map(|key| (key.to_string(), "a")).collect::<Value>()});
    g.door.create(with(60)).await?;
    assert_mentions(&g.door.refused(CREATE, with(61), 400).await?, &["metadata has 61 entries", "at most 60", "64"]);
    Ok(())
}

#[tokio::test]
async fn the_project_lookup_shows_the_gateways_project_and_the_namespace_and_no_other() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.lizard.configure(|it| it.projects.push("private".into())).await?;
    let projects = g.door.ok("GET /api/projects", NO_BODY).await?;
    let ids: Vec<_> = projects.as_array().context("a list")?.iter().map(|it| &it["id"]).collect();
    assert_eq!(ids, [&g.lizard.project, &g.name]);
    Ok(())
}

#[tokio::test]
async fn a_create_that_is_refused_has_lizards_status_and_leaves_nothing() -> Result<()> {
    let g = GatewayFixture::on(start_with(&[("--max-lifetime", "3h")]).await?, &[]).await?;
    g.lizard.configure(|it| it.plan = Plan::Trial).await?;
    for (body, status, part) in [
        (json!({"template": "nonesuch", "envs": {"A": "b"}}), 400, "interpreter"),
        (json!({"template": "interpreter", "size": "nano"}), 400, r#""code":"SANDBOX_SIZE_NOT_ALLOWED""#),
        (json!({"timeoutMs": 7_200_000}), 403, r#""code":"TRIAL_SANDBOX_LIFETIME""#),
        // The message ends with Lizard's answer, and not with the operator's advice to edit the spec.
        (json!({"timeoutMs": 7_200_000}), 403, r#"(HTTP 403 TRIAL_SANDBOX_LIFETIME)""#),
        (json!({"timeoutMs": 0}), 403, "--max-lifetime"),
        (json!({"timeoutMs": -1}), 400, "timeoutMs"),
        (json!({"timeoutMs": "soon"}), 400, "timeoutMs"),
        (json!({"metadata": {"k8s-namespace": "other"}}), 400, "k8s-"),
        (json!({"envs": {"A": "\u{0}"}}), 400, "not text"),
        (json!({"lizardToken": "liz_mine"}), 403, "lizardToken"),
        (json!({"environment": "staging"}), 403, "projectEnvironments"),
        (json!({"proxy": "http://localhost"}), 400, "proxy"),
        (json!({"volumeName": "absent"}), 404, "no volume absent"),
        (json!({"snapshotId": "absent"}), 404, "no snapshot absent"),
        (json!([]), 400, "JSON object"),
    ] {
        assert_mentions(&g.door.refused(CREATE, body, status).await?, &[part]);
    }
    g.until("the Secrets to go", async || g.list(SECRET).await, Vec::is_empty).await?;
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_closed_region_and_an_unpaid_account_are_answered_as_lizard_does() -> Result<()> {
    let g = GatewayFixture::start().await?;
    g.lizard.configure(|it| it.closed_regions = vec!["eu-west-lim-a".into()]).await?;
    let refusal = g.door.refused(CREATE, json!({"region": "eu-west-lim-a"}), 503).await?;
    assert_mentions(&refusal, &[r#""code":"region_unavailable""#]);

    g.lizard.configure(|it| it.payment_required = Some("past_due".into())).await?;
    assert_mentions(&g.door.refused(CREATE, json!({}), 402).await?, &[r#""billingUrl":"http"#]);
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_create_that_finds_no_room_in_time_is_a_429_and_never_starts_later() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "8s")]).await?;
    g.lizard.configure(|it| it.plan = Plan::Trial).await?;
    provide(&g, SANDBOX, "first", json!({})).await?;
    assert_mentions(&g.door.refused(CREATE, json!({}), 429).await?, &[r#""code":"SANDBOX_LIMIT_REACHED""#]);
    g.until("its object to go", async || g.list(SANDBOX).await, |all| all.len() == 1).await?;
    g.remove(SANDBOX, "first").await?;
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_create_with_no_operator_says_so_and_leaves_nothing() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[("--create-wait", "1s")]).await?;
    assert_mentions(&g.door.refused(CREATE, json!({}), 504).await?, &["--create-wait", "the operator does not run"]);
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_caller_that_hangs_up_during_a_create_leaves_nothing() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "1h")]).await?;
    let hold = g.lizard.inject(Fault::hold().after_effect().on(Operation::CreateSandbox)).await?;
    let socket = send_head(&g.sidecar(g.sidecar_command()?).await?, CREATE, "").await?;
    g.calls_reach(Operation::CreateSandbox, 1).await?;
    drop(socket);
    g.gateway.wait_for_metric("lizard_gateway_requests_total", &[("verb", "create"), ("code", "499")], 1.0).await?;
    g.lizard.clear(hold).await?;
    await_nothing_left(&g).await
}

#[tokio::test]
async fn a_full_resource_quota_is_a_429() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let count = "count/sandboxes.sandbox.lizard.build";
    g.kubectl.run(["create", "quota", "none", &format!("--hard={count}=0")]).await?;
    // The test's cluster runs no controller for quotas.
    let status = json!({"status": {"hard": {count: "0"}, "used": {count: "0"}}}).to_string();
    g.kubectl.run(["patch", "quota", "none", "--subresource=status", "--type=merge", "-p", &status]).await?;
    let create = async || g.door.call(CREATE, json!({})).await;
    let (_, refusal) = g.until("the quota to take effect", create, |it| it.0 == 429).await?;
    assert_mentions(&refusal.to_string(), &["SANDBOX_LIMIT_REACHED", "exceeded quota"]);
    Ok(())
}
