//! The CustomResourceDefinitions: what `derive` makes of the types, plus the parts that every kind has alike.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    ExposedPort, LizardAccount, Sandbox, SandboxPolicy, SandboxSession, SandboxSnapshot, SandboxTemplate, Volume,
    account, common::rule, pod_fields, policy, port, session, snapshot, spec_policy, template, volume,
};

/// The definition of every kind, as it is installed. Prefer this to the types' own `crd()`, which lacks the rules
/// that compare an object with its earlier self.
pub fn definitions() -> Vec<CustomResourceDefinition> {
    vec![
        // Its rules of that sort are in `spec_policy`.
        complete(Sandbox::crd(), Vec::new()),
        complete(Volume::crd(), volume::root_rules()),
        complete(LizardAccount::crd(), account::root_rules()),
        complete(ExposedPort::crd(), port::root_rules()),
        complete(SandboxSnapshot::crd(), snapshot::root_rules()),
        complete(SandboxPolicy::crd(), policy::root_rules()),
        complete(SandboxSession::crd(), session::root_rules()),
        complete(SandboxTemplate::crd(), template::root_rules()),
        complete(crate::SandboxBatch::crd(), crate::batch::root_rules()),
    ]
}

/// All that has to be installed with the kinds, as the name of each file in `crds/` and its YAML.
///
/// The policy comes first, so that no Sandbox is taken in without it.
pub fn manifests() -> Vec<(String, String)> {
    let definitions = definitions().into_iter().map(|crd| (format!("{}.yaml", crd.spec.names.plural), to_yaml(&crd)));
    let policy = to_yaml(&spec_policy::policy()) + &to_yaml(&spec_policy::binding());
    [("sandbox-spec-policy.yaml".to_owned(), policy)].into_iter().chain(definitions).collect()
}

/// One object as a YAML document.
pub fn to_yaml(object: &impl Serialize) -> String {
    format!("---\n{}", serde_saphyr::to_string(object).expect("an object is plain data"))
}

fn complete(derived: CustomResourceDefinition, root_rules: Vec<Value>) -> CustomResourceDefinition {
    let sandbox_spec = match derived.spec.names.kind.as_str() {
        "Sandbox" => Some("/properties/spec"),
        "SandboxTemplate" => Some("/properties/spec/properties/sandbox"),
        "SandboxBatch" => Some("/properties/spec/properties/template/properties/sandbox"),
        _ => None,
    };
    let mut definition = json!(derived);
    let version = &mut definition["spec"]["versions"][0];
    let has_conditions = version.pointer("/schema/openAPIV3Schema/properties/status/properties/conditions").is_some();

    // `Ready` is the one condition that is ever False, so these two are filled just when something is amiss.
    let amiss = |field| format!(r#".status.conditions[?(@.status=="False")].{field}"#);
    if has_conditions && let Some(columns) = version["additionalPrinterColumns"].as_array_mut() {
        columns.extend([
            json!({"name": "Reason", "type": "string", "jsonPath": amiss("reason")}),
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
            json!({"name": "Message", "type": "string", "jsonPath": amiss("message"), "priority": 1}),
        ]);
    }

    let root = &mut version["schema"]["openAPIV3Schema"];
    if let Some(spec) = sandbox_spec.and_then(|pointer| root.pointer_mut(pointer)) {
        pod_fields::refuse(spec);
    }
    // The API server prices a rule by the longest list that it could be in, and refuses a definition that has the rules
    // of `env` and `files` for each of a batch's thousand items. The operator checks the items before it starts any.
    if let Some(items) = root.pointer_mut("/properties/spec/properties/items") {
        strip_rules(items);
    }
    // A rule can point only at a field that the schema has.
    if root_rules.iter().any(|rule| rule["fieldPath"] == ".metadata") {
        root["properties"]["metadata"] = json!({"type": "object"});
    }
    for rule in root_rules {
        match moved_to_spec(&rule) {
            Some(rule) => add_rule(&mut root["properties"]["spec"], rule),
            None => add_rule(root, rule),
        }
    }
    tidy(root);
    if has_conditions {
        let status = &mut root["properties"]["status"];
        // Without a status, kstatus would call an object healthy before the operator had seen it.
        status["default"] = json!({"observedGeneration": -1});
        // It has one writer, who replaces it whole. Otherwise `managedFields` would name each field, and be larger than it.
        status["x-kubernetes-map-type"] = json!("atomic");
        // Those that come with the types of a spec would only check the operator, at a cost to every write.
        strip_rules(status);
    }
    if root["properties"]["spec"].get("required").is_none() {
        root["properties"]["spec"]["default"] = json!({});
        root["required"] = Value::Null;
    }
    serde_json::from_value(definition).expect("only valid parts were added")
}

/// The same rule as one of `spec`, if it is about a field of `spec` and reads nothing else.
///
/// Every write runs every rule, a write of the status too. At the root, each `self.spec` has the API server copy the
/// spec's schema. The rules of `spec` share one copy. A rule about the whole spec stays, since the spec's default would
/// have to pass it.
fn moved_to_spec(rule: &Value) -> Option<Value> {
    let (text, field) = (rule["rule"].as_str()?, rule["fieldPath"].as_str()?.strip_prefix(".spec.")?);
    let reads_only_spec = |object| text.matches(object).count() == text.matches(&format!("{object}spec")).count();
    if !reads_only_spec("self.") || !reads_only_spec("oldSelf.") {
        return None;
    }
    let mut moved = rule.clone();
    moved["rule"] = text.replace("self.spec", "self").replace("oldSelf.spec", "oldSelf").into();
    moved["fieldPath"] = format!(".{field}").into();
    Some(moved)
}

fn add_rule(schema: &mut Value, rule: Value) {
    match &mut schema["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(rule),
        none => *none = json!([rule]),
    }
}

fn strip_rules(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.remove("x-kubernetes-validations");
    fields.values_mut().for_each(strip_rules);
}

fn tidy(schema: &mut Value) {
    // The API server's own words for this begin with `Invalid value: ""`, and have no remedy.
    if schema.get("minLength") == Some(&json!(1)) {
        schema.as_object_mut().and_then(|fields| fields.remove("minLength"));
        add_rule(schema, rule("self != ''", "it is empty: write a value"));
    }
    let Some(fields) = schema.as_object_mut() else { return };
    // The server would store an explicit null in a nullable field. In any other it drops it, which is what a template
    // that renders `lifetime:` with no value means.
    fields.remove("nullable");
    if let Some(Value::Array(values)) = fields.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    // `kubectl explain` wraps text itself, and would keep the line breaks of the source as well.
    if let Some(Value::String(text)) = fields.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    // With the default reason, the message follows `Invalid value:` and the name of a type, or nothing, in quotes.
    if let Some(Value::Array(rules)) = fields.get_mut("x-kubernetes-validations") {
        for rule in rules {
            rule["reason"] = json!("FieldValueForbidden");
        }
    }
    fields.values_mut().for_each(tidy);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every schema under `spec` and `status`, with its path.
    fn schemas() -> Vec<(String, Value)> {
        fn walk(path: String, schema: &Value, all: &mut Vec<(String, Value)>) {
            let properties = schema["properties"].as_object().into_iter().flatten();
            for (name, property) in properties.filter(|(name, _)| *name != "metadata") {
                walk(format!("{path}.{name}"), property, all);
            }
            for inner in ["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)) {
                walk(format!("{path}[]"), inner, all);
            }
            all.push((path, schema.clone()));
        }
        let mut all = Vec::new();
        for definition in definitions() {
            let root = &json!(definition)["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            walk(definition.spec.names.kind, root, &mut all);
        }
        all
    }

    #[test]
    fn everything_has_a_bound_and_every_list_a_merge_type() {
        for (path, schema) in schemas() {
            let needed: &[&str] = match schema["type"].as_str().unwrap_or("string") {
                "string" if schema.get("enum").is_none() => &["maxLength"],
                "integer" => &["minimum", "maximum"],
                "array" => &["maxItems", "x-kubernetes-list-type"],
                "object" if schema.get("properties").is_none() => &["maxProperties"],
                _ => &[],
            };
            for key in needed {
                assert!(schema.get(key).is_some(), "{path} has no {key}");
            }
        }
    }

    #[test]
    fn no_rule_of_a_sandbox_looks_fields_up_in_its_spec_or_checks_its_status() {
        for (path, schema) in schemas() {
            let is_costly = path == "Sandbox" || path == "Sandbox.spec" || path.starts_with("Sandbox.status");
            assert!(!is_costly || schema.get("x-kubernetes-validations").is_none(), "{path} has a rule");
        }
    }

    #[test]
    fn every_field_is_explained_and_none_inside_a_list_has_a_default() {
        for (path, schema) in schemas() {
            assert!(path.ends_with("[]") || schema["description"].is_string(), "{path} has no description");
            assert!(!path.contains("[]") || schema.get("default").is_none(), "{path} has a default");
        }
    }
}
