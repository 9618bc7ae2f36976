//! The API server's own record of what ServiceAccounts asked of it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::object::{Kind, LEASE};

pub(crate) const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - level: Metadata
    userGroups: ['system:serviceaccounts']
";

/// One request that has been answered.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub verb: String,
    #[serde(rename = "requestURI")]
    pub uri: String,
    #[serde(default)]
    pub object_ref: Target,
    #[serde(default)]
    pub response_status: Outcome,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    pub api_group: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Outcome {
    pub code: u16,
}

impl Request {
    /// Whether it tried to change something, with or without success. Neither a dry run nor asking about one's own rights does.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && self.object_ref.api_group != "authorization.k8s.io"
            && !self.uri.contains("dryRun=")
    }

    /// Whether it is for the Lease that keeps other releases out, which a timer renews whatever else happens.
    pub fn is_heartbeat(&self) -> bool {
        self.is_about(LEASE, "lizard-operator-release")
    }

    pub fn is_about(&self, kind: Kind, name: &str) -> bool {
        self.object_ref.resource == kind.plural && self.object_ref.name == name
    }
}

pub(crate) fn requests_by(log: &Path, username: &str) -> Result<Vec<Request>> {
    let quoted = format!("\"username\":\"{username}\"");
    fs::read_to_string(log)?
        .split_inclusive('\n')
        // The last line may be half written.
        .filter(|line| line.ends_with('\n') && line.contains(&quoted))
        .map(|line| Ok(serde_json::from_str(line)?))
        .collect()
}
