//! `kubectl lizard expose --route` and `port-forward`.

use lizard_tests::process::Signal;

use super::*;

#[tokio::test]
async fn expose_gives_a_new_or_an_existing_port_a_route() -> Result<()> {
    let r = RouterFixture::start().await?;
    let person = Person::join(&r).await?;
    provide(&r, SANDBOX, "app", json!({})).await?;
    assert_mentions(&person.ok("expose app 3000 --route").await?, &[&r.route("app-3000").await?.url]);
    person.ok("expose app 4000").await?;
    assert_mentions(&person.fails("expose app 4000 --route=public").await?, &["allowed.publicRoutes"]);
    assert_mentions(&person.ok("expose app 4000 --route").await?, &[&r.route("app-4000").await?.url]);

    let without_the_right = person.run("url app 3000").await?;
    assert_mentions(&without_the_right.stderr, &["Lizard's own URL", "app-3000-port"]);
    assert_mentions(&without_the_right.text(), &["?lizard_token="]);
    let administrator = Person { kubeconfig: r.cluster.kubeconfig(), ..person };
    let url = administrator.ok(&format!("url app 3000 -n {}", r.name)).await?;
    assert_eq!(url.trim(), r.secret_value("app-3000-port", "routeURL").await?);
    Ok(())
}

#[tokio::test]
async fn port_forward_wakes_the_sandbox_keeps_it_awake_and_serves_only_this_machine() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let person = Person::join(&g).await?;
    let sandbox = provide(&g, SANDBOX, "app", server()).await?;
    assert_mentions(&person.fails("port-forward app 80:0").await?, &["8080:3000"]);
    let taken = g.door.url.rsplit(':').next().unwrap_or_default();
    assert_mentions(&person.fails(&format!("port-forward app {taken}:3000")).await?, &["cannot listen", ":3000"]);
    put_to_sleep(&g).await?;

    let plugin = person.start("port-forward app :3000", "Forwarding from 127.0.0.1:").await?;
    let address = |line: &str| Some(line.strip_prefix("Forwarding from ")?.split(' ').next()?.to_owned());
    let address = plugin.find_in_log("the address", address).await?;
    assert_stays_awake(&g).await?;
    assert_mentions(&g.gateway.log(), &[r#""verb":"port_forward""#]);

    let (http, url) = (http_client()?, format!("http://{address}"));
    let seen = echo(http.post(format!("{url}/a?b")).bearer_auth("the app's").body("text")).await?;
    assert_eq!([&seen["uri"], &seen["body"], &seen["headers"]["authorization"]], ["/a?b", "text", "Bearer the app's"]);
    assert_eq!(http.get(format!("{url}/redirect")).send().await?.url().as_str(), format!("{url}/next"));
    open_socket(&address, &format!("{url}/socket")).await?;
    for (name, value) in [("host", "rebound.test"), ("origin", "https://elsewhere.test")] {
        assert_eq!(answer(http.get(&url).header(name, value)).await?.0, 403, "{name}");
    }

    plugin.signal(Signal::INT)?;
    plugin.exit().await?;
    g.until("the port to go", async || g.list(EXPOSED_PORT).await, Vec::is_empty).await?;
    assert!(g.lizard.sandbox(&sandbox).await?.ports.is_empty() && g.list(SESSION).await?.is_empty());

    let killed = person.start("port-forward app :3000", "Forwarding from").await?;
    killed.kill();
    g.phase(SANDBOX, "app", "Sleeping").await.map(drop)
}
