//! Objects as the API server sends them. They stay JSON, so that tests spell fields as users do.

use std::fmt;
use std::ops::Deref;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::api::{ApiResource, GroupVersionKind};
use lizard_crds::names::{GROUP, VERSION};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

pub const SANDBOX: Kind = Kind { group: GROUP, version: VERSION, name: "Sandbox", plural: "sandboxes" };
pub const VOLUME: Kind = Kind { group: GROUP, version: VERSION, name: "Volume", plural: "volumes" };
pub const EXPOSED_PORT: Kind = Kind { group: GROUP, version: VERSION, name: "ExposedPort", plural: "exposedports" };
pub const SNAPSHOT: Kind = Kind { group: GROUP, version: VERSION, name: "SandboxSnapshot", plural: "sandboxsnapshots" };
pub const TEMPLATE: Kind = Kind { group: GROUP, version: VERSION, name: "SandboxTemplate", plural: "sandboxtemplates" };
pub const BATCH: Kind = Kind { group: GROUP, version: VERSION, name: "SandboxBatch", plural: "sandboxbatches" };
pub const POLICY: Kind = Kind { group: GROUP, version: VERSION, name: "SandboxPolicy", plural: "sandboxpolicies" };
pub const SESSION: Kind = Kind { group: GROUP, version: VERSION, name: "SandboxSession", plural: "sandboxsessions" };
pub const ACCOUNT: Kind = Kind { group: GROUP, version: VERSION, name: "LizardAccount", plural: "lizardaccounts" };
pub const SECRET: Kind = Kind { group: "", version: "v1", name: "Secret", plural: "secrets" };
pub const CONFIG_MAP: Kind = Kind { group: "", version: "v1", name: "ConfigMap", plural: "configmaps" };
pub const LEASE: Kind = Kind { group: "coordination.k8s.io", version: "v1", name: "Lease", plural: "leases" };
pub(crate) const EVENT: Kind = Kind { group: "events.k8s.io", version: "v1", name: "Event", plural: "events" };

impl Kind {
    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(self.group, self.version, self.name), self.plural)
    }

    /// Whether the operator reports on it.
    pub fn is_ours(self) -> bool {
        self.group == GROUP && ![SESSION, TEMPLATE].contains(&self)
    }
}

/// Index it as JSON: `sandbox["status"]["phase"]`.
#[derive(Clone, PartialEq)]
pub struct Object(pub Value);

impl Object {
    /// The string at a JSON pointer such as `/status/sandboxID`, or an empty one.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The time at a JSON pointer.
    pub fn time(&self, pointer: &str) -> Result<Timestamp> {
        self.text(pointer).parse().with_context(|| format!("{pointer} is not a time in {self:?}"))
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn phase(&self) -> &str {
        self.text("/status/phase")
    }

    /// The id at Lizard of a Sandbox, a Volume or a SandboxSnapshot.
    pub fn id(&self) -> &str {
        let ids = ["/status/sandboxID", "/status/volumeID", "/status/snapshotID"].map(|pointer| self.text(pointer));
        ids.into_iter().find(|id| !id.is_empty()).unwrap_or_default()
    }

    pub fn has_finalizer(&self) -> bool {
        self["metadata"]["finalizers"].as_array().is_some_and(|all| all.contains(&lizard_crds::names::FINALIZER.into()))
    }

    /// Whether `status` describes the present `spec`.
    pub fn is_observed(&self) -> bool {
        self["status"]["observedGeneration"] == self["metadata"]["generation"]
    }

    pub fn conditions(&self) -> &[Value] {
        self["status"]["conditions"].as_array().map(Vec::as_slice).unwrap_or_default()
    }

    /// The reason of the condition that sums the object up.
    pub fn reason(&self) -> &str {
        self.summary("reason")
    }

    /// The message of the condition that sums the object up.
    pub fn message(&self) -> &str {
        self.summary("message")
    }

    fn summary(&self, field: &str) -> &str {
        let conditions = self.conditions();
        let summary = conditions.iter().find(|condition| condition["type"] == "Ready").or(conditions.first());
        summary.and_then(|condition| condition[field].as_str()).unwrap_or_default()
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut brief = self.0.clone();
        if let Some(metadata) = brief.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        write!(f, "{brief:#}")
    }
}
