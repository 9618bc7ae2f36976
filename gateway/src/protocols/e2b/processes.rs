//! Commands and terminals: the service `process.Process`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use lizard_guest::supervisor::{Command, Event, Request, Selector, Signal, Start, Stream, TerminalSize};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    connect,
    context::{Context, Reply, ok, read_message},
    error::E2bError,
    headers,
};
use crate::{
    proxy::Upload,
    service::guest::{DEFAULT_USER, Events, Guest},
};

/// How many messages of input that have come meanwhile go to the sandbox in one call.
const MOST_JOINED_INPUTS: usize = 256;

#[derive(Deserialize)]
struct StartMessage {
    process: Config,
    pty: Option<Pty>,
    tag: Option<String>,
    stdin: Option<bool>,
}

#[derive(Deserialize)]
struct Config {
    cmd: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    envs: BTreeMap<String, String>,
    cwd: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pty {
    size: Size,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Size {
    cols: u16,
    rows: u16,
}

impl From<Pty> for TerminalSize {
    fn from(pty: Pty) -> Self {
        Self { columns: pty.size.cols, rows: pty.size.rows }
    }
}

#[derive(Deserialize)]
struct ProcessMessage {
    process: Selector,
}

#[derive(Deserialize)]
struct SignalMessage {
    process: Selector,
    signal: SignalName,
}

#[derive(Deserialize)]
enum SignalName {
    #[serde(rename = "SIGNAL_SIGTERM")]
    Terminate,
    #[serde(rename = "SIGNAL_SIGKILL")]
    Kill,
}

#[derive(Deserialize)]
struct UpdateMessage {
    process: Selector,
    pty: Pty,
}

#[derive(Deserialize)]
struct InputMessage {
    process: Selector,
    input: Input,
}

/// A process has either an input or a terminal, so both are the same to it.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    Stdin(String),
    Pty(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum StreamedInput {
    Start { process: Selector },
    Data { input: Input },
    Keepalive {},
}

pub async fn start(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let StartMessage { process, pty, tag, stdin } = connect::only_message(body).await?;
    let start = Start {
        command: Command {
            program: process.cmd,
            arguments: process.args,
            variables: process.envs,
            folder: process.cwd,
            tag,
        },
        extra_variables: context.usual_variables(),
        terminal: pty.map(TerminalSize::from),
        // SDKs from before this field had an input for every command.
        has_input: stdin.unwrap_or(true),
        timeout_ms: headers::timeout(&context.head.headers)?.map(|timeout| timeout.as_millis() as u64),
    };
    follow(&context, guest.send(&context.user()?, Request::Start(start)).await?)
}

pub async fn attach(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let ProcessMessage { process } = connect::only_message(body).await?;
    follow(&context, guest.send(DEFAULT_USER, Request::Attach { process }).await?)
}

pub async fn list(context: Context, _: Upload) -> Reply {
    let to_json = |event| match event {
        Event::Process { pid, command: Command { program, arguments, variables, folder, tag } } => Ok(
            json!({"pid": pid, "tag": tag, "config": {"cmd": program, "args": arguments, "envs": variables, "cwd": folder}}),
        ),
        _ => Err(E2bError::unexpected_answer()),
    };
    let processes = context.enter().await?.list_processes().await?;
    ok(json!({"processes": processes.into_iter().map(to_json).collect::<Result<Value, _>>()?}))
}

pub async fn signal(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let SignalMessage { process, signal } = read_message(body).await?;
    let signal = match signal {
        SignalName::Terminate => Signal::Terminate,
        SignalName::Kill => Signal::Kill,
    };
    done(&guest, Request::Signal { process, signal }).await
}

pub async fn resize(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let UpdateMessage { process, pty } = read_message(body).await?;
    done(&guest, Request::Resize { process, size: pty.into() }).await
}

pub async fn close_input(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let ProcessMessage { process } = read_message(body).await?;
    done(&guest, Request::CloseInput { process }).await
}

pub async fn send_input(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let InputMessage { process, input } = read_message(body).await?;
    done(&guest, Request::SendInput { process, data: BASE64_STANDARD.encode(decode(input)?) }).await
}

pub async fn stream_input(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let mut messages = connect::messages(body);
    let Some(StreamedInput::Start { process }) = messages.try_next().await? else {
        return Err(E2bError::new(400, "The body is not valid: name the process in its first message"));
    };
    let mut batches = messages.ready_chunks(MOST_JOINED_INPUTS);
    while let Some(batch) = batches.next().await {
        let mut bytes = Vec::new();
        for message in batch {
            match message? {
                StreamedInput::Data { input } => bytes.extend(decode(input)?),
                StreamedInput::Keepalive {} => {}
                StreamedInput::Start { .. } => return Err(E2bError::new(400, "The body names a second process")),
            }
        }
        let data = BASE64_STANDARD.encode(bytes);
        guest.ask(DEFAULT_USER, Request::SendInput { process: process.clone(), data }).await?;
    }
    connect::reply(&context, stream::iter([Ok(json!({}))]).boxed(), json!({}))
}

fn decode(input: Input) -> Result<Vec<u8>, E2bError> {
    let (Input::Stdin(text) | Input::Pty(text)) = input;
    BASE64_STANDARD.decode(text).map_err(|error| E2bError::new(400, format!("The input is not base64: {error}")))
}

async fn done(guest: &Guest<'_>, request: Request) -> Reply {
    guest.ask(DEFAULT_USER, request).await?;
    ok(json!({}))
}

fn follow(context: &Context, events: Events) -> Reply {
    let messages = events.into_stream().map(|event| Ok(json!({"event": event_json(event?)?})));
    connect::reply(context, messages.boxed(), json!({"event": {"keepalive": {}}}))
}

fn event_json(event: Event) -> Result<Value, E2bError> {
    Ok(match event {
        Event::Started { pid } => json!({"start": {"pid": pid}}),
        Event::Output { stream: Stream::Stdout, data } => json!({"data": {"stdout": data}}),
        Event::Output { stream: Stream::Stderr, data } => json!({"data": {"stderr": data}}),
        Event::Output { stream: Stream::Terminal, data } => json!({"data": {"pty": data}}),
        Event::Exited { code: 0 } => json!({"end": {"exitCode": 0, "exited": true, "status": "exit status 0"}}),
        Event::Exited { code } => {
            let status = format!("exit status {code}");
            json!({"end": {"exitCode": code, "exited": true, "status": status, "error": status}})
        }
        Event::Killed { signal } => {
            let status = format!("signal: {signal}");
            json!({"end": {"exitCode": -1, "exited": false, "status": status, "error": status}})
        }
        _ => return Err(E2bError::unexpected_answer()),
    })
}
