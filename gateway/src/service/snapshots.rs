//! Snapshots. A snapshot's id is the name of its object, which no pod owns: it is there to outlive them.

use kube::ResourceExt;
use lizard_crds::{
    Reason, Reference, SandboxSnapshot, SandboxSnapshotSpec,
    names::condition::{READY, STALLED},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    call::{Answer, Call, Verb},
    objects::{Kind, fresh_name},
    ownership, refusals, sandboxes,
};
use crate::proxy::{Refusal, Request};

/// The name that the caller gave, which may be any text and need not be unique.
const NAME_ANNOTATION: &str = "sandbox.lizard.build/snapshot-name";
const LONGEST_NAME: usize = 255;

fn describe(call: &Call<'_>, snapshot: &SandboxSnapshot) -> Value {
    let status = snapshot.status.clone().unwrap_or_default();
    let (is_ready, error) = (snapshot.condition(READY).is_some(), snapshot.condition(STALLED).map(|it| &it.message));
    let (cpus, memory) = sandboxes::machine(status.size.as_deref());
    json!({
        "id": snapshot.name_any(),
        "name": snapshot.annotations().get(NAME_ANNOTATION).cloned().unwrap_or_else(|| snapshot.name_any()),
        "projectId": call.project_of(status.account.as_ref()),
        "workspaceId": call.caller.namespace,
        "region": status.region,
        "sourceSandboxId": snapshot.spec.sandbox_ref.name,
        "status": if is_ready { "ready" } else if error.is_some() { "failed" } else { "building" },
        "error": error,
        // The SDK waits until as many are ready as the pool holds, and for at least one.
        "poolSize": 1,
        "readyCount": u8::from(is_ready),
        "cpus": cpus,
        "memoryMb": memory,
        "scope": "project",
        "createdBy": ownership::maker(snapshot),
        "sourceVolume": status.source_volume,
        "createdAt": snapshot.creation_timestamp().map(|time| time.0.as_millisecond()),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewSnapshot {
    name: Option<String>,
    /// The SDK sends these two unasked, and they no longer mean anything at Lizard.
    #[serde(rename = "poolSize")]
    _pool_size: Option<IgnoredAny>,
    #[serde(rename = "scope")]
    _scope: Option<IgnoredAny>,
}

pub async fn create(call: &Call<'_>, id: &str, request: Request) -> Answer {
    call.authorize::<SandboxSnapshot>(Verb::Create, None).await?;
    let NewSnapshot { name, .. } = call.json(request).await?;
    if name.as_ref().is_some_and(|name| name.len() > LONGEST_NAME) {
        return Err(Refusal::new(400, format!("The name is too long: write at most {LONGEST_NAME} bytes")));
    }
    let sandbox = sandboxes::running(call, Verb::Get, id).await?;
    let spec = SandboxSnapshotSpec { sandbox_ref: Reference { name: sandbox.name_any() }, deletion_policy: None };
    let mut object = SandboxSnapshot { metadata: call.metadata(&fresh_name("snap"), None), spec, status: None };
    object.annotations_mut().extend(name.map(|name| (NAME_ANNOTATION.to_owned(), name)));

    let (snapshot, tentative) = call.create(object).await.map_err(refusals::of_cluster)?;
    let snapshot = call.until(snapshot, |it| it.verdict(READY).is_some() || refusals::at_once(it).is_some()).await?;
    // One that takes longer is answered as `building`, which Lizard does too. Its call may still be open there.
    let is_building = matches!(snapshot.reason(), None | Some(Reason::Building | Reason::CreateUnconfirmed))
        && !snapshot.finalizers().is_empty();
    if snapshot.verdict(READY).is_none() && !is_building {
        return Err(refusals::after_waiting(&snapshot));
    }
    tentative.keep();
    Ok(describe(call, &snapshot))
}

pub async fn list(call: &Call<'_>) -> Answer {
    call.authorize::<SandboxSnapshot>(Verb::List, None).await?;
    Ok(call
        .all::<SandboxSnapshot>()
        .await?
        .iter()
        .filter(|it| !it.is_deleting())
        .map(|it| describe(call, it))
        .collect())
}

pub async fn get(call: &Call<'_>, id: &str) -> Answer {
    Ok(describe(call, &call.find(Verb::Get, id).await?))
}

pub async fn delete(call: &Call<'_>, id: &str) -> Answer {
    let snapshot: SandboxSnapshot = call.find(Verb::Delete, id).await?;
    ownership::ensure_may_destroy(call, &snapshot, false).await?;
    call.remove(snapshot).await?;
    Ok(json!({"ok": true}))
}
