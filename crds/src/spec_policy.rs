//! The ValidatingAdmissionPolicy with the rules that compare the fields of a Sandbox.
//!
//! As rules of the CRD they would run on every write, of the status too, and the API server copies the spec's schema
//! for each field that one looks up. That is a fifth of its time for a start. A policy runs only when the spec changes.

use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use serde_json::{Value, json};

use crate::{definitions::to_yaml, names::GROUP, sandbox};

/// Of the policy, and of its binding.
pub const NAME: &str = "lizard-sandbox-spec";

/// The policy, as it is installed.
pub fn policy() -> ValidatingAdmissionPolicy {
    let writes = json!({
        "apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["sandboxes"], "operations": ["CREATE", "UPDATE"],
    });
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [writes]},
        "matchConditions": [{"name": "spec-is-new", "expression": "oldObject == null || object.spec != oldObject.spec"}],
        "validations": Vec::from_iter(sandbox::spec_rules().iter().map(validation)),
    });
    serde_json::from_value(json!({"metadata": {"name": NAME}, "spec": spec})).expect("it has only valid parts")
}

/// The policy and its binding, as two YAML documents.
pub(crate) fn manifest() -> String {
    let binding = json!({"metadata": {"name": NAME}, "spec": {"policyName": NAME, "validationActions": ["Deny"]}});
    let binding: ValidatingAdmissionPolicyBinding = serde_json::from_value(binding).expect("it has only valid parts");
    to_yaml(&policy()) + &to_yaml(&binding)
}

/// A message of the API server, less its words about this policy, which are no help to whoever broke a rule.
pub fn without_preamble(message: &str) -> String {
    message.replace(&format!("ValidatingAdmissionPolicy '{NAME}' with binding '{NAME}' denied request: "), "")
}

/// A rule for the root of a CRD, in the terms of a policy.
fn validation(rule: &Value) -> Value {
    let translated =
        |key: &str| Some(rule[key].as_str()?.replace("oldSelf.", "oldObject.").replace("self.", "object."));
    let test = translated("rule").expect("a rule has an expression");
    let is_about_edits = test.contains("oldObject.");
    let field = rule["fieldPath"].as_str().expect("a root rule names its field").trim_start_matches('.');
    json!({
        "expression": if is_about_edits { format!("oldObject == null || {test}") } else { test },
        "message": rule["message"].as_str().map(|message| format!("{field}: {message}")),
        "messageExpression": translated("messageExpression"),
    })
}
