//! A queue behind a policy's limit, from the first apply until the last Sandbox has had its turn.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use lizard_emulator::control::Operation;
use serde_json::json;
use tokio::time::Instant;

use super::observer::{Observer, Seen};
use super::requests::AT_ONCE;
use super::trial::{CREATE_TIME, all, names, operator};
use super::{Options, Round, usage};
use crate::{Fixture, POLICY, SANDBOX};

pub async fn run(round: &mut Round, options: &Options) -> Result<()> {
    for (which, length) in [("short", options.burst), ("long", options.fleet)] {
        let f = Fixture::on(options.cluster().await?, &format!("bench-{}", crate::random_word(8))).await?;
        f.lizard.configure(|settings| settings.create_latency = CREATE_TIME).await?;
        f.apply(POLICY, "team", json!({"limits": {"running": options.callers}})).await?;
        let operator = operator(&f, None).start().await?.process();
        let observer = Observer::start(&f, SANDBOX).await?;
        let apply = async |name: &String, lifetime| {
            f.apply(SANDBOX, name, json!({"template": "base", "lifetime": lifetime})).await.map(drop)
        };
        // These take every place until the whole queue stands.
        let (holders, waiters) = (names("holder", options.callers), names("waiter", length));
        all(holders.iter().map(|name| apply(name, "1h"))).await?;
        observer.ready(&holders).await?;

        let cpu = usage::cpu_ms(&operator)?;
        stream::iter(&waiters).map(Ok).try_for_each_concurrent(AT_ONCE, |name| apply(name, "1s")).await?;
        let has_phase = |seen: &Seen| seen.statuses.values().filter(|status| status.phase.is_some()).count();
        observer.count_to("Sandboxes that the operator has seen", holders.len() + length, has_phase).await?;
        let began = Instant::now();
        all(holders.iter().map(|name| f.delete(SANDBOX, name))).await?;
        let finished = |seen: &Seen| seen.statuses.values().filter(|status| status.completion_time.is_some()).count();
        observer.count_to("Sandboxes that have had their turn", length, finished).await?;

        let (cpu, seconds) = (usage::cpu_ms(&operator)? - cpu, began.elapsed().as_secs_f64());
        let creates = f.lizard.count(Operation::CreateSandbox).await?;
        ensure!(creates == (holders.len() + length) as u64, "{creates} creates were sent for {length} waiters");
        round.note("operator", &format!("CPU for each of the {which} queue, ms"), cpu / length as f64);
        round.note("operator", &format!("starts a second from the {which} queue"), length as f64 / seconds);
    }
    Ok(())
}
