//! The router, with a real server in a sandbox behind it. tests/node adds an ingress proxy and a browser.

mod access;
mod chart;
mod e2b;
mod plugin;
mod rolling;
mod sleeping;
mod streams;

use futures::{SinkExt, StreamExt};
use reqwest::{Method, RequestBuilder};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, client::IntoClientRequest},
};

use crate::support::*;

const GET: Method = Method::GET;

/// The spec of a Sandbox that runs tests/data/router/server.py.
fn server() -> Value {
    json!({
        "idleTimeout": "1h",
        "restartPolicy": "Always",
        "files": [{"path": "/root/server.py", "content": include_str!("../../../data/router/server.py")}],
        "command": ["python3", "/root/server.py"],
        "readinessProbe": {"port": 3000},
    })
}

fn routing(sandbox: &str) -> Value {
    json!({"sandboxRef": {"name": sandbox}, "port": 3000, "route": {}})
}

/// Starts the Sandbox `app`, and gives the route of its ExposedPort `web`.
async fn serve(r: &RouterFixture) -> Result<Route> {
    r.apply(SANDBOX, "app", server()).await?;
    provide(r, EXPOSED_PORT, "web", routing("app")).await?;
    r.route("web").await
}

/// Gives `app` a short idle timeout, and takes back what earlier requests have claimed under the long one.
async fn shorten_idle_timeout(g: &GatewayFixture) -> Result<()> {
    edit(g, "app", json!({"idleTimeout": "3s"})).await?;
    // Before that, an open request would make its claim again for as long.
    g.wait(SANDBOX, "app", "quick to sleep", |sandbox| sandbox["status"]["idleTimeout"] == "3s").await?;
    g.patch(SANDBOX, "app", json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": null}}})).await?;
    Ok(())
}

/// Once it is woken, `app` stays awake.
async fn put_to_sleep(g: &GatewayFixture) -> Result<Object> {
    shorten_idle_timeout(g).await?;
    g.phase(SANDBOX, "app", "Sleeping").await?;
    edit(g, "app", json!({"idleTimeout": "1h"})).await?;
    g.phase(SANDBOX, "app", "Sleeping").await
}

/// Gives `app` time to fall asleep: one with a longer idle timeout that starts later does.
async fn assert_stays_awake(g: &GatewayFixture) -> Result<()> {
    let resume_time = g.get(SANDBOX, "app").await?["status"]["resumeTime"].clone();
    shorten_idle_timeout(g).await?;
    g.apply(SANDBOX, "witness", json!({"idleTimeout": "10s"})).await?;
    g.phase(SANDBOX, "witness", "Sleeping").await?;
    let status = &g.get(SANDBOX, "app").await?["status"];
    assert!(status["sleepTime"].is_null() && status["resumeTime"] == resume_time, "it has slept: {status}");
    Ok(())
}

async fn answer(request: RequestBuilder) -> Result<(u16, String)> {
    let response = request.send().await?;
    Ok((response.status().as_u16(), response.text().await?))
}

/// What the server saw of a request.
async fn echo(request: RequestBuilder) -> Result<Value> {
    let (status, text) = answer(request).await?;
    anyhow::ensure!(status == 200, "{status}: {text}");
    Ok(serde_json::from_str(&text)?)
}

/// Waits until a request that `make` makes is answered with `status`.
async fn until_status(r: &RouterFixture, status: u16, make: impl Fn() -> RequestBuilder) -> Result<String> {
    // A route that closes cuts off the request that is under way.
    let ask = async || Ok(answer(make()).await.unwrap_or_else(|error| (0, format!("{error:#}"))));
    Ok(r.until(&format!("a {status}"), ask, |(seen, _)| *seen == status).await?.1)
}

/// A WebSocket to `url` through `address`, which has been seen to work.
async fn open_socket(address: &str, url: &str) -> Result<WebSocketStream<TcpStream>> {
    let mut request = url.replacen("http", "ws", 1).into_client_request()?;
    request.headers_mut().insert("sec-websocket-protocol", "chat".parse()?);
    let (mut socket, _) = tokio_tungstenite::client_async(request, TcpStream::connect(address).await?).await?;
    assert_echoes(&mut socket).await?;
    Ok(socket)
}

async fn assert_echoes(socket: &mut WebSocketStream<TcpStream>) -> Result<()> {
    socket.send(Message::text("hello")).await?;
    assert_eq!(tokio::time::timeout(poll::DEADLINE, socket.next()).await?.transpose()?, Some(Message::text("HELLO")));
    Ok(())
}
