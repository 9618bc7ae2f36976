//! `logs`: from the sandbox for as long as it runs, and then from the Secret that the operator keeps.

use anyhow::{Context, Result, anyhow, ensure};
use kube::ResourceExt;
use lizard_crds::{
    HasStatus, Lifetime, Sandbox, SandboxStatus,
    names::{INTENT_ANNOTATION, OUTPUT_KEY, condition::FINISHED, phase},
};
use lizard_guest::{Event, FULL_PIECE, LONGEST_OUTPUT, WorkFolder, WorkStep};
use serde_json::Value;

use super::{
    readiness::{ensure_will_run, is_up},
    visit::is_out_of_time,
};
use crate::{
    cleanup::Cleanup,
    cluster::{Cluster, status_of},
    exit::Code,
    gateway::{Gateway, NO_GATEWAY, Session},
    guest::Follower,
    objects::Reported,
    output::{Stream, Unwritable},
    screen, session,
};

const CUT: &str =
    "the log passed 16 MiB and was cut, so some output may be missing. `run --rm` and `exec` lose nothing";
/// Fewer bytes than this may be alike by chance.
const LEAST_OVERLAP: usize = 256;

pub async fn logs(cluster: &Cluster, name: &str, follows: bool, tail: Option<usize>, cleanup: &Cleanup) -> Result<()> {
    let sandbox: Sandbox = cluster.get(name).await?;
    let has_steps = !sandbox.spec.setup.is_empty() || !sandbox.spec.command.is_empty();
    ensure!(has_steps || is_ending(&sandbox), "Sandbox {name} has neither setup nor a command, so it has no logs");
    let mut reader = Reader::new(cluster, follows, cleanup).await?;
    reader.backlog = tail.map(|lines| (lines, Vec::new()));
    let read = reader.read(sandbox).await;
    reader.print_backlog().await.and(read).map(drop)
}

/// Prints all of a Sandbox's output, and returns the exit code that ended it, if one did.
pub async fn follow(cluster: &Cluster, sandbox: Sandbox, is_held: bool, cleanup: &Cleanup) -> Result<Option<Code>> {
    Reader { is_held, ..Reader::new(cluster, true, cleanup).await? }.read(sandbox).await
}

struct Reader<'a> {
    cluster: &'a Cluster,
    cleanup: &'a Cleanup,
    gateway: Option<Gateway>,
    follows: bool,
    /// Whether the command waits for this reader before it ends.
    is_held: bool,
    /// Whether all of the command's output has been read.
    is_drained: bool,
    /// With `--tail`, how many lines are wanted of what is there already, and what has been read of that.
    backlog: Option<(usize, Vec<u8>)>,
    /// The step that was last read in the sandbox, as the status names it, and the end of what was printed of it.
    printed: Option<(String, Vec<u8>)>,
}

fn status(sandbox: &Sandbox) -> SandboxStatus {
    sandbox.status.clone().unwrap_or_default()
}

/// Whether the sandbox has gone, or is about to.
fn is_ending(sandbox: &Sandbox) -> bool {
    sandbox.current_condition(FINISHED).is_some() || status(sandbox).exit_code.is_some()
}

fn is_saved(sandbox: &Sandbox) -> bool {
    sandbox.current_condition(FINISHED).is_some()
        || (is_ending(sandbox) && status(sandbox).output_secret_name.is_some())
}

impl<'a> Reader<'a> {
    async fn new(cluster: &'a Cluster, follows: bool, cleanup: &'a Cleanup) -> Result<Self> {
        Ok(Self {
            cluster,
            cleanup,
            gateway: Gateway::find(cluster).await?,
            follows,
            is_held: false,
            is_drained: false,
            backlog: None,
            printed: None,
        })
    }

    async fn read(&mut self, sandbox: Sandbox) -> Result<Option<Code>> {
        let cluster = self.cluster;
        let has_begun = |sandbox: &Sandbox| {
            let is_at_work = sandbox.status.as_ref().is_some_and(|status| status.step.is_some() && is_up(status));
            Ok(is_at_work || is_ending(sandbox) || ensure_will_run(sandbox).map(|()| false)?)
        };
        let mut sandbox = cluster.until(sandbox, "to start its steps", has_begun).await?;
        let mut wait_limit = cluster.wait_limit;
        match self.gateway.clone() {
            _ if is_ending(&sandbox) => {}
            Some(gateway) => {
                let session = gateway.enter(cluster, &sandbox, self.cleanup).await?;
                let error = match self.read_steps(&session, &sandbox).await {
                    Err(error) if !error.is::<Unwritable>() => error,
                    read => return read,
                };
                // The operator notes a result before it deletes the sandbox, so this tells an end from a break.
                let now =
                    cluster.get::<Sandbox>(&sandbox.name_any()).await.ok().filter(|now| now.uid() == sandbox.uid());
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
        let is_over = |sandbox: &Sandbox| Ok(is_saved(sandbox) || ensure_will_run(sandbox).map(|()| false)?);
        self.read_saved(&cluster.until_within(wait_limit, sandbox, "to finish", is_over).await?).await
    }

    async fn read_steps(&mut self, session: &Session, sandbox: &Sandbox) -> Result<Option<Code>> {
        let intent =
            sandbox.annotations().get(INTENT_ANNOTATION).and_then(|text| serde_json::from_str::<Value>(text).ok());
        let nonce = intent.as_ref().and_then(|intent| intent["nonce"].as_str());
        let nonce = nonce.context("the Sandbox has lost the annotation that says where its logs are")?;
        let folder = WorkFolder::of_start(nonce);
        let setup = (0..=u8::MAX).map(WorkStep::Setup).take(sandbox.spec.setup.len());
        let command = (!sandbox.spec.command.is_empty()).then_some(WorkStep::Command);
        for step in setup.chain(command) {
            match self.read_step(session, &folder, step).await? {
                Some(0) => {}
                other => return Ok(other),
            }
        }
        Ok(Some(0))
    }

    async fn read_step(&mut self, session: &Session, folder: &WorkFolder, step: WorkStep) -> Result<Option<Code>> {
        let mut is_held = self.is_held && step == WorkStep::Command;
        let follow = if is_held { folder.follow_held() } else { folder.follow(step) };
        let mut follower = Follower::new(session, follow, self.follows && self.backlog.is_none());
        self.printed = Some((step.to_string(), Vec::new()));
        // The beginning of a line waits for a rest that is on its way, so that a gap leaves no half of one.
        let (mut pending, mut was_cut) = (Vec::new(), false);
        loop {
            let event = follower.next().await?;
            let mut ready = std::mem::take(&mut pending);
            match &event {
                Event::Bytes(_, bytes) => {
                    ready.extend(bytes);
                    if bytes.len() == FULL_PIECE
                        && let Some(end) = ready.iter().rposition(|byte| *byte == b'\n')
                    {
                        pending = ready.split_off(end + 1);
                    }
                }
                Event::Cut => ready.clear(),
                Event::End(_) | Event::Idle => {}
            }
            self.print(ready).await?;
            match event {
                Event::Bytes(..) => {}
                Event::Cut => {
                    was_cut = true;
                    screen::warn(CUT);
                }
                // The result counts only once the operator's runner has flushed the disk.
                Event::End(_) if is_held => {
                    (is_held, self.is_drained) = (false, true);
                    if session.run(folder.release()).await?.was_cut && !was_cut {
                        screen::warn(CUT);
                    }
                    follower = follower.go_on(|held| folder.follow_released(held));
                }
                Event::End(code) => return Ok(Some(code)),
                Event::Idle if self.follows => {
                    self.print_backlog().await?;
                    follower.keep_waiting();
                }
                Event::Idle => return Ok(None),
            }
        }
    }

    async fn print(&mut self, bytes: Vec<u8>) -> Result<()> {
        if let Some((_, printed)) = &mut self.printed {
            printed.extend(&bytes);
            printed.drain(..printed.len().saturating_sub(LONGEST_OUTPUT));
        }
        match &mut self.backlog {
            Some((_, backlog)) => backlog.extend(bytes),
            None => Stream::Out.write(bytes).await?,
        }
        Ok(())
    }

    async fn print_backlog(&mut self) -> Result<()> {
        let Some((lines, backlog)) = self.backlog.take() else { return Ok(()) };
        Stream::Out.write(last_lines(&backlog, lines).to_vec()).await
    }

    /// Prints what the operator kept, less what has been printed.
    async fn read_saved(&mut self, sandbox: &Sandbox) -> Result<Option<Code>> {
        let SandboxStatus { step, exit_code, output_secret_name, .. } = status(sandbox);
        let code = exit_code.and_then(|code| code.try_into().ok());
        let unread_secret = if self.is_drained { None } else { output_secret_name };
        let Some(secret) = unread_secret else {
            ensure!(self.printed.is_some(), "no output of {} was kept", sandbox.title());
            return Ok(code);
        };
        let saved = self.fetch(sandbox, &secret).await?;
        let printed = self.printed.as_ref().filter(|(read, _)| Some(read) == step.as_ref());
        let printed = printed.map_or(&[][..], |(_, bytes)| bytes);
        let rest = if saved.len() < LONGEST_OUTPUT {
            unprinted(printed, &saved).to_vec()
        } else {
            let rest = after_gap(printed, &saved);
            if self.backlog.as_ref().is_none_or(|(lines, _)| last_lines(&rest, *lines).len() == rest.len()) {
                let how_sure = if rest.len() + LEAST_OVERLAP > saved.len() { "is" } else { "may be" };
                screen::warn(&format!(
                    "output {how_sure} missing here: a Sandbox that has finished keeps only the last 64 KiB. \
                     `run --rm` and `exec` lose nothing"
                ));
            }
            rest
        };
        self.print(rest).await?;
        Ok(code)
    }

    /// From the Secret if the user may read it, since that also works while no operator runs.
    async fn fetch(&self, sandbox: &Sandbox, secret: &str) -> Result<Vec<u8>> {
        match self.cluster.secret_value(secret, OUTPUT_KEY).await {
            Err(refusal) if status_of(&refusal) == Some(403) => {
                let handed_over = session::saved_output(self.cluster, sandbox, self.cleanup).await;
                handed_over.map_err(|error| anyhow!("{error}\nOr else: {refusal}"))
            }
            read => read,
        }
    }
}

/// The rest of `saved`, after the longest beginning with which `printed` ends.
fn unprinted<'a>(printed: &[u8], saved: &'a [u8]) -> &'a [u8] {
    // A step may have written more after its output was saved at an expiry.
    let overlap = (0..=saved.len().min(printed.len())).rev().find(|length| printed.ends_with(&saved[..*length]));
    if printed.starts_with(saved) { &[] } else { &saved[overlap.unwrap_or_default()..] }
}

/// The rest of a `saved` that has lost its beginning. After a gap it starts with a whole line, on a line of its own.
fn after_gap(printed: &[u8], saved: &[u8]) -> Vec<u8> {
    let rest = unprinted(printed, saved);
    if saved.len() - rest.len() >= LEAST_OVERLAP {
        return rest.to_vec();
    }
    let newline: &[u8] = if printed.last().is_some_and(|byte| *byte != b'\n') { b"\n" } else { b"" };
    let start = saved.iter().position(|byte| *byte == b'\n').map(|end| end + 1).filter(|start| *start < saved.len());
    [newline, &saved[start.unwrap_or_default()..]].concat()
}

fn last_lines(text: &[u8], lines: usize) -> &[u8] {
    let length: usize = text.split_inclusive(|byte| *byte == b'\n').rev().take(lines).map(<[u8]>::len).sum();
    &text[text.len() - length..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_line_is_made_of_the_two_sides_of_a_gap() {
        for (printed, saved, rest) in
            [("1\n2\n", "\n8\n", "8\n"), ("1\n2", "27\n28\n", "\n28\n"), ("", "abc\n", "abc\n")]
        {
            assert_eq!(super::after_gap(printed.as_bytes(), saved.as_bytes()), rest.as_bytes(), "{printed} {saved}");
        }
        let shared = "a".repeat(super::LEAST_OVERLAP);
        assert_eq!(super::after_gap(shared.as_bytes(), format!("{shared}b\n").as_bytes()), b"b\n");
    }

    #[test]
    fn what_was_printed_is_not_printed_again() {
        for (printed, saved, rest) in [
            ("", "abc", "abc"),
            ("aa", "aaa", "a"),
            ("abc", "abc", ""),
            ("abcd", "cdef", "ef"),
            ("ab", "yz", "yz"),
            ("abc", "ab", ""),
        ] {
            assert_eq!(super::unprinted(printed.as_bytes(), saved.as_bytes()), rest.as_bytes(), "{printed} {saved}");
        }
    }
}
