//! Which caller made an object, and so may delete it.
//!
//! The admission policy in deploy/agent-rbac.yaml holds agents to the same rule for deletion at the API server, and keeps
//! them from changing the annotation that it rests on.

use kube::ResourceExt;
use lizard_crds::names::CREATED_BY_ANNOTATION;

use super::{call::Call, error::Error, objects::Kind};
use crate::auth::Verb;

/// The username of the agent that made an object. A declared one has none.
pub fn creator(object: &impl Kind) -> Option<&str> {
    object.annotations().get(CREATED_BY_ANNOTATION).map(String::as_str)
}

/// A caller destroys only the data that it made, unless it may delete every object of the kind at once.
pub async fn ensure_may_destroy<K: Kind>(call: &Call, object: &K, has_inherited_data: bool) -> Result<(), Error> {
    let caller = &call.caller.username;
    let why = match creator(object) {
        Some(creator) if creator != caller => format!("was made by {creator}"),
        Some(_) if has_inherited_data => "has the retained data of an earlier one".to_owned(),
        Some(_) => return Ok(()),
        None => "was declared in Kubernetes".to_owned(),
    };
    match call.authorize::<K>(Verb::DeleteCollection, None).await {
        Err(Error::Forbidden(_)) => Err(Error::Forbidden(format!(
            "The {} {} {why}, and {caller} may delete only what it made: ask someone who has the ClusterRole lizard-edit",
            K::NOUN,
            object.name_any(),
        ))),
        other => other,
    }
}
