//! A sandbox's environment variables, written as for a container.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::{key_rule, object_name_rule, rule};

/// One environment variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!has(self.valueFrom) || !has(self.value) || self.value == ''", "write either value or valueFrom, not both"),
]))]
pub struct EnvVar {
    /// The variable's name.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [
        rule("self.matches('^[!-<>-~]+$')", "write a name of printable ASCII characters, without spaces or '='"),
    ]))]
    pub name: String,

    /// Its value, passed exactly as written: neither `$(NAME)` nor `$NAME` is expanded. Empty by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32768))]
    pub value: Option<String>,

    /// Where to read its value when the sandbox starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<EnvValueFrom>,
}

/// A key of a Secret or of a ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule(
        // The last three have rules of their own, and one mistake is to give one message.
        "has(self.secretKeyRef) != has(self.configMapKeyRef) \
         || has(self.fieldRef) || has(self.resourceFieldRef) || has(self.fileKeyRef)",
        "write exactly one of secretKeyRef and configMapKeyRef",
    ),
]))]
pub struct EnvValueFrom {
    /// A key of a Secret, which must carry the label `sandbox.lizard.build/share: "true"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<KeySelector>,

    /// A key of a ConfigMap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<KeySelector>,
}

/// One key of an object in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeySelector {
    /// The name of the object, in the same namespace.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [object_name_rule()]))]
    pub name: String,

    /// The key whose value to take.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [key_rule()]))]
    pub key: String,

    /// If true, start without the variable or file when the object or the key is missing. By default the Sandbox waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optional: Option<bool>,
}

/// A Secret or a ConfigMap whose every key becomes a variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.secretRef) != has(self.configMapRef)", "write exactly one of secretRef and configMapRef"),
]))]
pub struct EnvFrom {
    /// A Secret, which must carry the label `sandbox.lizard.build/share: "true"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<EnvSource>,

    /// A ConfigMap. As for a container, its `binaryData` gives no variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<EnvSource>,

    /// Text to put before each key to make the variable's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [
        rule("self.matches('^[!-<>-~]*$')", "write a prefix of printable ASCII characters, without spaces or '='"),
    ]))]
    pub prefix: Option<String>,
}

/// An object in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EnvSource {
    /// The name of the object, in the same namespace.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [object_name_rule()]))]
    pub name: String,

    /// If true, start without these variables when the object is missing. By default the Sandbox waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optional: Option<bool>,
}
