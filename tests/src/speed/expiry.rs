//! A burst that expires in one second, while another starts. The emulator ignores its deadlines, so each needs a DELETE.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use lizard_emulator::control::Operation;
use tokio::time::sleep;

use super::observer::Seen;
use super::requests::AT_ONCE;
use super::trial::{Contender, Trial, all, names};
use super::{Options, Round, in_turn};

/// How long before the expiry the other burst begins, so that it is in full swing.
const HEAD_START: Duration = Duration::from_secs(1);

pub async fn run(round: &mut Round, number: usize, options: &Options) -> Result<()> {
    let (old, new) = (names("old", options.burst), names("new", options.burst));
    for contender in in_turn(vec![Contender::Operator, Contender::Floor], number) {
        let trial = Trial::begin(options.cluster().await?, contender, None).await?;
        trial.f.lizard.configure(|settings| settings.deadline_lag = Duration::from_hours(1)).await?;
        let took = trial.start_all(&old).await?[old.len() - 1];
        let expiry = match trial.floor {
            Some(_) => Timestamp::now() + HEAD_START,
            // An edit and its status cost no more than a start did.
            None => align(&trial, &old, Timestamp::now() + Duration::from_secs_f64(took * 1.2 + 3.0)).await?,
        };

        sleep_until(expiry - HEAD_START).await;
        let bare_deletes = async {
            let Some(floor) = &trial.floor else { return Ok(()) };
            sleep_until(expiry).await;
            stream::iter(&old).map(Ok).try_for_each_concurrent(AT_ONCE, |name| floor.delete_at_lizard(name)).await
        };
        tokio::try_join!(trial.start_all(&new), bare_deletes)?;
        trial.f.calls_reach(Operation::DeleteSandbox, old.len() as u64).await?;

        let calls = trial.f.lizard.calls().await?;
        let times = || calls.of(Operation::DeleteSandbox).map(|call| call.arrived.duration_since(expiry).as_secs_f64());
        ensure!(times().all(|time| time >= 0.0), "a sandbox was deleted before its time");
        round.note(contender.name(), "time from the expiry to the last delete, s", times().fold(0.0, f64::max));
        round.note(contender.name(), "sandboxes left", trial.f.lizard.state().await?.sandboxes.len() as f64);
    }
    Ok(())
}

/// Edits each lifetime so that all end together, in the whole second of `about`.
async fn align(trial: &Trial, names: &[String], about: Timestamp) -> Result<Timestamp> {
    let expiry = Timestamp::from_second(about.as_second())?;
    all(names.iter().map(async |name| {
        let start = trial.observer.seen.lock().statuses[name].start_time.context("it is Ready, and has no start")?;
        trial.apply(name, &format!("{}s", expiry.duration_since(start).as_secs())).await
    }))
    .await?;
    let count = |seen: &Seen| seen.statuses.values().filter(|status| status.expiration_time == Some(expiry)).count();
    trial.observer.count_to("Sandboxes with the same expiry", names.len(), count).await?;
    Ok(expiry)
}

async fn sleep_until(time: Timestamp) {
    sleep(time.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
}
