//! Outputs on their way through the operator to a store: one very large one, and then many large ones at once.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::trial::{all, names, operator};
use super::{Options, Round, usage};
use crate::{Fixture, SANDBOX, Store};

/// As long as a job has for saving.
const LONGEST_WAIT: Duration = Duration::from_mins(30);

pub async fn run(round: &mut Round, options: &Options) -> Result<()> {
    let f = Fixture::on(options.cluster().await?, &format!("bench-{}", crate::random_word(8))).await?;
    let store = Store::start(f.directory()).await?;
    let operator = operator(&f, None).flag("--output-endpoints", &store.endpoint).start().await?;
    let output_store = store.share(&f).await?;
    for (what, prefix, count, bytes) in [
        ("one output", "one", 1, options.stream_bytes * 10),
        ("many outputs at once", "many", options.callers.div_ceil(5), options.stream_bytes),
    ] {
        let seconds = save(&f, &output_store, &names(prefix, count), bytes).await?;
        round.note("operator", &format!("MB a second for {what}"), (count as u64 * bytes) as f64 / 1e6 / seconds);
        round.note("operator", &format!("peak memory after {what}, MiB"), usage::peak_mib(&operator)?);
    }
    f.lizard.ensure_empty().await
}

/// The seconds from the first apply until every job had finished.
async fn save(f: &Fixture, store: &Value, names: &[String], bytes: u64) -> Result<f64> {
    let spec = json!({
        "template": "base",
        // A file with a hole takes no time to write, and is as long to copy as any other.
        "command": ["truncate", "-s", bytes.to_string(), "/root/data"],
        "outputs": [{"name": "data", "path": "/root/data"}],
        "outputStore": store,
    });
    let began = Instant::now();
    all(names.iter().map(async |name| f.apply(SANDBOX, name, spec.clone()).await.map(drop))).await?;
    for name in names {
        let mut job = f.get(SANDBOX, name).await?;
        while job["status"]["completionTime"].is_null() {
            ensure!(began.elapsed() < LONGEST_WAIT, "the job has not finished: {job:?}");
            sleep(Duration::from_millis(200)).await;
            job = f.get(SANDBOX, name).await?;
        }
        ensure!(job["status"]["outputs"][0]["size"] == bytes, "the output was not saved: {job:?}");
    }
    Ok(began.elapsed().as_secs_f64())
}
