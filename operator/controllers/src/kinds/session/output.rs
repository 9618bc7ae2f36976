//! Hands a job's output to someone who may create a SandboxSession, but may not read Secrets.
//!
//! RBAC cannot limit a right to the Secrets that a Sandbox owns. The operator can read them anyway, so it does this
//! itself, and nothing else needs that right.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt, api::Patch};
use lizard_crds::{
    PinnedReference, Sandbox, SandboxSession, SandboxSessionStatus, envelope,
    names::{LONGEST_OUTPUT, OUTPUT_KEY},
};
use lizard_daemon::cluster;
use serde_json::json;
use tokio::time::sleep;

use super::LONGEST_PAUSE;
use crate::{owned, runner::Object};

/// Answers a session's `outputKey`, if it has one that is unanswered. It tries until it has.
pub async fn deliver(kube: &kube::Client, session: &SandboxSession) {
    let (Some(key), None) = (&session.spec.output_key, &session.status) else { return };
    let mut pause = Duration::from_secs(1);
    loop {
        match answer(kube, session, key).await {
            Ok(()) | Err(cluster::Error { code: Some(404), .. }) => return,
            Err(error) => {
                let (namespace, name) = (session.namespace(), session.name_any());
                tracing::warn!(%error, namespace, name, "cannot give a SandboxSession its output");
            }
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

async fn answer(kube: &kube::Client, session: &SandboxSession, key: &str) -> Result<(), cluster::Error> {
    let (namespace, sandbox) = (session.namespace().unwrap_or_default(), &session.spec.sandbox_ref);
    let sealed = match kept_output(kube, &namespace, sandbox).await? {
        Some(output) => envelope::seal(key, &output).map_err(|error| error.to_string()),
        None => Err(format!("no output of Sandbox {} was kept", sandbox.name)),
    };
    let status = SandboxSessionStatus { message: sealed.as_ref().err().cloned(), output: sealed.ok() };
    let (api, patch) = (Api::<SandboxSession>::namespaced(kube.clone(), &namespace), json!({"status": status}));
    cluster::request(api.patch_status(&session.name_any(), &cluster::patch_params(), &Patch::Merge(patch))).await?;
    Ok(())
}

/// The Secret's name comes from the status, and the Secret has to be that very Sandbox's own.
async fn kept_output(
    kube: &kube::Client,
    namespace: &str,
    reference: &PinnedReference,
) -> Result<Option<Vec<u8>>, cluster::Error> {
    let sandboxes = Api::<Object<Sandbox>>::namespaced(kube.clone(), namespace);
    let sandbox = cluster::request(sandboxes.get_opt(&reference.name)).await?;
    let Some(sandbox) = sandbox.filter(|sandbox| sandbox.meta.uid.as_ref() == Some(&reference.uid)) else {
        return Ok(None);
    };
    let Some(name) = &sandbox.status.output_secret_name else { return Ok(None) };
    let secret = cluster::request(Api::<Secret>::namespaced(kube.clone(), namespace).get_opt(name)).await?;
    let secret = secret.filter(|secret| owned::is_controlled_by(&secret.metadata, &sandbox));
    let output = secret.and_then(|secret| secret.data?.remove(OUTPUT_KEY));
    // An edit may have made it longer than the status takes.
    Ok(output.map(|output| output.0[output.0.len().saturating_sub(LONGEST_OUTPUT)..].to_vec()))
}
