//! The little that the gateway needs of a namespace's SandboxPolicies. It is the operator that enforces them.

use lizard_crds::{Lifetime, PolicyDefaults, SandboxPolicy, SandboxPolicySpec};

use super::{error::Error, objects::Objects};

/// The policies that can be read, in the order of their names.
pub struct Policies(Vec<SandboxPolicySpec>);

impl Policies {
    pub async fn read(objects: &Objects) -> Result<Self, Error> {
        let policies = objects.list::<SandboxPolicy>().await?;
        Ok(Self(policies.into_iter().map(|policy| policy.spec).collect()))
    }

    fn defaults(&self) -> impl Iterator<Item = &PolicyDefaults> {
        self.0.iter().filter_map(|policy| policy.defaults.as_ref())
    }

    pub fn default_region(&self) -> Option<&str> {
        self.defaults().find_map(|defaults| defaults.region.as_deref())
    }

    pub fn default_idle_timeout(&self) -> Option<Lifetime> {
        self.defaults().find_map(|defaults| defaults.idle_timeout)
    }

    pub fn default_account(&self) -> Option<&str> {
        self.defaults().find_map(|defaults| Some(defaults.account_ref.as_ref()?.name.as_str()))
    }

    /// That takes one policy with `true`, and none with `false`.
    pub fn allows_public_routes(&self) -> bool {
        self.0.iter().filter_map(|policy| policy.allowed.as_ref()?.public_routes).min() == Some(true)
    }

    /// The lowest `allowed.maxLifetime`.
    pub fn max_lifetime(&self) -> Option<Lifetime> {
        self.0.iter().filter_map(|policy| policy.allowed.as_ref()?.max_lifetime).min()
    }

    /// The lowest `limits.volumeGB`.
    pub fn max_volume_gb(&self) -> Option<i64> {
        self.0.iter().filter_map(|policy| policy.limits.as_ref()?.volume_gb).min()
    }
}
