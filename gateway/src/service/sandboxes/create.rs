//! `POST /api/sandboxes`.
//!
//! The spec is built field by field, so a caller can ask for nothing that a Sandbox of its own could not have. The one
//! Secret that it ever names is made here, of the caller's own `envs`.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::ResourceExt;
use lizard_crds::{
    AccountReference, Duration, Egress, EnvValueFrom, EnvVar, KeySelector, Lifetime, Network, Reference, Sandbox,
    SandboxSnapshot, SandboxSpec, Source, Volume,
    names::{OWN_ACCOUNT, SHARE_LABEL},
};
use lizard_daemon::cluster;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    call::{Answer, Call, Verb},
    objects::{Kind, fresh_name, post_params},
    policies::Policies,
    power::{Power, lifetime_of},
    refusals, sandboxes, volumes,
};
use crate::proxy::{Refusal, Request};

/// Long enough to see with kubectl why it ended.
const KEPT_AFTER_FINISHING: Duration = Duration::from_secs(600);
/// What the SDK sends when its caller names no region, volume or snapshot.
const SDK_REGION: &str = "us-east-1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewSandbox {
    /// The SDK insists on one. The caller's namespace takes its place.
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

pub async fn sandbox(call: &Call<'_>, request: Request) -> Answer {
    call.authorize::<Sandbox>(Verb::Create, None).await?;
    let new: NewSandbox = call.json(request).await?;
    let name = fresh_name("sb");
    let secret_name = format!("{name}-env");
    let mut spec = new.spec(&secret_name)?;
    if spec.lifetime == Some(Lifetime::Unlimited) && call.caller.pod.is_none() {
        let message = "This token is bound to no pod, so nothing would ever end a sandbox without a timeout: set one";
        return Err(Refusal::new(403, message));
    }
    if let Some(id) = new.volume_id.as_ref().or(new.volume_name.as_ref()) {
        let volume = call.find::<Volume>(Verb::Get, id).await?;
        volumes::ensure_free(call, &volume).await?;
        spec.volume_ref = Some(Reference { name: volume.name_any() });
        spec.account_ref = volume.status.filter(|it| it.volume_id.is_some()).map(|it| account_ref(it.account));
    }
    if let Some(id) = &new.snapshot_id {
        let snapshot = call.find::<SandboxSnapshot>(Verb::Get, id).await?;
        let snapshot_ref = Some(Reference { name: snapshot.name_any() });
        let account = snapshot.status.filter(|it| it.snapshot_id.is_some()).map(|it| account_ref(it.account));
        // The SDK sends its default template with a restore. As at Lizard, the snapshot wins.
        spec = SandboxSpec {
            template: None,
            size: None,
            source: Some(Source { snapshot_ref, sandbox_ref: None }),
            account_ref: spec.account_ref.or(account),
            ..spec
        };
    }

    // That region cannot be told from a choice, and a policy's default may be about where data has to stay.
    let may_be_unasked =
        spec.region.as_deref() == Some(SDK_REGION) && spec.volume_ref.is_none() && spec.source.is_none();
    if may_be_unasked && let Some(region) = Policies::of(call).await?.default_region() {
        spec.region = Some(region.to_owned());
    }

    let object = Sandbox { metadata: call.metadata(&name, call.caller.pod.clone()), spec, status: None };
    let (sandbox, tentative) = call.create(object).await.map_err(refusals::of_cluster)?;
    if let Some(envs) = new.envs.filter(|envs| !envs.is_empty()) {
        store(call, &secret_name, &sandbox, envs).await?;
    }
    let is_running = |it: &Sandbox| Power::of(it) == Power::Running;
    let sandbox = call.until(sandbox, |it| is_running(it) || refusals::at_once(it).is_some()).await;
    let deleted =
        format!("Sandbox {name} was deleted before it ran, as happens when the pod that asks for it has ended");
    let sandbox = sandbox.map_err(|_| Refusal::new(409, deleted))?;
    if !is_running(&sandbox) {
        // The SDK may try another region at once, and this object counts against a quota. `tentative` tries again.
        let _ = call.delete(&sandbox).await;
        return Err(refusals::after_waiting(&sandbox));
    }
    tentative.keep();
    Ok(sandboxes::describe(call, &sandbox))
}

/// A caller cannot name an account, so a sandbox goes where its volume or its snapshot is.
fn account_ref(account: Option<String>) -> AccountReference {
    AccountReference { name: account.unwrap_or_else(|| OWN_ACCOUNT.to_owned()) }
}

impl NewSandbox {
    /// All of the spec that needs no other object.
    fn spec(&self, secret_name: &str) -> Result<SandboxSpec, Refusal> {
        if self.lizard_token.is_some() {
            return Err(Refusal::new(
                403,
                "lizardToken would put a key to the whole project in the sandbox: leave it out",
            ));
        }
        if self.volume_id.is_some() && self.volume_name.is_some() {
            return Err(Refusal::new(400, "A sandbox takes one volume: write volumeId or volumeName, not both"));
        }
        let (entries, most) = (self.metadata.as_ref().map_or(0, BTreeMap::len), SandboxSpec::MOST_TAGS);
        if entries > most {
            let why = "Lizard takes 64, and the operator needs the rest for its own tags";
            return Err(Refusal::new(400, format!("metadata has {entries} entries: write at most {most}. {why}")));
        }
        let lifetime = match self.timeout_ms {
            None => None,
            Some(0) => Some(Lifetime::Unlimited),
            Some(timeout) => Some(lifetime_of(sandboxes::checked_timeout(timeout, 1)?.into())),
        };
        let mut allowed_hosts = self.allowed_hosts.clone().unwrap_or_default();
        allowed_hosts.sort();
        allowed_hosts.dedup();
        let egress = match (allowed_hosts.is_empty(), self.internet_access) {
            (false, _) => Some(Egress::AllowList),
            (true, Some(false)) => Some(Egress::None),
            (true, _) => None,
        };
        // A Secret's keys have a smaller alphabet than variables do, so the values are numbered.
        let env = self.envs.iter().flat_map(BTreeMap::keys).enumerate().map(|(index, name)| {
            let selector = KeySelector { name: secret_name.to_owned(), key: index.to_string(), optional: None };
            let value_from = Some(EnvValueFrom { secret_key_ref: Some(selector), config_map_key_ref: None });
            EnvVar { name: name.clone(), value: None, value_from }
        });
        Ok(SandboxSpec {
            lifetime,
            ttl_after_finished: Some(KEPT_AFTER_FINISHING),
            template: self.template.clone(),
            size: self.size.clone(),
            region: self.region.clone(),
            env: env.collect(),
            project_environment: self.environment.clone(),
            tags: self.metadata.clone().unwrap_or_default(),
            network: egress.map(|egress| Network { egress, allowed_hosts }),
            ..SandboxSpec::default()
        })
    }
}

/// The Secret comes after its Sandbox, which waits for it, so that there is no moment at which it has no owner.
async fn store(call: &Call<'_>, name: &str, owner: &Sandbox, envs: BTreeMap<String, String>) -> Result<(), Refusal> {
    let data = envs.into_values().enumerate().map(|(index, value)| (index.to_string(), ByteString(value.into())));
    let mut secret = Secret {
        metadata: call.metadata(name, owner.as_owner()),
        data: Some(data.collect()),
        immutable: Some(true),
        ..Secret::default()
    };
    secret.labels_mut().insert(SHARE_LABEL.to_owned(), "true".to_owned());
    cluster::create(&call.api(), &post_params(), &secret).await.map(drop).map_err(refusals::of_cluster)
}
