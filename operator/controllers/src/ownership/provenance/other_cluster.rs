//! Another cluster that has this cluster's id.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A sandbox that another cluster started under this cluster's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OtherCluster {
    #[serde(rename = "sandboxID")]
    pub sandbox_id: String,
    /// Whether one of the two is a clone of the other, so that both may have an object for the same sandbox.
    pub is_clone: bool,
    /// Until when it counts as proof. `None` if it is only a sign.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proved_until: Option<Timestamp>,
}

impl OtherCluster {
    /// What was seen, and what to do about it.
    pub fn explain(&self, cluster_id: &str) -> String {
        let id = &self.sandbox_id;
        let origin = if self.is_clone { "a clone of this cluster, or its original," } else { "another cluster" };
        let seen = format!("sandbox {id} was started by {origin} under the same cluster id, {cluster_id:?}");
        match self.proved_until {
            Some(until) => format!(
                "{seen}. Give one of the two another --cluster-id. Deletions go on at \
                 {until:.0} at the earliest, once that cluster's sandboxes have ended"
            ),
            None => format!(
                "{seen}. If that cluster is live, give one of the two another --cluster-id. If it has gone, \
                 delete that sandbox at Lizard"
            ),
        }
    }
}
