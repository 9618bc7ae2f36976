//! Commands and files for a caller that can take only so much at a time, as a model can.
//!
//! What is left out stays in the sandbox, in a file that [`read`] can page through. So no replica has to remember it.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use http::Method;
use lizard_client::{Class, SandboxId};
use lizard_daemon::backoff;
use lizard_guest::{CommandState, Excerpt, ScratchFolder, Summary, shell_command};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::{call::Call, error::Error, sandboxes::Connection, wake::KeepAwake};
use crate::upstream::{Account, PreparedRequest};

/// Where commands start, and where a volume is mounted.
pub const WORKSPACE: &str = "/workspace";
/// How many bytes are shown of the beginning and of the end of each stream. The end is where a failure is explained.
pub const HEAD: usize = 4000;
pub const TAIL: usize = 12_000;

/// Shorter than the silence that anything on the way to Lizard may take for a dead connection.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LONGEST_SCRIPT: Duration = Duration::from_secs(60);
const PAUSES: ExponentialBuilder =
    backoff::exponential(Duration::from_millis(100), Duration::from_secs(2)).with_max_times(4);

pub struct ShellCommand<'a> {
    pub line: &'a str,
    /// An absolute path.
    pub folder: &'a str,
    pub wait: Duration,
    /// Whether it is left running if it outlasts `wait`. Otherwise it is stopped.
    pub is_background: bool,
}

pub struct Ran {
    /// If its state is `Running`, it outlasted the wait.
    pub summary: Summary,
    /// It stays if the command still runs, or if its output is cut.
    pub folder: ScratchFolder,
}

/// Runs a command. If the returned future is dropped, the command is stopped, with its children.
pub async fn run(call: &Call, connection: &Connection<'_>, command: ShellCommand<'_>) -> Result<Ran, Error> {
    let folder = ScratchFolder::random();
    let mut guard = StopGuard {
        account: connection.account.clone(),
        id: connection.id.clone(),
        keep_awake: connection.keep_awake.clone(),
        tasks: call.tasks().clone(),
        folder: Some(folder.clone()),
        is_launching: true,
    };
    let argv = shell_command(command.line, command.folder, WORKSPACE, connection.can_sleep);
    ask(connection, folder.launch(&argv, false)).await?;
    guard.is_launching = false;

    let deadline = Instant::now() + command.wait;
    let mut summary = loop {
        let wait = deadline.saturating_duration_since(Instant::now()).min(LONGEST_WAIT);
        let summary = ask(connection, Summary::of(&folder, wait, HEAD, TAIL)).await?;
        if summary.state != CommandState::Running || Instant::now() >= deadline {
            break summary;
        }
    };
    let is_running = summary.state == CommandState::Running;
    if is_running && !command.is_background {
        ask(connection, folder.stop()).await?;
        summary.streams = ask(connection, Summary::of(&folder, Duration::from_secs(3), HEAD, TAIL)).await?.streams;
    }
    let is_cut = summary.streams.iter().any(|stream| !stream.tail.is_empty());
    if is_cut || (is_running && command.is_background) {
        guard.folder = None;
    }
    Ok(Ran { summary, folder })
}

/// At most `length` bytes of the file or the folder's listing at an absolute path.
pub async fn read(connection: &Connection<'_>, path: &str, offset: u64, length: usize) -> Result<Excerpt, Error> {
    ask(connection, Excerpt::of(path, offset, length)).await
}

/// A whole file, or `None` if it has more than `limit` bytes.
pub async fn read_whole(connection: &Connection<'_>, path: &str, limit: usize) -> Result<Option<Vec<u8>>, Error> {
    let (route, query) = (format!("{}/files", connection.id), [("path".to_owned(), path.to_owned())]);
    let PreparedRequest { builder, key } = connection.account.request(Method::GET, &route, &query);
    let broke = |_| Error::Unavailable("The connection to the sandbox broke: try again".to_owned());
    let mut reply = builder.send().await.map_err(broke)?;
    if !reply.status().is_success() {
        return Err(connection.explain(connection.account.read_error(reply, &key).await).await);
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(broke)? {
        bytes.extend(chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// Writes a file, and the folders that it lies in.
pub async fn write(connection: &Connection<'_>, path: &str, content: &[u8]) -> Result<(), Error> {
    match connection.account.client().write_file(&connection.id, path, content).await {
        Ok(()) => Ok(()),
        Err(error) => Err(connection.explain(error).await),
    }
}

/// The answer of a script that is safe to repeat.
async fn ask<T>(connection: &Connection<'_>, script: lizard_guest::Call<T>) -> Result<T, Error> {
    let output = match exec(&connection.account, &connection.id, script.argv()).await {
        Ok(output) => output,
        Err(error) => return Err(connection.explain(error).await),
    };
    if output.exit_code != 0 {
        let complaint: String = output.stderr.trim().chars().take(500).collect();
        return Err(Error::Conflict(format!("The sandbox could not do that: {complaint}")));
    }
    let last_line = output.stdout.lines().next_back().unwrap_or_default();
    script.read(last_line).map_err(|_| Error::upstream("The sandbox's answer cannot be read: try again"))
}

async fn exec(
    account: &Account,
    id: &SandboxId,
    argv: &[String],
) -> Result<lizard_client::Output, lizard_client::Error> {
    let argv: Vec<&str> = argv.iter().map(String::as_str).collect();
    let may_pass = |error: &lizard_client::Error| {
        matches!(error.class, Class::Unreachable | Class::OutcomeUnknown)
            || error.code.as_deref() == Some("EXEC_LIMIT_REACHED")
    };
    (|| account.client().exec(id, &argv, LONGEST_SCRIPT)).retry(PAUSES).when(may_pass).await
}

/// Stops a command that still runs, and removes its folder, when it is dropped.
struct StopGuard {
    account: Arc<Account>,
    id: SandboxId,
    keep_awake: KeepAwake,
    tasks: TaskTracker,
    /// `None` if it is to stay.
    folder: Option<ScratchFolder>,
    /// Whether the launch may still be on its way.
    is_launching: bool,
}

impl Drop for StopGuard {
    fn drop(&mut self) {
        let Some(folder) = self.folder.take() else { return };
        let (account, id, script) = (self.account.clone(), self.id.clone(), folder.remove(self.is_launching));
        self.tasks.spawn(self.keep_awake.clone().until(async move {
            if let Err(error) = exec(&account, &id, script.argv()).await
                && error.class != Class::NotFound
            {
                tracing::warn!(%id, status = error.status, "cannot stop a command, or remove its output");
            }
        }));
    }
}
