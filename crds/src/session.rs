//! The SandboxSession kind, and the token that goes with one.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Duration,
    common::{object_name_rule, rule, ruled_string},
    immutability::fixed_once,
    naming::{digest, is_object_name},
};

/// Which Sandbox it opens, for whom, and for how long. None of it can be edited.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "SandboxSession",
    category = "lizard",
    namespaced,
    status = "SandboxSessionStatus",
    doc = "A pass to one Sandbox through the gateway: whoever has its token is root there, until its lifetime is over \
           or it is deleted. kubectl lizard makes one for each command. It works from the moment that it exists, \
           and it is deleted when it is over. It can also ask the operator for the output of a finished job.",
    printcolumn(name = "Sandbox", type_ = "string", json_path = ".spec.sandboxRef.name"),
    printcolumn(name = "Lifetime", type_ = "string", json_path = ".spec.lifetime"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct SandboxSessionSpec {
    /// The Sandbox that it opens.
    pub sandbox_ref: PinnedReference,

    /// The SHA-256 of the token, in lower-case hex. The token is `<namespace>/<name of this object>/<random text>`,
    /// and is sent to the gateway in the header `X-Lizard-Session`.
    #[serde(rename = "tokenSHA256")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [
        rule("self.matches('^[0-9a-f]{64}$')", "write the token's SHA-256 as 64 lower-case hex digits, and not the token"),
    ]))]
    pub token_sha256: String,

    /// How long it lasts from its creation, such as `10m`. At most `12h`.
    #[schemars(schema_with = "lifetime_schema")]
    pub lifetime: Duration,

    /// An X25519 public key, in base64. If it is set, the operator puts the output that it kept of the Sandbox into
    /// `status.output`, encrypted to this key. That is how `kubectl lizard logs` works without the right to read Secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 44), extend("x-kubernetes-validations" = [
        rule("size(self) == 44", "write the 32 bytes of an X25519 public key in base64"),
    ]))]
    pub output_key: Option<String>,

    /// If true, what `outputKey` gets is the log and every output: their bytes if they are in the Secret, or else URLs
    /// of the store that work for 15 minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub all_outputs: Option<bool>,

    /// The indexes of up to 200 items, such as `0-4,7`. If it is set, `sandboxRef` names a SandboxBatch that has a store, and
    /// `outputKey` gets the results of those items, with URLs of their files that work for 15 minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub batch_items: Option<String>,
}

/// The operator's answer to `outputKey`. It is written once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxSessionStatus {
    /// The end of what the Sandbox's last step wrote, or all of its results with `allOutputs`, encrypted to `outputKey`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1_400_000))]
    pub output: Option<String>,

    /// Why there is no output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub message: Option<String>,
}

/// One object in the same namespace, and not a later one with its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PinnedReference {
    /// The name of the object, in the same namespace.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [object_name_rule()]))]
    pub name: String,

    /// Its `metadata.uid`.
    #[schemars(length(min = 1, max = 63))]
    pub uid: String,
}

fn lifetime_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    ruled_string(
        64,
        "self.matches('^([0-9]{1,2}h)?([0-9]{1,3}m)?([0-9]{1,5}s)?$') && self.matches('[1-9]') \
         && duration(self) <= duration('12h')",
        "write from 1s to 12h in whole numbers of h, m and s, such as 90s or 1h30m",
    )
}

pub(crate) fn root_rules() -> Vec<Value> {
    let remedy = "cannot be edited: create another SandboxSession";
    let fields = ["sandboxRef", "tokenSHA256", "lifetime", "outputKey", "allOutputs", "batchItems"];
    let needs_key = json!({
        "rule": "!(has(self.spec.allOutputs) || has(self.spec.batchItems)) || has(self.spec.outputKey)",
        "fieldPath": ".spec.allOutputs",
        "message": "outputs are handed over only encrypted: write outputKey too",
    });
    fields.into_iter().map(|field| fixed_once("true", field, remedy)).chain([needs_key]).collect()
}

impl SandboxSession {
    /// The longest that one can last.
    pub const LONGEST: Duration = Duration::from_secs(12 * 3600);

    /// The header that carries the token. The API server's Service proxy would not pass `Authorization` on.
    pub const HEADER: &str = "x-lizard-session";

    /// What `kubectl lizard port-forward` upgrades its connections to. Each then carries HTTP for the port.
    pub const PORT_FORWARD_PROTOCOL: &str = "lizard-port-forward";

    /// When it is over. One that is being deleted already is.
    pub fn end(&self) -> Timestamp {
        if self.metadata.deletion_timestamp.is_some() {
            return Timestamp::UNIX_EPOCH;
        }
        let created = self.metadata.creation_timestamp.as_ref();
        let lifetime = self.spec.lifetime.min(Self::LONGEST).signed();
        created.and_then(|created| created.0.checked_add(lifetime).ok()).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    /// The token for the session with this namespace and name.
    pub fn token(namespace: &str, name: &str, secret: &str) -> String {
        format!("{namespace}/{name}/{secret}")
    }

    /// The namespace and the name in a token.
    pub fn named_by(token: &str) -> Option<(&str, &str)> {
        let (namespace, rest) = token.split_once('/')?;
        let (name, _secret) = rest.split_once('/')?;
        [namespace, name].iter().all(|part| part.len() <= 253 && is_object_name(part)).then_some((namespace, name))
    }

    /// What `tokenSHA256` has for a token.
    pub fn hash(token: &str) -> String {
        digest(&[token], 64)
    }
}
