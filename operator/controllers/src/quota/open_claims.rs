//! A Sandbox as its namespace's policies see it: its effective values, and the room that it takes.

use jiff::Timestamp;
use lizard_crds::{Lifetime, Reason, Sandbox, names::condition};
use lizard_daemon::time::Moment;

use super::{
    desired::has_hash,
    record::{DeadlineRequest, Intent},
};
use crate::{
    policy::{Amounts, Charge, Claim, Subject, Wish},
    runner::{Cause, Object},
    settings::Settings,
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
    pub fn breach(&self, intent: &Intent, lifetime: Lifetime, settings: &Settings) -> Option<Cause> {
        let (status, start) = (&self.status, &intent.detail);
        // An edit that was never carried out says nothing of the sandbox.
        let is_its_own = |spec: &&_| has_hash(spec, &start.defaults, status.region.as_ref(), &start.spec_hash);
        let spec = self.spec.as_ref().ok().filter(|_| settings.rules.govern()).filter(is_its_own);
        let wish = Wish {
            namespace: self.namespace(),
            template: status.template.as_deref(),
            size: status.size.as_deref(),
            region: status.region.as_deref(),
            network: spec.and_then(|spec| spec.network.as_ref()).or(status.network.as_ref()),
            lifetime,
            account: settings.account_name(),
            environment: spec.and_then(|spec| spec.project_environment.as_deref()),
        };
        settings.rules.judge_sandbox(&wish).err()
    }

    /// What the creates of `intent` may have made.
    pub fn start_claim(&self, intent: &Intent, settings: &Settings) -> Claim {
        let start = &intent.detail;
        let size = start.size.as_ref().or(self.spec.as_ref().ok().and_then(|spec| spec.size.as_ref()));
        let subject = Subject::Start { nonce: start.nonce.clone(), attempts: intent.attempts };
        let amounts = Amounts::sandbox(size.unwrap_or(&start.defaults.size));
        let charge = start.deadline_asked.map(|request| request.charge_from(intent.attempted_at));
        Claim { charge, ..Claim::new(self, subject, amounts, intent.attempted_at, settings.create_window) }
    }

    pub fn resume_claim(&self, at: Timestamp, settings: &Settings) -> Option<Claim> {
        let subject = Subject::Resume { id: self.status.sandbox_id.clone()? };
        let amounts = Amounts::sandbox(self.status.size.as_deref().unwrap_or_default());
        Some(Claim::new(self, subject, amounts, at, settings.create_window))
    }

    /// What its intent says has been asked for.
    pub fn open_claims(&self, settings: &Settings) -> Vec<Claim> {
        let Some(intent) = Intent::read(self).ok().flatten().filter(|it| it.detail.outcome.is_none()) else {
            return Vec::new();
        };
        let resume = intent.detail.resume_asked.and_then(|at| self.resume_claim(at, settings));
        let resume = resume.map(|claim| Claim {
            charge: intent.detail.deadline_asked.map(|request| request.charge_from(claim.at)),
            ..claim
        });
        let successor = intent.successor().map(|next| self.start_claim(&next, settings));
        resume.into_iter().chain([self.start_claim(&intent, settings)]).chain(successor).collect()
    }
}

impl DeadlineRequest {
    /// The same running time, asked for at `at`.
    fn charge_from(self, at: Timestamp) -> Charge {
        let deadline = at.plus(self.timeout());
        // An annotation can claim any price.
        Charge { usd_per_hour: self.usd_per_hour.clamp(0.0, 1e9), deadline, earliest: deadline }
    }
}
