//! `./dev bench`: long runs of real processes, on a throwaway control plane and the emulator.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, ValueEnum, value_parser};
use lizard_tests::chaos;
use lizard_tests::speed::{self, Round, Scenario};

/// Long runs on a throwaway control plane. Your own cluster and Lizard account are not touched.
#[derive(Parser)]
#[command(name = "./dev bench", bin_name = "./dev bench")]
enum Benchmark {
    /// Measure rates, latencies, CPU and memory beside a bare client, Kopf and nginx. Use it after --release
    Speed(Speed),
    /// Churn sandboxes, jobs, volumes, snapshots and ports through crashes and lost replies, and check that nothing leaks
    Chaos {
        /// How many Sandboxes to apply, from 150 to 5000
        // Fewer may not meet every kind of fault, and more would overflow the emulator's history.
        #[arg(long, default_value_t = 2_000, value_parser = RangedU64ValueParser::<usize>::new().range(150..=5_000))]
        count: usize,
        /// Repeats what the users do and the order of the faults, though not their timing [default: random]
        #[arg(long)]
        seed: Option<u64>,
        /// Where to write the operator's log
        #[arg(long, default_value = ".dev/bench/chaos.log")]
        log: PathBuf,
    },
}

#[derive(Args)]
struct Speed {
    /// The scenarios to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Scenario>,
    /// How many rounds of each, from 1 to 100
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u8).range(1..=100))]
    rounds: u8,
    /// Keep the rounds that the folder has, and run only those that it lacks. Give the same sizes as before
    #[arg(long)]
    resume: bool,
    /// Sandboxes in a burst, up to 2000
    // More would overflow the emulator's log of calls.
    #[arg(long, default_value_t = 1_000, value_parser = RangedU64ValueParser::<usize>::new().range(1..=2_000))]
    burst: usize,
    /// Sandboxes in the fleet, up to 50000
    #[arg(long, default_value_t = 10_000, value_parser = RangedU64ValueParser::<usize>::new().range(2..=50_000))]
    fleet: usize,
    /// Starts a second under steady load, up to 500
    #[arg(long, default_value_t = 45, value_parser = value_parser!(u32).range(1..=500))]
    rate: u32,
    /// Seconds of steady load, from 2 to 600. A settled fleet is watched for twice that, a long job runs for ten times
    /// that, and each load on the gateway lasts a twentieth
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u64).range(2..=600))]
    seconds: u64,
    /// Items in the small batch
    #[arg(long, default_value_t = 1_000, value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    small_batch: usize,
    /// Items in the medium batch
    #[arg(long, default_value_t = 10_000, value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    medium_batch: usize,
    /// Items in the large batch
    #[arg(long, default_value_t = 100_000, value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    large_batch: usize,
    /// Seconds after which the large batch is stopped, and reported as far as it has come
    #[arg(long, default_value_t = 120)]
    large_batch_seconds: u64,
    /// The parallelism of each batch
    #[arg(long, default_value_t = 24, value_parser = RangedU64ValueParser::<usize>::new().range(1..=5_000))]
    places: usize,
    /// Seconds for which each item of a batch sleeps
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u64).range(..=600))]
    job_seconds: u64,
    /// Leave out Kopf and nginx
    #[arg(long)]
    no_peers: bool,
    /// The folder for rounds.jsonl, report.md and burst.svg, which are written after each round
    #[arg(long, default_value = ".dev/bench")]
    out: PathBuf,
}

// Ctrl-C needs no handler: the janitor cleans up however this process ends.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let (count, seed, log) = match Benchmark::parse() {
        Benchmark::Chaos { count, seed, log } => (count, seed, log),
        Benchmark::Speed(flags) => {
            let outcome = run_speed(&flags).await.inspect_err(|error| eprintln!("\nThe benchmark failed: {error:#}"));
            return if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
    };
    let options = chaos::Options { count, seed: seed.unwrap_or_else(|| fastrand::u32(..).into()), log };
    let outcome = run_chaos(&options).await;
    println!("\nSeed {}. The operator's log is in {}", options.seed, options.log.display());
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("\nThe chaos run failed: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run_chaos(options: &chaos::Options) -> Result<()> {
    let report = chaos::run(options).await?;
    print!("\n{report}");
    let failures = report.failures();
    ensure!(failures.is_empty(), "\n  {}", failures.join("\n  "));
    Ok(())
}

async fn run_speed(flags: &Speed) -> Result<()> {
    let scenarios = if flags.only.is_empty() { Scenario::value_variants() } else { &flags.only };
    let has_fleet = scenarios.contains(&Scenario::Fleet) || scenarios.contains(&Scenario::Tenants);
    ensure!(!has_fleet || flags.burst < flags.fleet, "a fleet grows from a burst: make --fleet more than --burst");
    if cfg!(debug_assertions) {
        eprintln!("These are debug builds, whose times mean little: use `./dev bench --release speed`");
    }
    let options = speed::Options {
        burst: flags.burst,
        fleet: flags.fleet,
        rate: flags.rate,
        duration: Duration::from_secs(flags.seconds),
        callers: 100,
        stream_bytes: 100_000_000,
        batch: speed::BatchSizes {
            small: flags.small_batch,
            medium: flags.medium_batch,
            large: flags.large_batch,
            places: flags.places,
            job_time: Duration::from_secs(flags.job_seconds),
            large_time: Duration::from_secs(flags.large_batch_seconds),
        },
        with_peers: !flags.no_peers,
        cluster: None,
    };
    fs::create_dir_all(&flags.out).with_context(|| format!("cannot make {}", flags.out.display()))?;
    let file = flags.out.join("rounds.jsonl");
    let mut lines = if flags.resume && file.exists() { fs::read_to_string(&file)? } else { String::new() };
    let rounds: Result<Vec<Round>, _> = lines.lines().map(serde_json::from_str).collect();
    let mut rounds = rounds.with_context(|| format!("{} is damaged: leave out --resume", file.display()))?;

    for number in 0..usize::from(flags.rounds) {
        for &scenario in scenarios {
            if rounds.iter().filter(|round| round.scenario == scenario).count() > number {
                continue;
            }
            eprintln!("==> {scenario:?}, round {} of {}", number + 1, flags.rounds);
            let round = Round::run(scenario, number, &options).await?;
            lines += &(serde_json::to_string(&round)? + "\n");
            rounds.push(round);
            fs::write(&file, &lines)?;
            fs::write(flags.out.join("report.md"), speed::report(&rounds))?;
            if let Some(plot) = speed::plot(&rounds) {
                fs::write(flags.out.join("burst.svg"), plot)?;
            }
        }
    }
    print!("\n{}", speed::report(&rounds));
    Ok(())
}
