//! Volumes. A volume's id and its name are both the name of its object, which no pod owns: it is there to outlive them.

use kube::ResourceExt;
use lizard_crds::{
    Sandbox, Volume, VolumeSpec,
    names::{
        FINALIZER, OWN_ACCOUNT,
        condition::{FINISHED, READY},
    },
};
use lizard_daemon::cluster;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    call::{Answer, Call, Verb},
    objects::{Kind, post_params},
    ownership,
    policies::Policies,
    refusals,
};
use crate::proxy::{Refusal, Request};

/// The Sandbox that has the volume, or is about to. The Volume's own status learns of a change a moment later.
fn holder<'a>(volume: &Volume, sandboxes: &'a [Sandbox]) -> Option<&'a Sandbox> {
    let names_it = |it: &&Sandbox| it.spec.volume_ref.as_ref().is_some_and(|it| it.name == volume.name_any());
    let live = sandboxes.iter().filter(names_it).filter(|it| !it.is_deleting() && it.condition(FINISHED).is_none());
    live.filter(|it| it.lizard_id().is_some()).min_by_key(|it| it.creation_timestamp())
}

pub async fn ensure_free(call: &Call<'_>, volume: &Volume) -> Result<(), Refusal> {
    match holder(volume, &call.all().await?) {
        Some(holder) => {
            let (volume, holder) = (volume.name_any(), holder.name_any());
            Err(Refusal::new(
                409,
                format!("Volume {volume} is already attached to the sandbox {holder}: kill that first"),
            ))
        }
        None => Ok(()),
    }
}

fn describe(call: &Call<'_>, volume: &Volume, sandboxes: &[Sandbox]) -> Value {
    let (status, holder) = (volume.status.clone().unwrap_or_default(), holder(volume, sandboxes));
    let size = status.size_gb.unwrap_or(volume.spec.size_gb);
    let state = match (volume.condition(FINISHED), volume.lizard_id(), holder) {
        (Some(_), ..) => "lost",
        (_, None, _) => "pending",
        (_, _, Some(_)) => "attached",
        (_, _, None) => "available",
    };
    json!({
        "id": volume.name_any(),
        "name": volume.name_any(),
        "projectId": call.project_of(status.account.as_ref()),
        "sizeGb": size,
        "sizeMb": i64::from(size) * 1024,
        "status": state,
        "attachedTo": holder.map(ResourceExt::name_any),
        "region": status.region,
        "createdAt": volume.creation_timestamp(),
    })
}

pub async fn list(call: &Call<'_>) -> Answer {
    call.authorize::<Volume>(Verb::List, None).await?;
    let (volumes, sandboxes) = tokio::try_join!(call.all::<Volume>(), call.all())?;
    Ok(volumes.iter().filter(|it| !it.is_deleting()).map(|it| describe(call, it, &sandboxes)).collect())
}

/// The sizes that a new volume may have: those of the account that it would be in, within the namespace's limit.
pub async fn limits(call: &Call<'_>) -> Answer {
    call.authorize::<Volume>(Verb::Get, None).await?;
    let policies = Policies::of(call).await?;
    let account = policies.default_account().filter(|name| *name != OWN_ACCOUNT);
    let lizard = call.gateway.accounts.named(account, &call.caller.namespace).await?;
    let limits = lizard.typed().volume_limits(&lizard.project.as_str().into()).await.map_err(refusals::of_lizard)?;
    Ok(json!({
        "minSizeGb": limits.min_size_gb,
        "maxSizeGb": limits.max_size_gb.min(policies.most_volume_gb().unwrap_or(i64::MAX)),
        "defaultSizeGb": VolumeSpec::default().size_gb,
    }))
}

pub async fn get(call: &Call<'_>, id: &str) -> Answer {
    let volume = call.find(Verb::Get, id).await?;
    Ok(describe(call, &volume, &call.all().await?))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewVolume {
    name: String,
    size_gb: Option<i32>,
    region: Option<String>,
    get_or_create: Option<bool>,
}

fn is_volume_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.trim_matches('-') == name
        && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// The schema refuses these too, but without the code that Lizard gives.
fn checked_size(size_gb: i32) -> Result<i32, Refusal> {
    if size_gb < 1 {
        return Err(Refusal::new(400, "sizeGb is too small: write at least 1").with_code("invalid_volume_size"));
    }
    Ok(size_gb)
}

fn refusal(volume: &Volume) -> Option<Refusal> {
    refusals::at_once(volume).or_else(|| refusals::for_room(volume))
}

pub async fn create(call: &Call<'_>, request: Request) -> Answer {
    call.authorize::<Volume>(Verb::Create, None).await?;
    let NewVolume { name, size_gb, region, get_or_create } = call.json(request).await?;
    if !is_volume_name(&name) {
        return Err(Refusal::new(400, "Name the volume with 1 to 64 lower-case letters, digits and inner '-'"));
    }
    call.entry.concerns(Volume::NOUN, &name);
    let size_gb = checked_size(size_gb.unwrap_or(VolumeSpec::default().size_gb))?;
    let spec = VolumeSpec { size_gb, region, ..Default::default() };
    let object = Volume { metadata: call.metadata(&name, None), spec, status: None };
    let (volume, is_new) = match cluster::create(&call.api(), &post_params(), &object).await {
        Ok(volume) => (volume, true),
        Err(error) if error.code != Some(409) => return Err(refusals::of_cluster(error)),
        Err(_) if get_or_create == Some(true) => (call.find(Verb::Get, &name).await?, false),
        Err(_) => return Err(Refusal::new(409, format!("A volume named {name} already exists in this namespace"))),
    };

    let is_usable = |it: &Volume| it.lizard_id().is_some() && it.condition(FINISHED).is_none();
    let volume = call.until(volume, |it| is_usable(it) || refusal(it).is_some()).await?;
    if is_usable(&volume) {
        return Ok(describe(call, &volume, &call.all().await?));
    }
    let Some(refusal) = refusal(&volume) else { return Err(refusals::after_waiting(&volume)) };
    if is_new {
        withdraw(call, volume).await;
    }
    Err(refusal)
}

/// Deletes a Volume that was refused, but only a version of it that has no finalizer, and so nothing at Lizard. Any
/// other might have found the retained data of an earlier Volume, which its deletion would destroy.
async fn withdraw(call: &Call<'_>, mut volume: Volume) {
    let is_empty = |it: &Volume| !it.finalizers().iter().any(|it| it == FINALIZER);
    while let Some(seen) = call.watch(volume, |it| is_empty(it) || it.lizard_id().is_some()).await.filter(is_empty) {
        let (api, name) = (call.api::<Volume>(), seen.name_any());
        let unchanged = cluster::only_if(seen.uid(), seen.resource_version());
        let deleted = cluster::request(api.delete(&name, &unchanged)).await;
        if !deleted.is_err_and(|error| error.code == Some(409)) {
            return;
        }
        let Some(newer) = call.watch(seen.clone(), |it| it.resource_version() != seen.resource_version()).await else {
            return;
        };
        if newer.resource_version() == seen.resource_version() {
            return;
        }
        volume = newer;
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewSize {
    size_gb: i32,
}

pub async fn resize(call: &Call<'_>, id: &str, request: Request) -> Answer {
    let before: Volume = call.find(Verb::Patch, id).await?;
    let size_gb = checked_size(call.json::<NewSize>(request).await?.size_gb)?;
    let present = before.status.as_ref().and_then(|status| status.size_gb).unwrap_or(before.spec.size_gb);
    if size_gb < present {
        let message = format!("A volume can only grow: write at least its present {present} GB");
        return Err(Refusal::new(400, message).with_code("volume_shrink_unsupported"));
    }
    let volume = call.edit(&before, json!({"sizeGB": size_gb})).await?;
    let volume = call.until(volume, |it| it.verdict(READY).is_some() || refusal(it).is_some()).await?;
    if let Some(refusal) = refusal(&volume) {
        call.undo(&volume, json!({"sizeGB": present})).await?;
        return Err(refusal);
    }
    if volume.verdict(READY).is_none() {
        return Err(refusals::after_waiting(&volume));
    }
    Ok(describe(call, &volume, &call.all().await?))
}

pub async fn delete(call: &Call<'_>, id: &str) -> Answer {
    let volume: Volume = call.find(Verb::Delete, id).await?;
    let is_inherited = volume.status.as_ref().is_some_and(|status| status.inherited == Some(true));
    ownership::ensure_may_destroy(call, &volume, is_inherited).await?;
    ensure_free(call, &volume).await?;
    call.remove(volume).await?;
    Ok(json!({"ok": true}))
}
