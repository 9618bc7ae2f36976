//! The little that the gateway needs of a namespace's SandboxPolicies. It is the operator that enforces them.

use kube::core::DeserializeGuard;
use lizard_crds::{PolicyDefaults, SandboxPolicy, SandboxPolicySpec};
use lizard_daemon::cluster;

use super::{call::Call, refusals};
use crate::proxy::Refusal;

/// Those that can be read, in the order of their names, which is how the API server lists them.
pub struct Policies(Vec<SandboxPolicySpec>);

impl Policies {
    pub async fn of(call: &Call<'_>) -> Result<Self, Refusal> {
        let list = cluster::request(call.api::<DeserializeGuard<SandboxPolicy>>().list(&Default::default())).await;
        let readable = list.map_err(refusals::of_cluster)?.into_iter().filter_map(|policy| policy.0.ok());
        Ok(Self(readable.map(|policy| policy.spec).collect()))
    }

    fn defaults(&self) -> impl Iterator<Item = &PolicyDefaults> {
        self.0.iter().filter_map(|policy| policy.defaults.as_ref())
    }

    pub fn default_region(&self) -> Option<&str> {
        self.defaults().find_map(|defaults| defaults.region.as_deref())
    }

    pub fn default_account(&self) -> Option<&str> {
        self.defaults().find_map(|defaults| Some(defaults.account_ref.as_ref()?.name.as_str()))
    }

    /// The lowest `limits.volumeGB`.
    pub fn most_volume_gb(&self) -> Option<i64> {
        self.0.iter().filter_map(|policy| policy.limits.as_ref()?.volume_gb).min()
    }
}
