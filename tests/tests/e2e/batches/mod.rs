//! SandboxBatch, by its manifest and through the plugin.

mod example;
mod faults;
mod life;
mod plugin;

use crate::support::*;

/// The template of items that run a shell script.
fn job(script: &str) -> Value {
    json!({"sandbox": {"template": "base", "command": shell(script)}})
}

/// The Sandboxes of one item, in no order.
async fn tries(f: &Fixture, index: u32) -> Result<Vec<Object>> {
    let mut all = f.list(SANDBOX).await?;
    let label = index.to_string();
    all.retain(|sandbox| sandbox["metadata"]["labels"]["sandbox.lizard.build/index"] == label.as_str());
    Ok(all)
}

async fn running(f: &Fixture, index: u32) -> Result<Object> {
    let find = async || Ok(tries(f, index).await?.into_iter().find(|sandbox| sandbox.phase() == "Running"));
    f.until(&format!("item {index} to run"), find, Option::is_some).await?.context("it was found")
}

/// Ends an item whose script is `until_there_is("/go")`.
async fn release(f: &Fixture, index: u32) -> Result<()> {
    // The sandbox may go before it has answered.
    let _ = f.lizard.exec(running(f, index).await?.id(), "touch /go").await;
    Ok(())
}

async fn succeeded(f: &Fixture, name: &str, indexes: &str) -> Result<Object> {
    f.wait(BATCH, name, &format!("at {indexes}"), |batch| batch["status"]["succeededIndexes"] == indexes).await
}
