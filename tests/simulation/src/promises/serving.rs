//! The checks of a settled world whose sandboxes sleep and are updated.

use std::collections::BTreeMap;

use lizard_crds::{Reason, names::condition};

use super::{lifetime::is_due, rolling, sleep};
use crate::{scenario::Policy, state::serving::COMMIT_TAG, world::World};

/// How much the operator had done when all was settled.
pub struct Settled {
    writes: usize,
    renewals: usize,
    requests: BTreeMap<String, usize>,
}

impl Settled {
    pub fn of(world: &World) -> Self {
        let audit = &world.audit;
        Self { writes: audit.writes, renewals: audit.renewals, requests: audit.serving.requests.clone() }
    }

    /// No call has come, and nothing has failed, since long before `self`.
    pub fn check(&self, world: &World) -> Result<(), String> {
        let (audit, now) = (&world.audit, world.now);
        // A budget that runs out keeps changing what its Sandboxes may do.
        let is_budget_tight = matches!(world.scenario.policy, Policy::TightBudget { .. });
        for machine in world.our_machines().filter(|machine| machine.exists(now) && !is_budget_tight) {
            let id = machine.record.id.as_str();
            let owner = world.owner_of(machine).ok_or(format!("1: {id} has leaked"))?;
            if is_due(owner, now) || !machine.is_alive(now) {
                return Err(format!("1: {id} has outlived its time"));
            }
            sleep::check_settled(world, owner, machine)?;
            rolling::check_settled(world, owner)?;
            let sleeps = owner.activity().is_asleep() && machine.paused_at.is_some() && !machine.has_flaw();
            if sleeps && audit.serving.requests.get(id) != self.requests.get(id) {
                return Err(format!("sleep: Lizard is asked about {id}, which sleeps"));
            }
        }

        // A pause or a resume that keeps failing is tried again, and each try is recorded.
        let has_flaw = world.our_machines().any(|machine| machine.exists(now) && machine.has_flaw());
        if has_flaw || is_budget_tight {
            return Ok(());
        }
        let for_renewals =
            if world.scenario.policy == Policy::LimitAndAmpleBudget { audit.renewals - self.renewals } else { 0 };
        if audit.writes > self.writes + for_renewals {
            return Err("4: a settled object was written".into());
        }
        for (name, object) in &world.cluster.sandboxes {
            let machine = object.status.sandbox_id.as_ref().map(|id| &world.lizard.machines[id]);
            let commit = machine.and_then(|machine| machine.tag(COMMIT_TAG));
            let waits_for = object.cause(condition::RECONCILING).map(|cause| cause.reason);
            let may_wait = |reason| match reason {
                Reason::Queued => !sleep::has_room(world),
                Reason::WaitingForProbe => commit == Some("silent"),
                other => other == Reason::Updating,
            };
            if !waits_for.is_none_or(may_wait) || object.is_edited() {
                return Err(format!("4: {name} has not settled: {waits_for:?}"));
            }
        }
        Ok(())
    }
}
