//! The routes of volumes. A volume's id and its name are both the name of its object.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    endpoint::{Reply, created, done, ok},
    request::{IdPath, Request, read_json},
};
use crate::{
    proxy::ApiError,
    service::{
        Call, Service,
        volumes::{NewVolume, VolumeInfo, VolumeState},
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CreateBody {
    name: String,
    size_gb: Option<i32>,
    region: Option<String>,
    get_or_create: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ResizeBody {
    size_gb: i32,
}

pub async fn create(service: Arc<Service>, call: Call, request: Request) -> Reply {
    let input = async {
        let CreateBody { name, size_gb, region, get_or_create } = read_json(request.body).await?;
        Ok::<_, ApiError>(NewVolume { name, size_gb, region, accepts_existing: get_or_create == Some(true) })
    };
    created(to_json(service.volumes.create(&call, input).await?))
}

pub async fn list(service: Arc<Service>, call: Call, _: Request) -> Reply {
    ok(service.volumes.list(&call).await?.into_iter().map(to_json).collect())
}

pub async fn limits(service: Arc<Service>, call: Call, _: Request) -> Reply {
    let limits = service.volumes.limits(&call).await?;
    ok(json!({
        "minSizeGb": limits.min_size_gb,
        "maxSizeGb": limits.max_size_gb,
        "defaultSizeGb": limits.default_size_gb,
    }))
}

pub async fn get(service: Arc<Service>, call: Call, request: Request<IdPath>) -> Reply {
    ok(to_json(service.volumes.get(&call, &request.target.id).await?))
}

pub async fn resize(service: Arc<Service>, call: Call, request: Request<IdPath>) -> Reply {
    let size_gb = async { read_json::<ResizeBody>(request.body).await.map(|body| body.size_gb) };
    ok(to_json(service.volumes.resize(&call, &request.target.id, size_gb).await?))
}

pub async fn delete(service: Arc<Service>, call: Call, request: Request<IdPath>) -> Reply {
    service.volumes.delete(&call, &request.target.id).await?;
    done()
}

fn to_json(volume: VolumeInfo) -> Value {
    let status = match volume.state {
        VolumeState::Pending => "pending",
        VolumeState::Available => "available",
        VolumeState::Attached => "attached",
        VolumeState::Lost => "lost",
    };
    json!({
        "id": volume.name,
        "name": volume.name,
        "projectId": volume.project,
        "sizeGb": volume.size_gb,
        "sizeMb": i64::from(volume.size_gb) * 1024,
        "status": status,
        "attachedTo": volume.attached_to,
        "region": volume.region,
        "createdAt": volume.created_at,
    })
}
