//! The gateway and the sidecar, called with real ServiceAccount tokens.

mod access;
mod admission;
mod certificate;
mod chart;
mod creating;
mod e2b;
mod forking;
mod lifecycle;
mod mcp;
mod naming;
mod pausing;
mod refusals;
mod secrecy;
mod serving;
mod sessions;
mod sharing;
mod sidecar;
mod sleeping;
mod storage;
mod streams;
mod templates;
mod waking;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const NO_BODY: Value = Value::Null;

/// A gateway with these flags, and an operator that calls Lizard only when an object makes it.
async fn quiet_gateway(flags: &[(&str, &str)]) -> Result<GatewayFixture> {
    GatewayFixture::on(start_without_resync().await?, flags).await
}

/// The way in through a second replica of the gateway, as the same agent.
async fn second_door(g: &GatewayFixture) -> Result<Door> {
    Door::to(g, g.gateway_command().spawn()?, &g.agent.token).await
}

/// Has the gateway make a sandbox with this name and this idle timeout.
async fn create_sleeper(door: &Door, name: &str, idle_timeout: &str) -> Result<String> {
    door.create(json!({"metadata": {"k8s-name": name, "k8s-idle-timeout": idle_timeout}})).await
}

/// Waits until a sandbox sleeps, without waiting out the time for which the last call has kept it awake.
async fn put_to_sleep(g: &GatewayFixture, name: &str) -> Result<Object> {
    g.patch(SANDBOX, name, json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": null}}})).await?;
    g.wait(SANDBOX, name, "asleep", |seen| seen.phase() == "Sleeping" && seen.reason() == "Idle").await
}

/// The id at Lizard of the Sandbox with this name.
async fn lizard_id(g: &GatewayFixture, name: &str) -> Result<String> {
    Ok(g.get(SANDBOX, name).await?.id().to_owned())
}

/// What a command printed, if it succeeded.
async fn run(door: &Door, sandbox: &str, command: &str) -> Result<String> {
    let reply = door.ok(&format!("POST /api/sandboxes/{sandbox}/exec"), json!({"cmd": command})).await?;
    anyhow::ensure!(reply["exitCode"] == 0, "{command}: {reply}");
    Ok(reply["stdout"].as_str().unwrap_or_default().to_owned())
}

/// The reply to a command, as soon as its event stream has begun.
async fn stream(door: &Door, sandbox: &str, command: &str) -> Result<reqwest::Response> {
    let request = door.request(&format!("POST /api/sandboxes/{sandbox}/exec")).header("accept", "text/event-stream");
    Ok(request.json(&json!({"cmd": command, "pidEvent": true})).send().await?.error_for_status()?)
}

/// Reads a reply up to the chunk that completes `text`.
async fn read_until(reply: &mut reqwest::Response, text: &str) -> Result<String> {
    let mut seen = String::new();
    while !seen.contains(text) {
        let chunk = reply.chunk().await?.with_context(|| format!("it ended without {text:?}: {seen}"))?;
        seen += &String::from_utf8_lossy(&chunk);
    }
    Ok(seen)
}

/// Sends the head of a request exactly as it is written, which a client library would not. Each header ends in CRLF.
async fn send_head(door: &Door, route: &str, headers: &str) -> Result<TcpStream> {
    let mut socket = TcpStream::connect(door.url.trim_start_matches("http://")).await?;
    let head =
        format!("{route} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\nx-api-key: {}\r\n{headers}\r\n", door.key);
    socket.write_all(head.as_bytes()).await?;
    Ok(socket)
}

/// All that comes until the other side closes.
async fn read_all(socket: &mut TcpStream) -> Result<String> {
    let mut bytes = Vec::new();
    // A reset also ends it, and what came before stays.
    let _ =
        tokio::time::timeout(poll::DEADLINE, socket.read_to_end(&mut bytes)).await.context("it was never closed")?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn audit_lines(g: &GatewayFixture) -> Vec<Value> {
    let log = g.gateway.log();
    log.lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|it| it["message"] == "audit")
        .collect()
}

/// Waits until there is no Sandbox, and nothing at Lizard.
async fn await_nothing_left(g: &GatewayFixture) -> Result<()> {
    g.until("every Sandbox to go", async || g.list(SANDBOX).await, Vec::is_empty).await?;
    g.lizard.ensure_empty().await
}
