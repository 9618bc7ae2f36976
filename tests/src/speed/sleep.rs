//! A fleet of named sandboxes, made through the gateway: what a wake adds to a resume, and what the fleet costs while
//! all but a hundredth sleep.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use lizard_crds::names::phase;
use lizard_emulator::control::{Fault, Operation};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::observer::Seen;
use super::requests::AT_ONCE;
use super::trial::{Contender, Trial, all, names};
use super::{Options, Round, percentile, usage};
use crate::{Door, Emulator, GatewayFixture};

/// How often each sandbox that is awake is called.
const PACE: Duration = Duration::from_secs(5);

pub async fn run(round: &mut Round, options: &Options) -> Result<()> {
    let interval = options.duration / 2;
    let Trial { observer, process, f, .. } =
        Trial::begin(options.cluster().await?, Contender::Operator, Some(interval)).await?;
    // One caller stands for all the backends that would make such a fleet.
    let g = GatewayFixture::on(f, &[("--cluster-calls-per-second", "10000")]).await?;
    let operator = process.context("there is no operator")?;
    // Ten thousand guests do not fit on one machine, so the look for processes is answered for them.
    let nothing_runs = Fault::reply(200, json!({"stdout": "", "stderr": "", "exitCode": 0}));
    g.lizard.inject(nothing_runs.on(Operation::Exec)).await?;

    let fleet = names("user", options.fleet);
    let (awake, asleep) = fleet.split_at(options.fleet.div_ceil(100));
    let create = async |name: &String, idle_timeout: &str| {
        let metadata = json!({"k8s-name": name, "k8s-idle-timeout": idle_timeout});
        g.door.create(json!({"template": "base", "metadata": metadata})).await.map(drop)
    };
    stream::iter(asleep).map(Ok).try_for_each_concurrent(AT_ONCE, |name| create(name, "1s")).await?;
    let sleeping =
        |seen: &Seen| seen.statuses.values().filter(|status| status.phase.as_deref() == Some(phase::SLEEPING)).count();
    observer.count_to("Sandboxes to sleep", asleep.len(), sleeping).await?;
    // The shortest idle timeout that people use, and so the most writes for a sandbox that is in use.
    all(awake.iter().map(|name| create(name, "1m"))).await?;

    let (cpu, began, span) = (usage::cpu_ms(&operator)?, Instant::now(), options.duration * 2);
    all(awake.iter().enumerate().map(async |(index, name)| {
        let mut next = began + PACE.min(span).mul_f64(index as f64 / awake.len() as f64);
        while next < began + span {
            sleep_until(next).await;
            call(&g.door, name).await?;
            next += PACE;
        }
        Ok(())
    }))
    .await?;
    sleep_until(began + span).await;
    let share = 100.0 * (usage::cpu_ms(&operator)? - cpu) / began.elapsed().as_millis() as f64;
    round.note("operator", "CPU for the named fleet, % of a core", share);
    round.note("operator", "memory for the named fleet, MiB", usage::resident_mib(&operator)?);
    ensure!(sleeping(&observer.seen.lock()) == asleep.len(), "a sandbox woke or fell asleep meanwhile");

    let bare = g.lizard.request(Method::POST, "/api/sandboxes");
    let bare: Value =
        bare.json(&json!({"projectId": g.lizard.project, "template": "base"})).send().await?.json().await?;
    let bare = bare["sandboxId"].as_str().context("Lizard made no sandbox")?;
    let (mut direct, mut through_gateway) = (Vec::new(), Vec::new());
    for name in asleep.iter().take(options.callers * 2) {
        set_power(&g.lizard, bare, "pause", "paused").await?;
        let began = Instant::now();
        set_power(&g.lizard, bare, "resume", "running").await?;
        g.lizard.exec(bare, "true").await?;
        direct.push(began.elapsed().as_secs_f64() * 1e3);

        let began = Instant::now();
        call(&g.door, name).await?;
        through_gateway.push(began.elapsed().as_secs_f64() * 1e3);
    }
    for (whose, times) in [("direct", &mut direct), ("gateway", &mut through_gateway)] {
        round.note(whose, "wake p50, ms", percentile(times, 0.5));
        round.note(whose, "wake p99, ms", percentile(times, 0.99));
    }
    Ok(())
}

async fn call(door: &Door, name: &str) -> Result<()> {
    door.ok(&format!("POST /api/sandboxes/{name}/exec"), json!({"cmd": "true"})).await.map(drop)
}

/// Asks so often that the time is Lizard's own, and not that of the asking.
async fn set_power(lizard: &Emulator, id: &str, verb: &str, status: &str) -> Result<()> {
    lizard.request(Method::POST, &format!("/api/sandboxes/{id}/{verb}")).send().await?.error_for_status()?;
    let (path, deadline) = (format!("/api/sandboxes/{id}"), Instant::now() + crate::poll::DEADLINE);
    while lizard.request(Method::GET, &path).send().await?.json::<Value>().await?["status"] != status {
        ensure!(Instant::now() < deadline, "the sandbox did not become {status}");
        sleep(Duration::from_millis(2)).await;
    }
    Ok(())
}
