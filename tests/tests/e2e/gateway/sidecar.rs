//! What only the sidecar does.

use std::fs;

use super::*;

#[tokio::test]
async fn each_call_carries_the_token_that_is_in_the_file_now_and_never_the_callers_key() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let (sidecar, other) = (g.sidecar(g.sidecar_command()?).await?, Agent::create(&g).await?);
    sidecar.with_key(&other.token).ok("GET /api/sandboxes", NO_BODY).await?;
    fs::write(g.token_file(), format!("{}\n", other.token))?;
    sidecar.ok("GET /api/sandboxes", NO_BODY).await?;
    let callers: Value = audit_lines(&g).iter().map(|line| line["caller"].clone()).collect();
    assert_eq!(callers, json!([g.agent.username(), other.username()]));

    g.gateway.terminate().await?;
    assert_mentions(&sidecar.refused("GET /api/sandboxes", NO_BODY, 503).await?, &["the gateway", "nothing was sent"]);
    assert!(!sidecar.process.log().contains(&other.token));
    Ok(())
}

#[tokio::test]
async fn a_web_page_or_a_fetched_url_does_not_act_as_the_pod() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let sidecar = g.sidecar(g.sidecar_command()?).await?;
    let (local, key, websocket) = ("host: 127.0.0.1:8787", "x-api-key: any", "upgrade: websocket");
    let mut admitted = 0;
    for (origin, headers, status, part) in [
        ("", &[local, key][..], 200, ""),
        ("", &["host: LocalHost", "x-api-key: två ord"], 200, ""),
        ("", &["host: [::1]:9000", "authorization: Bearer any"], 200, ""),
        ("", &["host: page.example:8787", key], 403, "127.0.0.1 or localhost"),
        ("", &["host: localhost.page.example", key], 403, "Host"),
        ("", &["host: 127.0.0.1.page.example", key], 403, "Host"),
        ("", &["host: 0.0.0.0:8787", key], 403, "Host"),
        ("", &[local, "host: page.example", key], 403, "Host"),
        ("", &[key], 403, "Host"),
        ("http://page.example", &[local, key], 403, "Host"),
        ("", &[local, key, "origin: https://page.example"], 403, "no Origin"),
        ("", &[local, key, "origin: null"], 403, "no Origin"),
        ("", &[local, key, websocket, "origin: http://127.0.0.1:8787"], 403, "no Origin"),
        ("", &[local], 401, "LIZARD_API_KEY"),
        ("", &[local, "x-api-key:"], 401, "any text"),
        ("", &[local, "authorization: Basic dXNlcjo="], 401, "any text"),
    ] {
        let mut socket = TcpStream::connect(sidecar.url.trim_start_matches("http://")).await?;
        let head =
            format!("GET {origin}/api/sandboxes HTTP/1.1\r\nconnection: close\r\n{}\r\n\r\n", headers.join("\r\n"));
        socket.write_all(head.as_bytes()).await?;
        let reply = read_all(&mut socket).await?;
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")) && reply.contains(part), "{head}{reply}");
        admitted += usize::from(status == 200);
    }
    assert_eq!(audit_lines(&g).len(), admitted, "a refused call reached the gateway");
    Ok(())
}

#[tokio::test]
async fn its_health_port_answers_probes_and_serves_no_api() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let address = format!("127.0.0.1:{}", process::free_port()?);
    g.sidecar(g.sidecar_command()?.flag("--http-addr", &address)).await?;
    for (path, status) in [("/healthz", 200), ("/api/sandboxes", 404)] {
        assert_eq!(http_client()?.get(format!("http://{address}{path}")).send().await?.status(), status);
    }
    Ok(())
}

#[tokio::test]
async fn a_sidecar_that_cannot_work_safely_says_what_to_change() -> Result<()> {
    let g = GatewayFixture::on(Fixture::without_operator().await?, &[]).await?;
    let token = g.token_file().display().to_string();
    let over_https = g.door.url.replace("http:", "https:");
    for (flags, parts) in [
        (&[("--addr", "192.0.2.1:0")][..], ["not on loopback", "127.0.0.1"]),
        (&[("--token-file", &format!("{token}.absent"))], ["--token-file", "audience lizard-gateway"]),
        (&[("--gateway-url", "gateway:80")], ["--gateway-url", "http or https"]),
        (&[("--gateway-ca", &token)], ["--gateway-ca", "write an https"]),
        (&[("--gateway-ca", &token), ("--gateway-url", &over_https)], ["--gateway-ca", "no certificate"]),
    ] {
        let command = g.sidecar_command()?.flags(flags);
        assert_mentions(&command.fail().await?, &parts);
    }
    let contradictory = g.sidecar_command()?.flag("--gateway-url", &over_https).switch("--plain-http");
    assert_mentions(&contradictory.fail().await?, &["--plain-http has no effect"]);
    Ok(())
}
