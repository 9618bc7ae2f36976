//! Pausing and resuming, and with that handing a sandbox from one pod to the next.

use kube::ResourceExt;
use lizard_crds::{
    HasStatus, Reason, Sandbox,
    names::{CREATED_BY_ANNOTATION, PROXY_LABEL, REQUESTED_NAME_ANNOTATION, condition::PAUSED},
};
use serde_json::{Value, json};

use super::{
    laptop::with_finite_lifetime,
    state::{
        SandboxState::{self, Paused, Pausing, Resuming, Starting},
        pause_error,
    },
    wait::{unless_ended, wait_while, with_lifetime_hint},
};
use crate::{
    auth::{Caller, Verb},
    service::{
        call::Call,
        conditions::{final_error, final_or_quota_error},
        error::Error,
        ownership::creator,
    },
};

pub async fn pause(call: &Call, name_or_id: &str) -> Result<Sandbox, Error> {
    let mut sandbox = wait_while(call, call.find(Verb::Patch, name_or_id).await?, &[Starting]).await?;
    if pause_error(&sandbox).is_some() {
        // The spec asks for the pause already, and only an edit has the operator try it again.
        sandbox = call.objects.patch_spec(&sandbox, json!({"paused": null})).await?;
    }
    let sandbox = call.objects.patch(&sandbox, json!({"paused": true}), release(&call.caller, &sandbox)).await?;
    wait_while(call, sandbox, &[Pausing]).await
}

/// Takes the resume back if the operator refuses it, or has no room for it.
pub async fn resume(call: &Call, name_or_id: &str) -> Result<Sandbox, Error> {
    let sandbox = wait_while(call, call.find(Verb::Patch, name_or_id).await?, &[Starting]).await?;
    if SandboxState::of(&sandbox) == SandboxState::Sleeping {
        return unless_ended(call.waker.wake(sandbox, call.objects.deadline()).await?);
    }
    let sandbox = request_resume(call, sandbox).await?;
    let is_settled = |sandbox: &Sandbox| {
        !matches!(SandboxState::of(sandbox), Pausing | Resuming | Starting) || final_or_quota_error(sandbox).is_some()
    };
    let sandbox = unless_ended(call.objects.wait_until(sandbox, is_settled).await?)?;

    if matches!(SandboxState::of(&sandbox), Paused | Resuming) {
        // It is still a paused disk, which must not end with this pod.
        let released = release(&call.caller, &sandbox);
        if let Some(error) = final_or_quota_error(&sandbox) {
            let reverted = call.objects.patch(&sandbox, json!({"paused": true}), released).await?;
            call.objects.wait_until(reverted, Sandbox::is_observed).await?;
            return Err(with_lifetime_hint(call, &sandbox, error).await);
        }
        call.objects.patch(&sandbox, json!({}), released).await?;
    }
    match (sandbox.current_condition(PAUSED), sandbox.reason()) {
        (Some(_), Some(Reason::PausedAtExpiry)) => Err(Error::Conflict(format!(
            "Sandbox {name_or_id} has used up its lifetime: set a timeout, which resumes it"
        ))),
        (Some(paused), Some(Reason::BudgetSpent)) => Err(Error::limit_reached(&paused.message)),
        _ => with_finite_lifetime(call, sandbox).await,
    }
}

async fn request_resume(call: &Call, mut sandbox: Sandbox) -> Result<Sandbox, Error> {
    let was_refused = match SandboxState::of(&sandbox) {
        Paused => sandbox.spec.paused != Some(true),
        Resuming => final_error(&sandbox).is_some(),
        _ => false,
    };
    if was_refused {
        // The spec asks for the resume already, and only an edit has the operator answer anew.
        sandbox = call.objects.patch_spec(&sandbox, json!({"paused": true})).await?;
    }
    call.objects.patch(&sandbox, json!({"paused": null}), adopt(&call.caller, &sandbox)).await
}

/// Whether it ends with the pod that uses it. Any other kind of owner is one that somebody wrote on purpose, and stays.
fn ends_with_its_pod(sandbox: &Sandbox) -> bool {
    let owners = sandbox.owner_references();
    let are_pods = owners.iter().all(|owner| owner.kind == "Pod" && owner.api_version == "v1");
    let is_shared = sandbox.annotations().contains_key(REQUESTED_NAME_ANNOTATION);
    are_pods && ((creator(sandbox).is_some() && !is_shared) || !owners.is_empty())
}

/// The patch of the metadata that goes with a pause. A paused disk is there to outlive the pod.
///
/// A sandbox that a pod had declared gets a creator, so that it is handed on, and bounded, like the gateway's own.
fn release(caller: &Caller, sandbox: &Sandbox) -> Value {
    if !ends_with_its_pod(sandbox) {
        return json!({});
    }
    let creator = creator(sandbox).unwrap_or(&caller.username);
    json!({"ownerReferences": null, "labels": {PROXY_LABEL: null}, "annotations": {CREATED_BY_ANNOTATION: creator}})
}

/// The patch of the metadata that goes with a resume: the sandbox ends with the pod or the proxy that resumed it. If
/// that pod has `keep`, the operator takes the owner away again, as it does after a create.
fn adopt(caller: &Caller, sandbox: &Sandbox) -> Value {
    let is_paused = matches!(SandboxState::of(sandbox), Paused | Pausing);
    match (&caller.pod, &caller.login) {
        _ if !is_paused || !ends_with_its_pod(sandbox) => json!({}),
        (Some(pod), _) => json!({"ownerReferences": [pod], "labels": {PROXY_LABEL: null}}),
        (None, Some(login)) => json!({"labels": {PROXY_LABEL: login.proxy_id}}),
        (None, None) => json!({}),
    }
}
