//! A seeded simulation of the real planners, inventory, gate, queue and sweeper, against models of Lizard, its guests and the
//! API server.
//!
//! Each run is a storm, a calm and a teardown. In the storm users apply, edit, pause, restart, delete, copy and
//! restore objects, while replicas crash, freeze, lead at the same time and read stale caches, steps exit, and Lizard
//! lags, fails and loses replies.
//! `promises` watches every side effect, and inspects the world after the calm and after the teardown.
//!
//! `./dev simulate --runs 1000000` runs more seeds, `--from N` continues such a run, and `./dev simulate --seed N`
//! prints the story of one.

mod admission;
mod budget;
mod cluster;
mod kinds;
mod lizard;
mod mutants;
mod promises;
mod replica;
mod two_clusters;
mod users;
mod world;

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
};

use lizard_daemon::time::seconds;

use self::{
    mutants::{MUTANTS, Planners, REAL},
    world::{Sim, Weather},
};

const RUNS_IN_CI: u64 = 2_000;
const SEEDS_BETWEEN_REPORTS: u64 = 10_000;

#[derive(Clone, Copy)]
struct Run {
    seed: u64,
    planners: Planners,
    /// Crash the replica that causes the side effect of this number, straight after it.
    crash_after: Option<usize>,
    tell_story: bool,
}

impl Run {
    fn new(seed: u64, planners: Planners) -> Self {
        Self { seed, planners, crash_after: None, tell_story: false }
    }

    /// The number of side effects, or the first promise that was broken.
    fn play(self) -> Result<usize, String> {
        let sim = Sim::new(self);
        users::add_strangers(&sim);
        replica::start(&sim);
        sim.spawn(None, seconds(0), users::storm(sim.clone()));
        sim.run_for(users::STORM)?;

        sim.world().weather = Weather::CALM;
        replica::keep_one(&sim);
        sim.run_for(seconds(900))?;
        promises::after_calm(&sim)?;

        users::delete_everything(&sim);
        sim.run_for(seconds(300))?;
        promises::after_teardown(&sim.world())?;
        Ok(sim.world().side_effects)
    }
}

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Tries the seeds on every core, and gives the failure of the lowest one found.
fn first_failure(seeds: Range<u64>, attempt: impl Fn(u64) -> Result<(), String> + Sync) -> Option<String> {
    let (next, end) = (AtomicU64::new(seeds.start), seeds.end);
    let search = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < end);
        let failure = seeds.into_iter().find_map(|seed| Some((seed, attempt(seed).err()?)));
        next.store(end, Ordering::Relaxed);
        failure
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let searches: Vec<_> = (0..cores).map(|_| scope.spawn(search)).collect();
        let (seed, failure) = searches.into_iter().filter_map(|it| it.join().unwrap()).min()?;
        Some(format!("seed {seed}: {failure}\nsee it with: ./dev simulate --seed {seed}"))
    })
}

#[test]
fn the_promises_hold_in_every_run() {
    if let Some(seed) = variable("SIMULATION_SEED") {
        let run = Run { crash_after: variable("SIMULATION_CRASH_AFTER").map(|it| it as usize), ..Run::new(seed, REAL) };
        return assert_eq!(Run { tell_story: true, ..run }.play().err(), None);
    }
    let (from, end) = (variable("SIMULATION_FROM").unwrap_or(0), variable("SIMULATION_RUNS").unwrap_or(RUNS_IN_CI));
    assert!(from < end, "there is no seed from {from} and below {end}");
    // In batches, so that every seed below the one reported has passed.
    for start in (from..end).step_by(SEEDS_BETWEEN_REPORTS as usize) {
        let batch = start..end.min(start.saturating_add(SEEDS_BETWEEN_REPORTS));
        if let Some(failure) = first_failure(batch.clone(), |seed| Run::new(seed, REAL).play().map(drop)) {
            panic!("{failure}");
        }
        if batch.end < end {
            println!("no promise broken so far; if stopped, go on with: --runs {end} --from {}", batch.end);
        }
    }
    println!("{} runs, and no promise broken", end - from);
}

#[test]
fn the_promises_hold_with_a_crash_after_each_side_effect_in_turn() {
    let crash_everywhere = |seed| {
        let run = Run::new(seed, REAL);
        (0..run.play()?).try_for_each(|effect| {
            let crashed = Run { crash_after: Some(effect), ..run }.play();
            crashed.map(drop).map_err(|failure| format!("{failure} (with --crash-after {effect})"))
        })
    };
    if let Some(failure) = first_failure(12..20, crash_everywhere) {
        panic!("{failure}");
    }
}

#[test]
fn a_seed_always_tells_the_same_story() {
    let effects = || (0..10).map(|seed| Run::new(seed, REAL).play()).collect::<Vec<_>>();
    assert_eq!(effects(), effects());
}

#[test]
fn every_broken_planner_is_caught_breaking_its_promise() {
    for (fault, promise, planners) in MUTANTS {
        // A fault may break other promises too. Only the one that it is known to break counts.
        let attempt = |seed| match Run::new(seed, planners).play() {
            Err(failure) if failure.starts_with(promise) => Err(failure),
            _ => Ok(()),
        };
        let caught = first_failure(0..RUNS_IN_CI, attempt).unwrap_or_else(|| panic!("missed a planner that {fault}"));
        println!("a planner that {fault}: {}", caught.lines().next().unwrap());
    }
}
