//! Hands a job's output to someone who may create a SandboxSession, but may not read Secrets.
//!
//! RBAC cannot limit a right to the Secrets that a Sandbox owns. The operator can read them anyway, so it does this
//! itself, and nothing else needs that right.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lizard_crds::{PinnedReference, Sandbox, SandboxSessionStatus, envelope, names::OUTPUT_KEY};
use lizard_daemon::cluster;
use lizard_guest::LONGEST_OUTPUT;

use crate::{object::Object, ownership::owned};

/// The status that answers a session's `outputKey`: the output, sealed with that key, or why there is none.
pub async fn answer(
    kube: &kube::Client,
    namespace: &str,
    sandbox: &PinnedReference,
    key: &str,
) -> Result<SandboxSessionStatus, cluster::Error> {
    let sealed = match kept_output(kube, namespace, sandbox).await? {
        Some(output) => envelope::seal(key, &output).map_err(|error| error.to_string()),
        None => Err(format!("no output of Sandbox {} was kept", sandbox.name)),
    };
    Ok(SandboxSessionStatus { message: sealed.as_ref().err().cloned(), output: sealed.ok() })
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
