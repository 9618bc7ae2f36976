//! The run of sandboxes that sleep, are called through gateways, and are updated while they serve.

use std::ops::Range;

use lizard_controllers::testing;
use lizard_daemon::time::seconds;

use super::seeds::{first_breach, first_failure, variable};
use crate::{
    deployment::Deployment,
    gateway::{Gateway, Request},
    mutants::serving::MUTANTS,
    promises::{self, Settled},
    scenario::{Planners, Policy, REAL, Scenario},
    users,
    weather::Weather,
    world::{Sim, SimOwner},
};

/// The seeds that tell this run's stories. They are apart, so that the others keep theirs.
pub const SEEDS: Range<u64> = 480_000_000..960_000_000;
const RUNS_IN_CI: u64 = 150;
const MOST_SEEDS_FOR_A_MUTANT: u64 = 5_000;

/// Gives the number of side effects, or the first promise that was broken.
pub fn play(scenario: Scenario) -> Result<usize, String> {
    let sim = SimOwner::new(scenario);
    sim.world().tell(format_args!("policy {:?}, second account in {:?}", scenario.policy, scenario.second_project));
    let deployment = Deployment::new(&sim);
    deployment.start_replica();
    sim.spawn(users::serving::storm(deployment.clone()));
    if let Policy::TightBudget { seconds: allowed, .. } = scenario.policy {
        sim.spawn(promises::watch_budget(sim.clone(), allowed, testing::at(users::STORM.as_secs() + 300)));
    }
    sim.run_for(users::STORM)?;

    sim.world().weather = Weather::calm();
    sim.world().audit.serving.calm_from = Some(sim.now());
    deployment.keep(1);
    sim.run_for(seconds(900))?;
    let settled = Settled::of(&sim.world());
    deployment.replicas().iter().for_each(|replica| replica.wake_all());
    sim.run_for(seconds(150))?;
    settled.check(&sim.world())?;
    wake_each(&sim)?;

    users::delete_everything(&mut sim.world());
    sim.run_for(seconds(300))?;
    let world = sim.world();
    promises::after_teardown(&world)?;
    Ok(world.side_effects)
}

fn wake_each(sim: &Sim) -> Result<(), String> {
    let gateway = Gateway::start(sim);
    for name in ["a", "b"] {
        let Some(id) = promises::wakeable(&sim.world(), name) else { continue };
        let asked = sim.now();
        gateway.send(Request { name, duration: seconds(10), detached: None });
        sim.run_for(seconds(10))?;
        promises::after_wake(&sim.world(), &id, asked)?;
    }
    Ok(())
}

#[track_caller]
fn assert_none_fails(failure: Option<(u64, String)>) {
    if let Some((seed, failure)) = failure {
        panic!("seed {seed}: {failure}\nsee it with: ./dev simulate --seed {seed}");
    }
}

#[test]
fn the_promises_hold_with_sleep_and_rolling_updates() {
    let seeds = SEEDS.start..SEEDS.start + variable("SIMULATION_RUNS").unwrap_or(RUNS_IN_CI);
    assert_none_fails(first_failure(seeds, |seed| play(Scenario::new(seed, REAL)).map(drop)));
}

#[test]
fn they_hold_with_a_crash_after_each_side_effect_in_turn() {
    assert_none_fails(first_failure(SEEDS.start..SEEDS.start + 1, |seed| {
        let scenario = Scenario::new(seed, REAL);
        (0..play(scenario)?).try_for_each(|effect| {
            let crashed = play(Scenario { crash_after: Some(effect), ..scenario });
            crashed.map(drop).map_err(|failure| format!("{failure} (with --crash-after {effect})"))
        })
    }));
}

#[test]
fn every_planner_that_is_broken_for_them_is_caught_breaking_its_promise() {
    let mut missed = Vec::new();
    for &(fault, promise, sandbox) in MUTANTS {
        let attempt = |seed| {
            let scenario = Scenario::new(seed, Planners { sandbox, ..REAL });
            if promise == "6" && !scenario.policy.has_limit() {
                return Ok(());
            }
            let Err(failure) = play(scenario) else { return Ok(()) };
            assert_eq!(play(Scenario::new(seed, REAL)).err(), None, "seed {seed} fails with the real planners too");
            Err(failure)
        };
        match first_breach(SEEDS.start..SEEDS.start + MOST_SEEDS_FOR_A_MUTANT, promise, attempt) {
            Some((seed, failure)) => println!("a planner that {fault}: seed {seed}: {failure}"),
            None => missed.push(fault),
        }
    }
    assert!(missed.is_empty(), "these planners were not caught: {missed:#?}");
}
