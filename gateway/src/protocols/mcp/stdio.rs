//! One client, on standard input and output.

use std::sync::Arc;

use anyhow::Context as _;
use rmcp::{ServiceExt, service::ServerInitializeError, transport::io::stdio};
use tokio_util::sync::CancellationToken;

use super::server::McpServer;
use crate::service::Service;

/// Serves until the input ends. The calls that are still open then go on until `closing` is cancelled.
pub async fn serve_stdio(service: Arc<Service>, key: &str, closing: CancellationToken) -> anyhow::Result<()> {
    match McpServer::new(service, key, closing).serve(stdio()).await {
        Ok(running) => running.waiting().await.map(drop).context("the MCP server failed"),
        // A client may only ask what there is, and leave.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error).context("the client does not speak MCP"),
    }
}
