//! The Volume kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    AccountReference, Summary, account,
    common::rule,
    immutability::{fixed_once, fixed_unless, names_default},
};

/// What to keep. Every field is optional.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "Volume",
    shortname = "lvol",
    category = "lizard",
    namespaced,
    selectable = ".status.account",
    status = "VolumeStatus",
    doc = "A disk at Lizard that outlives sandboxes. One Sandbox at a time mounts it at /workspace, through its \
           volumeRef. It has no deadline: it bills until it is deleted.",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Size-GB", type_ = "integer", json_path = ".status.sizeGB"),
    printcolumn(name = "Attached-To", type_ = "string", json_path = ".status.attachedTo"),
    printcolumn(name = "ID", type_ = "string", json_path = ".status.volumeID", priority = 1),
    printcolumn(name = "Account", type_ = "string", json_path = ".status.account", priority = 1),
    printcolumn(name = "Region", type_ = "string", json_path = ".status.region", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct VolumeSpec {
    /// Its capacity in gigabytes. It can grow, also while attached, but never shrink. Lizard usually allows up to 50.
    /// Write a bare number, such as 10. Default: 5, which leaves the volume of an `existingName` at the size that it has.
    #[serde(rename = "sizeGB", default = "default_size")]
    #[schemars(range(min = 1, max = 10_000))]
    pub size_gb: i32,

    /// Where it is kept, such as `us-east-1`. A sandbox that mounts it runs there too. Fixed once the volume exists.
    /// Default: a SandboxPolicy's, or else Lizard's choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub region: Option<String>,

    /// What becomes of the data when this object is deleted. `Delete` destroys it. `Retain` leaves it
    /// at Lizard, where it goes on billing, and a later Volume of the same namespace and name finds it again. Default:
    /// `Delete`, or `Retain` with `existingName`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,

    /// The name at Lizard of a volume that was made elsewhere, to bind in place of making one. One Volume in the cluster
    /// has it at a time. It never changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [rule(
        "!self.startsWith('k8s-')",
        "a volume whose name starts with k8s- belongs to the Volume that made it: apply one with that namespace and name, and no existingName",
    )]))]
    pub existing_name: Option<String>,

    /// The LizardAccount that pays for it, which has to select this namespace. It never changes. Default: a
    /// SandboxPolicy's, or else the operator's own account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account_ref: Option<AccountReference>,
}

impl VolumeSpec {
    /// Whether the data stays at Lizard when the object is deleted.
    pub fn is_retained(&self) -> bool {
        self.deletion_policy.map_or(self.existing_name.is_some(), |policy| policy == DeletionPolicy::Retain)
    }

    /// Whether a volume of `size_gb` is to be grown. The default cannot be told from a 5 that was written, and a volume
    /// never shrinks again, so someone else's is not grown to it.
    pub fn outgrows(&self, size_gb: i32) -> bool {
        size_gb < self.size_gb && (self.existing_name.is_none() || self.size_gb != default_size())
    }
}

fn default_size() -> i32 {
    5
}

impl Default for VolumeSpec {
    fn default() -> Self {
        Self { size_gb: default_size(), region: None, deletion_policy: None, existing_name: None, account_ref: None }
    }
}

pub(crate) fn root_rules() -> Vec<Value> {
    // A size that Lizard refused has to be correctable, so once the operator has reported, the floor is the real size.
    let never_shrinks = json!({
        "rule": "self.spec.sizeGB >= oldSelf.spec.sizeGB || (oldSelf.status.observedGeneration >= 0 \
                 && (!has(oldSelf.status.sizeGB) || self.spec.sizeGB >= oldSelf.status.sizeGB))",
        "fieldPath": ".spec.sizeGB",
        "message": "a volume can only grow: write at least its present size",
    });
    let remedy = "is fixed once the volume exists: to move the data, copy it to a new Volume";
    vec![
        never_shrinks,
        fixed_unless("has(oldSelf.status.volumeID)", &[&names_default("region")], "region", remedy),
        fixed_once("true", "existingName", "never changes: apply another Volume"),
        account::reference_rule(),
    ]
}

/// What becomes of the data when its object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum DeletionPolicy {
    Delete,
    Retain,
}

/// What the operator last saw. It is written only when something changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeStatus {
    /// Pending, Available, Attached, Lost or Terminating. Programs should read `conditions` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub phase: Option<String>,

    /// The volume's id at Lizard.
    #[serde(rename = "volumeID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub volume_id: Option<String>,

    /// The LizardAccount that it is in. Absent for the operator's own account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub account: Option<String>,

    /// The volume's name at Lizard: `existingName`, or else one that follows from the cluster id and this object's
    /// namespace and name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub name: Option<String>,

    /// Its capacity at Lizard, in gigabytes.
    #[serde(rename = "sizeGB", default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 2_147_483_647))]
    pub size_gb: Option<i32>,

    /// The region that it is kept in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub region: Option<String>,

    /// The name of the Sandbox that has it, or the Lizard id of a sandbox that has no object here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub attached_to: Option<String>,

    /// True if an agent made this object, and it found the retained data of an earlier Volume. The agent cannot delete
    /// it, and the data stays whatever `deletionPolicy` says, until the annotation `sandbox.lizard.build/created-by`
    /// is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<bool>,

    #[serde(flatten)]
    #[allow(missing_docs, reason = "a doc here would be added to the description of `status`")]
    pub summary: Summary,
}
