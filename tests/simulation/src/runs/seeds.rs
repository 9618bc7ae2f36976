//! Running many seeds.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
};

/// A number that `./dev simulate` has put into the environment.
pub fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Tries the seeds on every core, and gives the lowest one found to fail, with its failure.
pub fn first_failure(seeds: Range<u64>, attempt: impl Fn(u64) -> Result<(), String> + Sync) -> Option<(u64, String)> {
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
        searches.into_iter().filter_map(|search| search.join().unwrap()).min()
    })
}

/// A fault may break several promises. Only a failure that begins with `promise` counts.
pub fn first_breach(
    seeds: Range<u64>,
    promise: &str,
    attempt: impl Fn(u64) -> Result<(), String> + Sync,
) -> Option<(u64, String)> {
    first_failure(seeds, |seed| match attempt(seed) {
        Err(failure) if failure.starts_with(promise) => Err(failure),
        _ => Ok(()),
    })
}
