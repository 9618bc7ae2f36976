//! What a batch is to run.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::SandboxBatchStatus;
use crate::{
    Duration, EnvVar, File, Reference, SandboxSpec, SandboxTemplateSpec,
    common::{key_rule, object_name_rule, rule},
    immutability::fixed_once,
};

/// What to run, and for which items. `parallelism`, `suspend` and `ttlAfterFinished` can be edited at any time. The
/// other fields are fixed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "SandboxBatch",
    plural = "sandboxbatches",
    shortname = "lbatch",
    category = "lizard",
    namespaced,
    selectable = ".status.phase",
    status = "SandboxBatchStatus",
    doc = "One job for each of many items, a few at a time, each in a sandbox of its own. An item that has succeeded \
           never runs again, however often the batch is applied. kubectl lizard results fetches what they made.",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Total", type_ = "integer", json_path = ".status.total"),
    printcolumn(name = "Active", type_ = "integer", json_path = ".status.active"),
    printcolumn(name = "Succeeded", type_ = "integer", json_path = ".status.succeeded"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.failed"),
    printcolumn(name = "Cost", type_ = "string", json_path = ".status.estimatedCost", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct SandboxBatchSpec {
    /// The Sandbox to make for each item. It has to be a job. Each gets the variables `LIZARD_ITEM_INDEX` (from 0),
    /// `LIZARD_ITEM_NAME` and `LIZARD_ITEM_ATTEMPT` (from 1).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<SandboxTemplateSpec>,

    /// A SandboxTemplate in place of `template`. It is copied when the batch starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_ref: Option<Reference>,

    /// How many items there are, if they differ only in their index. A batch of over 1,000 needs an `outputStore`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub count: Option<i32>,

    /// The items, each with what it adds to the template.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 1000), extend("x-kubernetes-list-type" = "atomic"))]
    pub items: Vec<BatchItem>,

    /// A file of items: JSON Lines, or CSV with a header. Each row is the JSON file `/lizard/item.json` in its sandbox,
    /// and its field `name`, if it has one, is the item's name. The file must not change while the batch runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items_from: Option<ItemsFrom>,

    /// How many items may run at once. A lower value ends none that runs. Default: 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 5000))]
    pub parallelism: Option<i32>,

    /// How many further tries an item gets after it has failed. One whose sandbox is lost gets three more that do not
    /// count. Default: 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 20))]
    pub backoff_limit: Option<i32>,

    /// Once more items than this have failed for good, no further item starts. Those that have started run to their
    /// end. By default every item runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100_000))]
    pub max_failed: Option<i32>,

    /// If true, nothing more starts. What runs goes on to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,

    /// How long to keep the batch and its Sandboxes once it has finished, such as `1h`. By default they are kept. Not
    /// honoured on an object that Argo CD or Flux tracks, since they would create it, and run it, again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_after_finished: Option<Duration>,
}

impl SandboxBatchSpec {
    /// `parallelism`, or its default.
    pub fn places(&self) -> usize {
        self.parallelism.map_or(10, |count| count.max(1).unsigned_abs() as usize)
    }

    /// The files of `itemsFrom`, in order.
    pub fn item_files(&self) -> &[ItemsKey] {
        match &self.items_from {
            Some(ItemsFrom { config_map_key_ref: Some(only), .. }) => std::slice::from_ref(only),
            Some(ItemsFrom { config_map_key_refs, .. }) => config_map_key_refs,
            None => &[],
        }
    }
}

impl SandboxSpec {
    /// As an item of a batch has it. A SandboxTemplate may serve the gateway too, but an item neither sleeps nor pauses, and
    /// goes only when its batch says.
    #[must_use]
    pub fn for_item(self) -> Self {
        Self {
            paused: None,
            on_expiry: None,
            idle_timeout: None,
            update_policy: None,
            ttl_after_finished: None,
            ..self
        }
    }
}

/// One item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BatchItem {
    /// Its name in results, which no other item may have. Default: its index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub name: Option<String>,

    /// Variables, as a Sandbox has them. They override the template's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 253), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub env: Vec<EnvVar>,

    /// Files, as a Sandbox has them. They replace those of the template that have the same path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub files: Vec<File>,
}

/// Where the items are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.configMapKeyRef) != has(self.configMapKeyRefs)", "write exactly one of configMapKeyRef and configMapKeyRefs"),
]))]
pub struct ItemsFrom {
    /// The key of a ConfigMap that has the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<ItemsKey>,

    /// Several files, for more than one ConfigMap holds. Their items follow each other. Each CSV file has a header.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 256), extend("x-kubernetes-list-type" = "atomic"))]
    pub config_map_key_refs: Vec<ItemsKey>,
}

/// One key of a ConfigMap in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ItemsKey {
    /// The name of the ConfigMap. The batch waits until it exists.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [object_name_rule()]))]
    pub name: String,

    /// The key, in its `data` or its `binaryData`.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [key_rule()]))]
    pub key: String,
}

pub(crate) fn root_rules() -> Vec<Value> {
    let remedy = "is fixed: to change it, delete the SandboxBatch and apply it again";
    let fixed = ["template", "templateRef", "count", "items", "itemsFrom", "backoffLimit", "maxFailed"];
    let own = [
        (".metadata", "size(self.metadata.name) <= 63", "the name becomes a label: write one of at most 63 characters"),
        (
            ".spec",
            "has(self.spec.template) != has(self.spec.templateRef)",
            "write exactly one of template and templateRef",
        ),
        (
            ".spec",
            "[has(self.spec.count), has(self.spec.items), has(self.spec.itemsFrom)].exists_one(given, given)",
            "write exactly one of count, items and itemsFrom",
        ),
    ];
    let of_template = [
        (
            "has(SPEC.command) && size(SPEC.command) > 0 && !has(SPEC.readinessProbe) \
             && (!has(SPEC.restartPolicy) || SPEC.restartPolicy == 'Never')",
            "an item is a job: write a command, and neither a readinessProbe nor restartPolicy: Always",
        ),
        (
            "!has(SPEC.paused) && !has(SPEC.onExpiry) && !has(SPEC.idleTimeout) && !has(SPEC.updatePolicy) \
             && !has(SPEC.ttlAfterFinished)",
            "the batch decides when an item runs and goes: remove paused, onExpiry, idleTimeout, updatePolicy and \
             ttlAfterFinished",
        ),
    ];
    let own = own.map(|(path, rule, message)| json!({"rule": rule, "fieldPath": path, "message": message}));
    let of_template = of_template.map(|(rule, message)| {
        let rule = rule.replace("SPEC", "self.spec.template.sandbox");
        json!({"rule": rule, "fieldPath": ".spec.template.sandbox", "message": message})
    });
    let of_template = of_template.into_iter().chain(crate::sandbox::combinations("spec.template.sandbox"));
    let if_inline = of_template.map(|mut rule| {
        rule["rule"] = format!("!has(self.spec.template) || ({})", rule["rule"].as_str().unwrap_or_default()).into();
        rule
    });
    own.into_iter().chain(if_inline).chain(fixed.map(|field| fixed_once("true", field, remedy))).collect()
}
