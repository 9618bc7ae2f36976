//! `run`.
//!
//! A command is a [job]. With `--rm` nothing is to outlive the terminal, and with `-i` nothing can, so then the command
//! is run as `exec` runs it.

mod copies;
mod env_file;
mod job;
mod request;
mod template;

use anyhow::{Error, Result, anyhow, ensure};
use kube::ResourceExt;
use lizard_crds::{HasStatus, Lifetime, Reason, Sandbox, SandboxTemplate, names::condition::FINISHED};
use lizard_guest::Call;

use self::copies::copy_files;
pub use self::{
    request::{Request, sort_files, variables},
    template::fill_in,
};
use super::{
    exec, logs, outputs,
    readiness::{await_running, ensure_will_run, is_set_up},
    shell,
    visit::visit,
};
use crate::{
    args::{Connection, DryRun, Run, Usage},
    cleanup::{Cleanup, Deferred},
    cluster::Cluster,
    exit::{Code, FAILURE},
    gateway::{Gateway, NO_GATEWAY, Session},
    guest::Detached,
    objects::{ConditionError, Reported, TimedOut, qualified},
    output, results, screen,
};

/// A dry run that needs no cluster.
pub async fn print(flags: &Run, connection: &Connection) -> Result<()> {
    let mut sandbox = Request::new(flags)?.sandbox;
    sandbox.metadata.namespace = connection.namespace.clone();
    output::print(flags.format(), &sandbox, &format!("{} created (dry run)", qualified(&sandbox))).await
}

pub async fn run(cluster: &Cluster, mut request: Request, flags: &Run, cleanup: &Cleanup) -> Result<Code> {
    if let Some(name) = &flags.from {
        let found: SandboxTemplate = cluster.get(name).await?;
        template::fill_in(&mut request.sandbox, &found.spec, flags.is_attached())?;
    }
    ensure!(
        flags.output_dir.is_none() || request.sandbox.spec.is_job(),
        Usage("only a job has outputs: write a command after --, or leave out --output-dir".to_owned())
    );
    let ran = if flags.dry_run == Some(DryRun::Client) {
        request.sandbox.metadata.namespace = Some(cluster.namespace.clone());
        let text = format!("{} created (dry run)", qualified(&request.sandbox));
        output::print(flags.format(), &request.sandbox, &text).await.map(|()| 0)
    } else if flags.dry_run.is_some() {
        let text = format!("{} created (server dry run)", qualified(&request.sandbox));
        output::print(flags.format(), &cluster.create(&request.sandbox, true).await?, &text).await.map(|()| 0)
    } else if flags.is_attached() {
        run_attached(cluster, request, flags, cleanup).await
    } else if !request.sandbox.spec.is_job() {
        start(cluster, request, flags, cleanup).await.map(|()| 0)
    } else {
        run_job(cluster, request, flags, cleanup).await
    };
    ran.map_err(|error| in_terms_of_flags(error, flags))
}

/// The operator's advice is to edit a spec, which this user never wrote.
fn in_terms_of_flags(mut error: Error, flags: &Run) -> Error {
    if let Some(ConditionError {
        reason: Some(Reason::Refused | Reason::BootRefused | Reason::InvalidSpec),
        remedy,
        ..
    }) = error.downcast_mut()
    {
        let name_stays_taken = flags.name.is_some() && !flags.rm;
        let when = if name_stays_taken { " once you have deleted this Sandbox" } else { "" };
        *remedy = Some(format!("Correct the flags, and run it again{when}."));
    }
    error
}

/// Creates a Sandbox that is to stay. Unless that is called off, the cleanup says that it does.
async fn create<'a>(cluster: &Cluster, sandbox: &Sandbox, cleanup: &'a Cleanup) -> Result<(Sandbox, Deferred<'a>)> {
    let sandbox = cluster.create(sandbox, false).await?;
    let (name, status, delete) = (sandbox.name_any(), sandbox.hint("status", ""), sandbox.hint("delete", ""));
    let reminder = cleanup.defer(format!("leave {name}"), false, async move {
        screen::note(&format!("The Sandbox {name} is still there: `{status}` shows it, and `{delete}` deletes it"));
        Ok(())
    });
    Ok((sandbox, reminder))
}

async fn start(cluster: &Cluster, Request { sandbox, copies }: Request, flags: &Run, cleanup: &Cleanup) -> Result<()> {
    let gateway = if copies.is_empty() { None } else { Some(Gateway::require(cluster).await?) };
    let (sandbox, reminder) = create(cluster, &sandbox, cleanup).await?;
    let sandbox = cluster.ready(sandbox).await?;
    if let Some(gateway) = gateway {
        visit(cluster, &gateway, &sandbox, cleanup, async |session| copy_files(session, &copies, cleanup).await)
            .await?;
    }
    output::print(flags.format(), &sandbox, &format!("{} is ready", qualified(&sandbox))).await?;
    mention_desktop(&sandbox);
    reminder.cancel();
    Ok(())
}

async fn run_job(cluster: &Cluster, request: Request, flags: &Run, cleanup: &Cleanup) -> Result<Code> {
    let (Request { mut sandbox, copies }, gateway) = (request, Gateway::find(cluster).await?);
    match gateway {
        Some(_) => job::hold(&mut sandbox.spec, !copies.is_empty()),
        None => ensure!(copies.is_empty(), NO_GATEWAY),
    }
    let (sandbox, reminder) = create(cluster, &sandbox, cleanup).await?;
    if flags.name.is_none() {
        screen::note(&format!("{} created", qualified(&sandbox)));
    }
    mention_desktop(&sandbox);
    exec::mention_what_is_unused(flags.input);
    let ended = async {
        let code = match gateway {
            Some(gateway) => job::follow(cluster, &gateway, sandbox.clone(), &copies, cleanup).await?,
            None => await_job(cluster, sandbox.clone(), cleanup).await?,
        };
        await_outputs(cluster, sandbox, flags, code, cleanup).await
    };
    let ended = ended.await;
    // A Sandbox that never began is still waiting to.
    if !ended.as_ref().is_err_and(|error| error.is::<ConditionError>() || error.is::<TimedOut>()) {
        reminder.cancel();
    }
    ended
}

/// A job that has exited with `code` has succeeded only once its outputs are saved.
async fn await_outputs(
    cluster: &Cluster,
    sandbox: Sandbox,
    flags: &Run,
    code: Code,
    cleanup: &Cleanup,
) -> Result<Code> {
    if sandbox.spec.outputs.is_empty() && flags.output_dir.is_none() {
        return Ok(code);
    }
    let sandbox = outputs::await_saved(cluster, sandbox, Lifetime::Unlimited).await?;
    match &flags.output_dir {
        Some(folder) => outputs::download(&results::of(cluster, &sandbox, cleanup).await?, folder).await?,
        None => screen::note(&format!("`{}` downloads its outputs", sandbox.hint("outputs", "--dir ."))),
    }
    match outputs::ensure_complete(&sandbox) {
        Err(error) if code != 0 => screen::warn(&error.to_string()),
        complete => complete?,
    }
    Ok(code)
}

async fn await_job(cluster: &Cluster, sandbox: Sandbox, cleanup: &Cleanup) -> Result<Code> {
    let name = sandbox.name_any();
    if let Some(code) = logs::print_when_finished(cluster, sandbox, cleanup).await? {
        return Ok(code);
    }
    let sandbox = cluster.until(cluster.sandbox(&name).await?, "to finish", |sandbox: &Sandbox| {
        Ok(sandbox.current_condition(FINISHED).is_some())
    });
    ensure_will_run(&sandbox.await?).map(|()| FAILURE)
}

async fn run_attached(cluster: &Cluster, request: Request, flags: &Run, cleanup: &Cleanup) -> Result<Code> {
    let (Request { sandbox, copies }, command) = (request, &flags.command);
    if command.is_empty() {
        let name = sandbox.name_any();
        screen::note(&format!("Opening a terminal in a new Sandbox named {name}. To run a program, write it after --"));
    }
    let gateway = Gateway::require(cluster).await?;
    let (sandbox, deletion) = if flags.rm {
        cluster.create_temporary(sandbox, cleanup, true).await.map(|(sandbox, deletion)| (sandbox, Some(deletion)))?
    } else {
        (create(cluster, &sandbox, cleanup).await?.0, None)
    };
    let sandbox = await_running(cluster, sandbox, is_set_up).await?;
    mention_desktop(&sandbox);
    let work = async |session: &Session| {
        // A gateway that cannot be reached at all has to fail here, while there is no work to keep the sandbox for.
        session.run(Call::ping()).await?;
        copy_files(session, &copies, cleanup).await?;
        if command.is_empty() {
            shell::open(session, &[], cleanup).await
        } else {
            exec::exec(session, command, flags.input, cleanup).await
        }
    };
    match (visit(cluster, &gateway, &sandbox, cleanup, work).await, deletion) {
        (Err(error), Some(deletion)) if error.is::<Detached>() => {
            deletion.cancel();
            let (title, delete) = (sandbox.title(), sandbox.hint("delete", ""));
            Err(anyhow!("{error}\n{title} was not deleted. It runs until its lifetime ends, or until `{delete}`."))
        }
        (ended, _) => ended,
    }
}

fn mention_desktop(sandbox: &Sandbox) {
    if sandbox.spec.desktop.is_some() {
        screen::note(&format!("`{}` opens its desktop", sandbox.hint("url", "--desktop --open")));
    }
}
