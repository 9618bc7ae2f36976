//! What differs when the service runs on a person's machine, where no pod owns a sandbox and no Secret can be made.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use kube::{Api, ResourceExt, api::ListParams, core::DeserializeGuard};
use lizard_crds::{
    Lifetime, Sandbox,
    names::{PROXY_LABEL, REQUESTED_NAME_ANNOTATION},
};
use lizard_daemon::cluster;

use super::{
    new_sandbox::{LIFETIME_ON_A_LAPTOP, create_env_secret},
    state::SandboxState,
    timeout,
};
use crate::service::{
    call::Call,
    error::Error,
    objects::{Kind, is_random_name},
};

const MOST_DELETES_AT_ONCE: usize = 16;

/// The variables of a Sandbox that a person has just created.
pub struct SuppliedEnv {
    pub secret_name: String,
    pub env: BTreeMap<String, String>,
}

/// Gives a person's sandbox an end, if the defaults of the namespace or the operator have left it with none.
pub async fn with_finite_lifetime(call: &Call, sandbox: Sandbox) -> Result<Sandbox, Error> {
    let Some(login) = &call.caller.login else { return Ok(sandbox) };
    let is_ours = sandbox.labels().get(PROXY_LABEL) == Some(&login.proxy_id);
    let is_unlimited = sandbox.status.as_ref().is_some_and(|status| status.lifetime == Some(Lifetime::Unlimited));
    let is_meant_to_stay = is_named(&sandbox) && sandbox.activity().can_sleep();
    if !is_ours || !is_unlimited || is_meant_to_stay {
        return Ok(sandbox);
    }
    timeout::set(call, sandbox, LIFETIME_ON_A_LAPTOP.signed().unsigned_abs()).await
}

/// Asks for the deletion of the Sandboxes of one run of the proxy that are neither named nor paused. It tries them all.
pub async fn delete_leftovers(kube: &kube::Client, namespace: &str, proxy_id: &str) -> Result<(), cluster::Error> {
    let api = Api::<DeserializeGuard<Sandbox>>::namespaced(kube.clone(), namespace);
    let ours = cluster::request(api.list(&ListParams::default().labels(&format!("{PROXY_LABEL}={proxy_id}")))).await?;
    let is_left_over = |sandbox: &Sandbox| {
        let is_paused = matches!(SandboxState::of(sandbox), SandboxState::Paused | SandboxState::Pausing);
        !is_paused && !is_named(sandbox) && sandbox.metadata.deletion_timestamp.is_none()
    };
    let delete = async |sandbox: Sandbox| match cluster::request(
        api.delete(&sandbox.name_any(), &cluster::only_if(sandbox.uid(), None)),
    )
    .await
    {
        Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => Ok(()),
        Err(error) => Err(error),
    };
    let left_over = ours.into_iter().filter_map(|sandbox| sandbox.0.ok()).filter(is_left_over);
    let results: Vec<_> = stream::iter(left_over).map(&delete).buffer_unordered(MOST_DELETES_AT_ONCE).collect().await;
    results.into_iter().collect()
}

/// In the cluster's gateway: makes the Secret that a session's Sandbox waits for.
///
/// The person has no right to Secrets, so this makes only the one that a create through the gateway would have. Its name
/// has a random part, and so is none that a workload may be waiting for.
pub async fn supply_env(call: &Call, sandbox: &Sandbox, supplied: SuppliedEnv) -> Result<(), Error> {
    let (name, SuppliedEnv { secret_name, env }) = (sandbox.name_any(), supplied);
    let is_generated = (secret_name == format!("{name}-env") && is_random_name("sb", &name))
        || is_random_name(&format!("{name}-env"), &secret_name);
    let mut secrets =
        sandbox.spec.env.iter().filter_map(|variable| variable.value_from.as_ref()?.secret_key_ref.as_ref());
    let is_awaited = sandbox.lizard_id().is_none() && secrets.any(|secret| secret.name == secret_name);
    if !is_generated || !is_awaited {
        return Err(Error::Forbidden(format!(
            "A session supplies only the Secret that kubectl lizard proxy has named in a Sandbox that has not started, and \
             Sandbox {name} waits for no such Secret"
        )));
    }
    create_env_secret(&call.objects, &secret_name, sandbox, env).await
}

fn is_named(sandbox: &Sandbox) -> bool {
    sandbox.annotations().contains_key(REQUESTED_NAME_ANNOTATION)
}
