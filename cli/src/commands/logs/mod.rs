//! `logs`: from the sandbox for as long as it runs, and then from the Secret that the operator keeps.

mod batch;
pub mod live;
mod overlap;
mod printer;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use kube::ResourceExt;
use lizard_crds::{
    HasStatus, Lifetime, Sandbox, SandboxStatus,
    names::{OUTPUT_KEY, condition::FINISHED, phase},
};
use lizard_guest::{Event, LONGEST_OUTPUT, LogReader, Position, WorkStep};

use self::{
    live::{await_steps, defer_release, log_reader, while_renewing},
    printer::Printer,
};
use super::{
    readiness::{ensure_will_run, is_ending},
    selection,
    visit::is_out_of_time,
};
use crate::{
    args::Logs,
    batches::Named,
    cleanup::Cleanup,
    cluster::{Cluster, status_of},
    exit::Code,
    gateway::{Gateway, NO_GATEWAY, Session},
    guest::Follower,
    objects::Reported,
    output::Unwritable,
    retry::GaveUp,
    screen, session,
};

const DROPPED: &str = "output is missing here: the sandbox no longer has it, or had no room for it";
const NOT_KEPT: &str =
    "output is missing here: a Sandbox that has finished keeps only the last 64 KiB of its last step";
const SETUP_NOT_KEPT: &str =
    "the output of setup is missing here: a Sandbox that has finished keeps only that of its last step";
const UNREAD: &str = "output may be missing here: the sandbox ended before all of it had been read";

pub async fn logs(cluster: &Cluster, flags: &Logs, cleanup: &Cleanup) -> Result<Code> {
    let named = match &flags.name {
        Some(name) => Some(cluster.resolve(name).await?),
        None => None,
    };
    let wants_prefix = flags.prefix || (matches!(named, Some(Named::Batch(_))) && flags.index.is_none());
    let names = match named {
        Some(Named::Batch(found)) => batch::sandboxes(cluster, &found, flags, cleanup).await?,
        Some(Named::Sandbox(name)) if flags.index.is_some() => {
            bail!("there is no SandboxBatch {name}, and --index needs one")
        }
        Some(Named::Sandbox(name)) => vec![name],
        None => selection::names(cluster, None, flags.selector.as_ref()).await?,
    };
    let (gateway, most_at_once) = (Gateway::find(cluster).await?, if flags.follow { names.len() } else { 1 });
    selection::concurrently(&names, most_at_once, async |name| {
        let sandbox = cluster.sandbox(name).await?;
        let has_steps = !sandbox.spec.setup.is_empty() || !sandbox.spec.command.is_empty();
        ensure!(has_steps || is_ending(&sandbox), "Sandbox {name} has neither setup nor a command, so it has no logs");
        let prefix = if wants_prefix { Some(format!("[{name}] ")) } else { (names.len() > 1).then(String::new) };
        let printer = Printer::new(flags.tail.and_then(|lines| lines.try_into().ok()), prefix);
        let reader = Reader { cluster, cleanup, follows: flags.follow, wants_setup: true, printer, place: None };
        reader.print(gateway.as_ref(), sandbox).await.map(drop)
    })
    .await
}

/// Waits for a job to finish and prints what was kept, which takes no gateway. Returns its exit code, if it has one.
pub async fn print_when_finished(cluster: &Cluster, sandbox: Sandbox, cleanup: &Cleanup) -> Result<Option<Code>> {
    Reader { cluster, cleanup, follows: true, wants_setup: false, printer: Printer::default(), place: None }
        .print(None, sandbox)
        .await
}

struct Reader<'a> {
    cluster: &'a Cluster,
    cleanup: &'a Cleanup,
    follows: bool,
    /// `run` is asked only for the output of the command.
    wants_setup: bool,
    printer: Printer,
    /// The step that was last read in the sandbox, as the status names it, and how far.
    place: Option<(String, Position)>,
}

fn status(sandbox: &Sandbox) -> SandboxStatus {
    sandbox.status.clone().unwrap_or_default()
}

fn is_saved(sandbox: &Sandbox) -> bool {
    sandbox.current_condition(FINISHED).is_some()
        || (is_ending(sandbox) && status(sandbox).output_secret_name.is_some())
}

impl Reader<'_> {
    async fn print(mut self, gateway: Option<&Gateway>, sandbox: Sandbox) -> Result<Option<Code>> {
        let (title, read) = (sandbox.title(), self.read(gateway, sandbox).await);
        let code = self.printer.finish().await.and(read)?;
        ensure!(!self.follows || !self.printer.has_gap(), "not all of the output of {title} could be printed");
        Ok(code)
    }

    async fn read(&mut self, gateway: Option<&Gateway>, sandbox: Sandbox) -> Result<Option<Code>> {
        let cluster = self.cluster;
        let (mut sandbox, mut wait_limit) = (await_steps(cluster, sandbox).await?, cluster.wait_limit);
        match gateway {
            _ if is_ending(&sandbox) => {}
            Some(gateway) => {
                let session = gateway.enter(cluster, &sandbox, self.cleanup).await?;
                let error = match self.read_steps(&session, &sandbox).await {
                    Err(error) if !error.is::<Unwritable>() => error,
                    read => return read,
                };
                if error.is::<GaveUp>() {
                    session.note_out_of_reach();
                }
                // The operator notes a result before it deletes the sandbox, so this tells an end from a break.
                let now = cluster.sandbox(&sandbox.name_any()).await.ok().filter(|now| now.uid() == sandbox.uid());
                let is_expiring = |now: &Sandbox| {
                    now.phase() == Some(phase::TERMINATING) && status(now).start_time == status(&sandbox).start_time
                };
                sandbox = now.filter(|now| is_ending(now) || is_expiring(now) || is_out_of_time(now)).ok_or(error)?;
            }
            None => {
                ensure!(self.follows, NO_GATEWAY);
                screen::note(&format!("The output comes when the Sandbox has finished, since {NO_GATEWAY}"));
                wait_limit = Lifetime::Unlimited;
            }
        }
        let is_over = |sandbox: &Sandbox| {
            Ok(is_saved(sandbox) || (!is_ending(sandbox) && ensure_will_run(sandbox).map(|()| false)?))
        };
        self.read_saved(&cluster.until_within(wait_limit, sandbox, "to finish", is_over).await?).await
    }

    async fn read_steps(&mut self, session: &Session, sandbox: &Sandbox) -> Result<Option<Code>> {
        let reader = log_reader(sandbox)?;
        let release = defer_release(session, reader.release(), self.cleanup);
        let setup = (0..=u8::MAX).map(WorkStep::Setup).take(sandbox.spec.setup.len());
        let command = (!sandbox.spec.command.is_empty()).then_some(WorkStep::Command);
        let mut code = Some(0);
        for step in setup.chain(command) {
            code = while_renewing(session, &reader, self.read_step(session, &reader, step)).await?;
            if code != Some(0) {
                break;
            }
        }
        // At once, since the cleanup comes only after the logs of other sandboxes.
        let _ = session.run(reader.release()).await;
        release.cancel();
        Ok(code)
    }

    async fn read_step(&mut self, session: &Session, reader: &LogReader, step: WorkStep) -> Result<Option<Code>> {
        let from = match self.printer.tail() {
            Some(lines) => session.run(reader.seek(step, lines)).await?,
            None => Position::default(),
        };
        let mut follower = Follower::new(session, reader.follow(step, from), self.follows);
        self.printer.begin_step();
        loop {
            self.place = Some((step.to_string(), follower.position(0)));
            match follower.next().await? {
                Event::Bytes(_, bytes) => self.printer.print(bytes).await?,
                Event::Gap => {
                    self.printer.end_line().await?;
                    self.printer.note_gap(DROPPED);
                }
                Event::End(code) => return Ok(Some(code)),
                Event::Idle if self.follows => self.printer.end_backlog().await?,
                Event::Idle => return Ok(None),
            }
        }
    }

    /// Prints what the operator kept, less what has been printed.
    async fn read_saved(&mut self, sandbox: &Sandbox) -> Result<Option<Code>> {
        let SandboxStatus { step, exit_code, output_secret_name, .. } = status(sandbox);
        let Some(secret) = output_secret_name else {
            let ending = sandbox.describe_ending(Timestamp::now()).unwrap_or_else(|| sandbox.title());
            bail!("{ending}\nThe operator kept none of its output.");
        };
        let saved = self.fetch(sandbox, &secret).await?;
        let printed = match self.place.take() {
            Some((read, position)) if Some(&read) == step.as_ref() => position,
            // The rest of that step's output has gone with the sandbox.
            Some(_) => {
                self.printer.end_line().await?;
                self.printer.note_gap(UNREAD);
                self.printer.begin_step();
                Position::default()
            }
            None => {
                let is_first_step = sandbox.spec.setup.is_empty() || step == Some(WorkStep::Setup(0).to_string());
                if self.wants_setup && !is_first_step {
                    self.printer.note_gap(SETUP_NOT_KEPT);
                }
                Position::default()
            }
        };
        let rest = if saved.len() < LONGEST_OUTPUT && printed.segment == 0 {
            saved.get(printed.offset as usize..).unwrap_or_default().to_vec()
        } else {
            self.printer.note_gap(if printed == Position::default() { NOT_KEPT } else { UNREAD });
            overlap::after_gap(self.printer.recent(), &saved)
        };
        self.printer.print(rest).await?;
        Ok(exit_code.and_then(|code| code.try_into().ok()))
    }

    /// From the Secret if the user may read it, since that also works while no operator runs.
    async fn fetch(&self, sandbox: &Sandbox, secret: &str) -> Result<Vec<u8>> {
        match self.cluster.secret_value(secret, OUTPUT_KEY).await {
            Err(refusal) if status_of(&refusal) == Some(403) => {
                let handed_over = session::handed_over(self.cluster, sandbox, false, self.cleanup).await;
                handed_over.map_err(|error| anyhow!("{error}\nOr else: {refusal}"))
            }
            read => read,
        }
    }
}
