//! Batches of short jobs, with a store: how busy they keep their places, and what they cost as they grow.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::observer::Observer;
use super::trial::operator;
use super::{BatchSizes, Options, Round, usage};
use crate::poll::DEADLINE;
use crate::{BATCH, CONFIG_MAP, Fixture, SANDBOX, Store};

const WHOSE: &str = "operator";
const GLANCE: Duration = Duration::from_millis(250);
/// With some 100 bytes each, they fill a ConfigMap.
const ITEMS_PER_FILE: usize = 8_000;

struct Figures {
    done: f64,
    busy_percent: f64,
    cpu_ms_each: f64,
    writes_each: f64,
    most_sandboxes: f64,
    resident_mib: f64,
}

pub async fn run(round: &mut Round, options: &Options) -> Result<()> {
    for (which, count) in [("small", options.batch.small), ("medium", options.batch.medium)] {
        let figures = measure(options, count, Duration::MAX).await?;
        round.note(WHOSE, &format!("places busy in the {which} batch, %"), figures.busy_percent);
        round.note(WHOSE, &format!("CPU for each item of the {which} batch, ms"), figures.cpu_ms_each);
        round.note(WHOSE, &format!("writes of the batch for each item of the {which} batch"), figures.writes_each);
    }
    Ok(())
}

pub async fn run_large(round: &mut Round, options: &Options) -> Result<()> {
    let BatchSizes { small, large, places, large_time, .. } = options.batch;
    for (which, count) in [("small", small), ("large", large)] {
        let figures = measure(options, count, large_time).await?;
        round.note(WHOSE, &format!("items done in the {which} batch"), figures.done);
        round.note(
            WHOSE,
            &format!("Sandboxes for each place of the {which} batch"),
            figures.most_sandboxes / places as f64,
        );
        round.note(WHOSE, &format!("memory with the {which} batch, MiB"), figures.resident_mib);
    }
    Ok(())
}

/// Runs a batch to its end, or for `longest`.
async fn measure(options: &Options, count: usize, longest: Duration) -> Result<Figures> {
    let BatchSizes { places, job_time, .. } = options.batch;
    let f = Fixture::on(options.cluster().await?, &format!("bench-{}", crate::random_word(8))).await?;
    let store = Store::start(f.directory()).await?;
    let operator = operator(&f, None).flag("--output-endpoints", &store.endpoint).start().await?.process();
    let observer = Observer::start(&f, SANDBOX).await?;
    let command = ["sleep".to_owned(), job_time.as_secs().to_string()];
    let template = json!({"sandbox": {"template": "base", "command": command, "outputStore": store.share(&f).await?}});
    let spec = json!({"template": template, "itemsFrom": {"configMapKeyRefs": upload(&f, count).await?}, "parallelism": places});

    let (cpu, began) = (usage::cpu_ms(&operator)?, Instant::now());
    f.apply(BATCH, "bench", spec).await?;
    let (mut done, mut moved_at, mut most_sandboxes, mut resident_mib) = (0, began, 0, 0.0_f64);
    while done < count as u64 && (done == 0 || began.elapsed() < longest) {
        sleep(GLANCE).await;
        most_sandboxes = most_sandboxes.max(observer.seen.lock().statuses.len());
        resident_mib = resident_mib.max(usage::resident_mib(&operator)?);
        let batch = f.get(BATCH, "bench").await?;
        let succeeded = batch["status"]["succeeded"].as_u64().unwrap_or(0);
        ensure!(batch["status"]["failed"].as_u64().unwrap_or(0) == 0, "an item has failed: {batch:?}");
        ensure!(moved_at.elapsed() < DEADLINE + job_time, "the batch stands still: {batch:?}\n{}", operator.tail());
        if succeeded > done {
            (done, moved_at) = (succeeded, Instant::now());
        }
    }
    let (seconds, cpu_ms, done) = (began.elapsed().as_secs_f64(), usage::cpu_ms(&operator)? - cpu, done as f64);

    // The emulator remembers only the last 10,000, whose mean stands for all.
    let ended = f.lizard.state().await?.ended_sandboxes;
    let lives = ended.iter().map(|ended| ended.at.duration_since(ended.last.started).as_secs_f64());
    let mean_life = lives.sum::<f64>() / ended.len() as f64;
    let writes = f.writes_to(BATCH, "bench")?.len() as f64;
    f.delete(BATCH, "bench").await?;
    f.gone(BATCH, "bench").await.context("while deleting the batch")?;
    f.lizard.ensure_empty().await?;
    Ok(Figures {
        done,
        busy_percent: 100.0 * mean_life * done / (places as f64 * seconds),
        cpu_ms_each: cpu_ms / done,
        writes_each: writes / done,
        most_sandboxes: most_sandboxes as f64,
        resident_mib,
    })
}

/// Gives the `configMapKeyRefs`.
async fn upload(f: &Fixture, count: usize) -> Result<Vec<Value>> {
    let mut files = Vec::new();
    for first in (0..count).step_by(ITEMS_PER_FILE) {
        let row = |index| format!("{}\n", json!({"name": format!("task-{index}"), "prompt": "x".repeat(64)}));
        let (name, text) =
            (format!("items-{first}"), (first..count.min(first + ITEMS_PER_FILE)).map(row).collect::<String>());
        f.apply_object(CONFIG_MAP, &name, json!({"data": {"items": text}})).await?;
        files.push(json!({"name": name, "key": "items"}));
    }
    Ok(files)
}
