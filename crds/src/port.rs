//! The ExposedPort kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Reference, Summary,
    common::{object_name_rule, rule},
    immutability::fixed_once,
};

/// What to publish. Only `route` can be edited.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sandbox.lizard.build",
    version = "v1alpha1",
    kind = "ExposedPort",
    shortname = "lport",
    category = "lizard",
    namespaced,
    status = "ExposedPortStatus",
    doc = "A public HTTPS URL for one port of a Sandbox. The URL is in status, and the token that opens it is in a \
           Secret. Lizard has one token for each sandbox, so that token opens every exposed port of the sandbox.",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Sandbox", type_ = "string", json_path = ".spec.sandboxRef.name"),
    printcolumn(name = "Port", type_ = "integer", json_path = ".spec.port"),
    printcolumn(name = "URL", type_ = "string", json_path = ".status.url"),
    printcolumn(name = "Route", type_ = "string", json_path = ".status.routeURL"),
    printcolumn(name = "Secret", type_ = "string", json_path = ".status.secretName", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct ExposedPortSpec {
    /// The Sandbox that listens. It need not exist yet: the port is `Pending` whenever it does not run.
    pub sandbox_ref: Reference,

    /// The TCP port that it listens on. The server should bind `0.0.0.0`.
    #[schemars(range(min = 1, max = 65_535), extend("x-kubernetes-validations" = [
        rule("self != 49983", "Lizard reserves port 49983: listen on another"),
    ]))]
    pub port: i32,

    /// The Secret to create, with the keys `url` (token included), `hostname` and `token`, and for a route also
    /// `routeURL` (token included) and `routeToken`. One that the operator did not make for this object is never overwritten.
    /// Default: `<name>-port`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [object_name_rule()]))]
    pub secret_name: Option<String>,

    /// Gives the port a URL at the router, which never changes, and which wakes a sandbox that sleeps. Without a
    /// route, the port keeps its sandbox awake. `{}` is a route that asks for its token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
}

/// A port's stable URL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    /// `Token`, the default, lets in only requests with the port's `routeToken`. `Public` lets in anyone, and
    /// needs a SandboxPolicy with `allowed.publicRoutes: true`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<RouteAccess>,
}

impl Route {
    /// Whether it asks to be open to anyone.
    pub fn is_public(&self) -> bool {
        self.access == Some(RouteAccess::Public)
    }
}

/// Who may use a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum RouteAccess {
    Token,
    Public,
}

pub(crate) fn root_rules() -> Vec<Value> {
    let remedy = "cannot be edited: delete this ExposedPort and apply it again";
    ["sandboxRef", "port", "secretName"].map(|field| fixed_once("true", field, remedy)).into()
}

/// What the operator last saw. It is written only when something changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExposedPortStatus {
    /// Pending, Exposed or Terminating. Programs should read `conditions` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub phase: Option<String>,

    /// Lizard's URL, without the token. Send the token in the header `X-Lizard-Access-Token`. Absent while the sandbox
    /// sleeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub url: Option<String>,

    /// The id of the sandbox that the URL leads to.
    #[serde(rename = "sandboxID", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub sandbox_id: Option<String>,

    /// The host of that URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub hostname: Option<String>,

    /// The URL at the router, without the token. Send `routeToken` in the header `X-Lizard-Route-Token`.
    #[serde(rename = "routeURL", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub route_url: Option<String>,

    /// Who may use the route: `Token`, or `Public` while the spec asks for that and a policy allows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route_access: Option<RouteAccess>,

    /// The SHA-256 of `routeToken`, against which the router checks requests.
    #[serde(rename = "routeTokenSHA256", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub route_token_sha256: Option<String>,

    /// The value of the annotation `sandbox.lizard.build/rotate` that has been acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub observed_rotate: Option<String>,

    /// The Secret that holds the token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub secret_name: Option<String>,

    #[serde(flatten)]
    #[allow(missing_docs, reason = "a doc here would be added to the description of `status`")]
    pub summary: Summary,
}
