//! The metadata that is kept of an object. The rest is most of its bytes, and is skipped without being built.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta, OwnerReference, Time};
use lizard_crds::names::INTENT_ANNOTATION;
use serde::Deserialize;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The only field managers that are kept: they show that Argo CD or Flux applied the object.
const GITOPS_MANAGERS: [&str; 4] =
    ["argocd-controller", "argocd-application-controller", "kustomize-controller", "helm-controller"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    /// Slices, since a vector that is read from JSON has room for four.
    finalizers: Option<Box<[String]>>,
    owner_references: Option<Box<[OwnerReference]>>,
    managed_fields: Option<Vec<Manager>>,
}

#[derive(Deserialize)]
struct Manager {
    manager: Option<String>,
}

impl Metadata {
    /// As the API server counts them against its limit.
    pub fn annotation_bytes(&self) -> usize {
        self.annotations
            .iter()
            .flatten()
            .filter(|(key, _)| *key != INTENT_ANNOTATION)
            .map(|(key, value)| key.len() + value.len())
            .sum()
    }
}

impl From<Metadata> for ObjectMeta {
    fn from(mut kept: Metadata) -> Self {
        if let Some(annotations) = &mut kept.annotations {
            annotations.remove(LAST_APPLIED);
        }
        let managers = kept.managed_fields.into_iter().flatten().filter_map(|entry| entry.manager);
        let managers = managers.filter(|name| GITOPS_MANAGERS.contains(&name.as_str()));
        let entry = |name| ManagedFieldsEntry { manager: Some(name), ..Default::default() };
        Self {
            name: kept.name,
            namespace: kept.namespace,
            uid: kept.uid,
            resource_version: kept.resource_version,
            generation: kept.generation,
            creation_timestamp: kept.creation_timestamp,
            deletion_timestamp: kept.deletion_timestamp,
            labels: kept.labels,
            annotations: kept.annotations,
            finalizers: kept.finalizers.map(Vec::from),
            owner_references: kept.owner_references.map(Vec::from),
            managed_fields: Some(managers.map(entry).collect()),
            ..Default::default()
        }
    }
}
