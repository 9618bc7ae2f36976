//! What a Sandbox's status says of a rolling update.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::time_schema;

/// The update that `updatePolicy: Rolling` has under way, or that has failed. The rest of the status is about the old
/// sandbox until the new one is Ready.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpdateStatus {
    /// What the update waits for or has stalled on, as the reason of a condition.
    #[schemars(length(max = 63))]
    pub reason: String,

    /// The same in words.
    #[schemars(length(max = 1024))]
    pub message: String,

    /// Whether the update needs a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stalled: bool,

    /// The `metadata.generation` that the reason is about.
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub observed_generation: i64,

    /// Whether the old sandbox would be Ready but for the update.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub serving: bool,

    /// The new sandbox's id at Lizard, while there is one.
    #[serde(rename = "sandboxID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub sandbox_id: Option<String>,

    /// The step that the new sandbox was last seen at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub step: Option<String>,

    /// When it was first seen at that step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub step_time: Option<Timestamp>,

    /// After a failure: the Secret whose key `output` has the last 64 KiB that the new sandbox's last step wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub output_secret_name: Option<String>,
}
