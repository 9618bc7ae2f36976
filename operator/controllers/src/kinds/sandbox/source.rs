//! The disk that a Sandbox starts from.
//!
//! A copy of another Sandbox goes through a SandboxSnapshot that the operator makes for the purpose. So it has that
//! kind's guarantees against leaks and twins, and anyone can see how far it is.

use kube::{Api, ResourceExt};
use lizard_crds::{
    Reference, Sandbox, SandboxSnapshot, SandboxSnapshotSpec,
    names::condition,
    naming::{digest, with_suffix},
};
use lizard_daemon::cluster;

use super::secret::{OWNER_ANNOTATION, STAMP_ANNOTATION};
use crate::{
    admission::EffectiveSettings,
    object::{AsFailure, Cause, Failure, Object},
    ownership::{owned, sandbox::spec_hash},
    remote::Inventory,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SnapshotState {
    /// With its own words on why, if it has any.
    NotReady(Option<Cause>),
    Deleting,
    Unusable(Cause),
    Available(Disk),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disk {
    pub id: String,
    pub region: Option<String>,
    pub template: Option<String>,
    pub size: Option<String>,
    /// Whether it holds a copy of a volume. Lizard then mounts no other.
    pub has_volume: bool,
}

/// The SandboxSnapshot that has the name of a Sandbox's copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CopyState {
    Missing,
    Foreign,
    Leaving,
    /// Ours, with this UID, and whether it was made for the spec as it is now.
    Ours {
        uid: String,
        is_current: bool,
    },
}

impl SnapshotState {
    pub fn of(snapshot: &Object<SandboxSnapshot>, settings: &EffectiveSettings, inventory: &Inventory) -> Self {
        let status = &snapshot.status;
        let id = snapshot.bound_id(settings).filter(|id| !inventory.snapshots.seems_gone(id));
        match (id, snapshot.cause(condition::STALLED)) {
            _ if snapshot.is_deleting() => Self::Deleting,
            (_, Some(cause)) => Self::Unusable(cause),
            (Some(id), None) if status.summary.holding(condition::READY).is_some() => Self::Available(Disk {
                id: id.to_owned(),
                region: status.region.clone(),
                template: status.template.clone(),
                size: status.size.clone(),
                has_volume: status.source_volume == Some(true),
            }),
            _ => Self::NotReady(snapshot.cause(condition::RECONCILING)),
        }
    }
}

impl CopyState {
    pub fn of(copy: Option<&Object<SandboxSnapshot>>, sandbox: &Object<Sandbox>) -> Self {
        match copy {
            None => Self::Missing,
            Some(copy) if copy.is_deleting() => Self::Leaving,
            Some(copy) if !owned::is_for(&copy.meta, sandbox, OWNER_ANNOTATION) => Self::Foreign,
            Some(copy) => {
                let is_current = copy.annotation(STAMP_ANNOTATION) == Some(&sandbox.copy_stamp());
                Self::Ours { uid: copy.uid().to_owned(), is_current }
            }
        }
    }
}

impl Object<Sandbox> {
    /// The Sandbox that it is to be a copy or a fork of.
    pub fn original_name(&self) -> Option<&str> {
        Some(&self.spec.as_ref().ok()?.source.as_ref()?.sandbox_ref.as_ref()?.name)
    }

    pub fn copy_name(&self) -> String {
        with_suffix(self.name(), "source")
    }

    /// The SandboxSnapshot that it starts from, be that the user's or its own copy.
    pub fn snapshot_name(&self) -> Option<String> {
        if self.fork_of().is_some() {
            return None;
        }
        let source = self.spec.as_ref().ok()?.source.as_ref()?;
        Some(source.snapshot_ref.as_ref().map_or_else(|| self.copy_name(), |reference| reference.name.clone()))
    }

    /// The SandboxSnapshot to make for a copy of `original`.
    pub fn copy_of(&self, original: &str) -> SandboxSnapshot {
        let spec = SandboxSnapshotSpec { sandbox_ref: Reference { name: original.to_owned() }, deletion_policy: None };
        let mut copy = SandboxSnapshot::new(&self.copy_name(), spec);
        copy.annotations_mut().insert(STAMP_ANNOTATION.to_owned(), self.copy_stamp());
        owned::adopt(&mut copy, self, OWNER_ANNOTATION);
        copy
    }

    fn copy_stamp(&self) -> String {
        let hash = self.spec.as_ref().map(spec_hash).unwrap_or_default();
        digest(&[self.uid(), &hash, &self.restart().unwrap_or_default()], 16)
    }
}

pub async fn make_copy(kube: &kube::Client, sandbox: &Object<Sandbox>, original: &str) -> Result<(), Failure> {
    let api = Api::<SandboxSnapshot>::namespaced(kube.clone(), sandbox.namespace());
    match cluster::create(&api, &cluster::post_params(), &sandbox.copy_of(original)).await {
        // The watch will say whose the existing one is.
        Ok(_) | Err(cluster::Error { code: Some(409), .. }) => Ok(()),
        Err(error) => Err(error.failure(&format!("create SandboxSnapshot {:?}", sandbox.copy_name()))),
    }
}

pub async fn delete_copy(kube: &kube::Client, sandbox: &Object<Sandbox>, uid: &str) -> Result<(), Failure> {
    let api = Api::<Object<SandboxSnapshot>>::namespaced(kube.clone(), sandbox.namespace());
    let same = cluster::only_if(Some(uid.into()), None);
    match cluster::request(api.delete(&sandbox.copy_name(), &same)).await {
        Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => Ok(()),
        Err(error) => Err(error.failure(&format!("delete SandboxSnapshot {:?}", sandbox.copy_name()))),
    }
}
