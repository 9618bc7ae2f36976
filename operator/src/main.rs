//! A Kubernetes operator for Lizard cloud sandboxes.
//!
//! This crate is the binary: its flags, the checks at start-up, and the wiring in `run`. What the operator decides is in
//! `lizard-controllers`, and `lizard-runtime` carries that out. The gateway and the sidecar are `lizard-gateway`, and run as
//! processes of their own.

mod check;
mod flags;
mod preflight;
mod run;
mod smoke;

use std::{io::Write, process::ExitCode};

use clap::Parser;
use lizard_daemon::logging;

use crate::flags::{Cli, Command};

// The API server gives out long before one core does, and threads that hand work to each other cost CPU and memory.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let succeeded = match Cli::parse().command {
        Command::Run(flags) => {
            logging::init(flags.log_format, flags.log_level);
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
