//! The ordinary run: a storm, a calm and a teardown, with every promise checked.

use lizard_controllers::testing;
use lizard_daemon::time::seconds;

use super::{
    seeds::{first_breach, first_failure, variable},
    serving,
};
use crate::{
    deployment::Deployment,
    mutants::{CATCHING_SEEDS, MUTANTS},
    promises::{self, Activity},
    scenario::{Policy, REAL, Scenario},
    users,
    weather::Weather,
    world::SimOwner,
};

const RUNS_IN_CI: u64 = 600;
const SEEDS_BETWEEN_REPORTS: u64 = 10_000;
/// A broken planner has to be caught within so many seeds. Most are within a hundred.
const MOST_SEEDS_FOR_A_MUTANT: u64 = 50_000;

/// Gives the number of side effects, or the first promise that was broken.
pub(super) fn play(scenario: Scenario) -> Result<usize, String> {
    if serving::SEEDS.contains(&scenario.seed) {
        return serving::play(scenario);
    }
    let sim = SimOwner::new(scenario);
    sim.world().tell(format_args!("policy {:?}, second account in {:?}", scenario.policy, scenario.second_project));
    users::add_strangers(&mut sim.world());
    let deployment = Deployment::new(&sim);
    deployment.start_replica();
    sim.spawn(users::storm(deployment.clone()));
    if scenario.has_outputs {
        sim.spawn(users::store_outages(sim.clone()));
    }
    if let Policy::TightBudget { seconds: allowed, .. } = scenario.policy {
        sim.spawn(promises::watch_budget(sim.clone(), allowed, testing::at(users::STORM.as_secs() + 300)));
    }
    sim.run_for(users::STORM)?;

    sim.world().weather = Weather::calm();
    deployment.keep(1);
    sim.run_for(seconds(900))?;
    // Anything may wake an object, and that must not matter.
    let before = Activity::of(&sim.world());
    deployment.replicas().iter().for_each(|replica| replica.wake_all());
    sim.run_for(seconds(150))?;
    // A budget that runs out keeps changing what its Sandboxes may do.
    if !matches!(scenario.policy, Policy::TightBudget { .. }) {
        promises::after_calm(&sim.world(), before)?;
    }

    users::delete_everything(&mut sim.world());
    sim.run_for(seconds(300))?;
    let world = sim.world();
    promises::after_teardown(&world)?;
    Ok(world.side_effects)
}

#[track_caller]
pub(super) fn assert_none_fails(failure: Option<(u64, String)>) {
    if let Some((seed, failure)) = failure {
        panic!("seed {seed}: {failure}\nsee it with: ./dev simulate --seed {seed}");
    }
}

#[test]
fn the_promises_hold_in_every_run() {
    if let Some(seed) = variable("SIMULATION_SEED") {
        let crash_after = variable("SIMULATION_CRASH_AFTER").map(|effect| effect as usize);
        let scenario = Scenario { crash_after, tells_story: true, ..Scenario::new(seed, REAL) };
        return assert_eq!(play(scenario).err(), None);
    }
    let (from, end) = (variable("SIMULATION_FROM").unwrap_or(0), variable("SIMULATION_RUNS").unwrap_or(RUNS_IN_CI));
    assert!(from < end, "there is no seed from {from} and below {end}");
    // In batches, so that every seed below the one reported has passed.
    for start in (from..end).step_by(SEEDS_BETWEEN_REPORTS as usize) {
        let batch = start..end.min(start.saturating_add(SEEDS_BETWEEN_REPORTS));
        assert_none_fails(first_failure(batch.clone(), |seed| play(Scenario::new(seed, REAL)).map(drop)));
        if batch.end < end {
            println!("no promise broken so far; if stopped, go on with: --runs {end} --from {}", batch.end);
        }
    }
    println!("{} runs, and no promise broken", end - from);
}

#[test]
fn the_promises_hold_with_a_crash_after_each_side_effect_in_turn() {
    assert_none_fails(first_failure(0..2, |seed| {
        let scenario = Scenario::new(seed, REAL);
        (0..play(scenario)?).try_for_each(|effect| {
            let crashed = play(Scenario { crash_after: Some(effect), ..scenario });
            crashed.map(drop).map_err(|failure| format!("{failure} (with --crash-after {effect})"))
        })
    }));
}

#[test]
fn a_seed_always_tells_the_same_story() {
    let effects = || (0..24).map(|seed| play(Scenario::new(seed, REAL))).collect::<Vec<_>>();
    assert_eq!(effects(), effects());
}

/// The promises of a policy need a run that has one.
fn can_break(promise: &str, policy: Policy) -> bool {
    match promise {
        "6" => policy.has_limit(),
        "7" => matches!(policy, Policy::TightBudget { .. }),
        _ => true,
    }
}

#[test]
fn every_broken_planner_is_caught_breaking_its_promise() {
    let mut missed = Vec::new();
    for &(fault, promise, planners) in MUTANTS {
        let attempt = |seed| {
            let scenario = Scenario::new(seed, planners);
            if !can_break(promise, scenario.policy) {
                return Ok(());
            }
            let Err(failure) = play(scenario) else { return Ok(()) };
            assert_eq!(play(Scenario::new(seed, REAL)).err(), None, "seed {seed} fails with the real planners too");
            Err(failure)
        };
        let from = CATCHING_SEEDS.iter().find(|(rare, _)| *rare == fault).map_or(0, |(_, seed)| *seed);
        match first_breach(from..from + MOST_SEEDS_FOR_A_MUTANT, promise, attempt) {
            Some((seed, failure)) => println!("a planner that {fault}: seed {seed}: {failure}"),
            None => missed.push(fault),
        }
    }
    assert!(missed.is_empty(), "these planners were not caught: {missed:#?}");
}
