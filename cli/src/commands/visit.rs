//! Going inside a sandbox, and telling its end from a broken connection.

use anyhow::{Error, Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use lizard_crds::{
    HasStatus, Reason, Sandbox,
    names::condition::{FINISHED, PAUSED},
};

use super::readiness::{ensure_will_run, is_ending};
use crate::{
    cleanup::Cleanup,
    cluster::Cluster,
    gateway::{Gateway, Session},
    guest::Detached,
    objects::Reported,
    output::Unwritable,
    retry::GaveUp,
};

/// Lizard ends a sandbox by its own clock, and may do so before the operator has said anything.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(2);

/// Does `work` in a sandbox that runs.
pub async fn visit<T>(
    cluster: &Cluster,
    gateway: &Gateway,
    sandbox: &Sandbox,
    cleanup: &Cleanup,
    work: impl AsyncFnOnce(&Session) -> Result<T>,
) -> Result<T> {
    let session = gateway.enter(cluster, sandbox, cleanup).await?;
    let error = match work(&session).await {
        Err(error) if !error.is::<Unwritable>() => error,
        done => return done,
    };
    if error.is::<GaveUp>() || error.is::<Detached>() {
        session.note_out_of_reach();
    }
    let Ok(now) = cluster.find::<Sandbox>(&sandbox.name_any()).await else { return Err(error) };
    let Some(ending) = ending(sandbox, now.filter(|now| now.uid() == sandbox.uid()).as_ref()) else {
        return Err(error);
    };
    session.note_out_of_reach();
    Err(ending)
}

fn ending(before: &Sandbox, now: Option<&Sandbox>) -> Option<Error> {
    let id = |sandbox: &Sandbox| sandbox.status.as_ref().and_then(|status| status.sandbox_id.clone());
    let sleep_time = |sandbox: &Sandbox| sandbox.status.as_ref().and_then(|status| status.sleep_time);
    let what = match now {
        _ if is_out_of_time(now.unwrap_or(before)) => return Some(out_of_time(now.unwrap_or(before))),
        None => "was deleted",
        Some(now) if now.metadata.deletion_timestamp.is_some() => "was deleted",
        // Its wake failed, and the error says why.
        Some(now) if sleep_time(now).is_some() && sleep_time(now) == sleep_time(before) => return None,
        Some(now) if sleep_time(now).is_some() => "went to sleep",
        Some(now) if now.spec.paused == Some(true) || now.current_condition(PAUSED).is_some() => "was paused",
        Some(now) if is_ending(now) => return ensure_will_run(now).err(),
        Some(now) if id(now) != id(before) => "was started afresh",
        Some(_) => return None,
    };
    Some(anyhow!("{} {what}, which ended all that ran in it", before.title()))
}

pub fn is_out_of_time(sandbox: &Sandbox) -> bool {
    let Some(status) = &sandbox.status else { return false };
    match sandbox.current_condition(FINISHED).or(sandbox.current_condition(PAUSED)) {
        Some(rest) => {
            matches!(rest.known_reason(), Some(Reason::Expired | Reason::DeadlineExceeded | Reason::PausedAtExpiry))
        }
        None if status.stop_time.is_some() => true,
        None => {
            status.exit_code.is_none() && status.expiration_time.is_some_and(|end| end <= Timestamp::now() + CLOCK_SKEW)
        }
    }
}

fn out_of_time(sandbox: &Sandbox) -> Error {
    let lifetime = sandbox.status.as_ref().and_then(|status| status.lifetime);
    let end = sandbox.status.as_ref().and_then(|status| status.stop_time.or(status.expiration_time));
    anyhow!(
        "the lifetime of {}{} ended{}, and with it all that ran there\n\
         For more time, give `run` a longer --lifetime",
        sandbox.title(),
        lifetime.map(|lifetime| format!(" ({lifetime})")).unwrap_or_default(),
        end.map(|end| format!(" at {end:.0}")).unwrap_or_default(),
    )
}
