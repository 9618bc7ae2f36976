//! The ValidatingAdmissionPolicy with the rules that compare the fields of a Sandbox.
//!
//! As rules of the CRD they would run on every write, of the status too, and the API server copies the spec's schema
//! for each field that one looks up. That is a fifth of all that it allocates for a start.
//! A policy runs only when the spec changes.

use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use serde_json::{Value, json};

use crate::{names::GROUP, sandbox};

/// Of the policy, and of its binding.
pub const NAME: &str = "lizard-sandbox-spec";

/// The policy, as it is installed.
pub fn policy() -> ValidatingAdmissionPolicy {
    let writes = json!({
        "apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["sandboxes"], "operations": ["CREATE", "UPDATE"],
    });
    // The API server reports only the first validation that fails, so there is one, which names every mistake.
    let verdicts: String = sandbox::spec_rules().iter().map(|rule| format!("  {},\n", verdict(rule))).collect();
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [writes]},
        "matchConditions": [{"name": "spec-is-new", "expression": "oldObject == null || object.spec != oldObject.spec"}],
        "variables": [{"name": "mistakes", "expression": format!("[\n{verdicts}].filter(verdict, verdict != '')")}],
        "validations": [{"expression": "size(variables.mistakes) == 0", "messageExpression": "variables.mistakes.join('; ')"}],
    });
    serde_json::from_value(json!({"metadata": {"name": NAME}, "spec": spec})).expect("it has only valid parts")
}

pub(crate) fn binding() -> ValidatingAdmissionPolicyBinding {
    let binding = json!({"metadata": {"name": NAME}, "spec": {"policyName": NAME, "validationActions": ["Deny"]}});
    serde_json::from_value(binding).expect("it has only valid parts")
}

/// A message of the API server, less its words about this policy, which read as if a right were missing.
pub fn without_preamble(message: &str) -> String {
    let preamble = format!("ValidatingAdmissionPolicy '{NAME}' with binding '{NAME}' denied request: ");
    message.replace(&format!("is forbidden: {preamble}"), "is invalid: ").replace(&preamble, "")
}

/// From a rule for the root of a CRD, an expression that gives its message if it is broken, and else an empty string.
fn verdict(rule: &Value) -> String {
    let text = |key: &str| rule[key].as_str().unwrap_or_default();
    let translated = |key| text(key).replace("oldSelf.", "oldObject.").replace("self.", "object.");
    let unless_new = if text("rule").contains("oldSelf.") { "oldObject == null || " } else { "" };
    let message = match rule.get("message") {
        Some(_) => json!(format!("{}: {}", text("fieldPath").trim_start_matches('.'), text("message"))).to_string(),
        None => translated("messageExpression"),
    };
    format!("{unless_new}{} ? '' : {message}", translated("rule"))
}
