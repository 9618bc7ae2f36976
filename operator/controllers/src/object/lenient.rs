//! An object as the operator holds it: readable whatever is stored in it, and without the bulk that no planner needs.
//!
//! With the derived types, one object that does not parse would fail every list, and so stop all the others.

use std::borrow::Cow;

use k8s_openapi::NamespaceResourceScope;
use kube::{Resource, api::ObjectMeta};
use lizard_crds::{
    Reason,
    names::{FINALIZER, INTENT_ANNOTATION, condition},
};
use lizard_runtime::FinalizerAndIntent;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{Cause, Kind, Status, Switch, metadata::Metadata};

#[derive(Clone, Debug)]
pub struct Object<K: Kind> {
    pub meta: ObjectMeta,
    /// The intent annotation. It is mostly the only one, and a map for it alone would be a tenth of the object.
    pub intent: Option<String>,
    /// The size of its annotations other than the intent, those that are not kept included.
    pub annotation_bytes: usize,
    /// The spec, or why it cannot be read.
    pub spec: Result<K::Spec, Cause>,
    /// The status, less any field that cannot be read.
    pub status: K::Status,
}

impl<K: Kind> Object<K> {
    pub fn name(&self) -> &str {
        self.meta.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.meta.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.meta.uid.as_deref().unwrap_or_default()
    }

    pub fn resource_version(&self) -> &str {
        self.meta.resource_version.as_deref().unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.meta.generation.unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn finalizers(&self) -> &[String] {
        self.meta.finalizers.as_deref().unwrap_or_default()
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
    }

    pub fn is_deleting(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    /// Whether it is on its way out and will do no more cleanup.
    pub fn is_released(&self) -> bool {
        self.is_deleting() && !self.has_finalizer()
    }

    /// Whether the status has yet to describe the spec as it is now.
    pub fn is_edited(&self) -> bool {
        !self.status.summary().describes(self.generation())
    }

    /// Whether Argo CD or Flux would create it again.
    pub fn is_tracked_by_gitops(&self) -> bool {
        const MARKERS: [&str; 4] = [
            "argocd.argoproj.io/tracking-id",
            "argocd.argoproj.io/instance",
            "kustomize.toolkit.fluxcd.io/name",
            "helm.toolkit.fluxcd.io/name",
        ];
        // Argo CD 2 tracks by app.kubernetes.io/instance, which every Helm chart sets too. Its name as a manager is sure,
        // and no other managers are kept.
        let has_manager = self.meta.managed_fields.as_ref().is_some_and(|managers| !managers.is_empty());
        let mut keys = self.meta.labels.iter().chain(&self.meta.annotations).flat_map(|map| map.keys());
        has_manager || keys.any(|key| MARKERS.contains(&key.as_str()))
    }

    pub fn switch(&self, annotation: &str) -> Switch {
        Switch::read(annotation, self.annotation(annotation))
    }

    pub fn finalizer_and_intent(&self) -> FinalizerAndIntent {
        FinalizerAndIntent { intent: self.intent.clone(), finalizer: self.has_finalizer() }
    }

    /// The cause that the status gives for a condition that holds.
    pub fn cause(&self, condition_type: &str) -> Option<Cause> {
        let condition = self.status.summary().holding(condition_type)?;
        let last_error = self.status.summary().last_error.clone();
        let refused_defaults = self.status.summary().refused_defaults.as_deref().map(Box::from);
        Some(Cause { last_error, refused_defaults, ..Cause::new(condition.known_reason()?, &condition.message) })
    }

    /// What Lizard has refused to do for the spec as it is now. The status is the memory of it, so that it outlives
    /// the process and ends with the next edit.
    pub fn refusal(&self) -> Option<Cause> {
        self.cause(condition::STALLED).filter(|cause| {
            use Reason::*;
            matches!(
                cause.reason,
                Refused | NetworkNotEnforced | EnvironmentNotConfirmed | PauseFailed | ResumeFailed | BootRefused
            ) && !self.is_edited()
        })
    }
}

impl<'de, K: Kind> Deserialize<'de> for Object<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Stored {
            metadata: Metadata,
            spec: Option<Value>,
            #[serde(default)]
            status: Value,
        }

        let Stored { metadata, spec, status } = Stored::deserialize(deserializer)?;
        let spec = serde_path_to_error::deserialize(spec.unwrap_or_else(|| Map::new().into())).map_err(|error| {
            let message = format!("spec.{} cannot be read: {}. Correct that field", error.path(), error.inner());
            Cause::new(Reason::InvalidSpec, message)
        });
        let annotation_bytes = metadata.annotation_bytes();
        let mut meta = ObjectMeta::from(metadata);
        let intent = meta.annotations.as_mut().and_then(|all| all.remove(INTENT_ANNOTATION));
        meta.annotations.take_if(|all| all.is_empty());
        Ok(Self { meta, intent, annotation_bytes, spec, status: salvage(status) })
    }
}

/// Every field of a status that parses. Losing the binding over one bad field would orphan a sandbox.
fn salvage<S: Status>(status: Value) -> S {
    S::deserialize(&status).unwrap_or_else(|_| {
        let Value::Object(mut fields) = status else { return S::default() };
        fields.retain(|key, value| S::deserialize(serde_json::json!({key: value})).is_ok());
        S::deserialize(Value::Object(fields)).unwrap_or_default()
    })
}

impl<K: Kind> Resource for Object<K> {
    type DynamicType = ();
    /// A LizardAccount has no namespace, and is only ever reached through `Api::all`.
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

#[cfg(test)]
mod tests {
    use lizard_crds::Sandbox;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_field_is_named_and_the_binding_survives() {
        let object: Object<Sandbox> = serde_json::from_value(json!({
            "metadata": {"name": "a"},
            "spec": {"env": [{"name": 7}]},
            "status": {"sandboxID": "swift-lion", "startTime": "yesterday", "observedGeneration": 3},
        }))
        .unwrap();

        assert!(object.spec.unwrap_err().message.starts_with("spec.env[0].name cannot be read"));
        assert_eq!(object.status.sandbox_id.as_deref(), Some("swift-lion"));
        assert_eq!((object.status.start_time, object.status.summary.observed_generation), (None, 3));
    }
}
