//! How soon a job's sandbox stops billing, and what guests that hang cost everyone else.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use lizard_emulator::control::{Fault, Operation};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::observer::{Observer, Seen};
use super::trial::{all, names, operator};
use super::{Options, Round, percentile};
use crate::{Fixture, Namespace, SANDBOX};

const WHOSE: &str = "operator";
const JOB_SPACING: Duration = Duration::from_millis(700);

pub async fn run(round: &mut Round, options: &Options) -> Result<()> {
    let f = Fixture::on(options.cluster().await?, &format!("bench-{}", crate::random_word(8))).await?;
    let other = f.add_namespace("other").await?;
    let _operator = operator(&f, None).flag("--namespaces", &format!("{},{}", f.name, other.name)).start().await?;
    let samples = options.callers.div_ceil(5);
    for (which, length) in [("short", Duration::from_secs(1)), ("long", options.duration * 10)] {
        let mut delays = exit_to_deletion(&f, &names(which, samples), length).await?;
        round.note(
            WHOSE,
            &format!("time from the exit of a {which} job to its deletion, p99, s"),
            percentile(&mut delays, 0.99),
        );
    }

    let samples = samples.div_ceil(4);
    time_chores(round, &f, &other, "alone", samples).await?;
    f.lizard.inject(Fault::hold().on(Operation::Exec).tagged("hangs", "yes")).await?;
    let (observer, hung) = (Observer::start(&f, SANDBOX).await?, names("hung", options.burst));
    let spec = json!({"template": "base", "command": ["true"], "tags": {"hangs": "yes"}});
    for some in hung.chunks(super::requests::AT_ONCE) {
        all(some.iter().map(async |name| f.apply(SANDBOX, name, spec.clone()).await.map(drop))).await?;
    }
    let is_bound = |seen: &Seen, name| seen.statuses.get(name).is_some_and(|status| status.sandbox_id.is_some());
    observer
        .count_to("jobs that hang", hung.len(), |seen| hung.iter().filter(|name| is_bound(seen, *name)).count())
        .await?;
    time_chores(round, &f, &other, "beside guests that hang", samples).await
}

fn job(script: &str) -> Value {
    json!({"template": "base", "command": ["sh", "-c", script]})
}

/// Each job prints the time as its last act. They begin a moment apart, so that the emulator has the cores for each.
async fn exit_to_deletion(f: &Fixture, names: &[String], length: Duration) -> Result<Vec<f64>> {
    let script = format!("sleep {}; date +%s.%N", length.as_secs());
    let delays = names.iter().zip(0..).map(async |(name, index)| {
        sleep(JOB_SPACING * index).await;
        f.apply(SANDBOX, name, json!({"command": ["sh", "-c", script]})).await?;
        sleep(length).await;
        let id = f.phase(SANDBOX, name, "Succeeded").await?.id().to_owned();
        let exited: f64 = f.secret_value(&format!("{name}-output"), "output").await?.trim().parse()?;
        let ended = f.lizard.state().await?.ended_sandboxes.into_iter().find(|ended| ended.last.id == id);
        Ok(ended.context("it has not ended")?.at.duration_since(Timestamp::UNIX_EPOCH).as_secs_f64() - exited)
    });
    futures::future::try_join_all(delays).await
}

/// Deletes and pauses jobs in the namespace where guests may hang, and runs others beside it.
async fn time_chores(round: &mut Round, f: &Fixture, other: &Namespace, when: &str, samples: usize) -> Result<()> {
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for name in names(&crate::random_word(6), samples) {
        let (deleted, paused) = (format!("deleted-{name}"), format!("paused-{name}"));
        for name in [&deleted, &paused] {
            f.apply(SANDBOX, name, job("sleep 3600")).await?;
            f.wait(SANDBOX, name, "bound", |seen| !seen.id().is_empty()).await?;
        }
        let began = Instant::now();
        f.remove(SANDBOX, &deleted).await?;
        times[0].push(began.elapsed().as_secs_f64());

        let began = Instant::now();
        f.patch(SANDBOX, &paused, json!({"spec": {"paused": true}})).await?;
        f.phase(SANDBOX, &paused, "Paused").await?;
        times[1].push(began.elapsed().as_secs_f64());

        let began = Instant::now();
        other.apply(SANDBOX, &deleted, job("true")).await?;
        other.phase(SANDBOX, &deleted, "Succeeded").await?;
        times[2].push(began.elapsed().as_secs_f64());
    }
    for (chore, mut times) in ["delete a job", "pause a job", "run a job elsewhere"].into_iter().zip(times) {
        round.note(WHOSE, &format!("time to {chore} {when}, s"), percentile(&mut times, 0.5));
    }
    Ok(())
}
