//! Whose an object is: the ServiceAccount that made it, and the pod that a Sandbox ends with.
//!
//! The admission policy in deploy/agent-rbac.yaml holds agents to the same rule for deletion at the API server, and keeps
//! them from changing the annotation that it rests on.

use kube::ResourceExt;
use lizard_crds::{Sandbox, names::CREATED_BY_ANNOTATION};
use serde_json::{Value, json};

use super::{
    call::{Call, Verb},
    objects::Kind,
    power::Power,
};
use crate::proxy::Refusal;

/// The username of the agent that made an object. A declared one has none.
pub fn maker(object: &impl Kind) -> Option<&str> {
    object.annotations().get(CREATED_BY_ANNOTATION).map(String::as_str)
}

/// A caller destroys only the data that it made, unless it may delete every object of the kind at once.
pub async fn ensure_may_destroy<K: Kind>(call: &Call<'_>, object: &K, is_inherited: bool) -> Result<(), Refusal> {
    let (noun, name, caller) = (K::NOUN, object.name_any(), &call.caller.username);
    let why = match maker(object) {
        Some(maker) if maker != caller => format!("was made by {maker}"),
        Some(_) if is_inherited => "has the retained data of an earlier one".to_owned(),
        Some(_) => return Ok(()),
        None => "was declared in Kubernetes".to_owned(),
    };
    match call.authorize::<K>(Verb::DeleteCollection, None).await {
        Err(refusal) if refusal.status == 403 => Err(Refusal::new(
            403,
            format!(
                "The {noun} {name} {why}, and {caller} may delete only what it made: ask someone who has the \
                 ClusterRole lizard-edit"
            ),
        )),
        verdict => verdict,
    }
}

/// Whether it ends with the pod that uses it. Any other kind of owner is one that somebody wrote on purpose, and stays.
fn follows_callers(sandbox: &Sandbox) -> bool {
    let owners = sandbox.owner_references();
    let are_pods = owners.iter().all(|owner| owner.kind == "Pod" && owner.api_version == "v1");
    are_pods && (maker(sandbox).is_some() || !owners.is_empty())
}

/// The metadata to write with a pause. A paused disk is there to outlive the pod.
///
/// One that a pod had declared gets a maker, so that it is handed on, and bounded, like those that the gateway made.
pub fn on_pause(call: &Call<'_>, sandbox: &Sandbox) -> Value {
    if !follows_callers(sandbox) {
        return json!({});
    }
    let maker = maker(sandbox).unwrap_or(&call.caller.username);
    json!({"ownerReferences": null, "annotations": {CREATED_BY_ANNOTATION: maker}})
}

/// The metadata to write with a resume: the sandbox ends with the pod that resumed it. If that pod has `keep`, the
/// operator takes the owner away again, as it does after a create.
pub fn on_resume(call: &Call<'_>, sandbox: &Sandbox) -> Value {
    let is_paused = matches!(Power::of(sandbox), Power::Paused | Power::Pausing);
    match &call.caller.pod {
        Some(pod) if is_paused && follows_callers(sandbox) => json!({"ownerReferences": [pod]}),
        _ => json!({}),
    }
}
