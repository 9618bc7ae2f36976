//! What a policy allows, and what it fills in.

use lizard_emulator::control::Network;

use super::*;

#[tokio::test]
async fn defaults_are_pinned_and_a_refusal_names_the_rule_and_ends_with_an_edit_of_either_side() -> Result<()> {
    let f = start_without_resync().await?;
    let defaults = json!({"template": "base", "size": "nano", "network": {"egress": "None"}});
    let allowed =
        json!({"sizes": ["nano", "small"], "regions": ["eu-west-lim-a"], "egress": ["None"], "maxLifetime": "30m"});
    let contradiction = manifest(POLICY, "team", "{defaults: {size: big}, allowed: {sizes: [nano]}}");
    assert_mentions(&f.kubectl.refused(&contradiction).await?, &["spec.defaults.size", "not in allowed.sizes"]);
    govern(&f, json!({"defaults": defaults, "allowed": allowed})).await?;

    let plain = provide(&f, SANDBOX, "plain", json!({})).await?;
    let real = f.lizard.sandbox(&plain).await?;
    assert_eq!([&real.template, &real.size, &real.region], ["base", "nano", "eu-west-lim-a"]);
    assert_eq!((real.network, plain.text("/status/lifetime")), (Network::Offline, "30m"));
    assert_eq!(provide(&f, VOLUME, "data", json!({})).await?["status"]["region"], "eu-west-lim-a");
    f.apply(EXPOSED_PORT, "web", exposing("plain", 80)).await?;
    f.stalled(EXPOSED_PORT, "web", Reason::EgressLimited).await?;

    refused(&f, SANDBOX, "large", json!({"size": "large"}), &["\"team\"", "allowed.sizes is [nano, small]"]).await?;
    refused(&f, SANDBOX, "open", json!({"network": {"egress": "Open"}}), &["allowed.egress is [None]"]).await?;
    refused(&f, SANDBOX, "long", json!({"lifetime": "unlimited"}), &["allowed.maxLifetime is 30m"]).await?;
    refused(&f, SANDBOX, "desk", json!({"desktop": {}, "size": "small"}), &["desktop", "egress: Open"]).await?;
    refused(&f, SANDBOX, "env", json!({"projectEnvironment": "prod"}), &["allowed.projectEnvironments is []"]).await?;
    refused(&f, VOLUME, "theirs", json!({"existingName": "theirs"}), &["allowed.existingVolumes is []"]).await?;
    f.apply(VOLUME, "abroad", json!({"region": "us-east-1"})).await?;
    f.stalled(VOLUME, "abroad", Reason::RegionNotAllowed).await?;
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 1);

    provide(&f, SANDBOX, "long", json!({"lifetime": "10m"})).await?;
    f.delete(POLICY, "team").await?;
    f.ready(SANDBOX, "large").await?;
    restart(&f, "plain", "1").await?;
    let again = f.lizard.sandbox(&f.ready(SANDBOX, "plain").await?).await?;
    assert_eq!((again.size.as_str(), again.network), ("nano", Network::Offline));
    Ok(())
}

#[tokio::test]
async fn tightening_leaves_what_runs_alone_and_nothing_gets_round_it() -> Result<()> {
    let f = Fixture::start().await?;
    let large = json!({"size": "large", "lifetime": "2h", "updatePolicy": "Recreate"});
    for name in ["runs", "grows", "restarts", "resumes", "edited"] {
        provide(&f, SANDBOX, name, large.clone()).await?;
    }
    let snapshot = provide(&f, SNAPSHOT, "disk", snapshot_of("runs")).await?;
    let before = f.get(SANDBOX, "runs").await?;
    govern(&f, json!({"allowed": {"sizes": ["small"]}})).await?;

    edit(&f, "grows", json!({"lifetime": "3h"})).await?;
    assert_eq!(f.stalled(SANDBOX, "grows", Reason::NotAllowed).await?["status"]["lifetime"], "2h");
    edit(&f, "grows", json!({"lifetime": "1h"})).await?;
    assert_eq!(f.ready(SANDBOX, "grows").await?["status"]["lifetime"], "1h");
    f.patch(SANDBOX, "restarts", json!({"metadata": {"annotations": {"sandbox.lizard.build/restart": "1"}}})).await?;
    pause(&f, "resumes").await?;
    edit(&f, "resumes", json!({"paused": false})).await?;
    edit(&f, "edited", json!({"tags": {"commit": "2"}})).await?;
    let intent = snapshot.text("/metadata/annotations/sandbox.lizard.build~1intent").replace("large", "small");
    f.patch(SNAPSHOT, "disk", json!({"metadata": {"annotations": {"sandbox.lizard.build/intent": intent}}})).await?;
    f.listings(2).await?;
    f.apply(SANDBOX, "restored", json!({"source": {"snapshotRef": {"name": "disk"}}})).await?;
    f.apply(SANDBOX, "copied", json!({"source": {"sandboxRef": {"name": "runs"}}})).await?;
    for name in ["restarts", "resumes", "edited", "restored", "copied"] {
        assert_mentions(f.stalled(SANDBOX, name, Reason::NotAllowed).await?.message(), &["the size \"large\""]);
    }

    assert_creates_stay_at(&f, 5).await?;
    assert_eq!(f.lizard.count(Operation::ResumeSandbox).await?, 0);
    assert_eq!((f.get(SANDBOX, "runs").await?, f.lizard.count(Operation::DeleteSandbox).await?), (before, 0));
    Ok(())
}

#[tokio::test]
async fn a_name_of_the_whole_project_needs_the_policy_in_the_message_and_what_is_bound_goes_on_without() -> Result<()> {
    let f = Fixture::start().await?;
    f.lizard.configure(|settings| drop(settings.environments.insert("it's \"prod\"".into(), [].into()))).await?;
    let route = format!("/api/projects/{}/volumes", f.lizard.project);
    let request = f.lizard.request(reqwest::Method::POST, &route).json(&json!({"name": "models", "sizeGb": 2}));
    request.send().await?.error_for_status()?;

    for (kind, spec) in
        [(VOLUME, json!({"existingName": "models"})), (SANDBOX, json!({"projectEnvironment": "it's \"prod\""}))]
    {
        f.apply(kind, "shared", spec).await?;
        let stalled = f.stalled(kind, "shared", Reason::NotAllowed).await?;
        let (_, policy) = stalled.message().split_once("apply this one: ").context("no policy")?;
        assert!(f.cluster.kubectl("").output(["apply", "-f-"], policy).await?.status.success(), "{policy}");
        f.ready(kind, "shared").await?;
        f.remove(POLICY, "team").await?;
    }

    f.patch(VOLUME, "shared", json!({"spec": {"sizeGB": 3}})).await?;
    assert_eq!(f.ready(VOLUME, "shared").await?["status"]["sizeGB"], 3);
    pause(&f, "shared").await?;
    edit(&f, "shared", json!({"paused": false, "lifetime": "2h"})).await?;
    f.wait(SANDBOX, "shared", "extended", |sandbox| sandbox["status"]["lifetime"] == "2h").await?;
    // A restart is a new start, and the sandbox that runs is not given up for one that cannot be had.
    f.patch(SANDBOX, "shared", json!({"metadata": {"annotations": {"sandbox.lizard.build/restart": "1"}}})).await?;
    let kept = f.stalled(SANDBOX, "shared", Reason::NotAllowed).await?;
    assert_eq!(f.lizard.sandbox(&kept).await?.status, "running");
    Ok(())
}

#[tokio::test]
async fn require_policy_stalls_a_namespace_until_it_has_one() -> Result<()> {
    let f = Fixture::without_operator().await?;
    f.operator().switch("--require-policy").start().await?;
    for kind in [SANDBOX, VOLUME] {
        f.apply(kind, "early", json!({})).await?;
        f.stalled(kind, "early", Reason::PolicyRequired).await?;
    }
    govern(&f, json!({})).await?;
    f.ready(VOLUME, "early").await?;
    f.ready(SANDBOX, "early").await?;

    f.remove(POLICY, "team").await?;
    f.remove(SANDBOX, "early").await?;
    f.remove(VOLUME, "early").await?;
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn the_gateway_turns_each_refusal_into_the_error_that_the_sdk_knows() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "5s")]).await?;
    let allowed = json!({"sizes": ["small"], "regions": ["eu-west-lim-a"], "maxLifetime": "1h"});
    let policy = json!({"defaults": {"network": {"egress": "None"}}, "allowed": allowed, "limits": {"running": 1}});
    govern(&g, policy).await?;
    let refusal = async |route: &str, body| {
        let (status, reply) = g.door.call(&format!("POST /api/sandboxes{route}"), body).await?;
        assert_mentions(&reply.to_string(), &["SandboxPolicy"]);
        anyhow::Ok(format!("{status} {}", reply["code"].as_str().unwrap_or("-")))
    };
    assert_eq!(refusal("", json!({"size": "large"})).await?, "403 -");
    assert_eq!(refusal("", json!({"timeoutMs": 0})).await?, "403 -");
    for (body, has_hint) in
        [(json!({"timeoutMs": 7_200_000}), true), (json!({"size": "large", "timeoutMs": 60_000}), false)]
    {
        let reply = g.door.refused("POST /api/sandboxes", body, 403).await?;
        assert_eq!(reply.contains("the SDK has a default timeout"), has_hint, "{reply}");
    }
    assert_eq!(refusal("", json!({"region": "us-east-1"})).await?, "503 region_unavailable");

    let first = g.door.create(json!({})).await?;
    assert_eq!(g.door.ok(&format!("GET /api/sandboxes/{first}"), Value::Null).await?["internetAccess"], false);
    assert_eq!(refusal(&format!("/{first}/timeout"), json!({"timeoutMs": 7_200_000})).await?, "403 -");
    g.door.ok(&format!("POST /api/sandboxes/{first}/pause"), json!({})).await?;
    let second = g.door.create(json!({})).await?;
    assert_eq!(refusal("", json!({})).await?, "429 SANDBOX_LIMIT_REACHED");
    assert_eq!(refusal(&format!("/{first}/resume"), json!({})).await?, "429 SANDBOX_LIMIT_REACHED");

    grant_ledger(&g).await?;
    govern(&g, json!({"budget": {"usd": "0", "onExceeded": "Pause"}})).await?;
    g.phase(SANDBOX, &second, "Paused").await?;
    for route in [String::new(), format!("/{first}/resume"), format!("/{second}/resume")] {
        assert_eq!(refusal(&route, json!({})).await?, "429 SANDBOX_LIMIT_REACHED");
    }
    g.until("only those two to be left", async || g.list(SANDBOX).await, |all| all.len() == 2).await.map(drop)
}

#[tokio::test]
async fn correcting_a_mistyped_default_lets_what_lizard_refused_go_on() -> Result<()> {
    let f = start_without_resync().await?;
    govern(&f, json!({"defaults": {"template": "pyhton"}})).await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    assert_mentions(f.stalled(SANDBOX, "app", Reason::Refused).await?.message(), &["pyhton", "the default"]);

    govern(&f, json!({"defaults": {"template": "base", "region": "us-eats-1"}})).await?;
    f.apply(VOLUME, "data", json!({})).await?;
    for (kind, name) in [(SANDBOX, "app"), (VOLUME, "data")] {
        f.wait(kind, name, "refused its region", |object| object.message().contains("us-eats-1")).await?;
    }

    govern(&f, json!({"defaults": {"template": "base", "region": "us-east-1"}})).await?;
    f.ready(VOLUME, "data").await?;
    assert_eq!(f.ready(SANDBOX, "app").await?["status"]["template"], "base");
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 3);
    Ok(())
}
