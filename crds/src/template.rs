//! The SandboxTemplate kind.

use std::collections::BTreeMap;

use kube::{CustomResource, api::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    SandboxSpec,
    common::rule,
    names::{GROUP, KEEP_ANNOTATION},
};

/// The Sandbox to copy. Whoever makes one from it copies it, so a later edit changes nothing that exists.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "SandboxTemplate",
    shortname = "ltpl",
    namespaced,
    doc = "A Sandbox to copy, which starts nothing by itself. Callers of the gateway name it as their template, and \
           kubectl lizard takes it with --from. With source.snapshotRef in it, it serves as a custom image.",
    printcolumn(name = "Template", type_ = "string", json_path = ".spec.sandbox.template"),
    printcolumn(name = "Snapshot", type_ = "string", json_path = ".spec.sandbox.source.snapshotRef.name"),
    printcolumn(name = "Size", type_ = "string", json_path = ".spec.sandbox.size"),
    printcolumn(name = "Idle-Timeout", type_ = "string", json_path = ".spec.sandbox.idleTimeout"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct SandboxTemplateSpec {
    /// What each copy gets in its own metadata.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,

    /// The spec of each copy.
    pub sandbox: SandboxSpec,
}

/// The labels and annotations of a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateMetadata {
    /// The labels of each copy.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = 64,
        "additionalProperties" = {"type": "string", "maxLength": 63},
        "x-kubernetes-validations" = [
            rule(
                "self.all(key, !format.qualifiedName().validate(key).hasValue() && !format.labelValue().validate(self[key]).hasValue())",
                "write labels as any object has them: letters, digits, '-', '_' and '.', with a letter or digit at each end",
            ),
        ],
    ))]
    pub labels: BTreeMap<String, String>,

    /// The annotations of each copy. Of those under `sandbox.lizard.build/`, only `keep` may be among them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = 64,
        "additionalProperties" = {"type": "string", "maxLength": 32768},
        "x-kubernetes-validations" = [
            rule(
                &format!("self.all(key, !key.startsWith('{GROUP}/') || key == '{KEEP_ANNOTATION}')"),
                "annotations under sandbox.lizard.build/ are about one object, and only keep can be copied: remove the others",
            ),
        ],
    ))]
    pub annotations: BTreeMap<String, String>,
}

impl SandboxTemplateSpec {
    /// Gives the metadata of a copy the template's labels and annotations. Those that it has already stay.
    pub fn copy_metadata_to(&self, copy: &mut ObjectMeta) {
        let TemplateMetadata { labels, annotations } = self.metadata.clone().unwrap_or_default();
        for (all, inherited) in [(&mut copy.labels, labels), (&mut copy.annotations, annotations)] {
            for (key, value) in inherited {
                all.get_or_insert_default().entry(key).or_insert(value);
            }
        }
    }
}

pub(crate) fn root_rules() -> Vec<Value> {
    crate::sandbox::combinations("spec.sandbox").into()
}
