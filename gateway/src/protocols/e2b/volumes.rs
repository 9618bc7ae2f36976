//! The routes of volumes. A volume's id is its name, which is that of its object.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    context::{Context, Reply, created, no_content, ok, read_json},
    sandboxes::NO_DOMAIN,
};
use crate::{
    proxy::Upload,
    service::volumes::{NewVolume, VolumeInfo},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CreateBody {
    name: String,
}

pub async fn create(context: Context, body: Upload) -> Reply {
    let new = |body: CreateBody| NewVolume { name: body.name, size_gb: None, region: None, accepts_existing: false };
    let input = async { read_json(body).await.map(new) };
    created(to_json(context.service.volumes.create(&context.call, input).await?))
}

pub async fn list(context: Context, _: Upload) -> Reply {
    ok(context.service.volumes.list(&context.call).await?.into_iter().map(to_json).collect())
}

pub async fn get(context: Context, _: Upload) -> Reply {
    ok(to_json(context.service.volumes.get(&context.call, &context.id).await?))
}

pub async fn delete(context: Context, _: Upload) -> Reply {
    context.service.volumes.delete(&context.call, &context.id).await?;
    no_content()
}

/// The SDKs insist on a token, which they send with the calls for a volume's files. None of those is served.
fn to_json(volume: VolumeInfo) -> Value {
    json!({"volumeID": volume.name, "name": volume.name, "token": "none", "domain": NO_DOMAIN})
}
