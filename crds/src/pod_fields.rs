//! Fields of a Pod that people bring along to a Sandbox, and that it cannot honour.
//!
//! A field that the schema lacks is dropped in silence for any client that does not ask for strict validation, and
//! refused with no remedy for the others. So each is declared, with a rule that always fails. A rule runs only if its
//! field is present, so these cost other writes nothing.

use serde_json::{Value, json};

use crate::common::rule;

const PROBE: &str = "/properties/readinessProbe";
const VALUE_FROM: [&str; 2] =
    ["/properties/env/items/properties/valueFrom", "/properties/files/items/properties/valueFrom"];

/// Adds them to the schema of a Sandbox's spec.
pub(crate) fn refuse(spec: &mut Value) {
    let object = json!({"type": "object", "maxProperties": 16, "x-kubernetes-preserve-unknown-fields": true});
    let number = json!({"type": "integer", "minimum": 0, "maximum": i32::MAX});
    let list = json!({
        "type": "array",
        "maxItems": 256,
        "x-kubernetes-list-type": "atomic",
        "items": {"type": "string", "maxLength": 32768},
    });
    let mut declare = |parent: &str, names: &[&str], shape: &Value, message: &str| {
        let parent = spec.pointer_mut(parent).expect("a Sandbox has this field");
        for name in names {
            let mut field = shape.clone();
            field["description"] = format!("Always refused, since {message}.").into();
            field["x-kubernetes-validations"] = json!([rule("false", message)]);
            parent["properties"][name] = field;
        }
    };

    declare("", &["args"], &list, "a Sandbox has no args: write them in command, after the program");
    let flat = "a Sandbox's probe has only port and path: write";
    declare(PROBE, &["httpGet"], &object, &format!("{flat} readinessProbe: {{port: 3000, path: /healthz}}"));
    declare(PROBE, &["tcpSocket", "grpc"], &object, &format!("{flat} readinessProbe: {{port: 3000}}"));
    declare(PROBE, &["exec"], &object, "a Sandbox's probe runs no command: wait for it in the last entry of setup");
    let timing = ["initialDelaySeconds", "periodSeconds", "timeoutSeconds", "successThreshold", "failureThreshold"];
    declare(PROBE, &timing, &number, "the timing of a Sandbox's probe is fixed: remove this field");
    for parent in VALUE_FROM {
        let sources = ["fieldRef", "resourceFieldRef", "fileKeyRef"];
        declare(parent, &sources, &object, "a Sandbox has no Pod to read from: write the value itself");
    }

    // A rule asks for `port` instead. While a required field is missing, the API server runs no rule at all.
    spec["properties"]["readinessProbe"]["required"] = Value::Null;
}
