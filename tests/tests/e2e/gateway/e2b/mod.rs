//! E2B's protocol. `sdks` runs the official SDKs, and the other modules hold it to the guards of Lizard's protocol.

mod access;
mod sdks;
mod secrecy;
mod streams;

use super::*;

const START: &str = "POST /process.Process/Start";

fn frame(message: &Value) -> Vec<u8> {
    let json = message.to_string();
    [&[0][..], &(json.len() as u32).to_be_bytes()[..], json.as_bytes()].concat()
}

fn start_message(script: &str) -> Vec<u8> {
    frame(&json!({"process": {"cmd": "/bin/sh", "args": ["-c", script]}, "stdin": false}))
}

/// A request that names its sandbox as the SDKs do.
fn into(door: &Door, sandbox: &str, route: &str) -> reqwest::RequestBuilder {
    door.request(route).header("e2b-sandbox-id", sandbox)
}

/// The whole reply to a command, in which the frames' heads are not text.
async fn start(door: &Door, sandbox: &str, script: &str) -> Result<String> {
    Ok(into(door, sandbox, START).body(start_message(script)).send().await?.text().await?)
}

async fn create(door: &Door, body: Value) -> Result<String> {
    Ok(door.ok("POST /v2/sandboxes", body).await?["sandboxID"].as_str().context("no sandboxID")?.to_owned())
}

/// The error in a reply, in whichever of E2B's shapes the route has: its status or Connect's code, and its message.
async fn refusal(request: reqwest::RequestBuilder) -> Result<String> {
    let reply = request.send().await?;
    let (status, body) = (reply.status(), reply.bytes().await?);
    let error = match body.split_at_checked(5) {
        Some(([2, ..], json)) if status == 200 => serde_json::from_slice::<Value>(json)?["error"].take(),
        _ if status.is_success() => anyhow::bail!("it was answered {status}: {body:?}"),
        _ => serde_json::from_slice(&body)?,
    };
    let code = match &error["code"] {
        Value::String(name) => match name.as_str() {
            "invalid_argument" => 400,
            "unauthenticated" => 401,
            "permission_denied" => 403,
            "not_found" => 404,
            "internal" => 500,
            // Connect has one code for 502 and 503.
            "unavailable" if error["message"].to_string().contains("was not found") => 502,
            "unavailable" => 503,
            other => anyhow::bail!("the code {other} in {error}"),
        },
        number => number.as_u64().with_context(|| format!("no code in {error}"))?,
    };
    Ok(format!("{code}: {}", error["message"].as_str().with_context(|| format!("no message in {error}"))?))
}
