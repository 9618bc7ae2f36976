//! `run`.
//!
//! A command is a job, which the operator sees through whatever becomes of this terminal. But a job has one log of
//! limited length for both streams, and its sandbox has to be held until that is read. With `--rm` nothing is to outlive
//! the terminal anyway, so then the command is run as `exec` runs it.

use std::io::{IsTerminal, stdin};

use anyhow::{Error, Result, ensure};
use kube::ResourceExt;
use lizard_crds::{
    Desktop, Duration, File, HasStatus, Reason, Reference, Sandbox, SandboxSpec, names::condition::FINISHED,
};
use lizard_guest::{HOLD_PATH, hold_script, is_shell_name};

use super::{
    logs,
    readiness::{await_running, ensure_will_run, is_set_up},
    shell,
    visit::{is_out_of_time, out_of_time, visit},
};
use crate::{
    args::{Connection, Run, Usage},
    cleanup::Cleanup,
    cluster::Cluster,
    exit::{Code, FAILURE},
    gateway::{Gateway, Session},
    guest,
    objects::{ConditionError, Reported, qualified, random_word},
    output, screen,
};

fn manifest(flags: &Run) -> Sandbox {
    // As in a shell, the last value of a variable counts.
    let is_last = |index: usize| flags.env[index + 1..].iter().all(|later| later.name != flags.env[index].name);
    let spec = SandboxSpec {
        template: flags.template.clone(),
        size: flags.size.clone(),
        lifetime: flags.lifetime,
        env: (0..flags.env.len()).filter(|index| is_last(*index)).map(|index| flags.env[index].clone()).collect(),
        volume_ref: flags.volume.clone().map(|name| Reference { name }),
        command: flags.command.clone(),
        desktop: flags.desktop.then(Desktop::default),
        // If the plugin is killed, the object still goes once its lifetime is over.
        ttl_after_finished: flags.rm.then_some(Duration::from_secs(0)),
        ..SandboxSpec::default()
    };
    Sandbox::new(&flags.name.clone().unwrap_or_else(|| format!("run-{}", random_word(6))), spec)
}

/// A dry run that needs no cluster.
pub async fn print(flags: &Run, connection: &Connection) -> Result<()> {
    let mut sandbox = manifest(flags);
    sandbox.metadata.namespace = connection.namespace.clone();
    output::print(flags.output, &sandbox, &format!("{} created (dry run)", qualified(&sandbox))).await
}

/// Refuses flags that do not go together.
pub fn check(flags: &Run) -> Result<()> {
    if flags.dry_run.is_some() {
        return Ok(());
    }
    ensure!(
        flags.output.is_none() || (flags.command.is_empty() && !flags.rm),
        Usage("standard output is the command's: add --dry-run to print the manifest, or leave out -o".to_owned())
    );
    ensure!(
        !flags.rm || !flags.command.is_empty() || stdin().is_terminal(),
        Usage("--rm needs a terminal to open, or a command after --".to_owned())
    );
    Ok(())
}

pub async fn run(cluster: &Cluster, flags: &Run, cleanup: &Cleanup) -> Result<Code> {
    let sandbox = manifest(flags);
    if flags.dry_run.is_some() {
        let text = format!("{} created (server dry run)", qualified(&sandbox));
        return output::print(flags.output, &cluster.create(&sandbox, true).await?, &text).await.map(|()| 0);
    }
    let ran = if flags.rm {
        run_and_remove(cluster, sandbox, flags, cleanup).await
    } else {
        run_and_keep(cluster, sandbox, flags, cleanup).await
    };
    ran.map_err(in_terms_of_flags)
}

/// The operator's advice is to edit a spec, which this user never wrote.
fn in_terms_of_flags(mut error: Error) -> Error {
    if let Some(ConditionError {
        reason: Some(Reason::Refused | Reason::BootRefused | Reason::InvalidSpec),
        remedy,
        ..
    }) = error.downcast_mut()
    {
        *remedy = Some("Correct the flags, and run it again.".to_owned());
    }
    error
}

async fn run_and_keep(cluster: &Cluster, mut sandbox: Sandbox, flags: &Run, cleanup: &Cleanup) -> Result<Code> {
    let is_held = hold(&mut sandbox.spec);
    let sandbox = cluster.create(&sandbox, false).await?;
    let name = sandbox.name_any();
    let words = format!(
        "The Sandbox {name} is still there: `{}` shows it, and `kubectl delete lsb {name} -n {}` deletes it",
        sandbox.hint("status", ""),
        cluster.namespace
    );
    let reminder = cleanup.defer(format!("leave {name}"), false, async move {
        screen::note(&words);
        Ok(())
    });
    if flags.command.is_empty() {
        let sandbox = cluster.ready(sandbox).await?;
        output::print(flags.output, &sandbox, &format!("{} is ready", qualified(&sandbox))).await?;
        mention_desktop(&sandbox);
        reminder.cancel();
        return Ok(0);
    }
    if flags.name.is_none() {
        screen::note(&format!("{} created", qualified(&sandbox)));
    }
    mention_desktop(&sandbox);
    let ended = match job(cluster, sandbox, is_held, cleanup).await {
        Ok(code) => Ok(code),
        Err(error) => Err(out_of_time(&cluster.get(&name).await.ok().filter(is_out_of_time).ok_or(error)?)),
    };
    reminder.cancel();
    ended
}

/// Has a job keep its sandbox until its output has been read, and says whether it will.
fn hold(spec: &mut SandboxSpec) -> bool {
    // The shell that holds the job might drop any other variable.
    if spec.command.is_empty() || !spec.env.iter().all(|variable| is_shell_name(&variable.name)) {
        return false;
    }
    let content = Some(hold_script().to_owned());
    spec.files.push(File { path: HOLD_PATH.to_owned(), content, value_from: None, mode: None });
    spec.command.splice(..0, ["/bin/sh", HOLD_PATH].map(str::to_owned));
    true
}

fn mention_desktop(sandbox: &Sandbox) {
    if sandbox.spec.desktop.is_some() {
        screen::note(&format!("`{}` opens its desktop", sandbox.hint("url", "--desktop --open")));
    }
}

async fn job(cluster: &Cluster, sandbox: Sandbox, is_held: bool, cleanup: &Cleanup) -> Result<Code> {
    let name = sandbox.name_any();
    if let Some(code) = logs::follow(cluster, sandbox, is_held, cleanup).await? {
        return Ok(code);
    }
    let sandbox = cluster.until(cluster.get(&name).await?, "to finish", |sandbox: &Sandbox| {
        Ok(sandbox.current_condition(FINISHED).is_some())
    });
    ensure_will_run(&sandbox.await?).map(|()| FAILURE)
}

async fn run_and_remove(cluster: &Cluster, mut sandbox: Sandbox, flags: &Run, cleanup: &Cleanup) -> Result<Code> {
    let command = std::mem::take(&mut sandbox.spec.command);
    if command.is_empty() {
        let name = sandbox.name_any();
        screen::note(&format!("Opening a terminal in a new Sandbox named {name}. To run a program, write it after --"));
    }
    let gateway = Gateway::require(cluster).await?;
    let sandbox = await_running(cluster, cluster.create_temporary(sandbox, cleanup, true).await?, is_set_up).await?;
    mention_desktop(&sandbox);
    let work = async |session: &Session| {
        if command.is_empty() {
            shell::open(session).await.map(|()| 0)
        } else {
            guest::execute(session, &command, flags.stdin, cleanup).await
        }
    };
    visit(cluster, &gateway, &sandbox, cleanup, work).await
}
