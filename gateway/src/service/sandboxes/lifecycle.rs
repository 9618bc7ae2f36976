//! The lifecycle of a sandbox that exists: list, get, kill, timeout, pause and resume.

use jiff::Timestamp;
use kube::ResourceExt;
use lizard_client::sizes;
use lizard_crds::{Egress, Reason, Sandbox, SandboxStatus, names::condition::PAUSED};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    call::{Answer, Call, Verb},
    objects::Kind,
    ownership,
    power::{Power, lifetime_for, pause_error},
    refusals,
};
use crate::proxy::{Refusal, Request};

/// The vCPUs and MiB of each size. The status has only the size's name.
pub fn machine(size: Option<&str>) -> (Value, Value) {
    match size.and_then(sizes::multiple) {
        None => (Value::Null, Value::Null),
        Some(1) => (json!(0.5), json!(1024)),
        Some(times) => (json!(times / 2), json!(1024 * times)),
    }
}

/// The sandbox as Lizard would describe it, with the object's name for its id.
pub fn describe(call: &Call<'_>, sandbox: &Sandbox) -> Value {
    let (spec, name) = (&sandbox.spec, sandbox.name_any());
    let SandboxStatus { template, size, region, start_time, expiration_time, price_per_hour, account, network, .. } =
        sandbox.status.clone().unwrap_or_default();
    let (cpus, memory) = machine(size.as_deref());
    let limits = spec.network.as_ref().or(network.as_ref()).filter(|network| network.egress != Egress::Open);
    let mut described = json!({
        "sandboxId": name,
        "id": name,
        "projectId": call.project_of(account.as_ref()),
        "status": Power::of(sandbox).to_string(),
        "pauseError": pause_error(sandbox),
        "template": template.or_else(|| spec.template.clone()).unwrap_or_default(),
        "size": size,
        "cpus": cpus,
        "memoryMb": memory,
        "region": region,
        "pricePerHour": price_per_hour.and_then(|price| price.parse::<f64>().ok()),
        "startedAt": start_time.or(sandbox.creation_timestamp().map(|time| time.0)),
        "endAt": expiration_time,
        "expiresAt": expiration_time,
        "metadata": spec.tags,
        "internetAccess": limits.is_none(),
        "allowedHosts": limits.map(|limits| &limits.allowed_hosts).filter(|hosts| !hosts.is_empty()),
    });
    if let Some(name) = &spec.project_environment {
        described["environment"] = json!({"name": name});
    }
    described
}

fn unless_ended(sandbox: Sandbox) -> Result<Sandbox, Refusal> {
    if Power::of(&sandbox) == Power::Deleted {
        Err(refusals::not_found::<Sandbox>(&sandbox.name_any()))
    } else {
        Ok(sandbox)
    }
}

/// The sandbox once it has left these states, or the wait is over.
async fn after(call: &Call<'_>, sandbox: Sandbox, states: &[Power]) -> Result<Sandbox, Refusal> {
    unless_ended(call.until(sandbox, |it| !states.contains(&Power::of(it))).await?)
}

/// A sandbox that runs. One that is on its way there is waited for.
pub async fn running(call: &Call<'_>, verb: Verb, id: &str) -> Result<Sandbox, Refusal> {
    let sandbox: Sandbox = call.find(verb, id).await?;
    // People also come to see why a setup takes so long.
    if call.caller.session.is_some() && sandbox.status.as_ref().is_some_and(SandboxStatus::is_setting_up) {
        return Ok(sandbox);
    }
    let sandbox = after(call, sandbox, &[Power::Starting, Power::Resuming]).await?;
    match Power::of(&sandbox) {
        Power::Running => Ok(sandbox),
        power @ (Power::Paused | Power::Pausing) => {
            Err(Refusal::new(409, format!("Sandbox {id} is {power}: resume it")))
        }
        _ => Err(refusals::after_waiting(&sandbox)),
    }
}

pub async fn list(call: &Call<'_>) -> Answer {
    call.authorize::<Sandbox>(Verb::List, None).await?;
    let all = call.all::<Sandbox>().await?;
    Ok(all.iter().filter(|it| Power::of(it) != Power::Deleted).map(|it| describe(call, it)).collect())
}

pub async fn get(call: &Call<'_>, id: &str) -> Answer {
    Ok(describe(call, &after(call, call.find(Verb::Get, id).await?, &[Power::Starting]).await?))
}

pub async fn kill(call: &Call<'_>, id: &str) -> Answer {
    call.remove(unless_ended(call.find(Verb::Delete, id).await?)?).await?;
    Ok(json!({"ok": true}))
}

pub fn checked_timeout(milliseconds: i64, least: u32) -> Result<u32, Refusal> {
    let checked = u32::try_from(milliseconds).ok().filter(|it| (least..=i32::MAX.cast_unsigned()).contains(it));
    checked.ok_or_else(|| Refusal::new(400, format!("timeoutMs is out of range: write from {least} to {}", i32::MAX)))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewTimeout {
    timeout_ms: i64,
}

pub async fn set_timeout(call: &Call<'_>, id: &str, request: Request) -> Answer {
    let sandbox = call.find(Verb::Patch, id).await?;
    let timeout = checked_timeout(call.json::<NewTimeout>(request).await?.timeout_ms, 1000)?;
    let before = after(call, sandbox, &[Power::Starting, Power::Pausing, Power::Resuming]).await?;
    let lifetime = lifetime_for(&before, timeout, Timestamp::now());
    let mut edit = json!({"lifetime": lifetime});
    if pause_error(&before).is_some() {
        // Any edit would make the operator try that pause again, long after the caller has seen it fail.
        edit["paused"] = Value::Null;
    }

    let is_granted = |it: &Sandbox| {
        // A longer lifetime comes into force at the resume, and a later call's takes the place of this one's.
        let waits_for_resume = it.spec.paused == Some(true) && it.verdict(PAUSED).is_some();
        let is_in_force = it.is_observed() && it.status.as_ref().is_some_and(|it| it.lifetime == Some(lifetime));
        is_in_force || waits_for_resume || it.spec.lifetime != Some(lifetime)
    };
    let sandbox = call.edit(&before, edit).await?;
    let sandbox = unless_ended(call.until(sandbox, |it| is_granted(it) || refusals::at_once(it).is_some()).await?)?;
    if is_granted(&sandbox) {
        return Ok(describe(call, &sandbox));
    }
    if refusals::at_once(&sandbox).is_some() {
        call.undo(&sandbox, json!({"lifetime": before.spec.lifetime})).await?;
    }
    Err(refusals::after_waiting(&sandbox))
}

/// Sets `paused`, and with it the pod that owns the sandbox.
async fn set_paused(call: &Call<'_>, id: &str, paused: bool) -> Result<Sandbox, Refusal> {
    let mut sandbox = after(call, call.find(Verb::Patch, id).await?, &[Power::Starting]).await?;
    // If the spec already asks for this and the operator has said no, only an edit has it answer anew.
    let needs_edit = match (paused, Power::of(&sandbox)) {
        (true, _) => pause_error(&sandbox).is_some(),
        (false, Power::Paused) => sandbox.spec.paused != Some(true),
        (false, Power::Resuming) => refusals::at_once(&sandbox).is_some(),
        (false, _) => false,
    };
    if needs_edit {
        sandbox = call.edit(&sandbox, json!({"paused": (!paused).then_some(true)})).await?;
    }
    let owner = if paused { ownership::on_pause(call, &sandbox) } else { ownership::on_resume(call, &sandbox) };
    call.edit_with_metadata(&sandbox, json!({"paused": paused.then_some(true)}), owner).await
}

/// As at Lizard, a pause that fails is no error here: the sandbox runs on, with a `pauseError`.
pub async fn pause(call: &Call<'_>, id: &str) -> Answer {
    let sandbox = after(call, set_paused(call, id, true).await?, &[Power::Pausing]).await?;
    Ok(json!({"id": sandbox.name_any(), "status": Power::of(&sandbox).to_string(), "pausedWithMemory": false}))
}

pub async fn resume(call: &Call<'_>, id: &str) -> Answer {
    let refusal = |it: &Sandbox| refusals::at_once(it).or_else(|| refusals::for_room(it));
    let sandbox = set_paused(call, id, false).await?;
    let is_on_its_way = |it: &Sandbox| matches!(Power::of(it), Power::Pausing | Power::Resuming | Power::Starting);
    let sandbox = unless_ended(call.until(sandbox, |it| !is_on_its_way(it) || refusal(it).is_some()).await?)?;
    let power = Power::of(&sandbox);
    if let Some(refusal) = refusal(&sandbox).filter(|_| matches!(power, Power::Paused | Power::Resuming)) {
        let undone =
            call.edit_with_metadata(&sandbox, json!({"paused": true}), ownership::on_pause(call, &sandbox)).await?;
        call.until(undone, Sandbox::is_observed).await?;
        return Err(refusal);
    }
    if matches!(power, Power::Paused | Power::Resuming) {
        // It is still a paused disk, which must not end with this pod.
        call.edit_with_metadata(&sandbox, json!({}), ownership::on_pause(call, &sandbox)).await?;
    }
    if sandbox.verdict(PAUSED).is_some() && sandbox.reason() == Some(Reason::PausedAtExpiry) {
        return Err(Refusal::new(
            409,
            format!("Sandbox {id} has used up its lifetime: set a timeout, which resumes it"),
        ));
    }
    if let Some(paused) = sandbox.verdict(PAUSED).filter(|_| sandbox.reason() == Some(Reason::BudgetSpent)) {
        return Err(refusals::limit_reached(&paused.message));
    }
    Ok(json!({"id": sandbox.name_any(), "status": power.to_string(), "memoryRestored": false}))
}
