//! Sandboxes: what a create asks for, and what Lizard says of one.

use std::{collections::BTreeMap, time::Duration};

use compact_str::CompactString;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

use crate::{ProjectId, SandboxId, SnapshotId, VolumeId, environment::WireEcho, lenient};

/// The nearest deadline that Lizard takes.
pub const MIN_TIMEOUT: Duration = Duration::from_secs(1);
/// The furthest deadline that Lizard takes: a little under 25 days.
pub const MAX_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

/// A request for a sandbox.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewSandbox {
    /// The project that pays for it.
    pub project_id: ProjectId,
    /// The image to boot.
    pub template: String,
    /// The machine.
    pub size: String,
    /// Where it runs. Unset, Lizard chooses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// When Lizard deletes it, from now. Kept between [`MIN_TIMEOUT`] and [`MAX_TIMEOUT`], since 0 would mean never.
    #[serde(rename = "timeoutMs", serialize_with = "serialize_timeout")]
    pub timeout: Duration,
    /// Its tags, which nothing can change later.
    #[serde(rename = "metadata")]
    pub tags: BTreeMap<String, String>,
    /// The variables of every command in it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub envs: BTreeMap<String, EnvValue>,
    /// A named environment of the project, in place of its default one. `envs` override it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The volume to mount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_id: Option<VolumeId>,
    /// The snapshot to start from. It decides the template and the size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_id: Option<SnapshotId>,
    /// `Some(false)` closes the internet but for `allowed_hosts`. Check the echo: an old server ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub internet_access: Option<bool>,
    /// What stays open when the internet is closed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
}

impl NewSandbox {
    pub(crate) fn secrets(&self) -> Vec<&str> {
        let secrets = self.envs.values().filter_map(|value| match value {
            EnvValue::Plain(_) => None,
            EnvValue::Secret(secret) => Some(secret.expose_secret()),
        });
        secrets.collect()
    }
}

pub(crate) fn timeout_millis(timeout: Duration) -> u32 {
    timeout.clamp(MIN_TIMEOUT, MAX_TIMEOUT).as_millis() as u32
}

fn serialize_timeout<S: Serializer>(timeout: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u32(timeout_millis(*timeout))
}

/// The value of an environment variable.
#[derive(Clone, Debug)]
pub enum EnvValue {
    /// Anyone may see it.
    Plain(String),
    /// It does not print, and is removed from any error that echoes it.
    Secret(SecretString),
}

impl Serialize for EnvValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Plain(text) => text,
            Self::Secret(secret) => secret.expose_secret(),
        })
    }
}

/// What Lizard says of a sandbox. Only the id is sure to be there: rows of a list have no tags, and a sandbox that was
/// just made has fewer fields still.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sandbox {
    /// Its id.
    pub id: SandboxId,
    /// Whether it runs.
    pub state: State,
    /// When it started, by Lizard's clock.
    pub started_at: Option<Timestamp>,
    /// When Lizard will delete it, by Lizard's clock.
    pub deadline: Option<Timestamp>,
    /// Its template.
    pub template: Option<CompactString>,
    /// Its size.
    pub size: Option<CompactString>,
    /// Its region.
    pub region: Option<CompactString>,
    /// In US dollars.
    pub price_per_hour: Option<f64>,
    /// Its `metadata`.
    pub tags: Option<BTreeMap<String, String>>,
    /// `Some(false)` confirms that its internet is closed.
    pub internet_access: Option<bool>,
    /// What stays open all the same.
    pub allowed_hosts: Option<Vec<String>>,
    /// The named environment that it was started with. An old server ignores the name, and has none here.
    pub environment: Option<String>,
    /// Whether it is a fork, which may carry the tags of its source.
    pub forked: bool,
    /// Why it crashed, if it did.
    pub crash_reason: Option<String>,
    /// Why its last pause failed, if it did.
    pub pause_error: Option<String>,
}

/// A sandbox's `status`, sorted by what it means for the bill.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// It runs. A record without a status is one of a running sandbox.
    #[default]
    Running,
    /// It is about to be paused, which may yet fail.
    Pausing,
    /// It is paused. Its deadline stands still.
    Paused,
    /// It is about to run again, which may yet fail.
    Resuming,
    /// It will never run again, but may still hold its disk. The word is Lizard's.
    Ended(String),
    /// It is starting, or the word is one that this client does not know.
    Other(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WireSandbox {
    #[serde(deserialize_with = "lenient::word")]
    sandbox_id: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    id: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    status: Option<String>,
    #[serde(deserialize_with = "lenient::time")]
    started_at: Option<Timestamp>,
    #[serde(deserialize_with = "lenient::time")]
    end_at: Option<Timestamp>,
    #[serde(deserialize_with = "lenient::time")]
    expires_at: Option<Timestamp>,
    #[serde(deserialize_with = "lenient::word")]
    template: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    size: Option<String>,
    #[serde(deserialize_with = "lenient::word")]
    region: Option<String>,
    #[serde(deserialize_with = "lenient::amount")]
    price_per_hour: Option<f64>,
    #[serde(deserialize_with = "lenient::strings")]
    metadata: Option<BTreeMap<String, String>>,
    #[serde(deserialize_with = "lenient::value")]
    internet_access: Option<bool>,
    #[serde(deserialize_with = "lenient::value")]
    allowed_hosts: Option<Vec<String>>,
    #[serde(deserialize_with = "lenient::value")]
    environment: Option<WireEcho>,
    forked_from: Option<serde::de::IgnoredAny>,
    #[serde(deserialize_with = "lenient::word")]
    crash_reason: Option<String>,
    #[serde(deserialize_with = "lenient::complaint")]
    pause_error: Option<String>,
}

impl WireSandbox {
    /// `None` if it has no id, and so is not a sandbox at all.
    pub(crate) fn read(self) -> Option<Sandbox> {
        Some(Sandbox {
            id: self.sandbox_id.or(self.id)?.into(),
            state: self.status.map_or(State::Running, |word| match word.as_str() {
                "running" | "ready" => State::Running,
                "pausing" => State::Pausing,
                "paused" => State::Paused,
                "resuming" => State::Resuming,
                "stopped" | "failed" | "crashed" | "killed" | "deleted" => State::Ended(word),
                _ => State::Other(word),
            }),
            started_at: self.started_at,
            deadline: self.end_at.or(self.expires_at),
            template: self.template.map(Into::into),
            size: self.size.map(Into::into),
            region: self.region.map(Into::into),
            price_per_hour: self.price_per_hour,
            tags: self.metadata,
            internet_access: self.internet_access,
            allowed_hosts: self.allowed_hosts,
            environment: self.environment.and_then(|echo| echo.name),
            forked: self.forked_from.is_some(),
            crash_reason: self.crash_reason,
            pause_error: self.pause_error,
        })
    }
}
