//! The parts of a Sandbox that say what it starts from, and what is done in it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EnvValueFrom, Reference, common::rule};

/// The disk to start from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.snapshotRef) != has(self.sandboxRef)", "write exactly one of snapshotRef and sandboxRef"),
]))]
pub struct Source {
    /// A SandboxSnapshot. The Sandbox waits until it is `Available`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_ref: Option<Reference>,

    /// Another Sandbox, whose disk is copied once it is Ready. The copy goes through the SandboxSnapshot
    /// `<name>-source`, which the operator makes and deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox_ref: Option<Reference>,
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

    /// Its text. Empty by default. For binary data, use `valueFrom`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 262_144))]
    pub content: Option<String>,

    /// Where to read its bytes when the sandbox starts. A ConfigMap's `binaryData` counts too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<EnvValueFrom>,

    /// Its permissions in octal, as a string. Default: "0644", or "0600" for one from a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "mode_schema")]
    pub mode: Option<String>,
}

fn mode_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    // Digit by digit, since a pattern costs too much in a list. Just past the end, `charAt` gives ''.
    crate::common::ruled_string(
        8,
        "size(self) in [3, 4] && [0, 1, 2, 3].all(i, self.charAt(i) in ['', '0', '1', '2', '3', '4', '5', '6', '7'])",
        "write three or four octal digits in quotes, such as \"0755\"",
    )
}

/// What has to answer inside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadinessProbe {
    /// The TCP port. Without `path`, it is enough that something listens on it.
    #[schemars(range(min = 1, max = 65_535))]
    pub port: i32,

    /// A path that has to answer an HTTP GET with a status from 200 to 399, such as `/healthz`.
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
