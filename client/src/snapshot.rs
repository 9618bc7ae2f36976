//! Snapshots of a sandbox's disk.

use serde::Deserialize;

use crate::{SnapshotId, lenient};

/// What Lizard says of a snapshot. It has no tags.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Its id.
    pub id: SnapshotId,
    /// The name that it was given, which need not be unique.
    pub name: String,
    /// Whether it can be started from.
    pub state: SnapshotState,
    /// Its region.
    pub region: Option<String>,
    /// Whether its sandbox had a volume, in which case one that starts from it cannot have another.
    pub source_volume: Option<bool>,
}

/// A snapshot's `status`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SnapshotState {
    /// It is being made, or the word is one that this client does not know.
    #[default]
    Building,
    /// It can be started from.
    Ready,
    /// It never will be, for this reason, if Lizard gave one.
    Failed(Option<String>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct WireSnapshot {
    #[serde(deserialize_with = "lenient::word")]
    id: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    name: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    status: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    region: Option<String>,
    #[serde(deserialize_with = "lenient::complaint")]
    error: Option<String>,
    #[serde(rename = "sourceVolume", deserialize_with = "lenient::value")]
    source_volume: Option<bool>,
}

impl WireSnapshot {
    /// `None` if it has no id.
    pub(crate) fn read(self) -> Option<Snapshot> {
        let state = match self.status.as_deref() {
            // The last two are about its warm pool, and not about its files.
            Some("ready" | "paused" | "suspended") => SnapshotState::Ready,
            Some("failed") => SnapshotState::Failed(self.error),
            _ => SnapshotState::Building,
        };
        let name = self.name.unwrap_or_default();
        Some(Snapshot { id: self.id?.into(), name, state, region: self.region, source_volume: self.source_volume })
    }
}
