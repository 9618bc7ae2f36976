//! One fleet for four questions: how growing to it scales, its memory, its cost at rest, and a restart and a failover.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::api::ListParams;
use lizard_emulator::control::Operation;
use reqwest::Method;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::requests::requests;
use super::trial::{Contender, Trial, names, operator};
use super::{Options, Round, in_turn, usage};
use crate::SANDBOX;
use crate::process::{Process, Signal};

/// How many of the operator's intervals the look at the settled fleet lasts. At full length that outlasts the 90 s after
/// which the API server closes the burst's idle connections.
const INTERVALS: u32 = 4;
const WHOSE: &str = "operator";

pub async fn run(round: &mut Round, number: usize, options: &Options) -> Result<()> {
    let (names, interval) = (names("fleet", options.fleet), options.duration / 2);
    let (first, rest) = names.split_at(options.burst);
    for contender in in_turn(vec![Contender::Operator, Contender::Floor], number) {
        let trial = Trial::begin(options.cluster().await?, contender, Some(interval)).await?;
        let idle = trial.process.as_deref().map(usage::resident_mib).transpose()?;
        if let Some(process) = &trial.process {
            round.note(WHOSE, "private memory when idle, MiB", usage::private_mib(process)?);
        }
        let kib_each = |mib: f64, count: usize| (mib - idle.unwrap_or_default()) * 1024.0 / count as f64;

        let ms_each = |times: Vec<f64>| times[times.len() - 1] * 1e3 / times.len() as f64;
        round.note(contender.name(), "time for each of the first burst, ms", ms_each(trial.start_all(first).await?));
        let small = trial.process.as_deref().map(usage::resident_mib).transpose()?;
        round.note(contender.name(), "time for each of the rest, ms", ms_each(trial.start_all(rest).await?));
        trial.ensure_creates(names.len()).await?;
        let (Some(process), Some(idle), Some(small)) = (&trial.process, idle, small) else { continue };

        settled(round, &trial, process, interval).await?;
        round.note(WHOSE, "memory when idle, MiB", idle);
        round.note(WHOSE, "memory for each of the first burst, KiB", kib_each(small, first.len()));
        round.note(WHOSE, "memory for each of the fleet, KiB", kib_each(usage::resident_mib(process)?, names.len()));
        round.note(WHOSE, "memory at its peak, MiB", usage::peak_mib(process)?);
        process.kill();
        round.note("floor", "time to list the fleet, s", list(&trial).await?);
        take_over(round, &trial, interval).await?;
    }
    Ok(())
}

async fn settled(round: &mut Round, trial: &Trial, process: &Process, interval: Duration) -> Result<()> {
    trial.quiet().await?;
    let writes = trial.f.writes()?.len();
    trial.f.lizard.forget_calls().await?;
    let (cpu, span) = (usage::cpu_ms(process)?, interval * INTERVALS);
    sleep(span).await;
    let (cpu, calls) = (usage::cpu_ms(process)? - cpu, trial.f.lizard.calls().await?);
    let listings = calls.count(Operation::ListSandboxes);
    round.note(WHOSE, "CPU when settled, % of a core", 100.0 * cpu / span.as_millis() as f64);
    round.note(WHOSE, "writes when settled", (trial.f.writes()?.len() - writes) as f64);
    round.note(WHOSE, "listings for each interval", listings as f64 / f64::from(INTERVALS));
    let readings = calls.count(Operation::GetDefaultEnvironment) + calls.count(Operation::ListEnvironments);
    round.note(WHOSE, "other calls to Lizard when settled", (calls.total() - listings - readings) as f64);
    Ok(())
}

/// The seconds that a bare client takes to fetch the fleet from the API server, in pages, and then from Lizard.
async fn list(trial: &Trial) -> Result<f64> {
    #[derive(Deserialize)]
    struct Page {
        metadata: kube::core::ListMeta,
    }

    let (f, began, mut params) = (&trial.f, Instant::now(), ListParams::default().limit(500));
    loop {
        let page: Page = f.client.request(requests(f, SANDBOX).list(&params)?).await?;
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            break;
        }
    }
    let path = format!("/api/projects/{}/sandboxes", f.lizard.project);
    f.lizard.request(Method::GET, &path).send().await?.error_for_status()?.bytes().await?;
    Ok(began.elapsed().as_secs_f64())
}

/// Starts an operator where none runs, and then has another take over from it. A Sandbox is applied at each moment.
async fn take_over(round: &mut Round, trial: &Trial, interval: Duration) -> Result<()> {
    let (f, requests) = (&trial.f, trial.f.requests()?.len());
    let command = operator(f, Some(interval)).switch("--leader-elect");
    let until_ready = async |prefix| trial.start_all(&names(prefix, 1)).await?.pop().context("none was started");
    f.lizard.forget_calls().await?;

    let leader = command.spawn()?;
    round.note(WHOSE, "time from a restart to Ready, s", until_ready("restart").await?);
    let successor = command.start().await?;
    trial.quiet().await?;
    round.note(WHOSE, "memory at its peak after a restart, MiB", usage::peak_mib(&leader)?);
    leader.signal(Signal::TERM)?;
    leader.exit().await?;
    round.note(WHOSE, "time from a failover to Ready, s", until_ready("failover").await?);
    trial.quiet().await?;
    successor.ensure_running()?;

    let (calls, requests) = (f.lizard.calls().await?, f.requests()?.split_off(requests));
    let is_settled = |name: &str| name.starts_with("fleet-");
    let creates = calls.count(Operation::CreateSandbox) as f64;
    let gets = calls.of(Operation::GetSandbox).filter(|call| call.tags.values().any(|tag| is_settled(tag))).count();
    let touches = requests.iter().filter(|request| is_settled(&request.object_ref.name)).count();
    round.note(WHOSE, "creates beyond the two new ones", creates - 2.0);
    round.note(WHOSE, "requests about settled sandboxes", (gets + touches) as f64);
    Ok(())
}
