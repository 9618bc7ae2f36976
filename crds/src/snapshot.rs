//! The SandboxSnapshot kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DeletionPolicy, Reference, Summary, immutability::fixed_once};

/// What to copy.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "SandboxSnapshot",
    shortname = "lsnap",
    category = "lizard",
    namespaced,
    selectable = ".status.account",
    status = "SandboxSnapshotStatus",
    doc = "A copy of a Sandbox's disk, taken once, which any number of Sandboxes can start from through their \
           source.snapshotRef. It outlives the Sandbox, and has no deadline: it bills until it is deleted.",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Sandbox", type_ = "string", json_path = ".spec.sandboxRef.name"),
    printcolumn(name = "ID", type_ = "string", json_path = ".status.snapshotID", priority = 1),
    printcolumn(name = "Account", type_ = "string", json_path = ".status.account", priority = 1),
    printcolumn(name = "Region", type_ = "string", json_path = ".status.region", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct SandboxSnapshotSpec {
    /// The Sandbox whose files to copy, its volume's included. It need not exist yet: the snapshot is taken when it is
    /// Ready, and so after its `setup`. Fixed once the snapshot exists.
    pub sandbox_ref: Reference,

    /// What becomes of the snapshot when this object is deleted. `Delete`, the default, destroys it. `Retain` leaves it
    /// at Lizard, where it goes on billing. Sandboxes that were started from it run on either way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
}

pub(crate) fn root_rules() -> Vec<Value> {
    let remedy = "is fixed once the snapshot exists: apply another SandboxSnapshot";
    vec![fixed_once("has(oldSelf.status.snapshotID)", "sandboxRef", remedy)]
}

/// What the operator last saw. It is written only when something changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SandboxSnapshotStatus {
    /// Pending, Building, Available, Failed, Lost or Terminating. Programs should read `conditions` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub phase: Option<String>,

    /// The snapshot's id at Lizard.
    #[serde(rename = "snapshotID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub snapshot_id: Option<String>,

    /// The LizardAccount that it is in. Absent for the operator's own account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub account: Option<String>,

    /// The snapshot's name at Lizard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub name: Option<String>,

    /// The region that it is kept in. Sandboxes that start from it run there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub region: Option<String>,

    /// The template of the Sandbox that it was taken of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub template: Option<String>,

    /// The size of the Sandbox that it was taken of. Sandboxes that start from it have the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub size: Option<String>,

    /// Whether that Sandbox had a volume. If so, Sandboxes that start from the snapshot cannot have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_volume: Option<bool>,

    #[serde(flatten)]
    #[allow(missing_docs, reason = "a doc here would be added to the description of `status`")]
    pub summary: Summary,
}
