//! The routes of snapshots. A snapshot's id is the name of its object.

use std::sync::Arc;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    endpoint::{Reply, created, done, ok},
    request::{IdPath, Request, SandboxPath, read_json},
    sizes,
};
use crate::{
    proxy::ApiError,
    service::{
        Call, Service,
        snapshots::{NewSnapshot, SnapshotInfo, SnapshotState},
    },
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CreateBody {
    name: Option<String>,
    /// The SDK sends this and `scope` unasked, and they mean nothing at Lizard.
    #[serde(rename = "poolSize")]
    _pool_size: Option<IgnoredAny>,
    #[serde(rename = "scope")]
    _scope: Option<IgnoredAny>,
}

pub async fn create(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    let input = async {
        let body: CreateBody = read_json(request.body).await?;
        Ok::<_, ApiError>(NewSnapshot { display_name: body.name })
    };
    created(to_json(service.snapshots.create(&call, &request.target.sandbox, input).await?, &call))
}

pub async fn list(service: Arc<Service>, call: Call, _: Request) -> Reply {
    ok(service.snapshots.list(&call).await?.into_iter().map(|snapshot| to_json(snapshot, &call)).collect())
}

pub async fn get(service: Arc<Service>, call: Call, request: Request<IdPath>) -> Reply {
    ok(to_json(service.snapshots.get(&call, &request.target.id).await?, &call))
}

pub async fn delete(service: Arc<Service>, call: Call, request: Request<IdPath>) -> Reply {
    service.snapshots.delete(&call, &request.target.id).await?;
    done()
}

fn to_json(snapshot: SnapshotInfo, call: &Call) -> Value {
    let status = match snapshot.state {
        SnapshotState::Building => "building",
        SnapshotState::Ready => "ready",
        SnapshotState::Failed => "failed",
    };
    json!({
        "id": snapshot.name,
        "name": snapshot.display_name,
        "projectId": snapshot.project,
        "workspaceId": call.namespace(),
        "region": snapshot.region,
        "sourceSandboxId": snapshot.sandbox,
        "status": status,
        "error": snapshot.error,
        // The SDK waits until as many are ready as the pool holds, and for at least one.
        "poolSize": 1,
        "readyCount": u8::from(snapshot.state == SnapshotState::Ready),
        "cpus": sizes::cpus(snapshot.size.as_deref()),
        "memoryMb": sizes::memory_mb(snapshot.size.as_deref()),
        "scope": "project",
        "createdBy": snapshot.created_by,
        "sourceVolume": snapshot.source_had_volume,
        "createdAt": snapshot.created_at.map(|time| time.as_millisecond()),
    })
}
