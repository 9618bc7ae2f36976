//! A Kubernetes operator for Lizard cloud sandboxes.
//!
//! This crate is the binary: its flags, the checks at start-up, and the wiring in `run`. What the operator decides is in
//! `lizard-controllers`, and `lizard-runtime` carries that out. The gateway and the sidecar are `lizard-gateway`, and run as
//! processes of their own.

mod allocator;
mod check;
mod flags;
mod preflight;
mod run;
mod smoke;

use std::{io::Write, process::ExitCode};

use clap::Parser;
use lizard_daemon::logging;
use tokio::runtime::Builder;

use crate::flags::{Cli, Command};

fn main() -> ExitCode {
    allocator::merge_small_blocks();
    let command = Cli::parse().command;
    let mut runtime = Builder::new_current_thread();
    // For the rest, the API server gives out long before one core does, and threads cost CPU and memory.
    if let Command::Gateway(flags) = &command
        && flags.threads() > 1
    {
        runtime = Builder::new_multi_thread();
        runtime.worker_threads(flags.threads());
    }
    let runtime = runtime.enable_all().build().inspect_err(|error| eprintln!("cannot start: {error}"));
    if runtime.is_ok_and(|runtime| runtime.block_on(run(command))) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Says whether it has succeeded.
async fn run(command: Command) -> bool {
    match command {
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
            let yaml: String = lizard_crds::manifests().into_iter().map(|(_, yaml)| yaml).collect();
            std::io::stdout().write_all(yaml.as_bytes()).is_ok()
        }
    }
}
