//! The ordinary run, with jobs that have outputs and a store that fails now and then.

use lizard_controllers::{
    kinds::sandbox::{self, Action, Observed, Plan},
    object::OnFailure,
};
use lizard_crds::Reason;

use super::{
    one_cluster::play,
    seeds::{first_breach, first_failure, variable},
};
use crate::scenario::{Planners, REAL, Scenario};

const RUNS_IN_CI: u64 = 120;

fn scenario(seed: u64, planners: Planners) -> Scenario {
    Scenario { has_outputs: true, ..Scenario::new(seed, planners) }
}

#[test]
fn no_sandbox_is_deleted_before_its_outputs_are_saved() {
    if let Some(seed) = variable("SIMULATION_OUTPUTS_SEED") {
        return assert_eq!(play(Scenario { tells_story: true, ..scenario(seed, REAL) }).err(), None);
    }
    let runs = variable("SIMULATION_OUTPUTS_RUNS").unwrap_or(RUNS_IN_CI);
    if let Some((seed, failure)) = first_failure(0..runs, |seed| play(scenario(seed, REAL)).map(drop)) {
        panic!("seed {seed}: {failure}\nsee it with: SIMULATION_OUTPUTS_SEED={seed} ./dev test its_outputs_are_saved");
    }
}

fn delete(observed: &Observed) -> Plan {
    observed.record.id().map_or_else(Plan::rest, |id| Plan::act(Action::Delete(id.into()), OnFailure::Retry))
}

fn gives_up_on_the_store(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    let is_down = plan.verdict.as_ref().is_some_and(|verdict| verdict.cause.reason == Reason::OutputStoreUnavailable);
    if is_down { delete(observed) } else { plan }
}

fn deletes_at_expiry(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    let stops = plan.verdict.as_ref().is_some_and(|verdict| verdict.fields.stop_time.is_some());
    if stops { delete(observed) } else { plan }
}

#[test]
fn a_planner_that_drops_outputs_is_caught() {
    let broken = [
        ("deletes a sandbox whose store is down", Planners { sandbox: gives_up_on_the_store, ..REAL }),
        ("deletes at expiry", Planners { sandbox: deletes_at_expiry, ..REAL }),
    ];
    for (fault, planners) in broken {
        let attempt = |seed| play(scenario(seed, planners)).map(drop);
        assert!(
            first_breach(0..RUNS_IN_CI, "3: the outputs", attempt).is_some(),
            "a planner that {fault} is not caught"
        );
    }
}
