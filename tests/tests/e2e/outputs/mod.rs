//! A job's `outputs`, on their way to its Secret or to a real MinIO, and from there to a person.

mod in_secret;
mod in_store;
mod refusals;

use crate::support::*;

/// A fixture whose operator may use a store, and the `outputStore` for that.
async fn start_with_store() -> Result<(Fixture, Operator, Store, Value)> {
    let f = Fixture::without_operator().await?;
    let store = Store::start(f.directory()).await?;
    let operator = f.operator().flag("--output-endpoints", &store.endpoint).start().await?;
    let output_store = store.share(&f).await?;
    Ok((f, operator, store, output_store))
}

fn output(name: &str, path: &str) -> Value {
    json!({"name": name, "path": path})
}

fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The names in `status.outputs`.
fn saved(job: &Object) -> Vec<&str> {
    job["status"]["outputs"].as_array().into_iter().flatten().filter_map(|saved| saved["name"].as_str()).collect()
}

async fn finished(f: &Fixture, name: &str) -> Result<Object> {
    f.wait(SANDBOX, name, "finished", |job| job["status"]["completionTime"].is_string()).await
}
