//! The route that creates a sandbox.

use std::{collections::BTreeMap, time::Duration};

use lizard_client::sizes;
use lizard_crds::{Egress, Network, OnExpiry};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{
    context::{Context, Reply, created, read_json},
    error::E2bError,
    headers,
    sandboxes::{SDK_TIMEOUT, VOLUME_PATH, chosen_timeout, connection_json, retention},
    snapshots::{Source, source_of},
};
use crate::{
    proxy::Upload,
    service::{
        Error,
        sandboxes::{Choice, Metadata, NewSandbox, lifetime_of},
    },
};

const ALL_TRAFFIC: &str = "0.0.0.0/0";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CreateBody {
    #[serde(rename = "templateID")]
    template_id: Option<String>,
    timeout: Option<u32>,
    metadata: Option<BTreeMap<String, String>>,
    env_vars: Option<BTreeMap<String, String>>,
    auto_pause: Option<bool>,
    auto_pause_memory: Option<bool>,
    auto_resume: Option<AutoResume>,
    paused_retention_seconds: Option<u32>,
    #[serde(rename = "allow_internet_access")]
    allow_internet_access: Option<bool>,
    network: Option<NetworkBody>,
    cpu_count: Option<u32>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u32>,
    volume_mounts: Option<Vec<VolumeMount>>,
    mcp: Option<IgnoredAny>,
    iam: Option<IgnoredAny>,
    /// Every call into a sandbox is authenticated, whatever this says.
    #[serde(rename = "secure")]
    _secure: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AutoResume {
    enabled: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VolumeMount {
    name: String,
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NetworkBody {
    allow_out: Option<Vec<String>>,
    deny_out: Option<Vec<String>>,
    allow_public_traffic: Option<bool>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

pub async fn create(context: Context, body: Upload) -> Reply {
    let mut unknown_template = None;
    let input = async {
        let (new, is_known) = new_sandbox(&context, read_json(body).await?).await?;
        if !is_known {
            unknown_template.clone_from(&new.template);
        }
        Ok::<_, E2bError>(new)
    };
    match (context.service.sandboxes.create(&context.call, input).await, unknown_template) {
        (Err(error), Some(template)) if matches!(error.status, 400 | 404) => Err(E2bError::new(
            404,
            format!(
                "The template {template:?} was not found. Lizard has no custom images: declare a SandboxTemplate with \
                 that name, or name a snapshot. {error}"
            ),
        )),
        (sandbox, _) => created(connection_json(&context, &sandbox?).await),
    }
}

/// Also says whether its template is known to exist.
async fn new_sandbox(context: &Context, body: CreateBody) -> Result<(NewSandbox, bool), E2bError> {
    if body.mcp.is_some() {
        return Err(E2bError::unsupported(
            "Lizard's templates have no MCP gateway",
            "leave mcp out, and start your MCP server as a command",
        ));
    }
    if body.iam.is_some() {
        return Err(E2bError::unsupported(
            "Lizard gives a sandbox no identity",
            "leave iam out, and pass a token in envs",
        ));
    }
    headers::refuse_memory(&context.head.headers, body.auto_pause_memory)?;

    let mut metadata = Metadata::parse(body.metadata.unwrap_or_default())?;
    metadata.keep_paused_for = metadata.keep_paused_for.or(retention(body.paused_retention_seconds)?);
    if body.timeout == Some(0) {
        return Err(E2bError::new(400, "timeout is out of range: write at least 1 second"));
    }
    let resumes = body.auto_resume.is_some_and(|auto_resume| auto_resume.enabled);
    let lifetime = if resumes {
        let timeout = body.timeout.map_or(SDK_TIMEOUT, |seconds| Duration::from_secs(seconds.into()));
        metadata.idle_timeout.get_or_insert(lifetime_of(timeout));
        None
    } else {
        Some(match chosen_timeout(body.timeout) {
            Choice::Chosen(timeout) => Choice::Chosen(lifetime_of(timeout)),
            Choice::ClientDefault(timeout) => Choice::ClientDefault(lifetime_of(timeout)),
        })
    };

    let network_body = body.network.unwrap_or_default();
    let mut new = NewSandbox {
        has_public_hosts: has_public_hosts(context, network_body.allow_public_traffic, &metadata).await?,
        size: size(body.cpu_count, body.memory_mb)?,
        lifetime,
        on_expiry: (resumes || body.auto_pause == Some(true)).then_some(OnExpiry::Pause),
        metadata,
        idempotency_key: headers::text(&context.head.headers, headers::IDEMPOTENCY_KEY).map(str::to_owned),
        env: body.env_vars.unwrap_or_default(),
        volume: volume(body.volume_mounts.unwrap_or_default())?,
        network: network(body.allow_internet_access, network_body)?,
        ..NewSandbox::default()
    };
    let requested = body.template_id.unwrap_or_else(|| "base".to_owned());
    let source = source_of(&context.call, &requested).await?;
    let is_known = !matches!(source, Source::Unknown(_));
    match source {
        Source::Default => {}
        Source::Template(name) | Source::Unknown(name) => new.template = Some(name),
        Source::Snapshot(_) if new.size.is_some() => {
            return Err(E2bError::new(
                400,
                "A sandbox has the size of its snapshot: leave out the CPUs and the memory",
            ));
        }
        Source::Snapshot(name) => new.snapshot = Some(name),
    }
    new.requested_template = Some(requested);
    Ok((new, is_known))
}

/// At E2B they are public unless the caller says otherwise. Here that also takes a policy.
async fn has_public_hosts(context: &Context, asked: Option<bool>, metadata: &Metadata) -> Result<bool, E2bError> {
    match (asked, &metadata.name) {
        (Some(false), _) | (None, Some(_)) => Ok(false),
        (Some(true), Some(_)) => Err(E2bError::new(
            400,
            "A host does not say which namespace's sandbox of this name it means, so it cannot be public: send the \
             traffic token, or give the port an ExposedPort with a public route",
        )),
        (_, None) => match context.service.hosts.ensure_may_be_public(&context.call).await {
            Err(Error::Forbidden(_)) if asked.is_none() => Ok(false),
            allowed => Ok(allowed.map(|()| true)?),
        },
    }
}

/// The smallest that has both.
fn size(cpus: Option<u32>, memory_mb: Option<u32>) -> Result<Option<String>, E2bError> {
    if cpus.is_none() && memory_mb.is_none() {
        return Ok(None);
    }
    // Never `nano`, which has half a CPU.
    let least = cpus.unwrap_or(1).max(1).saturating_mul(2).max(memory_mb.unwrap_or(0).div_ceil(1024));
    match sizes::at_least(least) {
        Some(size) => Ok(Some(size.to_owned())),
        None => Err(E2bError::new(400, "Lizard's largest size has 16 CPUs and 32768 MB: ask for no more than that")),
    }
}

fn volume(mut mounts: Vec<VolumeMount>) -> Result<Option<String>, E2bError> {
    match mounts.pop() {
        Some(mount) if !mounts.is_empty() || mount.path.trim_end_matches('/') != VOLUME_PATH => {
            Err(E2bError::unsupported(
                "Lizard mounts one volume, at /workspace",
                "mount it there, and link other paths to it",
            ))
        }
        mount => Ok(mount.map(|mount| mount.name)),
    }
}

fn network(allows_internet: Option<bool>, body: NetworkBody) -> Result<Option<Network>, E2bError> {
    let is_unset = |value: &Value| match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    if let Some((name, _)) = body.others.iter().find(|(_, value)| !is_unset(value)) {
        return Err(E2bError::unsupported(
            &format!("Lizard has nothing like network.{name}"),
            "leave it out, and limit the network with allowOut and denyOut",
        ));
    }
    let denied = body.deny_out.unwrap_or_default();
    let denies_all = allows_internet == Some(false) || denied.iter().any(|range| range == ALL_TRAFFIC);
    let mut allowed_hosts = body.allow_out.unwrap_or_default();
    if !denies_all && !denied.is_empty() {
        return Err(E2bError::unsupported(
            "Lizard has allow lists, and no deny lists",
            "deny all traffic (0.0.0.0/0), and name what the sandbox may reach in allowOut",
        ));
    }
    // At E2B, what is allowed wins over what is denied.
    if !denies_all || allowed_hosts.iter().any(|range| range == ALL_TRAFFIC) {
        return Ok(None);
    }
    allowed_hosts.sort();
    allowed_hosts.dedup();
    let egress = if allowed_hosts.is_empty() { Egress::None } else { Egress::AllowList };
    Ok(Some(Network { egress, allowed_hosts }))
}
