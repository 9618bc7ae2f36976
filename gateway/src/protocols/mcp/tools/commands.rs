//! The tool that runs a command line.

use std::time::Duration;

use lizard_guest::CommandState;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    arguments::{LONGEST_TIMEOUT_SECONDS, absolute, timeout},
    definition::{Arguments, Effect},
    text::section,
};
use crate::service::{
    Call, Error, Operation, Service,
    excerpts::{self, Ran, ShellCommand, WORKSPACE},
};

/// Linux takes no argument over 128 KiB.
const LONGEST_COMMAND: usize = 120_000;
/// Long enough to see a server fail at its start.
const BACKGROUND_WAIT: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    /// The id that create_sandbox or list_sandboxes gave.
    sandbox: String,
    /// A shell command line, which may have pipes and several lines. It gets no input.
    command: String,
    /// The folder to run it in. Default: /workspace.
    cwd: Option<String>,
    /// After this long the command is stopped, and you get its output so far. Default: 50, or 2 with `background`.
    #[schemars(range(min = 1, max = LONGEST_TIMEOUT_SECONDS))]
    timeout_seconds: Option<u64>,
    /// Leave the command running when the timeout is over, as for a server or a long build. You get its process id, and
    /// the files that its further output goes to.
    background: Option<bool>,
}

impl Arguments for RunCommand {
    const NAME: &'static str = "run_command";
    const TITLE: &'static str = "Run a command";
    const DESCRIPTION: &'static str = "\
Run a shell command in a sandbox as root, and return its exit code, stdout and stderr. The shell is bash, or sh if the \
sandbox has no bash. Each call has a new shell: files stay, but `cd` and `export` do not. Of long output you get the \
beginning and the end, and the path of a file that has all of it. Set `background` for a server, or for work that takes \
more than a few minutes.";
    const EFFECT: Effect = Effect::Destroys { is_idempotent: false };
    const IS_OPEN_WORLD: bool = true;
    const OPERATION: Operation = Operation::Guest("exec");

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        if self.command.len() > LONGEST_COMMAND || self.command.contains('\0') {
            return Err(Error::Invalid(format!(
                "command has a NUL, or over {LONGEST_COMMAND} bytes: put it into a file with write_file, and run that"
            )));
        }
        let folder = absolute("cwd", self.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or(WORKSPACE))?;
        let is_background = self.background == Some(true);
        let wait = if is_background && self.timeout_seconds.is_none() {
            BACKGROUND_WAIT
        } else {
            timeout(self.timeout_seconds)?
        };
        let connection = service.sandboxes.connect(call, &self.sandbox).await?;
        let command = ShellCommand { line: &self.command, folder: &folder, wait, is_background };
        let Ran { summary, folder } = excerpts::run(call, &connection, command).await?;

        let [stdout, stderr] = folder.output_paths();
        // An exit code is an answer, whatever it is. Only a command that has none has failed as a call.
        let (headline, has_failed) = match summary.state {
            CommandState::Exited(code) => (format!("Exit code: {code}"), false),
            CommandState::Running if is_background => {
                let (pid, exit_code) = (summary.pid, folder.exit_code_path());
                let headline = format!(
                    "It is running in the background. Its output goes to {stdout} and {stderr}, and its exit code will be \
                     in {exit_code}. To stop it, run: kill -TERM -{pid}"
                );
                (headline, false)
            }
            CommandState::Running => {
                let seconds = wait.as_secs();
                (
                    format!("It was stopped after {seconds} s. For more time, raise timeout_seconds or set background"),
                    true,
                )
            }
            CommandState::Lost => {
                ("The process that waited for it was killed, so its exit code is not known".to_owned(), true)
            }
        };
        let text = headline
            + &section("stdout", &summary.streams[0], &stdout)
            + &section("stderr", &summary.streams[1], &stderr);
        let content = vec![ContentBlock::text(text)];
        Ok(if has_failed { CallToolResult::error(content) } else { CallToolResult::success(content) })
    }
}
