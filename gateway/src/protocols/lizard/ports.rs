//! The routes of ports.

use std::sync::Arc;

use secrecy::ExposeSecret;
use serde_json::json;

use super::{
    endpoint::{Reply, done, ok},
    request::{PortPath, Request},
};
use crate::service::{Call, Service};

pub async fn expose(service: Arc<Service>, call: Call, request: Request<PortPath>) -> Reply {
    let PortPath { sandbox, port } = request.target;
    let exposure = service.ports.expose(&call, &sandbox, port).await?;
    ok(json!({
        "hostname": exposure.hostname,
        "url": exposure.url_with_token.expose_secret(),
        "port": port,
        "accessToken": exposure.token.expose_secret(),
    }))
}

pub async fn unexpose(service: Arc<Service>, call: Call, request: Request<PortPath>) -> Reply {
    let PortPath { sandbox, port } = request.target;
    service.ports.unexpose(&call, &sandbox, port).await?;
    done()
}
