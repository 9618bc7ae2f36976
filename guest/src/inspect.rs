//! The operator's calls to a sandbox. Each is one request to Lizard.

use std::time::Duration;

use lizard_client::{Client, Error, SandboxId};

use crate::{Progress, Report, Upload, WorkFolder, WorkStep, call::flag, names::LONGEST_OUTPUT, scripts};

const LONGEST_CALL: Duration = Duration::from_secs(15);
/// Twice what the script waits, and less than proxies let a connection be silent.
const LONGEST_WAIT: Duration = Duration::from_secs(40);

/// One start's sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guest {
    /// The sandbox.
    pub id: SandboxId,
    /// Where the start's work is kept.
    pub folder: WorkFolder,
}

/// What an inspection has to tell the guest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InspectOptions {
    /// Whether the command is to run again when it exits.
    pub reruns: bool,
    /// Whether the work has been seen there before, so that it must not be installed a second time.
    pub was_installed: bool,
    /// What has to answer before the sandbox is ready.
    pub probe: Option<Probe>,
}

/// A readiness probe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The port that has to listen.
    pub port: i32,
    /// The path to GET, if listening is not enough.
    pub path: Option<String>,
}

/// Why Lizard ran a script and there is no answer all the same. It reads as the end of "Sandbox x ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    /// The script reached its time limit.
    #[error("is too busy to say how far its steps are")]
    TimedOut,
    /// The script exited with this code.
    #[error("cannot run the operator's script (exit code {0}). It needs /bin/sh, and room in /var/lib")]
    Failed(i32),
    /// An inspection printed something else than a report.
    #[error("gave an answer that cannot be read")]
    UnreadableReport,
    /// A step's output was not in hex.
    #[error("gave its output in an unknown form")]
    UnreadableOutput,
    /// An upload that Lizard confirmed is not there.
    #[error("does not keep what was uploaded")]
    UploadLost,
    /// An output became shorter, or went, after it had been packed.
    #[error("has changed it since the job ended")]
    Changed,
}

/// The outer error is Lizard's, and the inner one is the guest's.
pub type Answer<T> = Result<Result<T, ScriptError>, Error>;

impl Guest {
    /// The sandbox `id`, as made by the start that has this nonce.
    pub fn new(id: &SandboxId, nonce: &str) -> Self {
        Self { id: id.clone(), folder: WorkFolder::of_start(nonce) }
    }

    /// Asks how far the work has come, and launches its runner if this boot has had none. A finished `upload` becomes
    /// the work, unless there is one already.
    pub async fn inspect(&self, client: &Client, options: &InspectOptions, upload: Option<&Upload>) -> Answer<Report> {
        let port = options.probe.as_ref().map(|probe| probe.port.to_string()).unwrap_or_default();
        let path = options.probe.as_ref().and_then(|probe| probe.path.as_deref()).unwrap_or_default();
        let arguments =
            [flag(options.reruns), flag(options.was_installed), &port, path, upload.map_or("", Upload::path)];
        let printed = self.run(client, &scripts::INSPECT, &arguments).await?;
        Ok(printed.and_then(|printed| match Report::read(&printed) {
            None => Err(ScriptError::UnreadableReport),
            Some(Report { progress: Progress::Empty, .. }) if upload.is_some() => Err(ScriptError::UploadLost),
            Some(report) => Ok(report),
        }))
    }

    /// Waits some 20 seconds for the work to end, and says whether it has.
    pub async fn await_exit(&self, client: &Client) -> Answer<bool> {
        let printed = self.run_within(LONGEST_WAIT, client, &scripts::AWAIT, &[]).await?;
        Ok(printed.map(|printed| printed.trim_end() == "ended"))
    }

    /// The last 64 KiB that a step has written.
    pub async fn output(&self, client: &Client, step: WorkStep) -> Answer<Vec<u8>> {
        let printed = self.run(client, &scripts::OUTPUT, &[&step.in_guest()]).await?;
        Ok(printed.and_then(|hex| {
            let pairs = hex.split_ascii_whitespace().take(LONGEST_OUTPUT);
            pairs.map(|pair| u8::from_str_radix(pair, 16).or(Err(ScriptError::UnreadableOutput))).collect()
        }))
    }

    /// Whether a process that has [`KEEPS_AWAKE`](crate::KEEPS_AWAKE) still runs. A guest that is too busy to answer
    /// counts as at work. One that cannot run the script does not, or else it would never sleep.
    pub async fn is_busy(&self, client: &Client) -> Result<bool, Error> {
        let printed = self.run(client, &scripts::BUSY, &[]).await?;
        Ok(printed.map_or_else(|error| error == ScriptError::TimedOut, |printed| printed.trim_end() == "busy"))
    }

    pub(crate) async fn run(&self, client: &Client, script: &str, arguments: &[&str]) -> Answer<String> {
        self.run_within(LONGEST_CALL, client, script, arguments).await
    }

    async fn run_within(&self, limit: Duration, client: &Client, script: &str, arguments: &[&str]) -> Answer<String> {
        let argv = [&["/bin/sh", "-c", script, "lizard-operator", self.folder.path()], arguments].concat();
        let output = client.exec(&self.id, &argv, limit).await?;
        Ok(match output.exit_code {
            0 => Ok(output.stdout),
            -1 => Err(ScriptError::TimedOut),
            code => Err(ScriptError::Failed(code)),
        })
    }
}
