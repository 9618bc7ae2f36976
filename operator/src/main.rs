//! A Kubernetes operator for Lizard cloud sandboxes.
//!
//! ```text
//!  API server --watch--> caches --+                      +--> status, finalizer, intent --> API server
//!                                 +--> observe --> plan -+
//!  Lizard ----resync---> holdings-+                      +--> one action, through the gate --> Lizard
//! ```
//!
//! Each kind has a pure planner that holds every decision. `runner` carries plans out, `account` is the only way to
//! Lizard, `tenancy` says which account each object is in, and `sweeper` deletes what no object claims. `gateway` and
//! `sidecar` run as processes of their own, and let pods use those objects through Lizard's SDK.

mod account;
mod allocator;
mod certificate;
mod check;
mod cli;
mod context;
mod endpoints;
mod exclusion;
mod intent;
mod leader;
mod metrics;
mod naming;
mod owned;
mod policy;
mod port;
mod preflight;
mod provenance;
mod resync;
mod run;
mod runner;
mod sandbox;
mod session;
mod settings;
#[cfg(test)]
mod simulation;
mod smoke;
mod snapshot;
mod sweeper;
mod switch;
mod tenancy;
#[cfg(test)]
mod testing;
mod volume;

use std::{io::Write, process::ExitCode};

use clap::Parser;
use lizard_daemon::logging;

use crate::cli::{Cli, Command};

// The API server gives out long before one core does, and threads that hand work to each other cost CPU and memory.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let succeeded = match Cli::parse().command {
        Command::Run(flags) => {
            logging::init(flags.log_format, flags.log_level);
            allocator::map_large_blocks();
            tokio::spawn(allocator::trim());
            run::run(&flags).await.inspect_err(|error| tracing::error!("{error:#}")).is_ok()
        }
        Command::Gateway(flags) => {
            logging::init(flags.serving.log_format, logging::Level::Info);
            lizard_gateway::run(&flags).await.inspect_err(|error| tracing::error!("{error:#}")).is_ok()
        }
        Command::Sidecar(flags) => {
            logging::init(flags.serving.log_format, logging::Level::Info);
            lizard_gateway::sidecar::run(&flags).await.inspect_err(|error| tracing::error!("{error:#}")).is_ok()
        }
        Command::Check(flags) => check::run(&flags).await,
        Command::SmokeTest(flags) => smoke::run(&flags).await.inspect_err(|error| eprintln!("{error:#}")).is_ok(),
        Command::Crds => {
            let yaml: String = lizard_crds::definitions().iter().map(lizard_crds::to_yaml).collect();
            std::io::stdout().write_all(yaml.as_bytes()).is_ok()
        }
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
