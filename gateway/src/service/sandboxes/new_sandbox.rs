//! From what a caller asks for to a Sandbox object.
//!
//! The spec is built field by field, so a caller can ask for nothing that a Sandbox of its own could not have. The one
//! Secret that a caller can make it name is made here, of the caller's own variables.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::ResourceExt;
use lizard_crds::{
    AccountReference, Duration, EnvValueFrom, EnvVar, KeySelector, Lifetime, Network, OnExpiry, Reference, Sandbox,
    SandboxSnapshot, SandboxSpec, SandboxTemplate, SandboxTemplateSpec, Source, Volume,
    names::{
        OWN_ACCOUNT, PUBLIC_HOSTS_ANNOTATION, REQUESTED_AT_ANNOTATION, REQUESTED_TEMPLATE_ANNOTATION, SHARE_LABEL,
    },
    naming::is_object_name,
};
use lizard_daemon::cluster;

use super::metadata::Metadata;
use crate::{
    auth::Verb,
    service::{
        call::Call,
        error::Error,
        objects::{Kind, Objects},
        policies::Policies,
        volumes,
    },
};

/// Long enough to see with kubectl why a sandbox ended.
pub(super) const TTL_AFTER_FINISHED: Duration = Duration::from_secs(600);

/// What stands for `unlimited` on a person's machine, which may die without anything in the cluster noticing.
pub const LIFETIME_ON_A_LAPTOP: Duration = Duration::from_secs(24 * 3600);

/// What is `None` is left to the SandboxTemplate, and then to the namespace's and the operator's defaults.
#[derive(Default)]
pub struct NewSandbox {
    /// A SandboxTemplate of the namespace, or else one of Lizard's templates.
    pub template: Option<String>,
    pub size: Option<String>,
    /// A policy's default wins over the client's, since that may be about where data has to stay.
    pub region: Option<Choice<String>>,
    /// With an idle timeout, the client's default is left out.
    pub lifetime: Option<Choice<Lifetime>>,
    pub metadata: Metadata,
    /// A caller that repeats it gets the same sandbox again. A name in `metadata` goes before it.
    pub idempotency_key: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The name or id of a volume to attach.
    pub volume: Option<String>,
    /// The name or id of a snapshot to start from. As at Lizard, it wins over `template` and `size`.
    pub snapshot: Option<String>,
    pub network: Option<Network>,
    pub project_environment: Option<String>,
    pub on_expiry: Option<OnExpiry>,
    /// What the caller has called its template, for a protocol that lists sandboxes by that and by when they were asked for.
    pub requested_template: Option<String>,
    /// Only after [`crate::service::Hosts::ensure_may_be_public`].
    pub has_public_hosts: bool,
}

#[derive(Clone, Copy)]
pub enum Choice<T> {
    Chosen(T),
    /// A value that the client may have sent unasked. A SandboxTemplate's wins over it.
    ClientDefault(T),
}

/// The object with this name. Its variables are to come from the Secret `secret_name`.
pub async fn build(call: &Call, new: &NewSandbox, name: &str, secret_name: &str) -> Result<Sandbox, Error> {
    let template = find_template(call, new.template.as_deref()).await?.unwrap_or_else(|| SandboxTemplateSpec {
        sandbox: SandboxSpec { template: new.template.clone(), ..SandboxSpec::default() },
        metadata: None,
    });
    let mut spec = overlay(template.sandbox.clone(), new, secret_name);
    attach_disks(call, new, &mut spec).await?;
    let owner = if new.metadata.name.is_some() { None } else { call.caller.pod.clone() };
    choose_region_and_lifetime(call, new, &mut spec, owner.is_some()).await?;

    let mut sandbox = Sandbox { metadata: call.objects.metadata(name, owner), spec, status: None };
    sandbox.labels_mut().extend(new.metadata.labels.clone());
    if let Some(requested) = &new.requested_template {
        sandbox.annotations_mut().insert(REQUESTED_TEMPLATE_ANNOTATION.to_owned(), requested.clone());
        sandbox.annotations_mut().insert(REQUESTED_AT_ANNOTATION.to_owned(), format!("{:.3}", Timestamp::now()));
    }
    if new.has_public_hosts {
        sandbox.annotations_mut().insert(PUBLIC_HOSTS_ANNOTATION.to_owned(), "true".to_owned());
    }
    template.copy_metadata_to(&mut sandbox.metadata);
    Ok(sandbox)
}

/// The right to read templates is needed only for one that exists, so a role that lacks it still gets Lizard's.
async fn find_template(call: &Call, name: Option<&str>) -> Result<Option<SandboxTemplateSpec>, Error> {
    let Some(name) = name.filter(|name| is_object_name(name)) else { return Ok(None) };
    let Some(template) = cluster::request(call.objects.api::<SandboxTemplate>().get_opt(name)).await? else {
        return Ok(None);
    };
    call.authorize::<SandboxTemplate>(Verb::Get, Some(name)).await?;
    Ok(Some(template.spec))
}

/// `base`, with what the caller has written in place of its fields.
fn overlay(mut base: SandboxSpec, new: &NewSandbox, secret_name: &str) -> SandboxSpec {
    base.env.retain(|variable| !new.env.contains_key(&variable.name));
    base.env.extend(env_from_secret(&new.env, secret_name));
    base.tags.extend(new.metadata.tags.clone());
    SandboxSpec {
        size: new.size.clone().or(base.size),
        on_expiry: new.on_expiry.or(base.on_expiry),
        idle_timeout: new.metadata.idle_timeout.or(base.idle_timeout),
        keep_paused_for: new.metadata.keep_paused_for.or(base.keep_paused_for),
        ttl_after_finished: base.ttl_after_finished.or(Some(TTL_AFTER_FINISHED)),
        project_environment: new.project_environment.clone().or(base.project_environment),
        network: new.network.clone().or(base.network),
        // A create returns a sandbox that runs.
        paused: None,
        ..base
    }
}

async fn attach_disks(call: &Call, new: &NewSandbox, spec: &mut SandboxSpec) -> Result<(), Error> {
    let mut account = None;
    if let Some(name_or_id) = &new.volume {
        let volume: Volume = call.find(Verb::Get, name_or_id).await?;
        volumes::ensure_detached(&call.objects, &volume).await?;
        spec.volume_ref = Some(Reference { name: volume.name_any() });
        let bound = volume.status.filter(|status| status.volume_id.is_some());
        account = bound.map(|status| account_ref(status.account));
    }
    if let Some(name_or_id) = &new.snapshot {
        let snapshot: SandboxSnapshot = call.find(Verb::Get, name_or_id).await?;
        spec.source =
            Some(Box::new(Source { snapshot_ref: Some(Reference { name: snapshot.name_any() }), ..Source::default() }));
        spec.template = None;
        spec.size = None;
        let bound = snapshot.status.filter(|status| status.snapshot_id.is_some());
        account = account.or(bound.map(|status| account_ref(status.account)));
    }
    spec.account_ref = account.or(spec.account_ref.take());
    Ok(())
}

async fn choose_region_and_lifetime(
    call: &Call,
    new: &NewSandbox,
    spec: &mut SandboxSpec,
    has_pod: bool,
) -> Result<(), Error> {
    let policies = Policies::read(&call.objects).await?;
    let names_disk = new.volume.is_some() || new.snapshot.is_some();
    let inherits_region = spec.region.is_some() || spec.volume_ref.is_some() || spec.source.is_some();
    match &new.region {
        Some(Choice::Chosen(region)) => spec.region = Some(region.clone()),
        // A client that names a disk sends no region unasked.
        Some(Choice::ClientDefault(region)) if names_disk => spec.region = Some(region.clone()),
        Some(Choice::ClientDefault(region)) if !inherits_region => {
            spec.region = Some(policies.default_region().unwrap_or(region).to_owned());
        }
        _ => {}
    }

    let can_sleep = spec.sleeps_after(policies.default_idle_timeout()).is_some();
    match new.lifetime {
        Some(Choice::Chosen(lifetime)) => spec.lifetime = Some(lifetime),
        Some(Choice::ClientDefault(lifetime))
            if new.metadata.idle_timeout == Some(Lifetime::Unlimited) && spec.lifetime.is_none() =>
        {
            return Err(Error::Invalid(format!(
                "With k8s-idle-timeout unlimited it never sleeps, and so would be deleted after the SDK's default timeout of \
                 {lifetime}: write a duration there, such as 10m"
            )));
        }
        Some(Choice::ClientDefault(lifetime)) if !can_sleep => spec.lifetime = spec.lifetime.or(Some(lifetime)),
        _ => {}
    }
    if spec.lifetime == Some(Lifetime::Unlimited) && call.caller.login.is_some() && new.metadata.name.is_none() {
        let bound = Lifetime::Limited(LIFETIME_ON_A_LAPTOP);
        spec.lifetime = Some(policies.max_lifetime().map_or(bound, |longest| longest.min(bound)));
    }
    if spec.lifetime == Some(Lifetime::Unlimited) && !has_pod && !can_sleep {
        let message = if new.metadata.name.is_some() {
            "No pod owns a named sandbox, so nothing would ever end one without a timeout: set k8s-idle-timeout"
        } else {
            "This token is bound to no pod, so nothing would ever end a sandbox without a timeout: set one"
        };
        return Err(Error::Forbidden(message.to_owned()));
    }
    Ok(())
}

/// A caller cannot name an account, so a sandbox goes where its volume or its snapshot is.
pub(super) fn account_ref(account: Option<String>) -> AccountReference {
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
pub async fn create_env_secret(
    objects: &Objects,
    name: &str,
    owner: &Sandbox,
    env: BTreeMap<String, String>,
) -> Result<(), Error> {
    if let Some(login) = objects.login() {
        return login.sessions.supply_env(owner, name, env).await.map_err(|refusal| Error::Refused {
            lizard_status: refusal.status,
            message: refusal.message,
            details: Default::default(),
        });
    }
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
