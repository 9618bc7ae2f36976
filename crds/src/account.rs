//! The LizardAccount kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Summary,
    common::{key_rule, rule},
    immutability::fixed_once,
    names::OWN_ACCOUNT,
};

/// A key, a project, and the namespaces that may use them.
// It is not in the category `lizard`: `kubectl get lizard` would fail for tenants, and `kubectl delete lizard --all` in
// one namespace would delete every team's account.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "LizardAccount",
    status = "LizardAccountStatus",
    doc = "A Lizard key and project that Sandboxes and Volumes name in their accountRef. It cannot be deleted while any \
           of them uses it.",
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "State", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Project", type_ = "string", json_path = ".spec.projectID"),
    printcolumn(name = "Secret", type_ = "string", json_path = ".spec.secretRef.name", priority = 1),
    printcolumn(name = "URL", type_ = "string", json_path = ".spec.apiURL", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct LizardAccountSpec {
    /// The Secret that holds the API key, in the operator's namespace. A new key takes effect without a restart.
    pub secret_ref: KeyReference,

    /// The id of the Lizard project that holds its sandboxes, volumes and snapshots. It never changes.
    #[serde(rename = "projectID")]
    #[schemars(length(max = 255), extend("x-kubernetes-validations" = [
        rule("self.matches('^[!-~]+$') && !self.startsWith('liz_')", "write the id of a project, and put the key in the Secret"),
    ]))]
    pub project_id: String,

    /// Where the API is. It never changes. Default: the hosted service, whatever URL the operator's own account has.
    #[serde(rename = "apiURL", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [
        rule(
            "isURL(self) && self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')",
            "write an http or https URL with no user, query or fragment",
        ),
    ]))]
    pub api_url: Option<String>,

    /// The namespaces that may use it, by their labels. Without a selector none may, and `{}` selects all. A namespace
    /// that is no longer selected starts and grows nothing, but what it has is still renewed, paused and deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // Atomic, as label selectors are. A server-side apply could otherwise not turn `{}` into one with labels.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub namespace_selector: Option<NamespaceSelector>,
}

impl LizardAccountSpec {
    /// Whether a namespace with these labels may use it.
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.namespace_selector.as_ref().is_some_and(|selector| {
            selector.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
                && selector.match_expressions.iter().all(|requirement| requirement.holds_for(labels))
        })
    }
}

/// One key of a Secret in the operator's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeyReference {
    /// The name of the Secret.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [
        rule("self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')", "write the name of a Secret in the operator's namespace"),
    ]))]
    pub name: String,

    /// The key of the Secret that holds the API key. Default: `api-key`.
    #[serde(default = "default_key")]
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [key_rule()]))]
    pub key: String,
}

fn default_key() -> String {
    "api-key".to_owned()
}

/// A label selector, as everywhere in Kubernetes, with a bound on every field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceSelector {
    /// Labels that the namespace must have. Every namespace has its name in `kubernetes.io/metadata.name`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    pub match_labels: BTreeMap<String, String>,

    /// Requirements that must all hold too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "atomic"))]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A requirement on one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "write values for In and NotIn, and none for Exists and DoesNotExist",
)]))]
pub struct LabelRequirement {
    /// The label.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,

    /// In, NotIn, Exists or DoesNotExist.
    pub operator: LabelOperator,

    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), inner(length(max = 63)), extend("x-kubernetes-list-type" = "atomic"))]
    pub values: Vec<String>,
}

impl LabelRequirement {
    fn holds_for(&self, labels: &BTreeMap<String, String>) -> bool {
        let value = labels.get(&self.key);
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            LabelOperator::In => is_listed,
            LabelOperator::NotIn => !is_listed,
            LabelOperator::Exists => value.is_some(),
            LabelOperator::DoesNotExist => value.is_none(),
        }
    }
}

/// How a label is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// A LizardAccount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountReference {
    /// The name of the LizardAccount, or `default` for the operator's own account.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [
        rule("self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')", "write the name of a LizardAccount"),
    ]))]
    pub name: String,
}

pub(crate) fn root_rules() -> Vec<Value> {
    let remedy = "never changes, since what the account holds would be left behind: apply another LizardAccount";
    let name = json!({
        "rule": format!("self.metadata.name != '{OWN_ACCOUNT}'"),
        "fieldPath": ".metadata",
        "message": format!("the name {OWN_ACCOUNT} stands for the operator's own account: choose another"),
    });
    vec![name, fixed_once("true", "projectID", remedy), fixed_once("true", "apiURL", remedy)]
}

/// The rule for a kind that has an `accountRef`.
pub(crate) fn reference_rule() -> Value {
    fixed_once("true", "accountRef", "never changes: delete this object and apply it anew")
}

/// Whether the key and the project work. It is written only when that changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LizardAccountStatus {
    /// Pending, Available or Terminating. Programs should read `conditions` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub phase: Option<String>,

    #[serde(flatten)]
    #[allow(missing_docs, reason = "a doc here would be added to the description of `status`")]
    pub summary: Summary,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_selector_selects_nothing_and_an_empty_one_everything() {
        let labels = BTreeMap::from([("team".to_owned(), "a".to_owned())]);
        let needs = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        for (selector, selects) in [
            (Value::Null, false),
            (json!({}), true),
            (json!({"matchLabels": {"team": "a"}}), true),
            (json!({"matchLabels": {"team": "a", "tier": "gold"}}), false),
            (needs("team", "In", &["a", "b"]), true),
            (needs("tier", "In", &["a"]), false),
            (needs("team", "NotIn", &["a"]), false),
            (needs("tier", "NotIn", &["a"]), true),
            (needs("team", "Exists", &[]), true),
            (needs("team", "DoesNotExist", &[]), false),
        ] {
            let spec = json!({"secretRef": {"name": "s"}, "projectID": "p", "namespaceSelector": selector});
            let spec: LizardAccountSpec = serde_json::from_value(spec).unwrap();
            assert_eq!(spec.selects(&labels), selects, "{selector}");
        }
    }
}
