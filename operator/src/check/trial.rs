//! `check --create`: tests, on one real sandbox, each behaviour of Lizard that the cleanup guarantees rest on.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use lizard_client::{Class, Client, Credentials, NewSandbox, sizes::NANO_USD_PER_HOUR};
use lizard_controllers::remote::{Call, Tags};
use lizard_daemon::{
    signals::Signals,
    time::{Moment, seconds},
};
use tokio::time::Instant;

use super::table::Table;

pub const CHECKS: [&str; 6] =
    ["create", "tags are stored", "deadline is held", "deadline moves", "list shows it", "delete"];

const SIZE: &str = "nano";
const FIRST_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const SECOND_TIMEOUT: Duration = Duration::from_secs(8 * 60);
/// The default of `--create-window`: a server that lags for longer breaks the operator's assumptions too.
const LONGEST_LAG: Duration = Duration::from_secs(120);
/// How long to look for the sandbox of a create that got no answer, while a person waits.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_secs(1);
/// Less than the two timeouts differ by.
const CLOCK_ALLOWANCE: SignedDuration = seconds(60);

/// By the published price. The real one is known only once the sandbox exists.
pub fn price_notice() -> String {
    let minutes = FIRST_TIMEOUT.as_secs() / 60;
    let most = NANO_USD_PER_HOUR * FIRST_TIMEOUT.as_secs_f64() / 3600.0;
    format!(
        "If the key and the project work, this starts one {SIZE} sandbox, listed at ${NANO_USD_PER_HOUR} an hour, and deletes it within seconds.\n\
         Should that fail, its deadline ends it after {minutes} minutes, at a cost of about ${most:.4}."
    )
}

pub async fn run(table: &mut Table, Credentials { client, project, .. }: &Credentials) {
    // Caught before the create, so that Ctrl-C still leads to the delete.
    let mut signals = match Signals::catch() {
        Ok(signals) => signals,
        Err(error) => {
            table.report(CHECKS[0], Err(anyhow!("cannot catch signals: {error}")));
            return;
        }
    };
    // Shaped like the operator's own, under a cluster id that no operator has.
    let namespace = "default".to_owned();
    let name = "check".to_owned();
    let tags = Tags {
        cluster: "lizard-operator/check".into(),
        namespace: namespace.into(),
        name: name.into(),
        nonce: format!("{:032x}", fastrand::u128(..)).into(),
    };
    let new = NewSandbox {
        project_id: project.as_str().into(),
        template: "base".into(),
        size: SIZE.into(),
        timeout: FIRST_TIMEOUT,
        tags: tags.entries().into(),
        ..NewSandbox::default()
    };
    let expected = Timestamp::now().plus(seconds(FIRST_TIMEOUT.as_secs() as i64));
    let id = match client.create_sandbox(&new).await {
        Ok(made) => {
            let price = made.price_per_hour.map(|price| format!(", at ${price} an hour")).unwrap_or_default();
            table.report(CHECKS[0], Ok(format!("started {}{price}", made.id)));
            made.id
        }
        Err(error) => {
            let mut message = Call::Upkeep.explain(&error).message;
            if error.class == Class::OutcomeUnknown {
                let tidy = async { is_deleted(client, &find(client, &new).await?).await };
                message += &match tokio::time::timeout(SEARCH_TIMEOUT, tidy).await {
                    Ok(Ok(gone)) => format!(". A sandbox was made all the same, and {gone}"),
                    _ => ". If a sandbox was made all the same, its deadline ends it".to_owned(),
                };
            }
            table.report(CHECKS[0], Err(anyhow!(message)));
            return Table::skip(&CHECKS[1..], "needs the sandbox");
        }
    };

    let checks = async {
        table.report(CHECKS[1], tags_are_stored(client, &id, &new.tags).await);
        table.report(CHECKS[2], deadline_is_held(client, &id, expected).await);
        table.report(CHECKS[3], deadline_moves(client, &id).await);
        table.report(CHECKS[4], is_listed(client, project, &id).await);
    };
    let was_interrupted = tokio::select! { () = checks => false, () = signals.next() => true };
    if was_interrupted {
        table
            .report("interrupted", Err(anyhow!("deleting the sandbox; interrupt again to leave that to its deadline")));
    }
    let deleted = tokio::select! {
        deleted = is_deleted(client, &id) => deleted,
        () = signals.next() => Err(anyhow!("interrupted")),
    };
    table.report(CHECKS[5], deleted.map_err(|error| anyhow!("{error:#}: delete sandbox {id} by hand")));
}

/// Repeats `attempt` until it gives something, for as long as Lizard may lag.
async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Result<Option<T>, lizard_client::Error>) -> anyhow::Result<T> {
    let deadline = Instant::now() + LONGEST_LAG;
    loop {
        match attempt().await {
            Ok(Some(value)) => return Ok(value),
            Err(error) if matches!(error.class, Class::Refused | Class::Unauthorized) || Instant::now() >= deadline => {
                bail!(error)
            }
            Ok(None) if Instant::now() >= deadline => bail!("not within {LONGEST_LAG:?}"),
            Err(error) => tokio::time::sleep(error.retry_after.unwrap_or(POLL).clamp(POLL, LONGEST_LAG)).await,
            Ok(None) => tokio::time::sleep(POLL).await,
        }
    }
}

/// The id of the sandbox that has the tags of `new`.
async fn find(client: &Client, new: &NewSandbox) -> anyhow::Result<String> {
    let recent = Timestamp::now().minus(seconds(LONGEST_LAG.as_secs() as i64));
    eventually(async || {
        let rows = client.list_sandboxes(&new.project_id).await?;
        for row in rows.into_iter().filter(|row| row.started_at.is_none_or(|start| start > recent)) {
            if client.get_sandbox(&row.id).await.is_ok_and(|sandbox| sandbox.tags.as_ref() == Some(&new.tags)) {
                return Ok(Some(row.id.to_string()));
            }
        }
        Ok(None)
    })
    .await
}

/// The sandbox's stored record, and not the one with fewer fields that comes just after a create.
async fn stored(client: &Client, id: &str) -> anyhow::Result<lizard_client::Sandbox> {
    eventually(async || Ok(Some(client.get_sandbox(&id.into()).await?).filter(|sandbox| sandbox.started_at.is_some())))
        .await
}

async fn tags_are_stored(client: &Client, id: &str, sent: &BTreeMap<String, String>) -> anyhow::Result<String> {
    let stored = stored(client, id).await?.tags.unwrap_or_default();
    ensure!(
        sent.iter().all(|(key, value)| stored.get(key) == Some(value)),
        "Lizard dropped or changed them, so an interrupted create would bill until its deadline: tell Lizard"
    );
    Ok("so an interrupted create can be found again".into())
}

async fn deadline_is_held(client: &Client, id: &str, expected: Timestamp) -> anyhow::Result<String> {
    let Some(held) = stored(client, id).await?.deadline else {
        bail!("Lizard reports none, so a sandbox would bill on if the cluster were lost: tell Lizard");
    };
    ensure!(is_near(held, expected), "Lizard reports {held:.0}, not {expected:.0}: check this machine's clock");
    Ok(format!("until {held:.0}, even if the cluster is lost"))
}

async fn deadline_moves(client: &Client, id: &str) -> anyhow::Result<String> {
    let before = stored(client, id).await?.deadline;
    eventually(async || client.set_timeout(&id.into(), SECOND_TIMEOUT).await.map(Some)).await?;
    let expected = Timestamp::now().plus(seconds(SECOND_TIMEOUT.as_secs() as i64));
    match stored(client, id).await?.deadline {
        Some(held) if Some(held) != before && is_near(held, expected) => {
            Ok(format!("to {held:.0}, so lifetimes can be edited"))
        }
        _ => bail!("Lizard accepted {expected:.0} but does not report it, so lifetimes cannot be edited: tell Lizard"),
    }
}

fn is_near(held: Timestamp, expected: Timestamp) -> bool {
    held.duration_since(expected).abs() < CLOCK_ALLOWANCE
}

async fn is_listed(client: &Client, project: &str, id: &str) -> anyhow::Result<String> {
    let began = Instant::now();
    let listed = eventually(async || {
        Ok(client.list_sandboxes(&project.into()).await?.into_iter().find(|sandbox| sandbox.id == id))
    })
    .await;
    listed.map_err(|error| anyhow!("{error:#}, so the sweeper would not find an orphan: tell Lizard"))?;
    Ok(format!("after {:.1?}, so the sweeper can find an orphan", began.elapsed()))
}

async fn is_deleted(client: &Client, id: &str) -> anyhow::Result<String> {
    // A 404 counts only after a DELETE that may have worked: before that, it may be Lizard's lag.
    let mut may_be_deleted = false;
    let delete = async || match client.delete_sandbox(&id.into()).await {
        Err(error) if error.class == Class::NotFound && may_be_deleted => Ok(Some(())),
        answer => {
            may_be_deleted |= answer.as_ref().is_err_and(|error| error.class == Class::OutcomeUnknown);
            answer.map(Some)
        }
    };
    eventually(delete).await?;
    let gone = async || match client.get_sandbox(&id.into()).await {
        Err(error) if error.class == Class::NotFound => Ok(Some(())),
        answer => Ok(matches!(answer?.state, lizard_client::State::Ended(_)).then_some(())),
    };
    eventually(gone).await?;
    Ok(format!("{id} is gone"))
}
