//! The routes of a sandbox's lifecycle. A sandbox's id is the name of its object.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::response::IntoResponse;
use http::header;
use lizard_crds::{Egress, Lifetime, Network};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    endpoint::{Reply, created, done, ok},
    request::{Request, SandboxPath, read_json},
    sizes,
};
use crate::{
    proxy::ApiError,
    service::{
        Call, Error, Service, map_in_turns,
        sandboxes::{Choice, Metadata, NewForks, NewSandbox, SandboxInfo, SandboxState, SuppliedEnv, lifetime_of},
    },
};

/// What the SDK sends when its caller names no region, volume or snapshot.
const SDK_REGION: &str = "us-east-1";
/// What it sends when its caller names no timeout.
const SDK_TIMEOUT_MS: i64 = 300_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CreateBody {
    /// The SDK insists on a project. The caller's namespace takes its place.
    #[serde(rename = "projectId")]
    _project_id: Option<IgnoredAny>,
    template: Option<String>,
    size: Option<String>,
    region: Option<String>,
    timeout_ms: Option<i64>,
    metadata: Option<BTreeMap<String, String>>,
    envs: Option<BTreeMap<String, String>>,
    volume_id: Option<String>,
    volume_name: Option<String>,
    snapshot_id: Option<String>,
    internet_access: Option<bool>,
    allowed_hosts: Option<Vec<String>>,
    lizard_token: Option<IgnoredAny>,
    environment: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TimeoutBody {
    timeout_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct EnvBody {
    secret_name: String,
    envs: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ForkBody {
    count: Option<i64>,
    timeout_ms: Option<i64>,
}

pub async fn create(service: Arc<Service>, call: Call, request: Request) -> Reply {
    let input = async { new_sandbox(read_json(request.body).await?) };
    created(to_json(service.sandboxes.create(&call, input).await?))
}

pub async fn fork(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    let input = async {
        let body: ForkBody = read_json(request.body).await?;
        let timeout = checked_timeout(body.timeout_ms.unwrap_or(0), 0)?;
        Ok::<_, ApiError>(NewForks { count: body.count.unwrap_or(1), timeout: (!timeout.is_zero()).then_some(timeout) })
    };
    let copies = service.sandboxes.fork(&call, &request.target.sandbox, input).await?;
    // As at Lizard, a lack of room is a copy's own failure. What stops them all is the call's, and has its status.
    if let Some(Err(error)) = copies.first()
        && !matches!(error, Error::LimitReached { .. } | Error::StartsLimited { .. })
        && copies.iter().all(Result::is_err)
    {
        return Err(error.clone().into());
    }
    let entry = |copy: Result<SandboxInfo, Error>| match copy {
        Ok(sandbox) => json!({"sandbox": to_json(sandbox)}),
        Err(error) => json!({"error": ApiError::from(error).message}),
    };
    created(copies.into_iter().map(entry).collect())
}

pub async fn list(service: Arc<Service>, call: Call, _: Request) -> Reply {
    let rows = map_in_turns(service.sandboxes.list(&call).await?, |sandbox| to_json(sandbox).to_string()).await;
    Ok(([(header::CONTENT_TYPE, "application/json")], format!("[{}]", rows.join(","))).into_response())
}

pub async fn get(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    ok(to_json(service.sandboxes.get(&call, &request.target.sandbox).await?))
}

pub async fn kill(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    service.sandboxes.kill(&call, &request.target.sandbox).await?;
    done()
}

pub async fn set_timeout(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    let timeout = async { checked_timeout(read_json::<TimeoutBody>(request.body).await?.timeout_ms, 1000) };
    ok(to_json(service.sandboxes.set_timeout(&call, &request.target.sandbox, timeout).await?))
}

pub async fn pause(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    let sandbox = service.sandboxes.pause(&call, &request.target.sandbox).await?;
    ok(json!({"id": sandbox.name, "status": status(sandbox.state), "pausedWithMemory": false}))
}

pub async fn resume(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    let sandbox = service.sandboxes.resume(&call, &request.target.sandbox).await?;
    ok(json!({"id": sandbox.name, "status": status(sandbox.state), "memoryRestored": false}))
}

pub async fn supply_env(service: Arc<Service>, call: Call, request: Request<SandboxPath>) -> Reply {
    let input = async {
        let EnvBody { secret_name, envs } = read_json(request.body).await?;
        Ok::<_, ApiError>(SuppliedEnv { secret_name, env: envs })
    };
    service.sandboxes.supply_env(&call, &request.target.sandbox, input).await?;
    done()
}

fn new_sandbox(body: CreateBody) -> Result<NewSandbox, ApiError> {
    if body.lizard_token.is_some() {
        return Err(ApiError::new(
            403,
            "lizardToken would put a key to the whole project in the sandbox: leave it out",
        ));
    }
    if body.volume_id.is_some() && body.volume_name.is_some() {
        return Err(ApiError::new(400, "A sandbox takes one volume: write volumeId or volumeName, not both"));
    }
    let metadata = Metadata::parse(body.metadata.unwrap_or_default())?;
    let lifetime = match body.timeout_ms {
        None => None,
        Some(0) => Some(Choice::Chosen(Lifetime::Unlimited)),
        Some(SDK_TIMEOUT_MS) => Some(Choice::ClientDefault(lifetime_of(checked_timeout(SDK_TIMEOUT_MS, 1)?))),
        Some(milliseconds) => Some(Choice::Chosen(lifetime_of(checked_timeout(milliseconds, 1)?))),
    };
    let region = match body.region {
        Some(region) if region == SDK_REGION => Some(Choice::ClientDefault(region)),
        other => other.map(Choice::Chosen),
    };
    Ok(NewSandbox {
        template: body.template,
        size: body.size,
        region,
        lifetime,
        metadata,
        env: body.envs.unwrap_or_default(),
        volume: body.volume_id.or(body.volume_name),
        snapshot: body.snapshot_id,
        network: network(body.internet_access, body.allowed_hosts.unwrap_or_default()),
        project_environment: body.environment,
        ..NewSandbox::default()
    })
}

fn network(internet_access: Option<bool>, mut allowed_hosts: Vec<String>) -> Option<Network> {
    allowed_hosts.sort();
    allowed_hosts.dedup();
    if !allowed_hosts.is_empty() {
        Some(Network { egress: Egress::AllowList, allowed_hosts })
    } else if internet_access == Some(false) {
        Some(Network { egress: Egress::None, allowed_hosts })
    } else {
        None
    }
}

fn checked_timeout(milliseconds: i64, least: i64) -> Result<Duration, ApiError> {
    let most = i64::from(i32::MAX);
    if !(least..=most).contains(&milliseconds) {
        return Err(ApiError::new(400, format!("timeoutMs is out of range: write from {least} to {most}")));
    }
    Ok(Duration::from_millis(milliseconds.unsigned_abs()))
}

fn status(state: SandboxState) -> &'static str {
    match state {
        SandboxState::Starting => "starting",
        // Adapters refuse any other word, and a sandbox that sleeps takes every call.
        SandboxState::Running | SandboxState::Sleeping => "running",
        SandboxState::Pausing => "pausing",
        SandboxState::Paused => "paused",
        SandboxState::Resuming => "resuming",
        SandboxState::Failed => "failed",
        SandboxState::Deleted => "deleted",
    }
}

fn to_json(sandbox: SandboxInfo) -> Value {
    let limits = sandbox.network_limits.as_ref();
    let mut json = json!({
        "sandboxId": sandbox.name,
        "id": sandbox.name,
        "projectId": sandbox.project,
        "status": status(sandbox.state),
        "pauseError": sandbox.pause_error,
        "template": sandbox.template.unwrap_or_default(),
        "size": sandbox.size,
        "cpus": sizes::cpus(sandbox.size.as_deref()),
        "memoryMb": sizes::memory_mb(sandbox.size.as_deref()),
        "region": sandbox.region,
        "pricePerHour": sandbox.price_per_hour,
        "startedAt": sandbox.started_at,
        "endAt": sandbox.expires_at,
        "expiresAt": sandbox.expires_at,
        "metadata": sandbox.metadata,
        "internetAccess": limits.is_none(),
        "allowedHosts": limits.map(|limits| &limits.allowed_hosts).filter(|hosts| !hosts.is_empty()),
    });
    if let Some(name) = sandbox.project_environment {
        json["environment"] = json!({"name": name});
    }
    json
}
