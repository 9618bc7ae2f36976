//! Who is refused. Each refusal has the shape of E2B's, and nothing of it reaches Lizard.

use super::super::access::{assert_nothing_happened, guarded, rule, shifted_token};
use super::*;

/// Each route of the control plane, with a right that it needs.
const CONTROL_PLANE: [(&str, &str, &str); 22] = [
    ("POST /sandboxes", "create", "sandboxes"),
    ("POST /v2/sandboxes", "create", "sandboxes"),
    ("GET /v2/sandboxes", "list", "sandboxes"),
    ("GET /sandboxes/box", "get", "sandboxes"),
    ("DELETE /sandboxes/box", "delete", "sandboxes"),
    ("POST /sandboxes/box/connect", "get", "sandboxes"),
    ("POST /v2/sandboxes/box/connect", "get", "sandboxes"),
    ("POST /sandboxes/box/timeout", "patch", "sandboxes"),
    ("POST /sandboxes/box/fork", "create", "sandboxes"),
    ("POST /sandboxes/box/fork", "create", "sandboxes/exec"),
    ("POST /sandboxes/box/pause", "patch", "sandboxes"),
    ("PUT /sandboxes/box/paused-retention", "patch", "sandboxes"),
    ("GET /sandboxes/box/metrics", "create", "sandboxes/exec"),
    ("POST /sandboxes/box/snapshots", "create", "sandboxsnapshots"),
    ("POST /sandboxes/box/snapshots", "get", "sandboxes"),
    ("GET /snapshots", "list", "sandboxsnapshots"),
    ("DELETE /templates/any", "delete", "sandboxsnapshots"),
    ("GET /templates/aliases/any", "get", "sandboxtemplates"),
    ("POST /volumes", "create", "volumes"),
    ("GET /volumes", "list", "volumes"),
    ("GET /volumes/data", "get", "volumes"),
    ("DELETE /volumes/data", "delete", "volumes"),
];

/// Each route into a sandbox.
fn inside() -> Vec<String> {
    let processes = "Start Connect List SendSignal SendInput StreamInput CloseStdin Update".split(' ');
    let files = "Stat ListDir MakeDir Move Remove WatchDir CreateWatcher GetWatcherEvents RemoveWatcher".split(' ');
    let others = "GET /files?path=a,POST /files?path=a,GET /health,POST /execute,POST /contexts,GET /contexts,\
                  DELETE /contexts/a,POST /contexts/a/restart";
    (processes.map(|method| format!("POST /process.Process/{method}")))
        .chain(files.map(|method| format!("POST /filesystem.Filesystem/{method}")))
        .chain(others.split(',').map(str::to_owned))
        .collect()
}

fn all_routes() -> Vec<String> {
    CONTROL_PLANE.iter().map(|route| route.0.to_owned()).chain(inside()).collect()
}

#[tokio::test]
async fn a_key_that_is_no_valid_token_is_refused_on_every_route_and_in_an_access_token() -> Result<()> {
    let g = guarded().await?;
    let (expired, foreign) = (shifted_token(&g, -2 * 3600)?, g.agent.token_for("vault").await?);
    for key in ["", "e2b_00", "a.b.c", &g.lizard.key, &expired, &foreign] {
        for route in all_routes() {
            assert_mentions(&refusal(into(&g.door.with_key(key), "box", &route)).await?, &["401: ", "audience"]);
        }
        let request = g.door.with_key("").request("GET /health").header("x-access-token", format!("box~uid~{key}"));
        assert_mentions(&refusal(request).await?, &["401: "]);
    }
    assert_nothing_happened(&g).await?;

    let token = g.door.ok("POST /sandboxes/box/connect", NO_BODY).await?["envdAccessToken"].take();
    let health = || g.door.with_key("").request("GET /health").header("x-access-token", token.as_str().unwrap_or(""));
    assert_eq!(health().send().await?.status(), 204);
    g.remove(POD, &g.agent.name).await?;
    let status = async || Ok(health().send().await?.status());
    g.until("the access token to end with its pod", status, |status| *status == 401).await.map(drop)
}

#[tokio::test]
async fn each_route_is_refused_to_a_caller_that_has_every_right_but_its_own() -> Result<()> {
    let g = guarded().await?;
    let mut rights: Vec<_> = CONTROL_PLANE.iter().map(|route| (route.1, route.2)).collect();
    rights.sort_unstable();
    rights.dedup();
    for &(verb, resource) in &rights {
        let others = rights.iter().filter(|right| **right != (verb, resource)).map(|right| rule(right.1, right.0));
        let door = g.door.with_key(&Agent::with_rules(&g, others.collect()).await?.token);
        let needing = CONTROL_PLANE.iter().filter(|route| (route.1, route.2) == (verb, resource));
        let mut routes: Vec<_> = needing.map(|route| route.0.to_owned()).collect();
        if resource == "sandboxes/exec" {
            routes.extend(inside());
        }
        let lacking = format!("may not {verb} {resource} ");
        for route in routes {
            assert_mentions(&refusal(into(&door, "box", &route)).await?, &["403: ", &lacking]);
        }
        if verb == "patch" {
            let extend = door.request("POST /sandboxes/box/connect").json(&json!({"timeout": 86_400}));
            assert_mentions(&refusal(extend).await?, &["403: ", &lacking]);
        }
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_create_needs_the_right_to_get_what_it_starts_from() -> Result<()> {
    let g = guarded().await?;
    g.apply(TEMPLATE, "declared", json!({"sandbox": {}})).await?;
    g.apply(SNAPSHOT, "taken", snapshot_of("box")).await?;
    let door = g.door.with_key(&Agent::with_rules(&g, json!([rule("sandboxes", "create")])).await?.token);
    for (body, resource) in [
        (json!({"volumeMounts": [{"name": "data", "path": "/workspace"}]}), "volumes"),
        (json!({"templateID": "taken"}), "sandboxsnapshots"),
        (json!({"templateID": "declared"}), "sandboxtemplates"),
    ] {
        let refused = refusal(door.request("POST /v2/sandboxes").json(&body)).await?;
        assert_mentions(&refused, &["403: ", &format!("may not get {resource} ")]);
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn another_namespaces_sandbox_is_not_found_and_a_right_for_one_name_opens_no_other() -> Result<()> {
    let g = guarded().await?;
    let (other, lizard_id) = (g.add_namespace("other").await?, lizard_id(&g, "box").await?);
    g.gateway_identity.grant(Role::Gateway, Some(&other.name)).await?;
    let both = g.gateway_command().flag("--namespaces", &format!("{},{}", g.name, other.name));
    let door = Door::to(&g, both.spawn()?, &Agent::create(&other).await?.token).await?;
    let mut exec = rule("sandboxes/exec", "create");
    exec["resourceNames"] = json!(["other", lizard_id]);
    let narrow = g.door.with_key(&Agent::with_rules(&g, json!([exec])).await?.token);

    assert_eq!(door.ok("GET /v2/sandboxes", NO_BODY).await?, json!([]));
    for id in ["box", &lizard_id] {
        for (route, ..) in CONTROL_PLANE.iter().filter(|route| route.0.contains("/box")) {
            assert_mentions(&refusal(door.request(&route.replace("s/box", &format!("s/{id}")))).await?, &["404: "]);
        }
        for route in inside() {
            assert_mentions(&refusal(into(&door, id, &route)).await?, &["502: ", "was not found", "no sandbox"]);
        }
        assert_mentions(&refusal(into(&narrow, id, START)).await?, &["403: "]);
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_route_that_is_not_listed_and_an_id_that_is_no_name_are_refused() -> Result<()> {
    let g = guarded().await?;
    for door in [g.door.clone(), g.sidecar(g.sidecar_command()?).await?] {
        for (route, parts) in [
            ("GET /sandboxes/box/logs", ["403: ", "check the method"]),
            ("PUT /sandboxes/box", ["403: ", "check the method"]),
            ("GET /process.Process/List", ["403: ", "check the method"]),
            ("POST /v3/templates", ["501: ", "SandboxTemplate"]),
            ("DELETE /templates/tags", ["501: ", "SandboxTemplate"]),
            ("GET /secrets", ["501: ", "envs"]),
            ("GET /sandboxes/box%2F..%2Fother", ["400: ", "must be a name"]),
            ("GET /volumes/..%2Fsecrets%2Fkey", ["400: ", "must be a name"]),
            ("GET /health", ["400: ", "E2b-Sandbox-Id"]),
        ] {
            assert_mentions(&refusal(door.request(route)).await?, &parts);
        }
        for id in ["..", "box/../other", "box?x"] {
            assert_mentions(&refusal(into(&door, id, START)).await?, &["400: ", "must be a name"]);
        }
        let reply = read_all(&mut send_head(&door, "GET /sandboxes/..", "").await?).await?;
        assert!(reply.starts_with("HTTP/1.1 400"), "{reply}");
    }
    assert_nothing_happened(&g).await
}

#[tokio::test]
async fn a_web_page_or_a_fetched_url_does_not_act_as_the_pod() -> Result<()> {
    let g = guarded().await?;
    let sidecar = g.sidecar(g.sidecar_command()?).await?;
    let (local, id) = ("host: 127.0.0.1:8787", "e2b-sandbox-id: box");
    for (route, headers, status) in [
        ("GET /health", &["host: page.example:8787", id][..], 403),
        ("GET /health", &[local, id, "origin: https://page.example"], 403),
        ("GET /files?path=a&signature=v1_a", &[local, "origin: null"], 403),
        ("GET /files?path=/etc/hosts", &[local], 401),
        ("GET /files?path=/etc/hosts", &[local, "authorization: Basic dXNlcjo="], 401),
        ("GET /files?path=/etc/hosts&signature=v1_a", &[local], 401),
        ("GET /v2/sandboxes", &[local, id], 401),
        ("GET /v2/sandboxes?signature=v1_a", &[local], 401),
    ] {
        let mut socket = TcpStream::connect(sidecar.url.trim_start_matches("http://")).await?;
        let head = format!("{route} HTTP/1.1\r\nconnection: close\r\n{}\r\n\r\n", headers.join("\r\n"));
        socket.write_all(head.as_bytes()).await?;
        assert_mentions(
            &read_all(&mut socket).await?,
            &[&format!("HTTP/1.1 {status}"), &format!(r#"{{"code":{status},"#)],
        );
    }
    assert_nothing_happened(&g).await?;

    let connection = sidecar.ok("POST /sandboxes/box/connect", NO_BODY).await?.to_string();
    assert!(!connection.contains(&g.agent.token[..40]), "the pod's token left the sidecar: {connection}");
    Ok(())
}

#[tokio::test]
async fn without_the_api_server_nothing_is_let_through() -> Result<()> {
    let g = guarded().await?;
    let kubeconfig = g.directory().join("relayed.kubeconfig");
    let relay = Relay::for_kubeconfig(&g.gateway_identity.kubeconfig, &kubeconfig).await?;
    let door = Door::to(&g, g.gateway_command().env("KUBECONFIG", kubeconfig).spawn()?, &g.agent.token).await?;
    door.ok("GET /sandboxes/box", NO_BODY).await?;
    relay.refuse();
    assert_mentions(&refusal(into(&door, "box", START)).await?, &["503: ", "API server"]);
    assert_nothing_happened(&g).await
}
