//! What a Sandbox's intent records for a rolling update. It is stored, so fields may only be added.

use jiff::Timestamp;
use lizard_crds::{Desktop, ReadinessProbe};
use serde::{Deserialize, Serialize};

/// What it takes to bring a sandbox back after a pause, once the spec describes its successor. The steps themselves
/// are on its disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Boot {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_steps: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness_probe: Option<ReadinessProbe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desktop: Option<Desktop>,
}

/// The sandbox that an update has replaced, for as long as it may exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Predecessor {
    #[serde(rename = "sandboxID")]
    pub sandbox_id: String,
    pub nonce: String,
    /// When it was about to be created.
    pub attempted_at: Timestamp,
    /// Absent between the write of the status that makes the switch, and that of the intent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_at: Option<Timestamp>,
    /// When it is deleted. Absent until the ports have moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain_until: Option<Timestamp>,
}

/// An update that is not tried again until the spec or the restart annotation asks for another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedUpdate {
    pub spec_hash: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    pub message: String,
    /// Whether the new sandbox's output has reached its Secret.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_output: bool,
}
