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
mod cleanup;
mod cluster;
mod commands;
mod exit;
mod gateway;
mod guest;
mod objects;
mod output;
mod retry;
mod screen;
mod session;

use std::io::ErrorKind;

use tokio::signal::unix::{SignalKind, signal};

use crate::{
    args::Cli,
    cleanup::Cleanup,
    exit::{Code, FAILURE, SIGNALLED, SIGPIPE, WRONG_USAGE},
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
    let mut signals = Vec::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()] {
        signals.push((SIGNALLED + u8::try_from(kind.as_raw_value())?, signal(kind)?));
    }
    let mut signalled = async || {
        let waits = signals.iter_mut().map(|(code, signal)| Box::pin(async { signal.recv().await.map(|()| *code) }));
        futures::future::select_all(waits).await.0.unwrap_or(FAILURE)
    };
    let cleanup = Cleanup::default();
    let code = tokio::select! {
        code = commands::run(cli, &cleanup) => code.unwrap_or_else(|error| fail(&error)),
        code = signalled() => code,
    };
    Ok(tokio::select! {
        is_clean = cleanup.run() => if is_clean || code != 0 { code } else { FAILURE },
        code = signalled() => {
            screen::warn("the cleanup was cut short: `kubectl get lizard` shows what is left");
            code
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
