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
        "rule": format!("{} || !({started}){exceptions}", is_unchanged(field)),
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
/// A policy reports only the first rule that is broken. This one's message has `complaint` for each field that was edited.
pub(crate) fn all_fixed_unless(
    started: &str,
    exception: &str,
    fields: &[(&str, Option<String>)],
    [complaint, remedy]: [&str; 2],
) -> Value {
    let allowed = fields.iter().map(|(field, exception)| match exception {
        Some(exception) => (field, format!("({} || {exception})", is_unchanged(field))),
        None => (field, is_unchanged(field)),
    });
    let (tests, complaints): (Vec<_>, String) =
        allowed.map(|(field, test)| (test.clone(), format!("({test} ? '' : 'spec.{field} {complaint}. ') + "))).unzip();
    json!({
        "rule": format!("!({started}) || ({exception}) || {}", tests.join(" && ")),
        "fieldPath": ".spec",
        "messageExpression": format!("{complaints}'{remedy}'"),
    })
}

fn is_unchanged(field: &str) -> String {
    let (new, old) = (format!("self.spec.{field}"), format!("oldSelf.spec.{field}"));
    format!("(has({new}) ? has({old}) && {new} == {old} : !has({old}))")
}
