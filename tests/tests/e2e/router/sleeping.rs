//! Routes of a sandbox that sleeps.

use futures::future::try_join_all;

use super::*;

#[tokio::test]
async fn a_sleeping_route_is_ready_and_free_and_only_its_own_token_wakes_it() -> Result<()> {
    let r = RouterFixture::start().await?;
    r.lizard.quirk(Quirk::ResumeDropsPorts).await?;
    let route = serve(&r).await?;
    echo(r.request(GET, &route, "/")).await?;
    let id = r.get(SANDBOX, "app").await?.id().to_owned();
    r.lizard.run(&id, "touch /root/hold").await?;
    let ready_since = r.get(EXPOSED_PORT, "web").await?.conditions()[0]["lastTransitionTime"].clone();
    put_to_sleep(&r).await?;

    provide(&r, EXPOSED_PORT, "late", routing("app")).await?;
    let late = r.route("late").await?;
    r.kubectl.run(["wait", "--for=condition=Ready", "--timeout=80s", "lport/web", "lport/late"]).await?;
    assert_eq!(r.route("web").await?, route);

    let by_gateway = || {
        anyhow::Ok(
            r.cluster.requests_by(&r.gateway_identity.username())?.iter().filter(|request| request.is_write()).count(),
        )
    };
    r.listings(1).await?;
    let writes = (r.writes()?.len(), by_gateway()?);
    r.lizard.forget_calls().await?;
    let with = |url: &str, token: &str| r.visit(GET, url).header("x-lizard-route-token", token);
    for (request, status) in [
        (r.visit(GET, &route.url), 401),
        (r.visit(GET, &route.url).header("accept", "text/html"), 401),
        (with(&route.url, "wrong"), 401),
        (with(&route.url, &late.token), 401),
        (with(&route.url, r.get(EXPOSED_PORT, "web").await?.text("/status/routeTokenSHA256")), 401),
        (with(&route.url.replace("web-", "other-"), &route.token), 404),
        (with(&route.url.replace("localhost", "below.localhost"), &route.token), 404),
    ] {
        assert_eq!(answer(request).await?.0, status);
    }
    r.listings(2).await?;
    assert_eq!((r.writes()?.len(), by_gateway()?), writes);
    for operation in [Operation::ResumeSandbox, Operation::ExposePort, Operation::PortTraffic] {
        assert_eq!(r.lizard.count(operation).await?, 0, "{operation:?}");
    }

    let held = try_join_all((0..20).map(|index| echo(r.request(GET, [&route, &late][index % 2], "/"))));
    let let_it_listen = async {
        r.waiting(SANDBOX, "app", Reason::WaitingForProbe).await?;
        let (status, page) = answer(r.request(GET, &route, "/").header("accept", "text/html")).await?;
        assert_eq!(status, 503);
        assert_mentions(&page, &["Waking up", r#"http-equiv="refresh""#]);
        assert_eq!(r.lizard.count(Operation::PortTraffic).await?, 0);
        r.lizard.run(&id, "rm /root/hold").await
    };
    tokio::try_join!(held, let_it_listen)?;
    assert_eq!(r.lizard.count(Operation::ResumeSandbox).await?, 1);
    assert!(by_gateway()? <= writes.1 + 2, "the requests did not share their wake");

    let port = r.wait(EXPOSED_PORT, "web", "published again", |port| port["status"]["url"].is_string()).await?;
    assert_eq!(port.conditions()[0]["lastTransitionTime"], ready_since);
    let labels = [("result", "forwarded"), ("code", "2xx")];
    r.gateway.wait_for_metric("lizard_router_requests_total", &labels, 21.0).await.map(drop)
}

#[tokio::test]
async fn a_wake_without_room_is_a_429_and_a_deleted_route_is_closed_without_waiting_for_a_visitor() -> Result<()> {
    let r = RouterFixture::with(&[], &[("--create-wait", "2s")]).await?;
    r.apply(SANDBOX, "app", json!({"idleTimeout": "1h"})).await?;
    provide(&r, EXPOSED_PORT, "web", routing("app")).await?;
    let route = r.route("web").await?;
    let sandbox = put_to_sleep(&r).await?;
    provide(&r, POLICY, "team", json!({"limits": {"running": 1}})).await?;
    provide(&r, SANDBOX, "other", json!({})).await?;

    for accepted in ["*/*", "text/html"] {
        let refusal = until_status(&r, 429, || r.request(GET, &route, "/").header("accept", accepted)).await?;
        assert_mentions(&refusal, &["cannot wake", "limits.running"]);
    }

    // The refused wake is no longer asked for, so that only the deletion can bring one about.
    r.patch(SANDBOX, "app", json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": null}}})).await?;
    r.remove(SANDBOX, "other").await?;
    r.remove(EXPOSED_PORT, "web").await?;
    assert!(r.lizard.sandbox(&sandbox).await?.ports.is_empty());
    Ok(())
}

#[tokio::test]
async fn an_edit_that_is_refused_neither_fails_the_wake_nor_hides_the_probe() -> Result<()> {
    let r = RouterFixture::start().await?;
    provide(&r, POLICY, "team", json!({"allowed": {"maxPausedFor": "30d"}})).await?;
    let route = serve(&r).await?;
    let id = r.get(SANDBOX, "app").await?.id().to_owned();
    r.lizard.run(&id, "touch /root/hold").await?;
    put_to_sleep(&r).await?;
    edit(&r, "app", json!({"keepPausedFor": "90d"})).await?;
    r.stalled(SANDBOX, "app", Reason::NotAllowed).await?;

    let let_it_listen = async {
        r.wait(SANDBOX, "app", "awake", |seen| seen.phase() == "Running").await?;
        // Each is a probe.
        r.more_calls(Operation::Exec, 3).await?;
        assert_eq!(r.lizard.count(Operation::PortTraffic).await?, 0);
        r.lizard.run(&id, "rm /root/hold").await
    };
    tokio::try_join!(echo(r.request(GET, &route, "/")), let_it_listen)?;
    r.stalled(SANDBOX, "app", Reason::NotAllowed).await.map(drop)
}
