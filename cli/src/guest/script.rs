//! One run of a script, whose output arrives as server-sent events.

use std::time::Duration;

use anyhow::{Result, bail};
use http::{Method, header};
use hyper::body::Bytes;
use kube::client::Body;
use lizard_guest::Call;
use serde_json::{Value, json};
use sse_core::{SseDecoder, SseEvent};

use crate::{
    gateway::{Session, next_chunk},
    retry::{self, Broken},
};

const LONGEST_SCRIPT: Duration = Duration::from_secs(600);
const LONGEST_STDERR: usize = 4 << 10;

/// A script that is running.
pub struct Script {
    body: Body,
    unread: Bytes,
    /// It takes events of 512 KiB. Lizard's lines have at most 64 KiB, and JSON makes at most six bytes of each.
    decoder: SseDecoder,
    stderr: String,
}

impl Session {
    pub async fn start<T>(&self, call: &Call<T>) -> Result<Script> {
        let request = self.request(Method::POST, "exec").header(header::ACCEPT, "text/event-stream");
        let body = json!({"cmd": call.argv(), "timeoutMs": LONGEST_SCRIPT.as_millis()});
        let body = self.send(request, Some(&body)).await?.into_body();
        Ok(Script { body, unread: Bytes::new(), decoder: SseDecoder::new(), stderr: String::new() })
    }

    /// Runs a script that has to succeed and is safe to repeat, and returns its answer.
    pub async fn run<T>(&self, call: Call<T>) -> Result<T> {
        retry::repeat(async || self.run_once(&call).await).await
    }

    pub async fn run_once<T>(&self, call: &Call<T>) -> Result<T> {
        let mut script = self.start(call).await?;
        let mut last_line = String::new();
        while let Some(line) = script.next_line().await? {
            last_line = line;
        }
        Ok(call.read(&last_line)?)
    }
}

impl Script {
    /// The next line of its standard output, or `None` once it has exited with 0. Any other end is an error.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        loop {
            let data = self.next_data().await?;
            let Ok(event) = serde_json::from_str::<Value>(&data) else {
                bail!(Broken(format!("the connection to the sandbox broke: {}", data.trim())));
            };
            match (event["exitCode"].as_i64(), event["line"].as_str()) {
                (Some(0), _) => return Ok(None),
                (Some(-1), _) => bail!(Broken("Lizard cut the call off".to_owned())),
                (Some(code @ 129..), _) => {
                    bail!(Broken(format!("the signal {} ended a script in the sandbox", code - 128)))
                }
                (Some(code), _) if self.stderr.is_empty() => bail!("a script in the sandbox exited with {code}"),
                (Some(_), _) => bail!("in the sandbox: {}", self.stderr.trim_end()),
                (None, Some(line)) if event["stream"] == "stdout" => return Ok(Some(line.to_owned())),
                (None, Some(line)) if self.stderr.len() < LONGEST_STDERR => self.stderr += &format!("{line}\n"),
                (None, _) => {}
            }
        }
    }

    /// The data of the next event.
    async fn next_data(&mut self) -> Result<String> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(message))) => return Ok(message.data),
                Some(Ok(SseEvent::Retry(_))) => {}
                Some(Err(_)) => bail!("the sandbox sent a line that is too long"),
                None => {
                    let chunk = next_chunk(&mut self.body).await?;
                    self.unread = chunk.ok_or_else(|| Broken("the connection to the sandbox was closed".to_owned()))?;
                }
            }
        }
    }
}
