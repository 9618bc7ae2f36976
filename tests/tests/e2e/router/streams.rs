//! Bodies, event streams and WebSockets.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

/// Sends the head of a request, and `rest`, exactly as they are written.
async fn send(r: &RouterFixture, route: &Route, line: &str, rest: &str) -> Result<TcpStream> {
    let (host, token) = (route.url.trim_start_matches("http://"), &route.token);
    let mut socket = TcpStream::connect(&r.address).await?;
    let head =
        format!("{line} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\nx-lizard-route-token: {token}\r\n{rest}");
    socket.write_all(head.as_bytes()).await?;
    Ok(socket)
}

async fn read_all(mut socket: TcpStream) -> Result<String> {
    let mut text = String::new();
    tokio::time::timeout(poll::DEADLINE, socket.read_to_string(&mut text)).await??;
    Ok(text)
}

#[tokio::test]
async fn bodies_are_streamed_and_slow_callers_are_dropped() -> Result<()> {
    let r = RouterFixture::with(&[], &[("--stall-timeout", "3s")]).await?;
    let route = serve(&r).await?;
    let sandbox = r.get(SANDBOX, "app").await?;

    let stalled_upload = send(&r, &route, "POST /upload", "transfer-encoding: chunked\r\n\r\n5\r\nfirst\r\n").await?;
    let _unread = send(&r, &route, "GET /endless", "\r\n").await?;
    prints(&r, &sandbox, "cat /tmp/received", "first").await?;
    assert_mentions(&read_all(stalled_upload).await?, &["408", "Nothing more of the body came"]);
    prints(&r, &sandbox, "cat /tmp/dropped", "yes").await?;

    assert_mentions(&read_all(send(&r, &route, "OPTIONS *", "\r\n").await?).await?, &["400", "begins with a slash"]);
    assert_mentions(&read_all(send(&r, &route, "GET http://localhost/", "\r\n").await?).await?, &["404"]);
    Ok(())
}

#[tokio::test]
async fn an_open_event_stream_keeps_the_sandbox_awake() -> Result<()> {
    let r = RouterFixture::start().await?;
    let route = serve(&r).await?;
    let mut events = r.request(GET, &route, "/events").send().await?;
    assert_eq!(events.chunk().await?.as_deref(), Some(&b"data: first\n\n"[..]));
    assert_stays_awake(&r).await?;
    drop(events);
    r.phase(SANDBOX, "app", "Sleeping").await.map(drop)
}

#[tokio::test]
async fn an_open_websocket_keeps_the_sandbox_awake() -> Result<()> {
    let r = RouterFixture::start().await?;
    let Route { url, token } = serve(&r).await?;
    let mut socket = open_socket(&r.address, &format!("{url}/socket?lizard_route_token={token}")).await?;
    assert_stays_awake(&r).await?;
    assert_echoes(&mut socket).await?;
    drop(socket);
    r.phase(SANDBOX, "app", "Sleeping").await.map(drop)
}
