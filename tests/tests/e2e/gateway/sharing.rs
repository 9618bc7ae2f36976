//! What one caller can cost the API server and the other callers.

use std::time::{Duration, Instant};

use lizard_tests::{Agent, Relay, Role};

use super::*;

fn count_reads(g: &GatewayFixture) -> Result<usize> {
    let requests = g.cluster.requests_by(&g.gateway_identity.username())?.into_iter();
    let about_sandboxes = requests.filter(|request| request.object_ref.resource == "sandboxes");
    // The one watch of all Sandboxes has no name.
    Ok(about_sandboxes.filter(|request| request.verb != "watch" || !request.object_ref.name.is_empty()).count())
}

#[tokio::test]
async fn calls_to_running_and_unknown_sandboxes_and_lists_ask_the_api_server_for_nothing() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let name = g.door.create(json!({})).await?;
    let id = lizard_id(&g, &name).await?;
    // On a machine that is too busy for the watch to prove itself, a round rightly asks.
    let round = async || {
        let before = count_reads(&g)?;
        for sandbox in [&name, &id] {
            assert_eq!(run(&g.door, sandbox, "echo hello").await?, "hello\n");
        }
        g.door.refused(&format!("GET /api/sandboxes/{name}/files?path=/absent"), NO_BODY, 404).await?;
        g.door.refused("GET /api/sandboxes/unknown", NO_BODY, 404).await?;
        let listed = g.door.ok("GET /api/projects/any/sandboxes", NO_BODY).await?;
        assert_eq!(listed.as_array().map(Vec::len), Some(1), "{listed}");
        g.door.refused("POST /api/sandboxes/unknown/exec", json!({"cmd": "true"}), 404).await?;
        Ok(count_reads(&g)? - before)
    };
    g.until("a round without a request", round, |reads| *reads == 0).await.map(drop)
}

#[tokio::test]
async fn a_gateway_whose_watch_is_behind_or_silent_goes_by_the_api_server() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let kubeconfig = g.directory().join("relayed");
    let relay = Relay::for_kubeconfig(&g.gateway_identity.kubeconfig, &kubeconfig).await?;
    let door = Door::to(&g, g.gateway_command().env("KUBECONFIG", &kubeconfig).spawn()?, &g.agent.token).await?;
    let name = door.create(json!({})).await?;

    relay.lag_watches(Duration::from_millis(900));
    g.apply(SANDBOX, "new", json!({"paused": true})).await?;
    let found = async || door.call("GET /api/sandboxes/new", NO_BODY).await;
    let (status, _) = g.until("an answer", found, |(status, _)| *status != 503).await?;
    assert_eq!(status, 200);

    run(&door, &name, "true").await?;
    relay.silence();
    // Every right that was granted lasts longer than the mirror is believed.
    let request = || door.request(&format!("POST /api/sandboxes/{name}/exec")).json(&json!({"cmd": "true"}));
    let before = Instant::now();
    let served_at = async || {
        let sent = before.elapsed();
        Ok(request().timeout(Duration::from_secs(2)).send().await.is_ok().then_some(sent))
    };
    let is_over = |sent: &Option<Duration>| {
        assert!(sent.is_none_or(|sent| sent < Duration::from_millis(2_500)), "a call was served at {sent:?}");
        sent.is_none()
    };
    g.until("calls to wait for the API server", served_at, is_over).await.map(drop)
}

#[tokio::test]
async fn a_caller_past_its_limit_is_told_when_to_come_back_and_another_namespace_is_served() -> Result<()> {
    let mut g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let other = g.other_namespace(&format!("{}-other", g.name)).await?;
    g.gateway_identity.grant(Role::Gateway, Some(&other.name)).await?;
    let command = g.gateway_command().flag("--namespaces", &format!("{},{}", g.name, other.name));
    let stranger = Agent::create(&other).await?;

    for (flag, route) in [
        ("--calls-per-second", "GET /api/projects/any/sandboxes"),
        ("--cluster-calls-per-second", "GET /api/projects/any/volumes"),
    ] {
        g.door = Door::to(&g, command.clone().flag(flag, "1").spawn()?, &g.agent.token).await?;
        let flood = async |door: &Door| -> Result<String> {
            let replies = futures::future::try_join_all((0..60).map(|_| door.request(route).send())).await?;
            let refused = replies.into_iter().rfind(|reply| reply.status() == 429).context("none was refused")?;
            assert!(refused.headers().contains_key("retry-after"));
            Ok(refused.text().await?)
        };
        assert_mentions(&flood(&g.door).await?, &["This caller is past its 1 calls", flag]);
        let kills = (0..5).map(|_| g.door.call("DELETE /api/sandboxes/unknown", NO_BODY));
        assert!(futures::future::try_join_all(kills).await?.iter().all(|(status, _)| *status == 404));

        let mut neighbours = Vec::new();
        for _ in 0..12 {
            neighbours.push(g.door.with_key(&Agent::create(&g).await?.token));
        }
        let calls = neighbours.iter().flat_map(|door| (0..20).map(|_| door.call(route, NO_BODY)));
        let replies = futures::future::try_join_all(calls).await?;
        let refusal = replies.iter().map(|(_, body)| body.to_string()).find(|body| body.contains("This namespace"));
        assert_mentions(&refusal.context("the namespace was not refused")?, &["past its 3 calls", "3 times", flag]);
        g.door.with_key(&stranger.token).ok(route, NO_BODY).await?;
    }
    Ok(())
}
