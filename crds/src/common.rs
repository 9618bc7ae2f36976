//! The parts that every kind shares.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::LastError;

/// One CEL rule, as `x-kubernetes-validations` lists them.
pub(crate) fn rule(expression: &str, message: &str) -> Value {
    json!({"rule": expression, "message": message})
}

/// A string that has to satisfy `expression`. A bare number is let through to the rule, so that `lifetime: 30` is told
/// what to write and not only that its type is wrong.
///
/// Before 1.34, Kubernetes ignores the `maxLength` of such a field, and prices a rule as if the string filled a whole
/// request. Within a list it can afford nothing that reads the whole string, such as `matches` or even `type(self) ==`.
pub(crate) fn ruled_string(longest: u32, expression: &str, message: &str) -> schemars::Schema {
    schemars::json_schema!({
        "x-kubernetes-int-or-string": true,
        "maxLength": longest,
        "x-kubernetes-validations": [rule(&format!("type(self) in [string] && ({expression})"), message)],
    })
}

pub(crate) fn object_name_rule() -> Value {
    rule(
        r"self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",
        "write the name of an object in this namespace: lower-case letters, digits, '-' and '.'",
    )
}

pub(crate) fn key_rule() -> Value {
    rule("self.matches('^[-._a-zA-Z0-9]+$')", "write a key of letters, digits, '-', '_' and '.'")
}

/// Another object in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// The name of the object, in the same namespace.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [object_name_rule()]))]
    pub name: String,
}

/// The part of `status` that every kind has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct Summary {
    /// The `metadata.generation` that this status describes, or -1 until the operator has seen the object.
    #[serde(default = "not_yet_seen")]
    #[schemars(range(min = -1, max = 9_007_199_254_740_991_i64))]
    pub observed_generation: i64,

    /// `Ready` says whether it is as its spec asks. `Reconciling` means that the operator is working or waiting,
    /// `Stalled` that a person has to act, and `Finished` that it is over for good. The message says why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// Lizard's answer, for as long as the conditions are about a call that it turned down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Box<LastError>>,

    /// After a create that was turned down: a hash of the defaults that it had. When they change, it is tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub refused_defaults: Option<String>,
}

fn not_yet_seen() -> i64 {
    -1
}

impl Default for Summary {
    fn default() -> Self {
        Self { observed_generation: not_yet_seen(), conditions: Vec::new(), last_error: None, refused_defaults: None }
    }
}

/// One aspect of an object's state. It has the shape of Kubernetes' own conditions, with a bound on every field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling, Stalled, Paused or Finished.
    #[serde(rename = "type")]
    #[schemars(length(max = 63))]
    pub type_: String,
    /// True or False.
    pub status: ConditionStatus,
    /// Why, in one word that programs can match.
    #[schemars(length(max = 63))]
    pub reason: String,
    /// Why, and what to do about it, for people.
    #[schemars(length(max = 2048))]
    pub message: String,
    /// The `metadata.generation` that this condition describes.
    #[schemars(range(min = 0, max = 9_007_199_254_740_991_i64))]
    pub observed_generation: i64,
    /// When `status` last changed.
    #[schemars(schema_with = "time_schema")]
    pub last_transition_time: Timestamp,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

pub(crate) fn time_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "string", "format": "date-time", "maxLength": 40})
}
