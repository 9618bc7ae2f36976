//! `kubectl lizard`: a sandbox from the terminal, with the user's own kubeconfig and no Lizard key.
//!
//! ```text
//!            +--> our resources ------------------------------> API server --> operator
//!  command --+
//!            +--> a SandboxSession --> the API server's proxy --> gateway ----> inside the sandbox
//! ```
//!
//! Standard output has only what was asked for. Progress, notes and errors go to standard error.

mod args;
mod batches;
mod cleanup;
mod cluster;
mod commands;
mod exit;
mod gateway;
mod guest;
mod objects;
mod output;
mod results;
mod retry;
mod screen;
mod session;
mod signals;

use std::io::ErrorKind;

use crate::{
    args::{Cli, Command},
    cleanup::Cleanup,
    exit::{Code, FAILURE, SIGNALLED, SIGPIPE, WRONG_USAGE},
    signals::{Signals, code_for},
};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    lizard_client::install_crypto_provider();
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let code = match words.split_first() {
        Some((first, typed)) if first == "__complete" => commands::complete(typed).await,
        _ => run(Cli::read()).await.unwrap_or_else(|error| fail(&error)),
    };
    // Returning would wait for a thread that is blocked on standard input or output.
    std::process::exit(code.into());
}

/// Runs the command until it ends or a signal comes, and then undoes what it made for its own use.
async fn run(cli: Cli) -> anyhow::Result<Code> {
    let mut signals = Signals::catch()?;
    let cleanup = Cleanup::default();
    // The proxy passes signals on to its program, and has to serve that until it has exited.
    let handles_signals = matches!(cli.command, Command::Proxy(_));
    let code = tokio::select! {
        code = commands::run(cli, &cleanup) => code.unwrap_or_else(|error| fail(&error)),
        signal = signals.next(), if !handles_signals => code_for(signal.as_raw()),
    };
    signals.forget();
    Ok(tokio::select! {
        is_clean = cleanup.run() => if is_clean || code != 0 { code } else { FAILURE },
        signal = signals.next() => {
            screen::warn("the cleanup was cut short: `kubectl get lizard` shows what is left");
            code_for(signal.as_raw())
        }
    })
}

fn fail(error: &anyhow::Error) -> Code {
    // As in `| head`, which is nobody's mistake.
    if error.downcast_ref::<output::Unwritable>().is_some_and(|unwritable| unwritable.0.kind() == ErrorKind::BrokenPipe)
    {
        return SIGNALLED + SIGPIPE;
    }
    screen::error(&format!("{error:#}"));
    if error.is::<args::Usage>() { WRONG_USAGE } else { FAILURE }
}
