//! What the gateway needs of each kind of object.

use std::fmt::Debug;

use jiff::Timestamp;
use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use lizard_crds::{ExposedPort, HasStatus, Reason, Sandbox, SandboxSnapshot, Volume};
use serde::{Serialize, de::DeserializeOwned};

use crate::service::error::Error;

pub trait Kind:
    HasStatus
    + Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    /// What callers are told that it is.
    const NOUN: &'static str;

    /// What callers are told besides that there is none.
    const IF_MISSING: &'static str = "";

    fn lizard_id(&self) -> Option<&str>;

    /// Drops what may be large, and what the gateway never reads, from an object that it is to keep.
    fn drop_bulk(&mut self) {
        drop_records_of_edits(self.meta_mut());
    }

    /// Whether callers have to regard it as gone.
    fn is_deleting(&self) -> bool {
        self.meta().deletion_timestamp.is_some() && !self.waits_for_pod()
    }

    /// Whether it has been deleted together with its pod, which may use it until that has shut down.
    fn waits_for_pod(&self) -> bool {
        self.reason() == Some(Reason::WaitingForPod)
    }

    /// The error for a caller that may see this object, and has to regard it as gone.
    fn gone(&self) -> Error {
        not_found::<Self>(&self.name_any())
    }

    fn as_owner(&self) -> Option<OwnerReference> {
        // Blocking would need the right to update the owner's finalizers, and would gain nothing.
        self.controller_owner_ref(&()).map(|owner| OwnerReference { block_owner_deletion: None, ..owner })
    }
}

/// The error is the same for an object that never was, one that has been removed, and one in another namespace.
pub fn not_found<K: Kind>(name_or_id: &str) -> Error {
    Error::NotFound(format!("There is no {} {name_or_id} in this namespace{}", K::NOUN, K::IF_MISSING))
}

fn drop_records_of_edits(metadata: &mut ObjectMeta) {
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}

impl Kind for Sandbox {
    const NOUN: &'static str = "sandbox";
    const IF_MISSING: &'static str = ". If there was one, it has expired or was deleted. Create another";

    fn lizard_id(&self) -> Option<&str> {
        self.status.as_ref()?.sandbox_id.as_deref()
    }

    fn drop_bulk(&mut self) {
        drop_records_of_edits(&mut self.metadata);
        for file in &mut self.spec.files {
            file.content = None;
        }
    }

    fn gone(&self) -> Error {
        let ending = self.describe_ending(Timestamp::now());
        let ending = ending.unwrap_or_else(|| format!("Sandbox {} has just ended", self.name_any()));
        Error::NotFound(format!("{ending}. Create another"))
    }
}

impl Kind for Volume {
    const NOUN: &'static str = "volume";

    fn lizard_id(&self) -> Option<&str> {
        self.status.as_ref()?.volume_id.as_deref()
    }
}

impl Kind for SandboxSnapshot {
    const NOUN: &'static str = "snapshot";

    fn lizard_id(&self) -> Option<&str> {
        self.status.as_ref()?.snapshot_id.as_deref()
    }
}

impl Kind for ExposedPort {
    const NOUN: &'static str = "port";

    fn lizard_id(&self) -> Option<&str> {
        None
    }
}
