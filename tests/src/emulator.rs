//! One `lizard-emulator` process, steered through its control API.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use lizard_emulator::control::{
    Calls, Fault, FaultStatus, Guest, Meddle, Operation, Sandbox, Settings, Snapshot, State, Volume, routes,
};
use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::poll::DEADLINE;
use crate::process::Process;
use crate::{Object, programs};

pub struct Emulator {
    pub url: String,
    /// The key that it was started with. It is random, so finding it in a log means something.
    pub key: String,
    pub project: String,
    pub process: Process,
    http: reqwest::Client,
}

/// What a command printed in a sandbox, and how it ended.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub exit_code: i32,
}

/// Something that Lizard may do, and that the emulator by default does not.
#[derive(Clone, Copy, Debug)]
pub enum Quirk {
    /// A pause ends with the sandbox still running, and this as its `pauseError`.
    PauseFails(&'static str),
    /// A sandbox stays `pausing`.
    PauseHangs,
    /// A resume ends with the sandbox paused again.
    ResumeFails,
    /// A sandbox stays `resuming`.
    ResumeHangs,
    ResumeDropsPorts,
    ResumeDropsEnvs,
    /// A snapshot ends up `failed`, with this as its `error`.
    SnapshotFails(&'static str),
    /// A snapshot stays `building`.
    SnapshotHangs,
    /// A snapshot is missing from lists.
    SnapshotUnlisted,
    /// Pause, resume and snapshot answer 501.
    OldBackend,
    /// A command is killed after this long.
    ExecLimit(Duration),
}

impl Quirk {
    fn set(self, settings: &mut Settings, on: bool) {
        let usual = Settings::default();
        let wait = |usual| if on { Duration::from_hours(24) } else { usual };
        match self {
            Self::PauseFails(error) => settings.pause_error = on.then(|| error.into()),
            Self::PauseHangs => settings.pause_time = wait(usual.pause_time),
            Self::ResumeFails => settings.resume_fails = on,
            Self::ResumeHangs => settings.resume_time = wait(usual.resume_time),
            Self::ResumeDropsPorts => settings.resume_drops_ports = on,
            Self::ResumeDropsEnvs => settings.resume_drops_envs = on,
            Self::SnapshotFails(error) => settings.snapshot_error = on.then(|| error.into()),
            Self::SnapshotHangs => settings.snapshot_time = wait(usual.snapshot_time),
            Self::SnapshotUnlisted => settings.snapshot_list_lag = wait(usual.snapshot_list_lag),
            Self::OldBackend => settings.old_backend = on,
            Self::ExecLimit(limit) => settings.exec_limit = if on { limit } else { usual.exec_limit },
        }
    }
}

impl Emulator {
    pub async fn start(directory: &Path) -> Result<Self> {
        Self::with_python(directory, "guest").await
    }

    /// Its sandboxes get the Python of this toolset.
    pub async fn with_python(directory: &Path, toolset: &str) -> Result<Self> {
        let (key, project) = (format!("liz_{}", crate::random_word(24)), "test-project".to_owned());
        let mut command = programs::binary("lizard-emulator")?;
        command.args(["--addr", "127.0.0.1:0"]).env("LIZARD_API_KEY", &key).env("LIZARD_PROJECT_ID", &project);
        let python = programs::repository(".dev/tools").join(toolset);
        ensure!(python.join("installed").exists(), "{} is missing: `./dev tools` installs it", python.display());
        // It finds bubblewrap and busybox on PATH.
        command
            .arg("--python")
            .arg(python)
            .env("PATH", programs::repository(".dev/tools/bin"))
            .env("TMPDIR", directory);
        let process = Process::spawn(&mut command, &directory.join("emulator.log"))?;
        let url = process.find_in_log("the emulator's URL", |line| line.starts_with("http://").then(|| line.into()));
        Ok(Self { url: url.await?, key, project, process, http: crate::http_client()? })
    }

    /// What really exists, whatever the API admits to.
    pub async fn state(&self) -> Result<State> {
        self.get(routes::STATE).await
    }

    /// The sandbox that a Sandbox's status names.
    pub async fn sandbox(&self, object: &Object) -> Result<Sandbox> {
        let state = self.state().await?;
        state.sandbox(object.id()).cloned().with_context(|| format!("no sandbox for {object:?} in {state:#?}"))
    }

    /// The volume that a Volume's status names.
    pub async fn volume(&self, object: &Object) -> Result<Volume> {
        let state = self.state().await?;
        state.volume(object.id()).cloned().with_context(|| format!("no volume for {object:?} in {state:#?}"))
    }

    /// The snapshot with this id.
    pub async fn snapshot(&self, id: &str) -> Result<Snapshot> {
        let state = self.state().await?;
        state.snapshot(id).cloned().with_context(|| format!("no snapshot {id:?} in {:#?}", state.snapshots))
    }

    /// What has gone on inside the sandbox with this id, which may have ended.
    pub async fn guest(&self, id: &str) -> Result<Guest> {
        self.state().await?.guests.remove(id).with_context(|| format!("there has been no sandbox {id:?}"))
    }

    /// Fails if any sandbox, volume or snapshot exists.
    pub async fn ensure_empty(&self) -> Result<()> {
        let State { sandboxes, volumes, snapshots, .. } = self.state().await?;
        let is_empty = sandboxes.is_empty() && volumes.is_empty() && snapshots.is_empty();
        ensure!(is_empty, "left at Lizard: {sandboxes:#?} {volumes:#?} {snapshots:#?}");
        Ok(())
    }

    /// Runs a shell script in the sandbox with this id. It counts as a call, and meets faults, like the operator's.
    pub async fn exec(&self, id: &str, script: &str) -> Result<Output> {
        let request = self.request(Method::POST, &format!("/api/sandboxes/{id}/exec"));
        Ok(send(request.json(&json!({ "cmd": script }))).await?.json().await?)
    }

    /// Like [`Emulator::exec`], for a script that must succeed. Returns its standard output.
    pub async fn run(&self, id: &str, script: &str) -> Result<String> {
        let output = self.exec(id, script).await?;
        ensure!(output.exit_code == 0, "{script:?} failed in {id}: {output:?}");
        Ok(output.stdout)
    }

    /// Gets the URL of an exposed port as a browser would: token, redirect, cookie and all.
    pub async fn browse(&self, url: &str) -> Result<Response> {
        let url = Url::parse(url)?;
        // Not every resolver knows that `*.localhost` is loopback.
        let (host, loopback) = (url.host_str().context("the URL has no host")?, ([127, 0, 0, 1], 0).into());
        let browser = Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).redirect(Policy::none());
        let browser = browser.resolve(host, loopback).build()?;
        let response = browser.get(url).send().await?;
        match [LOCATION, SET_COOKIE].map(|name| response.headers().get(name).and_then(|value| value.to_str().ok())) {
            [Some(location), Some(cookie)] => {
                let (cookie, _attributes) = cookie.split_once(';').unwrap_or((cookie, ""));
                Ok(browser.get(response.url().join(location)?).header(COOKIE, cookie).send().await?)
            }
            _ => Ok(response),
        }
    }

    pub async fn calls(&self) -> Result<Calls> {
        self.get(routes::CALLS).await
    }

    /// How many calls of this operation have arrived, refused ones included.
    pub async fn count(&self, operation: Operation) -> Result<u64> {
        Ok(self.calls().await?.count(operation))
    }

    pub async fn forget_calls(&self) -> Result<()> {
        send(self.request(Method::DELETE, routes::CALLS)).await.map(drop)
    }

    /// Adds a fault, and returns its id.
    pub async fn inject(&self, fault: Fault) -> Result<u64> {
        Ok(send(self.request(Method::POST, routes::FAULTS).json(&fault)).await?.json::<FaultStatus>().await?.id)
    }

    pub async fn fault(&self, id: u64) -> Result<FaultStatus> {
        let faults: Vec<FaultStatus> = self.get(routes::FAULTS).await?;
        faults.into_iter().find(|fault| fault.id == id).with_context(|| format!("there is no fault {id}"))
    }

    /// Clears a fault, which releases the calls that it holds.
    pub async fn clear(&self, id: u64) -> Result<()> {
        send(self.request(Method::DELETE, &format!("{}/{id}", routes::FAULTS))).await.map(drop)
    }

    pub async fn clear_faults(&self) -> Result<()> {
        send(self.request(Method::DELETE, routes::FAULTS)).await.map(drop)
    }

    pub async fn configure(&self, edit: impl FnOnce(&mut Settings)) -> Result<()> {
        let mut settings: Settings = self.get(routes::SETTINGS).await?;
        let before = json!(settings);
        edit(&mut settings);
        // Only what has changed is sent, since an operator may add an environment meanwhile.
        let mut changes: serde_json::Map<_, _> = serde_json::from_value(json!(settings))?;
        changes.retain(|name, value| before[name] != *value);
        send(self.request(Method::PATCH, routes::SETTINGS).json(&changes)).await.map(drop)
    }

    /// Has Lizard behave in this way until [`Emulator::end_quirk`].
    pub async fn quirk(&self, quirk: Quirk) -> Result<()> {
        self.configure(|settings| quirk.set(settings, true)).await
    }

    /// Whatever the quirk held up goes on.
    pub async fn end_quirk(&self, quirk: Quirk) -> Result<()> {
        self.configure(|settings| quirk.set(settings, false)).await
    }

    /// Changes something behind the operator's back, as with [`Meddle::Pause`] or [`Meddle::RemoveSnapshot`].
    pub async fn meddle(&self, change: Meddle) -> Result<()> {
        send(self.request(Method::POST, routes::MEDDLE).json(&change)).await.map(drop)
    }

    /// A request with the key, to the control API or to Lizard's own routes.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).header("x-api-key", &self.key)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(send(self.request(Method::GET, path)).await?.json().await?)
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    if !response.status().is_success() {
        bail!("the emulator answered {}: {}", response.status(), response.text().await?);
    }
    Ok(response)
}
