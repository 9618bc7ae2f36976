//! Volumes: what a create asks for, and what Lizard says of one.

use serde::{Deserialize, Serialize};

use crate::{SandboxId, VolumeId, lenient};

/// A request for a volume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewVolume {
    /// Unique in its project.
    pub name: String,
    /// Its capacity.
    pub size_gb: i32,
    /// Where it is kept. Unset, Lizard chooses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// If the name is taken, return that volume unchanged rather than refuse. This makes the create idempotent.
    pub get_or_create: bool,
}

/// The sizes that a volume may have, in gigabytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeLimits {
    /// The smallest.
    pub min_size_gb: i64,
    /// The largest.
    pub max_size_gb: i64,
}

/// What Lizard says of a volume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// Its id.
    pub id: VolumeId,
    /// Its name.
    pub name: String,
    /// Its capacity.
    pub size_gb: Option<i32>,
    /// Its region.
    pub region: Option<String>,
    /// The id of the sandbox that has it.
    pub attached_to: Option<SandboxId>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WireVolume {
    #[serde(deserialize_with = "lenient::word")]
    id: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    name: Option<String>,
    #[serde(deserialize_with = "lenient::amount")]
    size_gb: Option<f64>,
    #[serde(deserialize_with = "lenient::word")]
    region: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    attached_to: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    attached_sandbox_id: Option<String>,
}

impl WireVolume {
    /// `None` if it has no id or no name.
    pub(crate) fn read(self) -> Option<Volume> {
        Some(Volume {
            id: self.id?.into(),
            name: self.name?,
            size_gb: self.size_gb.map(|size| size as i32),
            region: self.region,
            attached_to: self.attached_to.or(self.attached_sandbox_id).map(SandboxId::from),
        })
    }
}
