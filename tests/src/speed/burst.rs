//! A burst of sandboxes, from the first apply until all are Ready, and then until all have gone.

use anyhow::{Context, Result};
use lizard_emulator::control::{Fault, Operation};
use serde_json::json;
use tokio::time::Instant;

use super::observer::Seen;
use super::trial::{Contender, Trial, names};
use super::{Options, Round, in_turn, usage};
use crate::BATCH;

const CURVE_POINTS: usize = 50;

pub async fn run(round: &mut Round, number: usize, options: &Options) -> Result<()> {
    let (cluster, names, count) = (options.cluster().await?, names("burst", options.burst), options.burst as f64);
    // Or else whoever went first would pay for the API server's first compiling and growing.
    let warm_up = Trial::begin(cluster.clone(), Contender::Floor, None).await?;
    warm_up.start_all(&names[..names.len().div_ceil(10)]).await?;
    drop(warm_up);

    let api_server = cluster.api_server_process().context("the API server has stopped")?;
    let peer = options.with_peers.then_some(Contender::Kopf);
    for contender in in_turn([Contender::Operator, Contender::Floor].into_iter().chain(peer).collect(), number) {
        let (trial, whose) = (Trial::begin(cluster.clone(), contender, None).await?, contender.name());
        trial.quiet().await?;
        let writes = trial.f.writes()?.len();
        let idle = trial
            .process
            .as_ref()
            .map(|process| anyhow::Ok((process, usage::cpu_ms(process)?, usage::resident_mib(process)?)));

        let server_cpu = usage::cpu_ms(&api_server)?;
        let times = trial.start_all(&names).await?;
        round.note(whose, "API server's CPU for each start, ms", (usage::cpu_ms(&api_server)? - server_cpu) / count);
        round.note(whose, "starts a second", count / times[times.len() - 1]);
        let points = times.iter().copied().enumerate().rev().step_by(times.len().div_ceil(CURVE_POINTS)).rev();
        round.curves.insert(whose.to_owned(), points.map(|(index, time)| (time, index + 1)).collect());
        trial.quiet().await?;
        trial.ensure_creates(names.len()).await?;
        let (events, writes): (Vec<_>, Vec<_>) =
            trial.f.writes()?.into_iter().skip(writes).partition(|write| write.object_ref.resource == "events");
        // These come by the second, however many start in it.
        let (leases, writes): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(|write| write.object_ref.resource == "leases");
        round.note(whose, "writes of Leases in the burst", leases.len() as f64);
        round.note(whose, "writes for each start", writes.len() as f64 / count);
        round.note(whose, "Events for each start", events.len() as f64 / count);
        if let Some((process, cpu, resident)) = idle.transpose()? {
            round.note(whose, "CPU for each start, ms", (usage::cpu_ms(process)? - cpu) / count);
            round.note(whose, "memory before the burst, MiB", resident);
            round.note(whose, "memory after the burst, MiB", usage::resident_mib(process)?);
        }

        let patches = || anyhow::Ok(trial.f.writes()?.iter().filter(|write| write.verb == "patch").count());
        let (patches_before, server_cpu) = (patches()?, usage::cpu_ms(&api_server)?);
        round.note(whose, "deletes a second", count / trial.delete_all(&names).await?);
        round.note(whose, "API server's CPU for each delete, ms", (usage::cpu_ms(&api_server)? - server_cpu) / count);
        round.note(whose, "patches for each delete", (patches()? - patches_before) as f64 / count);
    }
    let trial = Trial::begin(cluster, Contender::Operator, None).await?;
    let (writes, server_cpu) = (trial.f.writes()?.len(), usage::cpu_ms(&api_server)?);
    round.note("operator", "starts a second in a batch", count / start_batch(&trial, names.len()).await?);
    round.note("operator", "API server's CPU for each item, ms", (usage::cpu_ms(&api_server)? - server_cpu) / count);
    round.note("operator", "writes for each item", (trial.f.writes()?.len() - writes) as f64 / count);
    Ok(())
}

/// The seconds until each item has its sandbox. No job runs, since the emulator would take the cores for that.
async fn start_batch(trial: &Trial, count: usize) -> Result<f64> {
    trial.f.lizard.inject(Fault::hold().on(Operation::Exec)).await?;
    let template = json!({"sandbox": {"template": "base", "command": ["true"]}});
    let began = Instant::now();
    trial.f.apply(BATCH, "burst", json!({"template": template, "count": count, "parallelism": count})).await?;
    let bound = |seen: &Seen| seen.statuses.values().filter(|status| status.sandbox_id.is_some()).count();
    trial.observer.count_to("items with a sandbox", count, bound).await?;
    let seconds = began.elapsed().as_secs_f64();
    trial.ensure_creates(count).await.map(|()| seconds)
}
