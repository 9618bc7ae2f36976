//! Who is refused. Each refusal has the shape of Lizard's, and nothing of it reaches Lizard.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};

use super::*;

/// Each route, with a right that it needs.
const ROUTES: [(&str, &str, &str); 27] = [
    ("GET /api/projects", "get", "sandboxes"),
    ("POST /api/sandboxes", "create", "sandboxes"),
    ("GET /api/sandboxes", "list", "sandboxes"),
    ("GET /api/sandboxes/box", "get", "sandboxes"),
    ("DELETE /api/sandboxes/box", "delete", "sandboxes"),
    ("POST /api/sandboxes/box/timeout", "patch", "sandboxes"),
    ("POST /api/sandboxes/box/pause", "patch", "sandboxes"),
    ("POST /api/sandboxes/box/resume", "patch", "sandboxes"),
    ("POST /api/sandboxes/box/exec", "create", "sandboxes/exec"),
    ("GET /api/sandboxes/box/files?path=/etc/hosts", "create", "sandboxes/exec"),
    ("GET /api/sandboxes/box/processes", "create", "sandboxes/exec"),
    ("GET /api/sandboxes/box/desktop", "create", "sandboxes/exec"),
    ("GET /api/sandboxes/terminal?id=box", "create", "sandboxes/exec"),
    ("POST /api/sandboxes/box/expose/80", "create", "sandboxes/exec"),
    ("POST /api/sandboxes/box/expose/80", "create", "exposedports"),
    ("DELETE /api/sandboxes/box/expose/80", "delete", "exposedports"),
    ("DELETE /api/sandboxes/box/expose/80", "get", "sandboxes"),
    ("POST /api/sandboxes/box/snapshot", "get", "sandboxes"),
    ("POST /api/projects/p/volumes", "create", "volumes"),
    ("GET /api/projects/p/volumes", "list", "volumes"),
    ("GET /api/projects/p/volumes/data", "get", "volumes"),
    ("PATCH /api/projects/p/volumes/data", "patch", "volumes"),
    ("DELETE /api/projects/p/volumes/data", "delete", "volumes"),
    ("POST /api/sandboxes/box/snapshot", "create", "sandboxsnapshots"),
    ("GET /api/sandbox-snapshots", "list", "sandboxsnapshots"),
    ("GET /api/sandbox-snapshots/any", "get", "sandboxsnapshots"),
    ("DELETE /api/sandbox-snapshots/any", "delete", "sandboxsnapshots"),
];

/// A gateway with the running Sandbox `box`. The operator has been stopped, so any call at Lizard is the gateway's.
pub(super) async fn guarded() -> Result<GatewayFixture> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().start().await?;
    provide(&f, SANDBOX, "box", json!({})).await?;
    operator.terminate().await?;
    f.lizard.forget_calls().await?;
    GatewayFixture::on(f, &[]).await
}

pub(super) async fn assert_nothing_happened(g: &GatewayFixture) -> Result<()> {
    assert_eq!(g.lizard.calls().await?.total(), 0, "{:#?}", g.lizard.calls().await?);
    let mut requests = g.cluster.requests_by(&g.gateway_identity.username())?;
    requests.retain(|it| it.is_write() && it.object_ref.resource != "tokenreviews");
    assert_eq!(requests, []);
    Ok(())
}

async fn assert_unauthenticated(g: &GatewayFixture, key: &str) -> Result<()> {
    for (route, ..) in ROUTES {
        let refusal = g.door.with_key(key).refused(route, NO_BODY, 401).await?;
        assert_mentions(&refusal, &["audience lizard-gateway"]);
    }
    assert_nothing_happened(g).await
}

/// The agent's token, signed anew with all of its times moved. The API server issues none that lasts under ten minutes.
pub(super) fn shifted_token(g: &GatewayFixture, seconds: i64) -> Result<String> {
    let [header, claims, _] = g.agent.token.split('.').collect::<Vec<_>>()[..] else { anyhow::bail!("not a JWT") };
    let mut claims: Value = serde_json::from_slice(&BASE64.decode(claims)?)?;
    for time in ["iat", "nbf", "exp"] {
        claims[time] = (claims[time].as_i64().context("a token has its times")? + seconds).into();
    }
    let (signed, random) = (format!("{header}.{}", BASE64.encode(claims.to_string())), SystemRandom::new());
    let key =
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &g.cluster.token_key()?.serialize_der(), &random);
    let signature = key.ok().and_then(|key| key.sign(&random, signed.as_bytes()).ok()).context("cannot sign")?;
    Ok(format!("{signed}.{}", BASE64.encode(signature)))
}

pub(super) fn rule(resource: &str, verb: &str) -> Value {
    json!({"apiGroups": ["sandbox.lizard.build"], "resources": [resource], "verbs": [verb]})
}

#[tokio::test]
async fn no_token_is_refused_and_so_is_the_real_key() -> Result<()> {
    let g = guarded().await?;
    let bare = || Ok::<_, anyhow::Error>(http_client()?.get(format!("{}/api/sandboxes", g.door.url)));
    assert_eq!(bare()?.send().await?.status(), 401);
    assert_eq!(bare()?.bearer_auth(&g.agent.token).send().await?.status(), 200);
    for key in ["", "a.b.c", &g.lizard.key] {
        assert_unauthenticated(&g, key).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_expired_token_is_refused() -> Result<()> {
    let g = guarded().await?;
    g.door.with_key(&shifted_token(&g, -60)?).ok("GET /api/sandboxes", NO_BODY).await?;
    assert_unauthenticated(&g, &shifted_token(&g, -2 * 3600)?).await
}

#[tokio::test]
async fn a_token_for_another_audience_is_refused() -> Result<()> {
    let g = guarded().await?;
    for audience in ["https://kubernetes.default.svc", "vault"] {
        assert_unauthenticated(&g, &g.agent.token_for(audience).await?).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_deleted_pods_token_stops_working() -> Result<()> {
    let g = guarded().await?;
    g.door.ok("GET /api/sandboxes", NO_BODY).await?;
    g.remove(POD, &g.agent.name).await?;
    g.until("the token to be refused", async || g.door.call("GET /api/sandboxes", NO_BODY).await, |it| it.0 == 401)
        .await?;
    assert_unauthenticated(&g, &g.agent.token).await
}

#[tokio::test]
async fn each_route_is_refused_to_a_caller_that_has_every_right_but_its_own() -> Result<()> {
    let g = guarded().await?;
    for (route, verb, resource) in ROUTES {
        let others = ROUTES.iter().filter(|it| (it.1, it.2) != (verb, resource)).map(|it| rule(it.2, it.1));
        let agent = Agent::with_rules(&g, others.collect()).await?;
        let reply = g.door.with_key(&agent.token).request(route).header("upgrade", "websocket").send().await?;
        assert_eq!(reply.status(), 403, "{route}");
        let refusal: Value = reply.json().await?;
        assert_mentions(&refusal["error"].to_string(), &[&format!("may not {verb} {resource} "), "lizard-agent"]);
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_create_needs_the_right_to_get_the_disk_that_it_names() -> Result<()> {
    let g = guarded().await?;
    let door = g.door.with_key(&Agent::with_rules(&g, json!([rule("sandboxes", "create")])).await?.token);
    for (body, resource) in
        [(json!({"volumeName": "data"}), "volumes"), (json!({"snapshotId": "s"}), "sandboxsnapshots")]
    {
        assert_mentions(&door.refused("POST /api/sandboxes", body, 403).await?, &[&format!("may not get {resource} ")]);
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_token_of_no_pod_gets_no_sandbox_that_never_ends() -> Result<()> {
    let g = guarded().await?;
    let token = g.kubectl.run(["create", "token", &g.agent.name, "--audience", "lizard-gateway"]).await?;
    let refusal = g.door.with_key(token.trim()).refused("POST /api/sandboxes", json!({"timeoutMs": 0}), 403).await?;
    assert_mentions(&refusal, &["bound to no pod"]);
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_right_for_one_name_opens_no_other_sandbox_even_by_its_lizard_id() -> Result<()> {
    let g = guarded().await?;
    let id = lizard_id(&g, "box").await?;
    let mut exec = rule("sandboxes/exec", "create");
    exec["resourceNames"] = json!(["other", id]);
    let door = g.door.with_key(&Agent::with_rules(&g, json!([exec])).await?.token);
    for (name, status) in [("box", 403), (&id, 403), ("absent", 403), ("other", 404)] {
        door.refused(&format!("POST /api/sandboxes/{name}/exec"), json!({"cmd": "true"}), status).await?;
    }
    assert_nothing_happened(&g).await?;

    exec["resourceNames"] = json!(["box"]);
    let door = g.door.with_key(&Agent::with_rules(&g, json!([exec])).await?.token);
    assert_eq!(run(&door, "box", "echo in").await?, "in\n");
    Ok(())
}

#[tokio::test]
async fn another_namespaces_sandbox_is_not_found_by_name_or_by_lizard_id() -> Result<()> {
    let g = guarded().await?;
    let other = g.add_namespace("other").await?;
    let stranger = Agent::create(&other).await?;
    let refusal = g.door.with_key(&stranger.token).refused("GET /api/sandboxes", NO_BODY, 403).await?;
    assert_mentions(&refusal, &[&other.name, "--namespaces"]);

    g.gateway_identity.grant(Role::Gateway, Some(&other.name)).await?;
    let both = g.gateway_command().flag("--namespaces", &format!("{},{}", g.name, other.name));
    let door = Door::to(&g, both.spawn()?, &stranger.token).await?;
    assert_eq!(door.ok("GET /api/sandboxes", NO_BODY).await?, json!([]));
    for id in ["box", &lizard_id(&g, "box").await?] {
        assert_eq!(door.with_key(&g.agent.token).ok(&format!("GET /api/sandboxes/{id}"), NO_BODY).await?["id"], "box");
        for route in ROUTES.iter().map(|it| it.0).filter(|it| it.contains("/box") || it.contains("=box")) {
            let route = route.replace("/box", &format!("/{id}")).replace("=box", &format!("={id}"));
            let reply = door.request(&route).header("upgrade", "websocket").send().await?;
            assert_eq!(reply.status(), 404, "{route}");
            assert_mentions(&reply.json::<Value>().await?["error"].to_string(), &["no sandbox"]);
        }
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn dots_and_encoded_slashes_in_a_path_are_refused_by_the_gateway_and_through_the_sidecar() -> Result<()> {
    let g = guarded().await?;
    let id = lizard_id(&g, "box").await?;
    for door in [g.door.clone(), g.sidecar(g.sidecar_command()?).await?] {
        for path in [
            "box/../../account/api-keys",
            "box/files/../../box/processes",
            "box/%2e%2e/box/processes",
            &format!("box%2F..%2F{id}/processes"),
            "box%2fprocesses",
            "box%252Fprocesses",
            "box%5Cprocesses",
            "box/./processes",
            "box//processes",
            "terminal?id=box%2F..",
            &format!("box/files?path=/etc/hosts&id={id}"),
        ] {
            let reply = read_all(&mut send_head(&door, &format!("GET /api/sandboxes/{path}"), "").await?).await?;
            assert!(reply.starts_with("HTTP/1.1 400") && reply.contains(r#"{"error":""#), "{path}: {reply}");
        }
    }
    g.door.refused("POST /api/sandboxes", json!({"volumeName": "../secrets/key"}), 400).await?;
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_route_that_is_not_listed_is_refused_with_the_alternative() -> Result<()> {
    let g = guarded().await?;
    for (route, status, alternative) in [
        ("GET /api/auth/me", 403, "key of your own"),
        ("POST /api/account/api-keys", 403, "key of your own"),
        ("POST /api/billing/subscription/cancel", 403, "key of your own"),
        ("DELETE /api/projects/test-project", 403, "key of your own"),
        ("GET /api/projects/test-project/sandbox-environment", 403, "key of your own"),
        ("PUT /api/sandboxes/box/proxy", 403, "key of your own"),
        ("PUT /api/sandboxes/box/exec", 403, "key of your own"),
        ("GET /metrics", 403, "key of your own"),
        ("POST /api/sandboxes/box/schedules", 501, "CronJob"),
    ] {
        assert_mentions(&g.door.refused(route, NO_BODY, status).await?, &[alternative]);
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn reviews_are_shared_by_calls_but_a_revoked_right_soon_ends() -> Result<()> {
    const CALLS: usize = 30;
    let g = guarded().await?;
    for _ in 0..CALLS {
        g.door.ok("GET /api/sandboxes/box", NO_BODY).await?;
    }
    let requests = g.cluster.requests_by(&g.gateway_identity.username())?;
    for resource in ["tokenreviews", "subjectaccessreviews"] {
        let count = requests.iter().filter(|it| it.object_ref.resource == resource).count();
        assert!((1..CALLS / 2).contains(&count), "{count} {resource}");
    }

    g.agent.revoke().await?;
    let get = async || g.door.call("GET /api/sandboxes/box", NO_BODY).await;
    g.until("the right to end", get, |it| it.0 == 403).await.map(drop)
}

#[tokio::test]
async fn without_the_api_server_nothing_is_let_through() -> Result<()> {
    let g = guarded().await?;
    let kubeconfig = g.directory().join("relayed.kubeconfig");
    let relay = Relay::for_kubeconfig(&g.gateway_identity.kubeconfig, &kubeconfig).await?;
    let door = Door::to(&g, g.gateway_command().env("KUBECONFIG", kubeconfig).spawn()?, &g.agent.token).await?;
    door.ok("GET /api/sandboxes/box", NO_BODY).await?;
    relay.refuse();
    for door in [door.with_key(&g.agent.token_for("lizard-gateway").await?), door] {
        assert_mentions(&door.refused("POST /api/sandboxes/box/exec", NO_BODY, 503).await?, &["API server"]);
    }
    assert_nothing_happened(&g).await
}
