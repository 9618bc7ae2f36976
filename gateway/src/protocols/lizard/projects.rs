//! `GET /api/projects`, with which the SDK turns `project=` into an id before it creates anything.

use std::sync::Arc;

use serde_json::json;

use super::{
    endpoint::{Reply, ok},
    request::Request,
};
use crate::service::{Call, Service, projects::ProjectInfo};

pub async fn list(service: Arc<Service>, call: Call, _: Request) -> Reply {
    let to_json =
        |ProjectInfo { id, name, slug }| json!({"id": id, "name": name, "slug": slug, "workspaceId": call.namespace()});
    ok(service.projects.list(&call).await?.into_iter().map(to_json).collect())
}
