//! A Sandbox as its namespace's policies see it.

use lizard_crds::{Lifetime, Reason, Sandbox, names::condition};

use crate::{
    admission::EffectiveSettings,
    object::{Cause, Object},
    ownership::sandbox::{Intent, has_hash},
    quota::SandboxRequest,
};

impl Object<Sandbox> {
    /// Whether its status says that a budget holds it back.
    pub fn waits_for_money(&self) -> bool {
        [condition::RECONCILING, condition::PAUSED]
            .into_iter()
            .filter_map(|condition| self.cause(condition))
            .any(|cause| matches!(cause.reason, Reason::BudgetSpent | Reason::LedgerUnavailable))
    }

    /// Why the policies do not let the sandbox that it has run on with this lifetime, if so.
    pub fn breach(&self, intent: &Intent, lifetime: Lifetime, settings: &EffectiveSettings) -> Option<Cause> {
        let status = &self.status;
        let start = &intent.detail;
        // An edit that was never carried out says nothing of the sandbox.
        let is_its_own = |spec: &&_| has_hash(spec, &start.defaults, status.region.as_ref(), &start.spec_hash);
        let spec = if settings.rules.govern() { self.spec.as_ref().ok().filter(is_its_own) } else { None };
        let request = SandboxRequest {
            namespace: self.namespace(),
            template: status.template.as_deref(),
            size: status.size.as_deref(),
            region: status.region.as_deref(),
            network: spec.and_then(|spec| spec.network.as_ref()).or(status.network.as_ref()),
            lifetime,
            account: settings.account_name(),
            environment: spec.and_then(|spec| spec.project_environment.as_deref()),
        };
        settings.rules.judge_sandbox(&request).err()
    }
}
