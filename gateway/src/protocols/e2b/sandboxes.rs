//! The routes of one sandbox's lifecycle, and how a sandbox is described.

use std::{num::NonZeroU32, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lizard_client::sizes;
use lizard_crds::Lifetime;
use lizard_guest::supervisor::{Event, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    context::{Context, Reply, created, no_content, ok, read_json},
    error::E2bError,
    headers, tokens,
};
use crate::{
    proxy::Upload,
    service::{
        guest::DEFAULT_USER,
        sandboxes::{Choice, NewForks, SandboxInfo, SandboxState, lifetime_of},
    },
};

/// What the SDKs send, or mean, when their caller names no timeout.
pub const SDK_TIMEOUT: Duration = Duration::from_secs(300);
/// The SDKs turn features on by this. It is the first that has all which they know.
const ENVD_VERSION: &str = "0.6.4";
/// Given no domain, an SDK would send some calls to E2B's own. No name under this one resolves.
pub const NO_DOMAIN: &str = "no-router.invalid";
pub const VOLUME_PATH: &str = "/workspace";
/// The SDKs insist on an end, also for a sandbox that has none.
const FAR_AWAY: SignedDuration = SignedDuration::from_hours(24 * 365 * 100);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TimeoutBody {
    timeout: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ConnectBody {
    timeout: Option<u32>,
    memory: Option<bool>,
    cpu_count: Option<u32>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PauseBody {
    memory: Option<bool>,
    /// It guards against keeping the memory of a guest that hangs, and no memory is kept.
    #[serde(rename = "requireHealthyGuest")]
    _require_healthy_guest: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RetentionBody {
    paused_retention_seconds: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ForkBody {
    count: Option<i64>,
    timeout: Option<NonZeroU32>,
}

pub async fn get(context: Context, _: Upload) -> Reply {
    let sandbox = context.service.sandboxes.get(&context.call, &context.sandbox).await?;
    if state(&sandbox).is_none() {
        let message = format!("Sandbox {0} has not started: see `kubectl describe sandbox {0}`", sandbox.name);
        return Err(E2bError::new(400, message));
    }
    ok(details_json(&context, &sandbox))
}

pub async fn kill(context: Context, _: Upload) -> Reply {
    context.service.sandboxes.kill(&context.call, &context.sandbox).await?;
    no_content()
}

pub async fn connect(context: Context, body: Upload) -> Reply {
    let timeout = async {
        let body: ConnectBody = read_json(body).await?;
        headers::refuse_memory(&context.head.headers, body.memory)?;
        if body.cpu_count.is_some() || body.memory_mb.is_some() {
            return Err(E2bError::unsupported(
                "Lizard does not resize a sandbox",
                "keep its data on a volume, and create a larger sandbox with that",
            ));
        }
        Ok(chosen_timeout(body.timeout))
    };
    let sandbox = context.service.sandboxes.reconnect(&context.call, &context.sandbox, timeout).await?;
    ok(connection_json(&context, &sandbox).await)
}

pub async fn fork(context: Context, body: Upload) -> Reply {
    let input = async {
        let ForkBody { count, timeout } = read_json(body).await?;
        let timeout = timeout.map(|seconds| Duration::from_secs(seconds.get().into()));
        Ok::<_, E2bError>(NewForks { count: count.unwrap_or(1), timeout })
    };
    let mut results = Vec::new();
    for copy in context.service.sandboxes.fork(&context.call, &context.sandbox, input).await? {
        results.push(match copy.map_err(E2bError::from) {
            Ok(copy) => {
                let sandbox = connection_json(&context, &copy).await;
                json!({"sandbox": sandbox})
            }
            Err(error) => json!({"error": {"code": error.status, "message": error.message}}),
        });
    }
    created(results.into())
}

pub async fn set_timeout(context: Context, body: Upload) -> Reply {
    let timeout = async { read_json(body).await.map(|body: TimeoutBody| Duration::from_secs(body.timeout.into())) };
    context.service.sandboxes.stop_after(&context.call, &context.sandbox, timeout).await?;
    no_content()
}

pub async fn pause(context: Context, body: Upload) -> Reply {
    let check = async { headers::refuse_memory(&context.head.headers, read_json::<PauseBody>(body).await?.memory) };
    if context.service.sandboxes.ensure_paused(&context.call, &context.sandbox, check).await? {
        return Err(E2bError::new(409, format!("Sandbox {} is already paused", context.sandbox)));
    }
    no_content()
}

pub async fn set_paused_retention(context: Context, body: Upload) -> Reply {
    let length = async { retention(read_json::<RetentionBody>(body).await?.paused_retention_seconds) };
    context.service.sandboxes.keep_paused_for(&context.call, &context.sandbox, length).await?;
    no_content()
}

pub async fn health(context: Context, _: Upload) -> Reply {
    context.enter().await?.ensure_running().await?;
    no_content()
}

/// Lizard keeps no history, so this is one sample of now.
pub async fn metrics(context: Context, _: Upload) -> Reply {
    let measured = async { Ok::<_, E2bError>(context.enter().await?.ask(DEFAULT_USER, Request::Usage).await?) };
    let events = match measured.await {
        Err(error) if error.is_not_running() => return Err(E2bError::new(404, error.message)),
        other => other?,
    };
    let [Event::Usage(usage)] = &events[..] else { return Err(E2bError::unexpected_answer()) };
    let now = Timestamp::now().as_second();
    let bound = |name| context.parameter(name).and_then(|seconds| seconds.parse::<i64>().ok());
    // A caller's "until now" was a moment ago.
    if bound("start").is_some_and(|start| start > now) || bound("end").is_some_and(|end| end < now - 60) {
        return ok(json!([]));
    }
    ok(json!([{
        "timestamp": Timestamp::from_second(now).unwrap_or_default(),
        "timestampUnix": now,
        "cpuCount": usage.cpus,
        "cpuUsedPct": usage.cpu_percent,
        "memTotal": usage.memory_total,
        "memUsed": usage.memory_used,
        "memCache": usage.memory_cached,
        "diskTotal": usage.disk_total,
        "diskUsed": usage.disk_used,
    }]))
}

pub fn chosen_timeout(seconds: Option<u32>) -> Choice<Duration> {
    match seconds.map(|seconds| Duration::from_secs(seconds.into())) {
        Some(timeout) if timeout != SDK_TIMEOUT => Choice::Chosen(timeout),
        _ => Choice::ClientDefault(SDK_TIMEOUT),
    }
}

pub fn retention(seconds: Option<u32>) -> Result<Option<Lifetime>, E2bError> {
    if seconds == Some(0) {
        return Err(E2bError::new(400, "The paused retention is out of range: write at least 1 second"));
    }
    Ok(seconds.map(|seconds| lifetime_of(Duration::from_secs(seconds.into()))))
}

/// `None` for a sandbox that has not started, which E2B has no word for.
pub fn state(sandbox: &SandboxInfo) -> Option<&'static str> {
    match sandbox.state {
        SandboxState::Running | SandboxState::Resuming => Some("running"),
        SandboxState::Sleeping | SandboxState::Pausing | SandboxState::Paused => Some("paused"),
        SandboxState::Starting | SandboxState::Failed | SandboxState::Deleted => None,
    }
}

pub fn template_id(sandbox: &SandboxInfo) -> &str {
    sandbox.requested_template.as_deref().or(sandbox.template.as_deref()).unwrap_or_default()
}

/// The status has only whole seconds, which would not order sandboxes that were made one after the other.
pub fn started_at(sandbox: &SandboxInfo) -> Timestamp {
    sandbox.requested_at.or(sandbox.started_at).unwrap_or_default()
}

/// What an SDK needs to call into a sandbox.
pub async fn connection_json(context: &Context, sandbox: &SandboxInfo) -> Value {
    let mut json = details_json(context, sandbox);
    json["envdAccessToken"] = tokens::access_token(sandbox, headers::key(&context.head.headers)).into();
    // A sandbox that has started is not withheld for this. Its caller gets the token at its next connect.
    json["trafficAccessToken"] = context.service.hosts.token_for(&context.call, sandbox).await.ok().flatten().into();
    json
}

pub fn details_json(context: &Context, sandbox: &SandboxInfo) -> Value {
    let multiple = sandbox.size.as_deref().and_then(sizes::multiple).unwrap_or_default();
    let kept_for = sandbox.keep_paused_for.and_then(Lifetime::limit).map(|length| length.signed());
    let deleted_at = sandbox.paused_at.zip(kept_for).and_then(|(since, length)| since.checked_add(length).ok());
    let end = sandbox.paused_at.or(sandbox.expires_at).or_else(|| started_at(sandbox).checked_add(FAR_AWAY).ok());
    let mounts: Vec<_> = sandbox.volume.iter().map(|name| json!({"name": name, "path": VOLUME_PATH})).collect();
    let mut json = json!({
        "sandboxID": sandbox.name,
        "templateID": template_id(sandbox),
        "alias": template_id(sandbox),
        "clientID": context.call.namespace(),
        "envdVersion": ENVD_VERSION,
        "domain": context.service.hosts.domain_of(sandbox).as_deref().unwrap_or(NO_DOMAIN),
        "state": state(sandbox),
        "startedAt": started_at(sandbox),
        "endAt": end,
        "cpuCount": multiple.div_ceil(2),
        "memoryMB": multiple * 1024,
        "diskSizeMB": sandbox.size.as_deref().and_then(sizes::disk_gb).unwrap_or_default() * 1024,
        "metadata": sandbox.metadata,
        "pausedRetentionSeconds": kept_for.map(|length| length.as_secs()),
        "expiresAt": deleted_at,
        "allowInternetAccess": sandbox.network_limits.is_none(),
        "lifecycle": {"onTimeout": if sandbox.keeps_disk { "pause" } else { "kill" }, "autoResume": sandbox.can_sleep},
        "volumeMounts": mounts,
    });
    if let Some(limits) = &sandbox.network_limits {
        json["network"] = json!({"allowOut": limits.allowed_hosts, "denyOut": ["0.0.0.0/0"]});
    }
    json
}
