//! Snapshots. Callers know one by the name of its object, which no pod owns: it is there to outlive them.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use lizard_client::ProjectId;
use lizard_crds::{
    HasStatus, Reason, Reference, SandboxSnapshot, SandboxSnapshotSpec,
    names::condition::{READY, STALLED},
};

use super::{
    accounts::Accounts,
    call::Call,
    conditions,
    error::Error,
    objects::{Kind, random_name},
    ownership,
    sandboxes::find_running,
};
use crate::auth::Verb;

/// Holds [`NewSnapshot::display_name`].
pub(super) const NAME_ANNOTATION: &str = "sandbox.lizard.build/snapshot-name";
const LONGEST_DISPLAY_NAME: usize = 255;

pub struct NewSnapshot {
    /// Any text. It need not be unique.
    pub display_name: Option<String>,
}

pub struct SnapshotInfo {
    pub name: String,
    pub display_name: String,
    pub project: ProjectId,
    pub region: Option<String>,
    /// The name of the Sandbox that it was taken of.
    pub sandbox: String,
    pub state: SnapshotState,
    pub error: Option<String>,
    pub size: Option<String>,
    pub source_had_volume: Option<bool>,
    pub created_by: Option<String>,
    pub created_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SnapshotState {
    Building,
    Ready,
    Failed,
}

pub struct Snapshots {
    accounts: Arc<Accounts>,
}

impl Snapshots {
    pub(super) fn new(accounts: Arc<Accounts>) -> Self {
        Self { accounts }
    }

    /// Takes a snapshot of a running sandbox. One that takes longer than the wait is returned as still building.
    pub async fn create<E: From<Error>>(
        &self,
        call: &Call,
        sandbox: &str,
        input: impl Future<Output = Result<NewSnapshot, E>>,
    ) -> Result<SnapshotInfo, E> {
        call.authorize::<SandboxSnapshot>(Verb::Create, None).await?;
        let new = input.await?;
        Ok(self.describe(call, &take(call, sandbox, new).await?))
    }

    pub async fn list(&self, call: &Call) -> Result<Vec<SnapshotInfo>, Error> {
        call.authorize::<SandboxSnapshot>(Verb::List, None).await?;
        let snapshots = call.objects.list::<SandboxSnapshot>().await?;
        let live = snapshots.iter().filter(|snapshot| !snapshot.is_deleting());
        Ok(live.map(|snapshot| self.describe(call, snapshot)).collect())
    }

    pub async fn get(&self, call: &Call, name_or_id: &str) -> Result<SnapshotInfo, Error> {
        Ok(self.describe(call, &call.find(Verb::Get, name_or_id).await?))
    }

    pub async fn delete(&self, call: &Call, name_or_id: &str) -> Result<(), Error> {
        let snapshot: SandboxSnapshot = call.find(Verb::Delete, name_or_id).await?;
        ownership::ensure_may_destroy(call, &snapshot, false).await?;
        call.objects.delete_and_wait(snapshot).await
    }

    fn describe(&self, call: &Call, snapshot: &SandboxSnapshot) -> SnapshotInfo {
        let status = snapshot.status.clone().unwrap_or_default();
        let error = snapshot.condition(STALLED).map(super::wording::for_caller);
        let state = match (snapshot.condition(READY), &error) {
            (Some(_), _) => SnapshotState::Ready,
            (None, Some(_)) => SnapshotState::Failed,
            (None, None) => SnapshotState::Building,
        };
        SnapshotInfo {
            name: snapshot.name_any(),
            display_name: snapshot.annotations().get(NAME_ANNOTATION).cloned().unwrap_or_else(|| snapshot.name_any()),
            project: self.accounts.reported_project(status.account.as_deref(), call.namespace()),
            region: status.region,
            sandbox: snapshot.spec.sandbox_ref.name.clone(),
            state,
            error,
            size: status.size,
            source_had_volume: status.source_volume,
            created_by: ownership::creator(snapshot).map(str::to_owned),
            created_at: snapshot.creation_timestamp().map(|time| time.0),
        }
    }
}

async fn take(call: &Call, sandbox: &str, new: NewSnapshot) -> Result<SandboxSnapshot, Error> {
    if new.display_name.as_ref().is_some_and(|name| name.len() > LONGEST_DISPLAY_NAME) {
        return Err(Error::Invalid(format!("The name is too long: write at most {LONGEST_DISPLAY_NAME} bytes")));
    }
    let sandbox = find_running(call, Verb::Get, sandbox).await?;
    let spec = SandboxSnapshotSpec { sandbox_ref: Reference { name: sandbox.name_any() }, deletion_policy: None };
    let metadata = call.objects.metadata(&random_name("snap"), None);
    let mut object = SandboxSnapshot { metadata, spec, status: None };
    if let Some(name) = new.display_name {
        object.annotations_mut().insert(NAME_ANNOTATION.to_owned(), name);
    }

    let (snapshot, guard) = call.objects.create_guarded(object).await?;
    let snapshot = call.objects.wait_until(snapshot, conditions::is_settled).await?;
    // With the finalizer and no reason yet, the operator's call may still be open at Lizard.
    let is_building = matches!(snapshot.reason(), None | Some(Reason::Building | Reason::CreateUnconfirmed))
        && !snapshot.finalizers().is_empty();
    if snapshot.current_condition(READY).is_none() && !is_building {
        return Err(conditions::error_after_waiting(&snapshot));
    }
    guard.keep();
    Ok(snapshot)
}
