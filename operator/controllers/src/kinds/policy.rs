//! The SandboxPolicy controller, which only reports. What enforces a policy is in `quota` and in the other planners.

use std::sync::Arc;

use jiff::Timestamp;
use lizard_crds::{Reason, Sandbox, SandboxPolicy, SandboxPolicyStatus, Used};
use lizard_runtime::{Actor, Cache, Controller};

use super::common::{KindPlan, PlanExt};
use crate::{
    admission::{AccountAdmission, LizardAction, Permit, Tenancy},
    object::{Cause, Failure, Object, State},
    quota::{Quotas, Resource, Rules, UsageSummary, dollars},
    remote::Call,
    topic::{Topic, Topics},
};

type Plan = KindPlan<SandboxPolicy, NoAction>;

#[derive(Clone, Debug)]
pub enum NoAction {}

impl LizardAction for NoAction {
    fn call(&self) -> Call {
        match *self {}
    }
}

pub struct PolicyController {
    pub quotas: Arc<Quotas>,
    pub topics: Arc<Topics>,
    pub policies: Cache<Object<SandboxPolicy>>,
    pub sandboxes: Cache<Object<Sandbox>>,
}

impl Controller for PolicyController {
    type Object = Object<SandboxPolicy>;
    type Action = NoAction;
    type Notes = ();
    type Admission = AccountAdmission;

    fn topics(&self, object: &Self::Object) -> Vec<Topic> {
        vec![Topic::Usage(object.namespace().to_owned())]
    }

    fn plan(&self, _: &Tenancy, object: &Self::Object, (): &(), _: Timestamp) -> Plan {
        self.quotas.summary(object.namespace()).map_or_else(Plan::rest, |summary| plan(object, &summary))
    }

    fn changed(&self, old: Option<&Self::Object>, new: Option<&Self::Object>) {
        let is_edited = old.zip(new).is_none_or(|(old, new)| old.spec != new.spec);
        if is_edited && let Some(namespace) = new.or(old).map(Object::namespace) {
            self.quotas.set_policies(namespace, &self.policies.in_namespace(namespace));
            self.quotas.announce_rules(namespace, &self.sandboxes, &self.topics);
        }
    }
}

pub struct PolicyActor;

impl Actor<PolicyController> for PolicyActor {
    async fn act(&self, _: &Object<SandboxPolicy>, (): &mut (), action: &NoAction, _: Permit) -> Result<(), Failure> {
        match *action {}
    }
}

fn plan(object: &Object<SandboxPolicy>, summary: &UsageSummary) -> Plan {
    let budget = object.spec.as_ref().ok().and_then(|spec| spec.budget.as_ref());
    // The status has a bound, and an annotation can claim any number of attempts.
    let count = |resource| summary.used[resource].min(1 << 50).cast_signed();
    let starts = |resource| summary.counts_starts.then(|| count(resource));
    let used = Used {
        running: count(Resource::Running),
        vcpus: count(Resource::Vcpus),
        volume_gb: count(Resource::VolumeGb),
        snapshots: count(Resource::Snapshots),
        starts_per_minute: starts(Resource::StartsPerMinute),
        starts_per_day: starts(Resource::StartsPerDay),
        usd: budget.zip(summary.spend).map(|(budget, spend)| dollars(spend.of(budget))),
        committed_usd: budget.and_then(|budget| summary.committed(budget)).map(dollars),
    };
    let own = Rules::new(vec![(object.name().to_owned(), object.spec.clone().ok())], false);
    let start_trouble = if own.limits_starts() { summary.start_trouble.clone() } else { None };
    let (state, cause) = match (&object.spec, budget.and(summary.trouble.clone()).or(start_trouble), summary.spend) {
        (Err(cause), ..) => (State::Stalled, cause.clone()),
        (_, Some(trouble), _) => (State::Progressing, trouble),
        (_, _, None) if budget.is_some() => return Plan::rest(),
        _ if own.limits_starts() && !summary.counts_starts => return Plan::rest(),
        (_, _, Some(spend)) if let Some((_, cause)) = spend.stop(own.budgets()) => (State::Ready, cause),
        _ => (State::Ready, Cause::new(Reason::Enforced, "The policy is in force")),
    };
    let queued = summary.queued.try_into().ok();
    Plan::report(state, cause, SandboxPolicyStatus { used: Some(used), queued, ..Default::default() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{quota::NamespaceQuota, testing, transcript::assert_snapshot};

    #[test]
    fn messages() {
        assert_snapshot("policy", || {
            let mut object = testing::object::<SandboxPolicy>("team", json!({}));
            let plan = plan(&object, &NamespaceQuota::default().summary());
            object.follow(&plan, testing::at(0));
        });
    }
}
