//! `proxy`: the SDKs' protocols on loopback, for one program or until a signal.

use std::{ffi::OsString, fs::File, io::ErrorKind, os::unix::process::ExitStatusExt, time::Duration};

use anyhow::Result;
use lizard_gateway::local::Variable;
use rustix::{
    process::{Pid, Signal, getpgrp, kill_process},
    termios::tcgetpgrp,
};
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep_until},
};

use super::local;
use crate::{
    args::Proxy,
    cleanup::Cleanup,
    cluster::Cluster,
    exit::{Code, FAILURE},
    output::Stream,
    screen,
    signals::{Signals, code_for},
};

/// How long a program has to exit after a signal that was passed on. Whoever sent that may soon kill this process too.
const GRACE_PERIOD: Duration = Duration::from_secs(10);
/// A shell's codes for a program that it cannot run, and for one that it cannot find.
const NOT_EXECUTABLE: Code = 126;
const NOT_FOUND: Code = 127;

pub async fn proxy(cluster: impl Future<Output = Result<Cluster>>, flags: &Proxy, cleanup: &Cleanup) -> Result<Code> {
    let mut signals = Signals::catch()?;
    let listen = async {
        let local = local::start(&cluster.await?, &flags.project, cleanup).await?;
        local.listen(flags.port.unwrap_or(0)).await
    };
    let variables = tokio::select! {
        variables = listen => variables?,
        signal = signals.next() => return Ok(code_for(signal.as_raw())),
    };
    if let Some((program, arguments)) = flags.command.split_first() {
        return run(program, arguments, &variables, &mut signals).await;
    }
    Stream::Out.write(variables.iter().map(as_shell_line).collect::<String>().into()).await?;
    screen::note("Serving until Ctrl-C. Paste these lines into the shell that runs your program");
    Ok(code_for(signals.next().await.as_raw()))
}

fn as_shell_line((name, value): &Variable) -> String {
    match value {
        Some(value) => format!("export {name}='{}'\n", value.replace('\'', r"'\''")),
        None => format!("unset {name}\n"),
    }
}

async fn run(
    program: &OsString,
    arguments: &[OsString],
    variables: &[Variable],
    signals: &mut Signals,
) -> Result<Code> {
    let mut command = Command::new(program);
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    match command.args(arguments).spawn() {
        Ok(child) => wait(child, signals).await,
        Err(error) => {
            screen::error(&format!("cannot run {program:?} on this machine: {error}"));
            Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE })
        }
    }
}

/// The program decides what a signal means, and may still pause or kill its sandboxes as it exits.
async fn wait(mut child: Child, signals: &mut Signals) -> Result<Code> {
    let mut deadline = None;
    loop {
        tokio::select! {
            status = child.wait() => {
                let status = status?;
                let code = status.code().and_then(|code| code.try_into().ok());
                return Ok(code.or(status.signal().map(code_for)).unwrap_or(FAILURE));
            }
            signal = signals.next() => {
                if !came_from_the_keyboard(signal) && let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
                    let _ = kill_process(pid, signal);
                    deadline = deadline.or(Some(Instant::now() + GRACE_PERIOD));
                }
            }
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                screen::warn(&format!("the program still ran {GRACE_PERIOD:?} after the signal, and was killed"));
                let _ = child.start_kill();
                deadline = None;
            }
        }
    }
}

/// A terminal sends Ctrl-C to the program too. A second one would interrupt the program's own cleanup.
fn came_from_the_keyboard(signal: Signal) -> bool {
    let is_in_the_foreground = || File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
    (signal == Signal::INT || signal == Signal::QUIT) && is_in_the_foreground()
}
