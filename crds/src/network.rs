//! A sandbox's network limits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::rule;

/// What a sandbox may reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule(
        "self.egress != 'AllowList' || (has(self.allowedHosts) && size(self.allowedHosts) > 0)",
        "egress: AllowList needs allowedHosts: list at least one",
    ),
    rule(
        "self.egress == 'AllowList' || !has(self.allowedHosts)",
        "allowedHosts applies only to an allow list: write egress: AllowList",
    ),
]))]
pub struct Network {
    /// `Open` for the whole internet, `AllowList` for `allowedHosts` only, or `None` for nothing.
    pub egress: Egress,

    /// With `egress: AllowList`: names such as `api.example.com` or `*.example.com`, which open ports 80 and 443, and
    /// public IPv4 addresses or ranges, which open every port. Once any name is listed, Lizard also lets DNS queries
    /// out, and code in the sandbox can send data through those. For code that you do not trust, use `egress: None`
    /// or list only addresses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), extend("x-kubernetes-list-type" = "set", "items" = host_schema()))]
    pub allowed_hosts: Vec<String>,
}

pub(crate) fn host_schema() -> serde_json::Value {
    serde_json::json!({"type": "string", "maxLength": 253, "x-kubernetes-validations": [rule(
        "self.matches('^([*][.])?[A-Za-z0-9_][A-Za-z0-9_.-]*$') || self.matches('^[0-9.]+/[0-9]{1,2}$')",
        "write a host name, *.suffix, or an IPv4 address or range, with no scheme, port or path",
    )]})
}

/// How much of the internet a sandbox may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the schema drops the docs of variants")]
pub enum Egress {
    Open,
    AllowList,
    None,
}
