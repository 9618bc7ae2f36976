//! What really exists in the emulator, whatever the API admits to, and ways to change it behind the caller's back.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Guest;

/// A sandbox's `metadata`.
pub type Tags = BTreeMap<String, String>;

/// Everything that exists, and what has lately ended. No lag or clock skew applies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// Every sandbox, in any status, oldest first.
    pub sandboxes: Vec<Sandbox>,
    /// The last [`State::HISTORY_LIMIT`] sandboxes to end, in that order.
    pub ended_sandboxes: Vec<Ended<Sandbox>>,
    /// Every volume, oldest first.
    pub volumes: Vec<Volume>,
    /// The last [`State::HISTORY_LIMIT`] volumes to go, in that order.
    pub ended_volumes: Vec<Ended<Volume>>,
    /// How many sandboxes have ever been created.
    pub sandboxes_created: u64,
    /// The most sandboxes that have ever used quota at once, by being `running`, `pausing` or `resuming`.
    pub peak_running: u64,
    /// What all sandboxes have cost so far, at their `pricePerHour`, to the millisecond. A paused one costs nothing.
    #[serde(default)]
    pub spent_usd: f64,
    /// What has gone on inside each of `sandboxes` and `ended_sandboxes`, by id.
    #[serde(default)]
    pub guests: BTreeMap<String, Guest>,
    /// Every snapshot, in any status, oldest first.
    #[serde(default)]
    pub snapshots: Vec<Snapshot>,
    /// The last [`State::HISTORY_LIMIT`] snapshots to go, in that order.
    #[serde(default)]
    pub ended_snapshots: Vec<Ended<Snapshot>>,
}

impl State {
    /// How many ended sandboxes are remembered, and as many volumes and snapshots.
    pub const HISTORY_LIMIT: usize = 10_000;

    /// The sandbox with this id, unless it has ended.
    pub fn sandbox(&self, id: &str) -> Option<&Sandbox> {
        self.sandboxes.iter().find(|sandbox| sandbox.id == id)
    }

    /// How the sandbox with this id ended, if it has.
    pub fn ended_sandbox(&self, id: &str) -> Option<&Ended<Sandbox>> {
        self.ended_sandboxes.iter().find(|ended| ended.last.id == id)
    }

    /// The volume with this id, unless it has gone.
    pub fn volume(&self, id: &str) -> Option<&Volume> {
        self.volumes.iter().find(|volume| volume.id == id)
    }

    /// The snapshot with this id, unless it has gone.
    pub fn snapshot(&self, id: &str) -> Option<&Snapshot> {
        self.snapshots.iter().find(|snapshot| snapshot.id == id)
    }
}

/// A sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sandbox {
    /// Such as `swift-lion-a1b2c3`.
    pub id: String,
    /// The id of its project.
    pub project: String,
    /// `running`, `pausing`, `paused` or `resuming`, unless it was meddled with.
    pub status: String,
    /// Its template.
    pub template: String,
    /// Its size.
    pub size: String,
    /// Its region.
    pub region: String,
    /// Its `metadata`.
    pub tags: Tags,
    /// Its environment variables.
    pub envs: BTreeMap<String, String>,
    /// The named environment that it was started with.
    pub environment: Option<String>,
    /// When it was created.
    pub started: Timestamp,
    /// When it will be deleted. A paused sandbox's deadline moves on by the length of the pause when it ends.
    pub deadline: Option<Timestamp>,
    /// The id of its volume.
    pub volume: Option<String>,
    /// What it may reach.
    pub network: Network,
    /// Its published ports.
    pub ports: BTreeSet<u16>,
    /// The one token that opens all of its ports.
    pub token: String,
    /// The sandbox that it is a fork of, or claims to be.
    pub forked_from: Option<String>,
    /// The end of the trial's hour, which does not stand still in a pause.
    #[serde(default)]
    pub trial_end: Option<Timestamp>,
}

/// What a sandbox may reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Network {
    /// Anything.
    Open,
    /// Nothing.
    Offline,
    /// Only these hosts.
    AllowList(Vec<String>),
}

/// A volume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// Never used twice, even for the same name.
    pub id: String,
    /// The id of its project.
    pub project: String,
    /// Unique within the project.
    pub name: String,
    /// Its size.
    pub size_gb: u32,
    /// Its region.
    pub region: String,
    /// When it was created.
    pub created: Timestamp,
    /// The id of the sandbox that has it.
    pub attached_to: Option<String>,
}

/// A snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// Never used twice.
    pub id: String,
    /// The id of its project.
    pub project: String,
    /// Several may have the same.
    pub name: String,
    /// `building`, `ready` or `failed`, unless it was meddled with.
    pub status: String,
    /// Why it failed.
    pub error: Option<String>,
    /// The id of the sandbox that it was taken of.
    pub source: String,
    /// The source's template, which a sandbox that starts from it has too.
    pub template: String,
    /// The source's size, likewise.
    pub size: String,
    /// The source's region, likewise.
    pub region: String,
    /// Whether it holds a copy of a volume.
    pub has_volume: bool,
    /// Its `poolSize`, which the SDK compares with `readyCount`.
    pub pool_size: u32,
    /// When it was asked for.
    pub created: Timestamp,
}

/// A sandbox, volume or snapshot that no longer exists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended<T> {
    /// As it last was.
    pub last: T,
    /// When it ended.
    pub at: Timestamp,
    /// Why.
    pub cause: EndCause,
}

/// Why a sandbox, volume or snapshot ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EndCause {
    /// A `DELETE` through the API.
    Deleted,
    /// Its deadline passed.
    Deadline,
    /// A [`Meddle`].
    Removed,
}

/// A change that no API call asked for. `id` is the sandbox's, the volume's or the snapshot's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Meddle {
    /// The sandbox vanishes, and lets go of its volume.
    RemoveSandbox { id: String },
    /// The sandbox takes any status, and keeps it. Only `running`, `pausing` and `resuming` use quota. `paused` and
    /// `resuming` freeze its deadline; they kill its processes, as do `crashed`, `failed`, `stopped` and `killed`.
    SetStatus { id: String, status: String },
    /// The sandbox takes another deadline, or none. One in the past ends it at once.
    SetDeadline { id: String, deadline: Option<Timestamp> },
    /// The sandbox claims to be a fork of `source`.
    SetForkedFrom { id: String, source: String },
    /// The volume vanishes, even if it is attached.
    RemoveVolume { id: String },
    /// Someone else pauses the running sandbox, at once and without fail.
    Pause { id: String },
    /// Someone else resumes the paused sandbox, at once and whatever the quota.
    Resume { id: String },
    /// The snapshot vanishes.
    RemoveSnapshot { id: String },
    /// The snapshot takes any status and error, and keeps them.
    SetSnapshotStatus { id: String, status: String, error: Option<String> },
}
