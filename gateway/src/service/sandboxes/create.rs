//! Starting a sandbox.
//!
//! The spec is built field by field, so a caller can ask for nothing that a Sandbox of its own could not have. The one
//! Secret that it ever names is made here, of the caller's own variables.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::ResourceExt;
use lizard_crds::{
    AccountReference, Duration, EnvValueFrom, EnvVar, KeySelector, Lifetime, Network, Reference, Sandbox,
    SandboxSnapshot, SandboxSpec, Source, Volume,
    names::{OWN_ACCOUNT, SHARE_LABEL},
};

use super::{state::SandboxState, wait::error_after_waiting};
use crate::{
    auth::Verb,
    service::{
        call::Call,
        conditions::final_error,
        error::Error,
        objects::{Kind, Objects, random_name},
        policies::Policies,
        volumes,
    },
};

/// Long enough to see with kubectl why a sandbox ended.
const TTL_AFTER_FINISHED: Duration = Duration::from_secs(600);

/// What is `None` is left to the namespace's and the operator's defaults.
pub struct NewSandbox {
    pub template: Option<String>,
    pub size: Option<String>,
    pub region: Option<Region>,
    pub lifetime: Option<Lifetime>,
    pub tags: Tags,
    pub env: BTreeMap<String, String>,
    /// The name or id of a volume to attach.
    pub volume: Option<String>,
    /// The name or id of a snapshot to start from. As at Lizard, it wins over `template` and `size`.
    pub snapshot: Option<String>,
    pub network: Option<Network>,
    pub project_environment: Option<String>,
}

pub enum Region {
    Chosen(String),
    /// One that the client may have sent unasked. A policy's default wins over it, since that may be about where data
    /// has to stay.
    ClientDefault(String),
}

/// No more tags than a Sandbox takes.
pub struct Tags(BTreeMap<String, String>);

impl Tags {
    pub fn new(tags: BTreeMap<String, String>) -> Result<Self, Error> {
        let (entries, most) = (tags.len(), SandboxSpec::MOST_TAGS);
        if entries > most {
            return Err(Error::Invalid(format!(
                "metadata has {entries} entries: write at most {most}. Lizard takes 64, and the operator needs the rest \
                 for its own tags"
            )));
        }
        Ok(Self(tags))
    }
}

/// Creates the Sandbox, and waits until it runs.
pub async fn start(call: &Call, new: NewSandbox) -> Result<Sandbox, Error> {
    if new.lifetime == Some(Lifetime::Unlimited) && call.caller.pod.is_none() {
        let message = "This token is bound to no pod, so nothing would ever end a sandbox without a timeout: set one";
        return Err(Error::Forbidden(message.to_owned()));
    }
    let name = random_name("sb");
    let secret_name = format!("{name}-env");
    let spec = build_spec(call, &new, &secret_name).await?;
    let object = Sandbox { metadata: call.objects.metadata(&name, call.caller.pod.clone()), spec, status: None };
    let (sandbox, guard) = call.objects.create_guarded(object).await?;
    if !new.env.is_empty() {
        create_env_secret(&call.objects, &secret_name, &sandbox, new.env).await?;
    }

    let is_running = |sandbox: &Sandbox| SandboxState::of(sandbox) == SandboxState::Running;
    let is_settled = |sandbox: &Sandbox| is_running(sandbox) || final_error(sandbox).is_some();
    let Ok(sandbox) = call.objects.wait_until(sandbox, is_settled).await else {
        return Err(Error::Conflict(format!(
            "Sandbox {name} was deleted before it ran, as happens when the pod that asks for it has ended"
        )));
    };
    if !is_running(&sandbox) {
        // The client may try another region at once, and this object counts against a quota. The guard tries again.
        let _ = call.objects.delete(&sandbox).await;
        return Err(error_after_waiting(call, &sandbox).await);
    }
    guard.keep();
    Ok(sandbox)
}

async fn build_spec(call: &Call, new: &NewSandbox, secret_name: &str) -> Result<SandboxSpec, Error> {
    let mut spec = SandboxSpec {
        lifetime: new.lifetime,
        ttl_after_finished: Some(TTL_AFTER_FINISHED),
        template: new.template.clone(),
        size: new.size.clone(),
        env: env_from_secret(&new.env, secret_name),
        project_environment: new.project_environment.clone(),
        tags: new.tags.0.clone(),
        network: new.network.clone(),
        ..SandboxSpec::default()
    };
    if let Some(name_or_id) = &new.volume {
        let volume: Volume = call.find(Verb::Get, name_or_id).await?;
        volumes::ensure_detached(&call.objects, &volume).await?;
        spec.volume_ref = Some(Reference { name: volume.name_any() });
        let bound = volume.status.filter(|status| status.volume_id.is_some());
        spec.account_ref = bound.map(|status| account_ref(status.account));
    }
    if let Some(name_or_id) = &new.snapshot {
        let snapshot: SandboxSnapshot = call.find(Verb::Get, name_or_id).await?;
        spec.source = Some(Source { snapshot_ref: Some(Reference { name: snapshot.name_any() }), sandbox_ref: None });
        spec.template = None;
        spec.size = None;
        let bound = snapshot.status.filter(|status| status.snapshot_id.is_some());
        spec.account_ref = spec.account_ref.or(bound.map(|status| account_ref(status.account)));
    }
    let has_disk = new.volume.is_some() || new.snapshot.is_some();
    spec.region = match &new.region {
        Some(Region::ClientDefault(region)) if !has_disk => {
            let policies = Policies::read(&call.objects).await?;
            Some(policies.default_region().unwrap_or(region).to_owned())
        }
        Some(Region::ClientDefault(region) | Region::Chosen(region)) => Some(region.clone()),
        None => None,
    };
    Ok(spec)
}

/// A caller cannot name an account, so a sandbox goes where its volume or its snapshot is.
fn account_ref(account: Option<String>) -> AccountReference {
    AccountReference { name: account.unwrap_or_else(|| OWN_ACCOUNT.to_owned()) }
}

/// A Secret's keys have a smaller alphabet than variables do, so the values are numbered.
fn env_from_secret(env: &BTreeMap<String, String>, secret_name: &str) -> Vec<EnvVar> {
    let variable = |(index, name): (usize, &String)| {
        let selector = KeySelector { name: secret_name.to_owned(), key: index.to_string(), optional: None };
        let value_from = Some(EnvValueFrom { secret_key_ref: Some(selector), config_map_key_ref: None });
        EnvVar { name: name.clone(), value: None, value_from }
    };
    env.keys().enumerate().map(variable).collect()
}

/// The Secret comes after its Sandbox, which waits for it, so that there is no moment at which it has no owner.
async fn create_env_secret(
    objects: &Objects,
    name: &str,
    owner: &Sandbox,
    env: BTreeMap<String, String>,
) -> Result<(), Error> {
    let data = env.into_values().enumerate().map(|(index, value)| (index.to_string(), ByteString(value.into())));
    let mut secret = Secret {
        metadata: objects.metadata(name, owner.as_owner()),
        data: Some(data.collect()),
        immutable: Some(true),
        ..Secret::default()
    };
    secret.labels_mut().insert(SHARE_LABEL.to_owned(), "true".to_owned());
    objects.create(&secret).await?;
    Ok(())
}
