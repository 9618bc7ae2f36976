//! The parts of a Sandbox that say what it starts from, and what is done in it.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EnvValueFrom, Reference, common::rule};

/// The disk to start from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.snapshotRef) != has(self.sandboxRef)", "write exactly one of snapshotRef and sandboxRef"),
    rule(
        "!has(self.memory) || !self.memory || !has(self.snapshotRef)",
        "a snapshot has no memory: remove memory",
    ),
]))]
pub struct Source {
    /// A SandboxSnapshot. The Sandbox waits until it is `Available`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_ref: Option<Reference>,

    /// Another Sandbox, whose disk is copied once it is Ready. The copy goes through the SandboxSnapshot
    /// `<name>-source`, which the operator makes and deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_ref: Option<Reference>,

    /// If true, the Sandbox of `sandboxRef` is forked: copied with its memory and its processes, and with no snapshot. A
    /// fork has the variables, network limits and region of its source, which must have no Volume. It takes no `tags`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<bool>,
}

/// One file to write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!(has(self.content) && has(self.valueFrom))", "write either content or valueFrom, not both"),
]))]
pub struct File {
    /// Its absolute path. Missing folders are made, and a file that is there is replaced.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [
        rule("self.startsWith('/') && !self.endsWith('/')", "write the absolute path of a file, such as /app/main.py"),
    ]))]
    pub path: String,

    /// Its text, which is written as it is, line endings included. Empty by default. For binary data, use `valueFrom`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 262_144))]
    pub content: Option<String>,

    /// Where to read its bytes when the sandbox starts. A ConfigMap's `binaryData` counts too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<EnvValueFrom>,

    /// Its permissions: octal digits in quotes, such as "0755", or a number as in a Pod's volumes, such as 0755 in YAML
    /// and 493 in JSON. Default: "0644", or "0600" for one from a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "mode_schema")]
    pub mode: Option<IntOrString>,
}

impl File {
    /// The permissions that it gets, as `chmod` takes them.
    pub fn octal_mode(&self) -> String {
        match &self.mode {
            Some(IntOrString::String(digits)) => digits.clone(),
            Some(IntOrString::Int(bits)) => format!("{bits:04o}"),
            None if self.value_from.as_ref().is_some_and(|from| from.secret_key_ref.is_some()) => "0600".to_owned(),
            None => "0644".to_owned(),
        }
    }
}

fn mode_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    // Digit by digit, since a pattern costs too much in a list. Just past the end, `charAt` gives ''.
    let is_octal_text =
        "size(self) in [3, 4] && [0, 1, 2, 3].all(i, self.charAt(i) in ['', '0', '1', '2', '3', '4', '5', '6', '7'])";
    // These four are read-only modes that have lost their leading zero. As numbers they would let the group write.
    let is_permission_bits = "self >= 0 && self <= 511 && !(self in [400, 440, 444, 500])";
    schemars::json_schema!({
        "x-kubernetes-int-or-string": true,
        "maxLength": 8,
        "x-kubernetes-validations": [rule(
            &format!("type(self) in [string] ? {is_octal_text} : {is_permission_bits}"),
            "write three or four octal digits in quotes, such as \"0755\"",
        )],
    })
}

/// What has to answer inside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [rule(
    // The last four have rules of their own, and one mistake is to give one message.
    "has(self.port) || has(self.httpGet) || has(self.tcpSocket) || has(self.exec) || has(self.grpc)",
    "write the port that has to answer, such as {port: 3000}",
)]))]
pub struct ReadinessProbe {
    /// The TCP port. Without `path`, it is enough that something listens on it.
    #[schemars(range(min = 1, max = 65_535))]
    pub port: i32,

    /// A path that has to answer an HTTP GET with a status from 200 to 399, such as `/healthz`. Redirects to the same
    /// host are followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [
        rule("self.matches('^/[!-~]*$')", "write a path that starts with '/', and percent-encode spaces and non-ASCII"),
    ]))]
    pub path: Option<String>,
}

/// The screen of a desktop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Desktop {
    /// In pixels, from 640 to 3840. Default: 1280.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 640, max = 3840))]
    pub width: Option<i32>,

    /// In pixels, from 480 to 2160. Default: 800.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 480, max = 2160))]
    pub height: Option<i32>,
}
