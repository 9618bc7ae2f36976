//! The validation rules that keep a field of a spec from being edited.

use serde_json::{Value, json};

/// A root rule under which `spec.<field>` can be neither changed, added nor removed once `started` holds.
pub(crate) fn fixed_once(started: &str, field: &str, remedy: &str) -> Value {
    fixed_unless(started, &[], field, remedy)
}

/// The same, unless one of `exceptions` holds.
///
/// Every write runs every rule, and each field that a rule looks up costs the API server a copy of its parent's schema.
/// So the test that settles nearly every write, that the field is as it was, comes first.
pub(crate) fn fixed_unless(started: &str, exceptions: &[&str], field: &str, remedy: &str) -> Value {
    let exceptions: String = exceptions.iter().map(|exception| format!(" || ({exception})")).collect();
    json!({
        "rule": format!("{} || !({started}){exceptions}", is_unchanged(field, &Value::Null)),
        "fieldPath": format!(".spec.{field}"),
        "message": format!("{field} {remedy}"),
    })
}

/// The exception by which an unset field may be set to the default in force, which `status.<field>` has.
pub(crate) fn names_default(field: &str) -> String {
    let (new, status) = (format!("self.spec.{field}"), format!("oldSelf.status.{field}"));
    format!("!has(oldSelf.spec.{field}) && has({new}) && has({status}) && {new} == {status}")
}

/// One root rule for many fields, each with its own exception or `None`, and with one exception for all of them.
///
/// Its message has `complaint` for each field that was edited, and `remedy` once. `spec` is the schema of the spec.
pub(crate) fn all_fixed_unless(
    spec: &Value,
    started: &str,
    exception: &str,
    fields: &[(&str, Option<String>)],
    [complaint, remedy]: [&str; 2],
) -> Value {
    let allowed = fields.iter().map(|(field, exception)| {
        let test = is_unchanged(field, &spec["properties"][field]);
        (field, exception.as_ref().map_or(test.clone(), |exception| format!("({test} || {exception})")))
    });
    let (tests, complaints): (Vec<_>, String) =
        allowed.map(|(field, test)| (test.clone(), format!("({test} ? '' : 'spec.{field} {complaint}. ') + "))).unzip();
    json!({
        "rule": format!("!({started}) || ({exception}) || {}", tests.join(" && ")),
        "fieldPath": ".spec",
        "messageExpression": format!("{complaints}'{remedy}'"),
    })
}

/// A rule of a CRD ignores the order of a list that is a map or a set. A policy has to be told, from the field's `schema`.
fn is_unchanged(field: &str, schema: &Value) -> String {
    let (new, old) = (format!("self.spec.{field}"), format!("oldSelf.spec.{field}"));
    let is_same = match schema["properties"].as_object() {
        Some(parts) if has_unordered_list(schema) => {
            Vec::from_iter(parts.iter().map(|(name, part)| is_unchanged(&format!("{field}.{name}"), part))).join(" && ")
        }
        None if has_unordered_list(schema) => {
            format!("({new} == {old} || size({new}) == size({old}) && {new}.all(entry, entry in {old}))")
        }
        _ => format!("{new} == {old}"),
    };
    format!("(has({new}) ? has({old}) && {is_same} : !has({old}))")
}

fn has_unordered_list(schema: &Value) -> bool {
    matches!(schema["x-kubernetes-list-type"].as_str(), Some("map" | "set"))
        || schema["properties"].as_object().is_some_and(|parts| parts.values().any(has_unordered_list))
}
