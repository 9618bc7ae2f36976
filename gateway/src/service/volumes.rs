//! Volumes. Callers know one by the name of its object, which no pod owns: it is there to outlive them.

use std::{borrow::Borrow, sync::Arc};

use jiff::Timestamp;
use kube::ResourceExt;
use lizard_client::ProjectId;
use lizard_crds::{
    HasStatus, Sandbox, Volume, VolumeSpec,
    names::{
        FINALIZER, OWN_ACCOUNT,
        condition::{FINISHED, READY},
    },
};
use lizard_daemon::cluster;
use serde_json::json;

use super::{
    accounts::Accounts,
    call::Call,
    conditions::{error_after_waiting, final_or_quota_error},
    error::{Error, SizeProblem},
    objects::{Kind, Objects},
    ownership,
    policies::Policies,
};
use crate::auth::Verb;

pub struct NewVolume {
    pub name: String,
    pub size_gb: Option<i32>,
    pub region: Option<String>,
    /// Whether a volume that has this name already will do.
    pub accepts_existing: bool,
}

pub struct VolumeInfo {
    pub name: String,
    pub project: ProjectId,
    pub size_gb: i32,
    pub state: VolumeState,
    /// The name of the Sandbox that has it.
    pub attached_to: Option<String>,
    pub region: Option<String>,
    pub created_at: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub enum VolumeState {
    Pending,
    Available,
    Attached,
    Lost,
}

/// The sizes that a new volume may have.
pub struct VolumeLimits {
    pub min_size_gb: i64,
    pub max_size_gb: i64,
    pub default_size_gb: i32,
}

pub struct Volumes {
    accounts: Arc<Accounts>,
}

impl Volumes {
    pub(super) fn new(accounts: Arc<Accounts>) -> Self {
        Self { accounts }
    }

    pub async fn create<E: From<Error>>(
        &self,
        call: &Call,
        input: impl Future<Output = Result<NewVolume, E>>,
    ) -> Result<VolumeInfo, E> {
        call.authorize::<Volume>(Verb::Create, None).await?;
        let new = input.await?;
        let volume = provision(call, new).await?;
        Ok(self.describe(call, &volume, &call.list().await?))
    }

    pub async fn list(&self, call: &Call) -> Result<Vec<VolumeInfo>, Error> {
        call.authorize::<Volume>(Verb::List, None).await?;
        let (volumes, sandboxes) = tokio::try_join!(call.objects.list::<Volume>(), call.list())?;
        let live = volumes.iter().filter(|volume| !volume.is_deleting());
        Ok(live.map(|volume| self.describe(call, volume, &sandboxes)).collect())
    }

    pub async fn get(&self, call: &Call, name_or_id: &str) -> Result<VolumeInfo, Error> {
        let volume = call.find(Verb::Get, name_or_id).await?;
        Ok(self.describe(call, &volume, &call.list().await?))
    }

    /// The limits of the account that a new volume would be in, within the namespace's own.
    pub async fn limits(&self, call: &Call) -> Result<VolumeLimits, Error> {
        call.authorize::<Volume>(Verb::Get, None).await?;
        let policies = Policies::read(&call.objects).await?;
        let account_name = policies.default_account().filter(|name| *name != OWN_ACCOUNT);
        let account = self.accounts.connect(account_name, call.namespace()).await?;
        let limits = account.client().volume_limits(&account.project).await.map_err(Error::from_own_call)?;
        Ok(VolumeLimits {
            min_size_gb: limits.min_size_gb,
            max_size_gb: limits.max_size_gb.min(policies.max_volume_gb().unwrap_or(i64::MAX)),
            default_size_gb: VolumeSpec::default().size_gb,
        })
    }

    pub async fn resize<E: From<Error>>(
        &self,
        call: &Call,
        name_or_id: &str,
        size_gb: impl Future<Output = Result<i32, E>>,
    ) -> Result<VolumeInfo, E> {
        let volume: Volume = call.find(Verb::Patch, name_or_id).await?;
        let size_gb = size_gb.await?;
        let volume = grow(&call.objects, &volume, size_gb).await?;
        Ok(self.describe(call, &volume, &call.list().await?))
    }

    pub async fn delete(&self, call: &Call, name_or_id: &str) -> Result<(), Error> {
        let volume: Volume = call.find(Verb::Delete, name_or_id).await?;
        let has_inherited_data = volume.status.as_ref().is_some_and(|status| status.inherited == Some(true));
        ownership::ensure_may_destroy(call, &volume, has_inherited_data).await?;
        ensure_detached(&call.objects, &volume).await?;
        call.objects.delete_and_wait(volume).await
    }

    fn describe(&self, call: &Call, volume: &Volume, sandboxes: &[Arc<Sandbox>]) -> VolumeInfo {
        let status = volume.status.clone().unwrap_or_default();
        let attached_to = attached_sandbox(volume, sandboxes).map(ResourceExt::name_any);
        let state = match (volume.condition(FINISHED), volume.lizard_id(), &attached_to) {
            (Some(_), ..) => VolumeState::Lost,
            (_, None, _) => VolumeState::Pending,
            (_, _, Some(_)) => VolumeState::Attached,
            (_, _, None) => VolumeState::Available,
        };
        VolumeInfo {
            name: volume.name_any(),
            project: self.accounts.reported_project(status.account.as_deref(), call.namespace()),
            size_gb: present_size_gb(volume),
            state,
            attached_to,
            region: status.region,
            created_at: volume.creation_timestamp().map(|time| time.0),
        }
    }
}

pub(super) async fn ensure_detached(objects: &Objects, volume: &Volume) -> Result<(), Error> {
    match attached_sandbox(volume, &objects.list::<Sandbox>().await?) {
        Some(sandbox) => Err(Error::Conflict(format!(
            "Volume {} is already attached to the sandbox {}: kill that first",
            volume.name_any(),
            sandbox.name_any(),
        ))),
        None => Ok(()),
    }
}

/// The Sandbox that has the volume, or is about to. The Volume's own status learns of a change a moment later.
fn attached_sandbox<'a>(volume: &Volume, sandboxes: &'a [impl Borrow<Sandbox>]) -> Option<&'a Sandbox> {
    let name = volume.name_any();
    sandboxes
        .iter()
        .map(Borrow::borrow)
        .filter(|sandbox| sandbox.spec.volume_ref.as_ref().is_some_and(|reference| reference.name == name))
        .filter(|sandbox| !sandbox.is_deleting() && sandbox.condition(FINISHED).is_none())
        .filter(|sandbox| sandbox.lizard_id().is_some())
        .min_by_key(|sandbox| sandbox.creation_timestamp())
}

fn present_size_gb(volume: &Volume) -> i32 {
    volume.status.as_ref().and_then(|status| status.size_gb).unwrap_or(volume.spec.size_gb)
}

fn is_volume_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.trim_matches('-') == name
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// The schema refuses such a size too, but callers could not tell its error from any other.
fn check_size(size_gb: i32) -> Result<(), Error> {
    if size_gb < 1 {
        let message = "sizeGb is too small: write at least 1".to_owned();
        return Err(Error::InvalidSize { problem: SizeProblem::TooSmall, message });
    }
    Ok(())
}

/// Creates the Volume, and waits until it exists at Lizard.
async fn provision(call: &Call, new: NewVolume) -> Result<Volume, Error> {
    let NewVolume { name, size_gb, region, accepts_existing } = new;
    if !is_volume_name(&name) {
        return Err(Error::Invalid("Name the volume with 1 to 64 lower-case letters, digits and inner '-'".to_owned()));
    }
    call.audit.set_object(Volume::NOUN, &name);
    let size_gb = size_gb.unwrap_or(VolumeSpec::default().size_gb);
    check_size(size_gb)?;
    let spec = VolumeSpec { size_gb, region, ..Default::default() };
    let object = Volume { metadata: call.objects.metadata(&name, None), spec, status: None };
    let (volume, is_new) = match call.objects.create(&object).await {
        Ok(volume) => (volume, true),
        Err(error) if error.code != Some(409) => return Err(error.into()),
        Err(_) if accepts_existing => (call.find(Verb::Get, &name).await?, false),
        Err(_) => return Err(Error::Conflict(format!("A volume named {name} already exists in this namespace"))),
    };

    let is_usable = |volume: &Volume| volume.lizard_id().is_some() && volume.condition(FINISHED).is_none();
    let is_settled = |volume: &Volume| is_usable(volume) || final_or_quota_error(volume).is_some();
    let volume = call.objects.wait_until(volume, is_settled).await?;
    if is_usable(&volume) {
        return Ok(volume);
    }
    let Some(error) = final_or_quota_error(&volume) else { return Err(error_after_waiting(&volume)) };
    if is_new {
        delete_if_empty(&call.objects, volume).await;
    }
    Err(error)
}

/// Deletes a Volume that was refused, but only a version of it that has no finalizer, and so nothing at Lizard. Any
/// other might have found the retained data of an earlier Volume, which its deletion would destroy.
async fn delete_if_empty(objects: &Objects, mut volume: Volume) {
    let is_empty = |volume: &Volume| !volume.finalizers().iter().any(|finalizer| finalizer == FINALIZER);
    let is_decided = |volume: &Volume| is_empty(volume) || volume.lizard_id().is_some();
    while let Some(empty) = objects.watch(volume, is_decided).await.filter(is_empty) {
        let version = empty.resource_version();
        let if_unchanged = cluster::only_if(empty.uid(), version.clone());
        let deleted = cluster::request(objects.api::<Volume>().delete(&empty.name_any(), &if_unchanged)).await;
        if !deleted.is_err_and(|error| error.code == Some(409)) {
            return;
        }
        let is_newer = |volume: &Volume| volume.resource_version() != version;
        let Some(newer) = objects.watch(empty, is_newer).await.filter(is_newer) else { return };
        volume = newer;
    }
}

async fn grow(objects: &Objects, volume: &Volume, size_gb: i32) -> Result<Volume, Error> {
    check_size(size_gb)?;
    let present = present_size_gb(volume);
    if size_gb < present {
        let message = format!("A volume can only grow: write at least its present {present} GB");
        return Err(Error::InvalidSize { problem: SizeProblem::WouldShrink, message });
    }
    let is_ready = |volume: &Volume| volume.current_condition(READY).is_some();
    let volume = objects.patch_spec(volume, json!({"sizeGB": size_gb})).await?;
    let volume =
        objects.wait_until(volume, |volume| is_ready(volume) || final_or_quota_error(volume).is_some()).await?;
    if let Some(error) = final_or_quota_error(&volume) {
        objects.revert(&volume, json!({"sizeGB": present})).await?;
        return Err(error);
    }
    if is_ready(&volume) { Ok(volume) } else { Err(error_after_waiting(&volume)) }
}
