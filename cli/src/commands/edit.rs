//! `extend`, `pause`, `resume`, `restart` and `snapshot`: an edit, and the wait for what the operator makes of it.

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use lizard_crds::{
    Duration, HasStatus, Lifetime, Reason, Reference, Sandbox, SandboxSnapshot, SandboxSnapshotSpec,
    names::{
        ACTIVE_UNTIL_ANNOTATION, INTENT_ANNOTATION, RESTART_ANNOTATION,
        condition::{FINISHED, PAUSED, READY, STALLED},
        phase,
    },
    naming::with_suffix,
};
use serde_json::{Value, json};

use super::readiness::{ensure_can_serve, ensure_unfinished, ensure_will_run};
use crate::{
    args::Target,
    cluster::{Cluster, status_of},
    objects::{MANAGER, Reported, if_timed_out, qualified},
    output,
};

const MOST_CONFLICTS: usize = 10;
const IN_FORCE: &str = "The edit stays in force, and takes effect as soon as it can.";

/// Merges an edit into this very object, and not a later one with its name.
async fn patch(cluster: &Cluster, sandbox: &Sandbox, mut edit: Value) -> Result<Sandbox> {
    edit["metadata"]["uid"] = sandbox.uid().into();
    let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
    cluster.request(cluster.api().patch(&sandbox.name_any(), &params, &Patch::Merge(edit))).await
}

async fn unfinished(cluster: &Cluster, name: &str) -> Result<Sandbox> {
    let sandbox = cluster.sandbox(name).await?;
    ensure_unfinished(&sandbox)?;
    Ok(sandbox)
}

/// Waits for an edit to take effect. One that is refused is taken back: it would leave the Sandbox stalled, and the same
/// command would be no edit the next time, and so no new try.
async fn settle(
    cluster: &Cluster,
    edited: Sandbox,
    goal: &str,
    undo: Value,
    is_done: impl Fn(&Sandbox) -> bool,
) -> Result<Sandbox> {
    let is_done = |sandbox: &Sandbox| sandbox.is_observed() && is_done(sandbox);
    let is_resume = undo["paused"] == true && edited.spec.paused.is_none();
    let way_back = if is_resume { format!(" `{}` takes it back.", edited.hint("pause", "")) } else { String::new() };
    let sandbox =
        cluster.until(edited, goal, |sandbox| Ok(is_done(sandbox) || ensure_can_serve(sandbox).is_err())).await;
    let sandbox = sandbox.map_err(|error| if_timed_out(error, &format!("{IN_FORCE}{way_back}")))?;
    match ensure_can_serve(&sandbox) {
        Err(refusal) if !is_done(&sandbox) && sandbox.current_condition(FINISHED).is_none() => {
            Err(match patch(cluster, &sandbox, json!({"spec": undo})).await {
                Ok(_) => anyhow!("{refusal}\nThe edit was taken back."),
                Err(error) => anyhow!("{refusal}\nThe edit could not be taken back: {error}"),
            })
        }
        Err(ending) if !is_done(&sandbox) => Err(ending),
        _ => Ok(sandbox),
    }
}

async fn report(target: &Target, sandbox: &Sandbox, outcome: &str) -> Result<()> {
    output::print(target.output, sandbox, &format!("{} {outcome}", qualified(sandbox))).await
}

pub async fn extend(cluster: &Cluster, target: &Target, more: Duration) -> Result<()> {
    for _ in 0..MOST_CONFLICTS {
        let before = unfinished(cluster, &target.name).await?;
        let lifetime = longer(&before, more)?;
        // The sum is of what was read, so two extensions at once both count.
        let edit = json!({"metadata": {"resourceVersion": before.resource_version()}, "spec": {"lifetime": lifetime}});
        let edited = match patch(cluster, &before, edit).await {
            Err(error) if status_of(&error) == Some(409) => continue,
            edited => edited?,
        };
        let is_granted = |sandbox: &Sandbox| {
            let in_force = sandbox.status.as_ref().and_then(|status| status.lifetime);
            // One that is paused, or has not started, gets it when it runs.
            let is_for_later = in_force.is_none()
                || ((sandbox.spec.paused == Some(true) || sandbox.activity().is_asleep())
                    && sandbox.current_condition(PAUSED).is_some());
            in_force >= Some(lifetime) || (is_for_later && ensure_can_serve(sandbox).is_ok())
        };
        let undo = json!({"lifetime": before.spec.lifetime});
        let sandbox = settle(cluster, edited, "to be extended", undo, is_granted).await?;
        let expiry = sandbox.status.as_ref().and_then(|status| status.expiration_time);
        let until = expiry.map(|time| format!(", until {time}")).unwrap_or_default();
        return report(target, &sandbox, &format!("extended to {lifetime}{until}")).await;
    }
    bail!("Sandbox {} keeps changing: try again", target.name)
}

fn longer(sandbox: &Sandbox, more: Duration) -> Result<Lifetime> {
    let (asked, in_force) = (sandbox.spec.lifetime, sandbox.status.as_ref().and_then(|status| status.lifetime));
    let status = sandbox.status.clone().unwrap_or_default();
    // What has been refused or overridden is not added to.
    let present = if sandbox.current_condition(STALLED).is_some() || status.overridden_lifetime.is_some() {
        in_force.or(asked)
    } else {
        asked.or(in_force)
    };
    match present.with_context(|| format!("{} has no lifetime yet: wait until it has started", sandbox.title()))? {
        Lifetime::Unlimited => bail!("the lifetime of {} is already unlimited", sandbox.title()),
        Lifetime::Limited(present) => {
            // A paused sandbox may have used more than its lifetime.
            let present = present.max(status.running_time.unwrap_or(present));
            let seconds = (present.signed() + more.signed()).as_secs().try_into();
            Ok(Lifetime::Limited(Duration::from_secs(seconds.context("that is too long: write lifetime: unlimited")?)))
        }
    }
}

pub async fn pause(cluster: &Cluster, target: &Target) -> Result<()> {
    let before = unfinished(cluster, &target.name).await?;
    let edited = patch(cluster, &before, json!({"spec": {"paused": true}})).await?;
    // A stall over something else does not hold a pause back, and hides its condition.
    let is_paused = |sandbox: &Sandbox| sandbox.phase() == Some(phase::PAUSED);
    let has_failed = |sandbox: &Sandbox| {
        let is_unbound = sandbox.status.as_ref().is_none_or(|status| status.sandbox_id.is_none());
        let stall = sandbox
            .current_condition(STALLED)
            .filter(|stall| is_unbound || stall.known_reason() == Some(Reason::PauseFailed));
        stall.or(sandbox.current_condition(FINISHED)).is_some()
    };
    let goal = "to pause";
    let sandbox = cluster
        .until(edited, goal, |sandbox| Ok((sandbox.is_observed() && is_paused(sandbox)) || has_failed(sandbox)))
        .await;
    let sandbox = sandbox.map_err(|error| if_timed_out(error, IN_FORCE))?;
    let sandbox = settle(cluster, sandbox, goal, json!({"paused": before.spec.paused}), is_paused).await?;
    report(target, &sandbox, "paused").await
}

/// Whether it has come as far as it will: to Ready, or as a short job straight to its end.
fn has_run(sandbox: &Sandbox) -> bool {
    sandbox.current_condition(READY).is_some()
        || (sandbox.current_condition(FINISHED).is_some() && sandbox.current_condition(STALLED).is_none())
}

pub async fn resume(cluster: &Cluster, target: &Target) -> Result<()> {
    let before = unfinished(cluster, &target.name).await?;
    if before.activity().is_asleep() && before.spec.paused != Some(true) {
        return report(target, &wake(cluster, before).await?, "woken").await;
    }
    let edited = patch(cluster, &before, json!({"spec": {"paused": null}})).await?;
    let serves = |sandbox: &Sandbox| {
        sandbox.phase() == Some(phase::RUNNING) && sandbox.status.as_ref().is_some_and(|status| status.is_serving())
    };
    let is_settled =
        |sandbox: &Sandbox| has_run(sandbox) || serves(sandbox) || sandbox.current_condition(PAUSED).is_some();
    let sandbox = settle(cluster, edited, "to resume", json!({"paused": before.spec.paused}), is_settled).await?;
    if let Some(out_of_time) = sandbox.current_condition(PAUSED) {
        return Err(sandbox.condition_error(out_of_time));
    }
    report(target, &sandbox, "resumed").await
}

/// Asks for a wake as the gateway does for a call.
async fn wake(cluster: &Cluster, mut sandbox: Sandbox) -> Result<Sandbox> {
    if let Some(until) = sandbox.activity().renewal(Timestamp::now()) {
        sandbox =
            patch(cluster, &sandbox, json!({"metadata": {"annotations": {ACTIVE_UNTIL_ANNOTATION: until}}})).await?;
    }
    let is_awake = |sandbox: &Sandbox| ensure_will_run(sandbox).map(|()| !sandbox.activity().is_asleep());
    cluster.until(sandbox, "to wake", is_awake).await
}

pub async fn restart(cluster: &Cluster, target: &Target) -> Result<()> {
    let before: Sandbox = cluster.get(&target.name).await?;
    let stamp = Timestamp::now().to_string();
    let value = Some(stamp.clone());
    // One that stayed paused would not be replaced.
    let edit = json!({"metadata": {"annotations": {RESTART_ANNOTATION: value}}, "spec": {"paused": null}});
    let edited = patch(cluster, &before, edit).await?;
    // An annotation leaves the generation alone, so until it is answered the conditions are those of the last start.
    let stall = |sandbox: &Sandbox| {
        let condition = sandbox.status.as_ref()?.summary.holding(STALLED)?;
        Some((condition.reason.clone(), condition.last_transition_time))
    };
    // A restart that is refused is never answered, since the old sandbox stays.
    let is_done = |sandbox: &Sandbox| {
        let is_answered = sandbox.status.as_ref().is_some_and(|status| status.observed_restart == value);
        if is_answered && has_run(sandbox) {
            return Ok(true);
        }
        let was_tried = sandbox.annotations().get(INTENT_ANNOTATION).is_some_and(|intent| intent.contains(&stamp));
        let is_kept = (was_tried || stall(sandbox) != stall(&before)) && sandbox.current_condition(FINISHED).is_none();
        if is_answered || is_kept {
            sandbox.ensure_can_be_ready()?;
        }
        Ok(false)
    };
    let sandbox =
        cluster.until(edited, "to start afresh", is_done).await.map_err(|error| if_timed_out(error, IN_FORCE))?;
    report(target, &sandbox, "restarted").await
}

pub async fn snapshot(cluster: &Cluster, target: &Target, name: Option<String>) -> Result<()> {
    ensure_will_run(&cluster.get(&target.name).await?)?;
    let name =
        name.unwrap_or_else(|| with_suffix(&target.name, &Timestamp::now().strftime("%Y%m%d-%H%M%S").to_string()));
    let spec = SandboxSnapshotSpec { sandbox_ref: Reference { name: target.name.clone() }, deletion_policy: None };
    let snapshot = cluster.ready(cluster.create(&SandboxSnapshot::new(&name, spec), false).await?).await;
    let snapshot = snapshot
        .map_err(|error| if_timed_out(error, "The SandboxSnapshot stays, and is taken as soon as it can be."))?;
    output::print(target.output, &snapshot, &format!("{} is available", qualified(&snapshot))).await
}
