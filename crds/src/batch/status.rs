//! A batch's status.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Summary, common::time_schema};

/// How far it has come. Results are recorded together, about once a second.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SandboxBatchStatus {
    /// Pending, Running, Suspended or Terminating, and at last Succeeded, if every item did, or Failed. Programs should
    /// read `conditions` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub phase: Option<String>,

    /// How many items it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100_000))]
    pub total: Option<i32>,

    /// How many items have a place: they are starting, running or between two tries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100_000))]
    pub active: Option<i32>,

    /// How many items have succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100_000))]
    pub succeeded: Option<i32>,

    /// How many items have failed, and have no try left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100_000))]
    pub failed: Option<i32>,

    /// The items that have succeeded, such as `0-4,7`. A list of over 8 KiB is cut, and ends in `...`. `kubectl lizard
    /// results` has every item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8192))]
    pub succeeded_indexes: Option<String>,

    /// The items that have failed, in the same form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8192))]
    pub failed_indexes: Option<String>,

    /// What all tries of the items that have a result have cost, in US dollars. Not an invoice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub estimated_cost: Option<String>,

    /// When it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub start_time: Option<Timestamp>,

    /// When it finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "time_schema")]
    pub completion_time: Option<Timestamp>,

    /// The operator's own record of the batch. It repeats the annotation `sandbox.lizard.build/intent`, so that the
    /// batch loses nothing with either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 262_144))]
    pub checkpoint: Option<String>,

    #[serde(flatten)]
    #[allow(missing_docs, reason = "a doc here would be added to the description of `status`")]
    pub summary: Summary,
}
