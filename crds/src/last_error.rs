//! Lizard's answer to a call that failed, for programs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What Lizard answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastError {
    /// The HTTP status, such as 402.
    #[schemars(range(min = 100, max = 999))]
    pub http_status: i32,

    /// Lizard's code, such as `SANDBOX_LIMIT_REACHED`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub code: Option<String>,

    /// For a refusal that is not tried again: the condition's message, without its advice on editing the spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub message: Option<String>,

    /// How long Lizard asked us to wait, counted from its answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 2_147_483_647))]
    pub retry_after_seconds: Option<i32>,

    /// The page on which to pay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub url: Option<String>,

    /// The other fields of a 402 or a 429 that Lizard's SDK reads, under Lizard's names: `status` and the links, or
    /// `limit`, `running`, `needed`, `unit`, `tier`, `usage` and `limits`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "details_schema")]
    pub details: BTreeMap<String, Value>,
}

fn details_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "maxProperties": 16, "x-kubernetes-preserve-unknown-fields": true})
}
