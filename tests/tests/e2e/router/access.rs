//! Who gets in, and what becomes of the tokens.

use super::*;

#[tokio::test]
async fn each_form_of_the_token_opens_the_route_and_no_token_passes_in_either_direction() -> Result<()> {
    let r = RouterFixture::start().await?;
    let route = serve(&r).await?;
    let Route { url, token } = &route;
    let port = r.get(EXPOSED_PORT, "web").await?;
    let lizards = r.lizard.sandbox(&r.get(SANDBOX, "app").await?).await?.token;
    assert!(url.starts_with(&format!("http://web-{}-n3.localhost:", r.name)), "{url}");
    assert!(!port.to_string().contains(token), "{port:?}");

    let link = format!("{url}//other.localhost/?a=b%20c&lizard_route_token={token}&d");
    let redirect = r.visit(GET, &link).header("accept", "text/html").send().await?;
    assert_eq!(redirect.headers()["location"], format!("{url}//other.localhost/?a=b%20c&d"));
    let (cookie, attributes) = redirect.headers()["set-cookie"].to_str()?.split_once(';').context("no attributes")?;
    assert!(attributes.contains("HttpOnly") && !attributes.contains("Domain"), "{attributes}");

    let plain = format!("{url}//other.localhost/?a=b%20c&d");
    for request in [
        r.visit(GET, &link).header("cookie", "own=1").header("x-original-uri", &link),
        r.visit(GET, &plain).header("cookie", "own=1").header("x-lizard-route-token", token),
        r.visit(GET, &format!("{plain}&lizard_token={lizards}")).header("cookie", format!("{cookie}; own=1")),
    ] {
        let seen = echo(request.bearer_auth("the app's").header("x-forwarded-host", "other.localhost")).await?;
        assert!(!seen.to_string().contains(token) && !seen.to_string().contains(&lizards), "{seen}");
        let headers = &seen["headers"];
        assert_eq!([&seen["uri"], &headers["cookie"]], ["//other.localhost/?a=b%20c&d", "own=1"]);
        assert_eq!([&headers["host"], &headers["authorization"]], [port.text("/status/hostname"), "Bearer the app's"]);
        assert_eq!(headers["x-forwarded-host"], url.trim_start_matches("http://"));
    }
    assert_eq!(echo(r.request(Method::POST, &route, "/").body("text")).await?["body"], "text");

    let redirect = r.request(GET, &route, "/redirect").send().await?;
    assert_eq!(redirect.headers()["location"], format!("{url}/next"));
    assert_eq!(redirect.headers()["set-cookie"], "session=1; Path=/");
    let from_another_route = r.visit(Method::POST, url).header("cookie", cookie).header("origin", "http://a.localhost");
    assert_eq!(answer(from_another_route).await?.0, 401);

    // Whoever may write the Secret chooses neither the token nor where requests go.
    let edits =
        json!({"routeToken": "chosen", "url": r.door.url, "hostname": r.door.url.trim_start_matches("http://")});
    r.patch(SECRET, "web-port", json!({"stringData": edits})).await?;
    until_status(&r, 401, || r.request(GET, &route, "/")).await?;
    let renewed = r.route("web").await?;
    assert_ne!(renewed.token, "chosen");
    echo(r.request(GET, &renewed, "/")).await?;

    assert_eq!(r.lizard.count(Operation::UnexposePort).await?, 0);
    let requests = r.cluster.requests_by(&r.gateway_identity.username())?;
    assert!(requests.iter().all(|request| request.object_ref.resource != "secrets"));
    let logs = r.operator_logs();
    assert!(!logs.contains(token) && !logs.contains(&lizards), "{logs}");
    Ok(())
}

#[tokio::test]
async fn the_url_outlasts_the_sandbox_and_the_object_and_the_token_lasts_until_it_is_rotated() -> Result<()> {
    let r = RouterFixture::start().await?;
    let first = serve(&r).await?;
    echo(r.request(GET, &first, "/")).await?;

    r.remove(SANDBOX, "app").await?;
    assert_mentions(&until_status(&r, 503, || r.request(GET, &first, "/")).await?, &["not available", "app"]);
    let id = provide(&r, SANDBOX, "app", server()).await?.id().to_owned();
    assert_mentions(&until_status(&r, 200, || r.request(GET, &first, "/")).await?, &[&id]);
    assert_eq!(r.route("web").await?, first);

    let mut socket =
        open_socket(&r.address, &format!("{}/socket?lizard_route_token={}", first.url, first.token)).await?;
    r.patch(EXPOSED_PORT, "web", json!({"metadata": {"annotations": {"sandbox.lizard.build/rotate": "1"}}})).await?;
    r.wait(EXPOSED_PORT, "web", "rotated", |port| port["status"]["observedRotate"] == "1").await?;
    let second = r.route("web").await?;
    assert_eq!(answer(r.request(GET, &first, "/")).await?.0, 401);
    assert!(!matches!(tokio::time::timeout(poll::DEADLINE, socket.next()).await?, Some(Ok(_))));
    echo(r.request(GET, &second, "/")).await?;

    r.remove(EXPOSED_PORT, "web").await?;
    until_status(&r, 404, || r.request(GET, &second, "/")).await?;
    provide(&r, EXPOSED_PORT, "web", routing("app")).await?;
    let third = r.route("web").await?;
    assert!(third.url == first.url && third.token != second.token, "{third:?}");
    echo(r.request(GET, &third, "/")).await?;

    let unrouted = provide(&r, EXPOSED_PORT, "web", exposing("app", 3000)).await?;
    assert_mentions(unrouted.message(), &["keeps its sandbox awake", "route: {}"]);
    assert!(unrouted["status"]["routeURL"].is_null() && r.secret_value("web-port", "routeToken").await.is_err());
    until_status(&r, 404, || r.request(GET, &third, "/")).await.map(drop)
}

#[tokio::test]
async fn a_route_is_public_only_while_a_policy_allows_that() -> Result<()> {
    let r = RouterFixture::start().await?;
    let route = serve(&r).await?;
    r.patch(EXPOSED_PORT, "web", json!({"spec": {"route": {"access": "Public"}}})).await?;
    for _ in 0..2 {
        assert_mentions(r.stalled(EXPOSED_PORT, "web", Reason::NotAllowed).await?.message(), &["allowed.publicRoutes"]);
        until_status(&r, 401, || r.visit(GET, &route.url)).await?;
        echo(r.request(GET, &route, "/")).await?;

        r.apply(POLICY, "team", json!({"allowed": {"publicRoutes": true}})).await?;
        r.ready(EXPOSED_PORT, "web").await?;
        until_status(&r, 200, || r.visit(GET, &route.url)).await?;
        r.remove(POLICY, "team").await?;
    }

    r.apply(POLICY, "team", json!({"allowed": {"publicRoutes": true}})).await?;
    edit(&r, "app", json!({"paused": true})).await?;
    r.phase(SANDBOX, "app", "Paused").await?;
    let to_anyone = until_status(&r, 503, || r.visit(GET, &route.url)).await?;
    assert!(!to_anyone.contains("paused"), "{to_anyone}");
    assert_mentions(&answer(r.request(GET, &route, "/")).await?.1, &["Sandbox app is paused"]);
    Ok(())
}

#[tokio::test]
async fn a_route_without_a_router_says_so() -> Result<()> {
    let f = start_without_resync().await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    f.apply(EXPOSED_PORT, "web", routing("app")).await?;
    assert_mentions(f.stalled(EXPOSED_PORT, "web", Reason::NoRouter).await?.message(), &["router.enabled"]);

    let gateway = || f.command("gateway").flag("--router-addr", "127.0.0.1:0");
    assert_mentions(&gateway().fail().await?, &["--router-domain"]);
    assert_mentions(&gateway().flag("--router-domain", "*.example.com").fail().await?, &["with no *"]);
    Ok(())
}
