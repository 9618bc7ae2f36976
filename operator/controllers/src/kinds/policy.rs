//! The SandboxPolicy controller, which only reports. What enforces a policy is in the other controllers.

use jiff::Timestamp;
use lizard_crds::{Reason, SandboxPolicy, SandboxPolicySpec, SandboxPolicyStatus, Summary, Used};
use strum::IntoEnumIterator;

use super::{Resource, Rules, books::Standing, meter::amount_of};
use crate::{
    account::{Call, Ticket},
    context::Context,
    runner::{self, Cause, Controlled, Failure, Kind, Lane, Object, State, Status, Topic},
    sandbox::dollars,
    tenancy::{Membership, Tenancy},
};

type Plan = runner::Plan<SandboxPolicy>;

#[derive(Clone, Debug)]
pub enum NoAction {}

impl runner::Action for NoAction {
    fn call(&self) -> Call {
        match *self {}
    }
}

impl Kind for SandboxPolicy {
    type Spec = SandboxPolicySpec;
    type Status = SandboxPolicyStatus;
    type Action = NoAction;
}

impl Status for SandboxPolicyStatus {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn with_summary(self, summary: Summary) -> Self {
        Self { summary, ..self }
    }

    fn phase(&self) -> Option<&str> {
        None
    }

    fn account(&self) -> Option<&str> {
        None
    }

    fn in_phase(self, _: &str) -> Self {
        self
    }
}

impl Controlled for SandboxPolicy {
    type Notes = ();

    fn topics(_: &Context, object: &Object<Self>) -> Vec<Topic> {
        vec![Topic::Standing(object.namespace().to_owned())]
    }

    fn membership(_: &Context, _: &Object<Self>) -> Membership {
        Membership::default()
    }

    fn plan(context: &Context, _: &Tenancy, object: &Object<Self>, (): &(), _: Timestamp) -> Plan {
        context.policies.standing(object.namespace()).map_or_else(Plan::rest, |standing| plan(object, &standing))
    }

    async fn act(_: &Context, _: &Object<Self>, (): &mut (), action: &NoAction, _: Ticket<'_>) -> Result<(), Failure> {
        match *action {}
    }

    fn lane(_: &Object<Self>) -> Lane {
        Lane::Rest
    }

    fn changed(context: &Context, old: Option<&Object<Self>>, new: Option<&Object<Self>>) {
        let is_edited = old.zip(new).is_none_or(|(old, new)| old.spec != new.spec);
        if let Some(object) = new.or(old).filter(|_| is_edited) {
            context.policies.reread(context, object.namespace());
        }
    }
}

fn plan(object: &Object<SandboxPolicy>, standing: &Standing) -> Plan {
    let budget = object.spec.as_ref().ok().and_then(|spec| spec.budget.as_ref());
    // The status has a bound, and an annotation can claim any number of attempts.
    let count = |resource| standing.used[resource].min(1 << 50).cast_signed();
    let used = Used {
        running: count(Resource::Running),
        vcpus: count(Resource::Vcpus),
        volume_gb: count(Resource::VolumeGb),
        snapshots: count(Resource::Snapshots),
        usd: budget.zip(standing.spend).map(|(budget, spend)| dollars(spend.of(budget))),
        committed_usd: budget.and_then(|budget| standing.committed(budget)).map(dollars),
    };
    let own = Rules::new(vec![(object.name().to_owned(), object.spec.clone().ok())], false);
    let (state, cause) = match (&object.spec, budget.and(standing.trouble.clone()), standing.spend) {
        (Err(cause), ..) => (State::Stalled, cause.clone()),
        (_, Some(trouble), _) => (State::Progressing, trouble),
        (_, _, None) if budget.is_some() => return Plan::rest(),
        (_, _, Some(spend)) if let Some((_, cause)) = spend.stop(&own) => (State::Ready, cause),
        _ => (State::Ready, Cause::new(Reason::Enforced, "The policy is in force")),
    };
    let queued = standing.queued.try_into().ok();
    Plan::report(state, cause, SandboxPolicyStatus { used: Some(used), queued, ..Default::default() })
}

impl Object<SandboxPolicy> {
    /// For each resource, how much the namespace uses, and this policy's limit if it has one.
    pub fn gauges(&self, context: &Context) -> Vec<(String, f64, Option<f64>)> {
        let (Ok(spec), Some(standing)) = (&self.spec, context.policies.standing(self.namespace())) else {
            return Vec::new();
        };
        let limit = |resource: Resource| resource.limit(spec.limits.as_ref()?).map(|limit| limit as f64);
        let counts = Resource::iter().map(|it| (it.to_string(), standing.used[it] as f64, limit(it)));
        let money = spec.budget.iter().flat_map(|budget| {
            let spent = standing.spend.map(|spend| spend.of(budget));
            let sums = [("usd", spent), ("committedUSD", standing.committed(budget))];
            sums.into_iter().filter_map(|(name, usd)| Some((name.to_owned(), usd?, Some(amount_of(budget)))))
        });
        counts.chain(money).collect()
    }
}
