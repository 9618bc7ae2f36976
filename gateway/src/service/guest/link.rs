//! The calls to Lizard that reach a supervisor: an exec that is read line by line, an upload and a download.

use std::{sync::Arc, time::Duration};

use axum::body::Bytes;
use backon::ExponentialBuilder;
use http::{Method, header};
use lizard_client::{ApiKey, SandboxId};
use lizard_daemon::backoff::{self, Pauses};
use lizard_guest::supervisor::{MESSAGE_VARIABLE, Supervisor};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_core::{SseDecoder, SseEvent};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::error::CallError;
use crate::{
    service::wake::KeepAwake,
    upstream::{Account, PreparedRequest},
};

/// Twice as long as a supervisor lets a call wait.
const LONGEST_CALL: Duration = Duration::from_secs(60);
/// The exit code of a command that Lizard has ended at its time limit.
const TIME_LIMIT: i64 = -1;
const LONGEST_STDERR: usize = 2 << 10;
/// For how long a call waits for a place among the 32 commands that a sandbox runs at once.
const LONGEST_QUEUEING: Duration = Duration::from_secs(20);
const QUEUEING_PAUSES: ExponentialBuilder = backoff::exponential(Duration::from_millis(20), Duration::from_secs(1));
const LONGEST_TAIL: Duration = Duration::from_secs(2);

/// The way to one sandbox. It keeps that awake, and outlasts the call that found it.
#[derive(Clone)]
pub(super) struct Link {
    pub account: Arc<Account>,
    pub id: SandboxId,
    pub tasks: TaskTracker,
    pub _keep_awake: KeepAwake,
}

impl Link {
    pub async fn call(&self, supervisor: &Supervisor, message: String) -> Result<Lines, CallError> {
        self.exec(supervisor, json!({"cmd": supervisor.call(), "envs": {MESSAGE_VARIABLE: message}})).await
    }

    pub async fn start(&self, supervisor: &Supervisor) -> Result<(), CallError> {
        let mut lines = self.exec(supervisor, json!({"cmd": supervisor.start()})).await?;
        while lines.next().await?.is_some() {}
        Ok(())
    }

    /// Fails if Lizard does not have the sandbox running.
    pub async fn probe(&self) -> Result<(), CallError> {
        let request = self.account.request(Method::GET, &format!("{}/processes", self.id), &[]);
        self.send(request.builder, &request.key).await.map(drop)
    }

    pub async fn upload(&self, supervisor: &Supervisor, path: String, content: &str) -> Result<(), CallError> {
        let request = self.account.request(Method::POST, &format!("{}/files", self.id), &[]);
        let body = json!({"path": path, "content": content, "user": supervisor.user()});
        self.send(request.builder.json(&body), &request.key).await.map(drop)
    }

    pub async fn download(&self, supervisor: &Supervisor, path: String, length: usize) -> Result<Vec<u8>, CallError> {
        let query = [("path".to_owned(), path), ("user".to_owned(), supervisor.user().to_owned())];
        let PreparedRequest { builder, key } = self.account.request(Method::GET, &format!("{}/files", self.id), &query);
        // A 404 may be the file's or the sandbox's. The next exec tells which.
        let failed = || CallError::broken("a part of its answer could not be downloaded");
        let (mut reply, mut bytes) = (self.send(builder, &key).await.map_err(|_| failed())?, Vec::new());
        while bytes.len() <= length
            && let Some(chunk) = reply.chunk().await.map_err(|_| failed())?
        {
            bytes.extend_from_slice(&chunk);
        }
        if bytes.len() == length { Ok(bytes) } else { Err(failed()) }
    }

    async fn exec(&self, supervisor: &Supervisor, mut body: Value) -> Result<Lines, CallError> {
        body["user"] = supervisor.user().into();
        body["workdir"] = "/".into();
        body["timeoutMs"] = (LONGEST_CALL.as_secs() * 1000).into();
        let (deadline, mut pauses) = (Instant::now() + LONGEST_QUEUEING, Pauses::new(QUEUEING_PAUSES));
        loop {
            let PreparedRequest { builder, key } =
                self.account.request(Method::POST, &format!("{}/exec", self.id), &[]);
            match self.send(builder.header(header::ACCEPT, "text/event-stream").json(&body), &key).await {
                Ok(reply) => {
                    let (decoder, unread, stderr) = (SseDecoder::new(), Bytes::new(), String::new());
                    return Ok(Lines { reply, key, decoder, unread, stderr });
                }
                Err(CallError::Refused(error))
                    if error.code.as_deref() == Some("EXEC_LIMIT_REACHED") && Instant::now() < deadline => {}
                Err(error) => return Err(error),
            }
            sleep(pauses.next_pause()).await;
        }
    }

    async fn send(&self, request: reqwest::RequestBuilder, key: &ApiKey) -> Result<reqwest::Response, CallError> {
        let reply = request.send().await.map_err(|error| {
            // The outer error has the URL.
            let cause = std::error::Error::source(&error).map(lizard_daemon::cluster::describe).unwrap_or_default();
            let outcome = if error.is_connect() { "so nothing was sent" } else { "which may have carried it out" };
            CallError::Broken(format!("no answer from Lizard, {outcome}: {cause}"))
        })?;
        if reply.status().is_success() {
            return Ok(reply);
        }
        Err(CallError::Refused(Box::new(self.account.read_error(reply, key).await)))
    }
}

/// The standard output of one exec.
pub(super) struct Lines {
    reply: reqwest::Response,
    key: ApiKey,
    /// It takes events of 512 KiB. Lizard's lines have at most 64 KiB, and JSON makes at most six bytes of each.
    decoder: SseDecoder,
    unread: Bytes,
    stderr: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecEvent {
    stream: Option<String>,
    line: Option<String>,
    exit_code: Option<i64>,
}

impl Lines {
    /// `None` once it has exited with 0, or has reached its time limit.
    pub async fn next(&mut self) -> Result<Option<String>, CallError> {
        loop {
            let event = self.next_event().await?;
            match (event.exit_code, event.stream.as_deref(), event.line) {
                (Some(0 | TIME_LIMIT), ..) => return Ok(None),
                (Some(code), ..) => return Err(CallError::Broken(format!("it ended with {code}{}", self.stderr))),
                (None, Some("stdout"), Some(line)) => return Ok(Some(line)),
                (None, _, Some(line)) if self.stderr.len() + line.len() < LONGEST_STDERR => {
                    self.stderr = format!("{}: {}", self.stderr, self.key.redact(&line));
                }
                _ => {}
            }
        }
    }

    /// Reads the rest in the background, so that its connection can be used again.
    pub fn finish(mut self, tasks: &TaskTracker) {
        tasks.spawn(timeout(LONGEST_TAIL, async move { while let Ok(Some(_)) = self.reply.chunk().await {} }));
    }

    async fn next_event(&mut self) -> Result<ExecEvent, CallError> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(message))) => match serde_json::from_str(&message.data) {
                    Ok(event) if message.event != "error" => return Ok(event),
                    _ => return Err(CallError::Broken(format!("Lizard said: {}", self.key.redact(&message.data)))),
                },
                Some(Ok(SseEvent::Retry(_))) => {}
                Some(Err(_)) => return Err(CallError::broken("Lizard sent a line that is too long")),
                None => match self.reply.chunk().await {
                    Ok(Some(chunk)) => self.unread = chunk,
                    _ => return Err(CallError::broken("the stream from Lizard broke off, and the work may still run")),
                },
            }
        }
    }
}
