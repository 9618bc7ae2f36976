//! A burst of sandboxes, from the first apply until all are Ready, and then until all have gone.

use anyhow::{Context, Result};

use super::trial::{Contender, Trial, names};
use super::{Options, Round, in_turn, usage};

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

        let server_cpu = usage::cpu_ms(&api_server)?;
        round.note(whose, "deletes a second", count / trial.delete_all(&names).await?);
        round.note(whose, "API server's CPU for each delete, ms", (usage::cpu_ms(&api_server)? - server_cpu) / count);
    }
    Ok(())
}
