//! `/mcp`, on the gateway and the sidecar.

mod clients;
mod guards;
mod tools;

use super::*;

const MODERN: &str = "2026-07-28";

/// A message as a client with the older handshake sends it.
fn post(door: &Door, message: &Value) -> reqwest::RequestBuilder {
    door.request("POST /mcp").header("accept", "application/json, text/event-stream").body(message.to_string())
}

fn tool_call(id: u32, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

/// A call of a tool in the current revision.
fn modern_call(door: &Door, tool: &str, arguments: Value) -> reqwest::RequestBuilder {
    let mut message = tool_call(1, tool, arguments);
    message["params"]["_meta"] =
        json!({"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}});
    post(door, &message)
        .header("mcp-protocol-version", MODERN)
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool)
}

async fn call(door: &Door, tool: &str, arguments: Value) -> Result<Value> {
    let reply = modern_call(door, tool, arguments).send().await?;
    let (status, mut body) = (reply.status(), reply.json::<Value>().await?);
    anyhow::ensure!(status == 200 && body["result"].is_object(), "{tool} was answered {status}: {body}");
    Ok(body["result"].take())
}

/// The result of a call that must succeed: its structured content, or else its text.
async fn succeeds(door: &Door, tool: &str, arguments: Value) -> Result<Value> {
    let result = call(door, tool, arguments).await?;
    anyhow::ensure!(result["isError"] == false, "{tool} failed: {result}");
    Ok(result.get("structuredContent").unwrap_or(&result["content"][0]["text"]).clone())
}

/// What the model is told of a call that must fail.
async fn fails(door: &Door, tool: &str, arguments: Value) -> Result<String> {
    let result = call(door, tool, arguments).await?;
    anyhow::ensure!(result["isError"] == true, "{tool} succeeded: {result}");
    Ok(result["content"][0]["text"].as_str().unwrap_or_default().to_owned())
}

/// Starts a command that runs until it is stopped, and waits until it does. Its child's id is in the file `name`.
async fn start_endless(
    g: &GatewayFixture,
    sandbox: &Object,
    name: &str,
    request: impl FnOnce(Value) -> reqwest::RequestBuilder,
) -> Result<tokio::task::JoinHandle<reqwest::Result<reqwest::Response>>> {
    let command = format!("sleep 1000 & echo $! >/tmp/{name}; wait");
    let open =
        tokio::spawn(request(json!({"sandbox": sandbox.name(), "command": command, "timeout_seconds": 600})).send());
    await_command(g, sandbox, name, "runs").await?;
    Ok(open)
}

/// Waits until that child `runs`, or has `ended`.
async fn await_command(g: &GatewayFixture, sandbox: &Object, name: &str, state: &str) -> Result<()> {
    let script =
        format!("test -s /tmp/{name} && if kill -0 $(cat /tmp/{name}); then printf runs; else printf ended; fi");
    prints(g, sandbox, &script, state).await
}
