//! The ordinary run, with one Sandbox a fork of the other.

use lizard_controllers::{
    kinds::sandbox::{self, Action, Observed, Plan},
    object::{Cause, State},
    remote::Search,
};
use lizard_crds::Reason;

use super::{
    one_cluster::{assert_none_fails, play},
    seeds::{first_breach, first_failure, variable},
};
use crate::scenario::{FIRST_FORK_SEED, Planners, REAL, Scenario};

const RUNS_IN_CI: u64 = 240;
const MOST_SEEDS_FOR_A_MUTANT: u64 = 5_000;

/// What each does wrong, and the promise that this breaks.
const MUTANTS: [(&str, &str, Planners); 4] = [
    ("lets a fork inherit its source's deadline", "1", Planners { sandbox: forks_for_hours, ..REAL }),
    ("drops the finalizer while a lost fork runs", "1", Planners { sandbox: forgets_lost_forks, ..REAL }),
    ("calls a fork Ready before its deadline is moved", "3", Planners { sandbox: is_ready_at_once, ..REAL }),
    ("forks without claiming room", "6", Planners { sandbox: forks_unadmitted, ..REAL }),
];

#[test]
fn the_promises_hold_with_forks() {
    let runs = variable("SIMULATION_FORK_RUNS").unwrap_or(RUNS_IN_CI);
    let seeds = FIRST_FORK_SEED..FIRST_FORK_SEED + runs;
    assert_none_fails(first_failure(seeds, |seed| play(Scenario::new(seed, REAL)).map(drop)));
}

#[test]
fn every_planner_that_is_broken_for_forks_is_caught_breaking_its_promise() {
    for (fault, promise, planners) in MUTANTS {
        let attempt = |seed| {
            let Err(failure) = play(Scenario::new(seed, planners)) else { return Ok(()) };
            assert_eq!(play(Scenario::new(seed, REAL)).err(), None, "seed {seed} fails with the real planners too");
            Err(failure)
        };
        let caught = first_breach(FIRST_FORK_SEED..FIRST_FORK_SEED + MOST_SEEDS_FOR_A_MUTANT, promise, attempt);
        let (seed, failure) = caught.unwrap_or_else(|| panic!("a planner that {fault} was not caught"));
        println!("a planner that {fault}: seed {seed}: {failure}");
    }
}

fn forks_for_hours(observed: &Observed) -> Plan {
    let mut plan = sandbox::plan(observed);
    if let Some(Action::Fork(new)) = plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        new.timeout = std::time::Duration::from_hours(2);
    }
    plan
}

fn forgets_lost_forks(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if observed.object.fork_of().is_some() && observed.object.is_deleting() {
        observed.search = Search { at: Some(jiff::Timestamp::MAX), was_thorough: true };
    }
    sandbox::plan(&observed)
}

fn is_ready_at_once(observed: &Observed) -> Plan {
    let mut plan = sandbox::plan(observed);
    if let Some(verdict) = &mut plan.verdict
        && observed.object.fork_of().is_some()
        && observed.object.status.sandbox_id.is_none()
        && verdict.fields.sandbox_id.is_some()
    {
        (verdict.state, verdict.cause) = (State::Ready, Cause::new(Reason::Running, ""));
    }
    plan
}

fn forks_unadmitted(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    let is_fork = plan.attempt.as_ref().is_some_and(|attempt| matches!(attempt.action, Action::Fork(_)));
    if is_fork { plan.claiming(None) } else { plan }
}
