//! The code interpreter: runs of code, and the contexts that keep their variables.

use std::{collections::BTreeMap, fmt::Write, io, time::Duration};

use axum::body::Bytes;
use futures::{TryStreamExt, stream};
use lizard_guest::supervisor::{Event, Request, Stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    context::{Context, Reply, no_content, ok, read_message},
    error::E2bError,
};
use crate::{proxy::Upload, service::guest::DEFAULT_USER};

/// Python's SDK takes its timeout for a limit on silence, which any line starts anew. So one is sent only just before the
/// sidecar would give up.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
struct RunBody {
    code: String,
    context_id: Option<String>,
    language: Option<String>,
    env_vars: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct ContextBody {
    language: Option<String>,
    cwd: Option<String>,
}

pub async fn run_code(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let RunBody { code, context_id: id, language, env_vars } = read_message(body).await?;
    if id.is_some() && language.is_some() {
        return Err(E2bError::new(400, "A context has its own language: send context_id or language, not both"));
    }
    let variables = context.usual_variables().into_iter().chain(env_vars.unwrap_or_default()).collect();
    let request = Request::RunCode { id, language, code, variables };
    let events = guest.send(DEFAULT_USER, request).await?.into_stream();
    // The SDKs read a stream that simply ends as a success, so a failure is a last line or a broken connection.
    let lines = stream::unfold(Some(events), |events| async {
        let mut events = events?;
        let message = match timeout(LONGEST_SILENCE, events.try_next()).await {
            Ok(next) => next.map_err(E2bError::from).transpose()?.and_then(event_json),
            Err(_) => Ok(json!({"type": "keepalive"})),
        };
        Some(match message {
            Ok(message) => (Ok(line(&message)), Some(events)),
            // On a broken connection the SDKs ask whether the sandbox runs, and raise what they would at E2B.
            Err(error) if error.is_not_running() => (Err(io::Error::other(error)), None),
            Err(error) => (Ok(line(&error_json("GatewayError", &error.message, ""))), None),
        })
    });
    Ok(context.stream("application/x-ndjson", lines))
}

pub async fn create_context(context: Context, body: Upload) -> Reply {
    let guest = context.enter().await?;
    let ContextBody { language, cwd: folder } = read_message(body).await?;
    let event = guest.ask(DEFAULT_USER, Request::CreateContext { language, folder }).await?.pop();
    ok(context_json(event.ok_or_else(E2bError::unexpected_answer)?)?)
}

pub async fn list_contexts(context: Context, _: Upload) -> Reply {
    let events = context.enter().await?.ask(DEFAULT_USER, Request::ListContexts).await?;
    ok(events.into_iter().map(context_json).collect::<Result<_, _>>()?)
}

pub async fn restart_context(context: Context, _: Upload) -> Reply {
    context.enter().await?.ask(DEFAULT_USER, Request::RestartContext { id: context.id.clone() }).await?;
    no_content()
}

pub async fn remove_context(context: Context, _: Upload) -> Reply {
    context.enter().await?.ask(DEFAULT_USER, Request::RemoveContext { id: context.id.clone() }).await?;
    no_content()
}

fn context_json(event: Event) -> Result<Value, E2bError> {
    let Event::Context { id, language, folder } = event else { return Err(E2bError::unexpected_answer()) };
    Ok(json!({"id": id, "language": language, "cwd": folder}))
}

fn event_json(event: Event) -> Result<Value, E2bError> {
    Ok(match event {
        Event::RunCount { count } => json!({"type": "number_of_executions", "execution_count": count}),
        Event::Text { stream: Stream::Stderr, text, time } => {
            json!({"type": "stderr", "text": text, "timestamp": time})
        }
        Event::Text { text, time, .. } => json!({"type": "stdout", "text": text, "timestamp": time}),
        Event::Result { is_main, mut formats } => {
            formats.insert("type".to_owned(), "result".into());
            formats.insert("is_main_result".to_owned(), is_main.into());
            formats.into()
        }
        Event::Exception { name, value, traceback } => error_json(&name, &value, &traceback),
        _ => return Err(E2bError::unexpected_answer()),
    })
}

fn error_json(name: &str, value: &str, traceback: &str) -> Value {
    json!({"type": "error", "name": name, "value": value, "traceback": traceback})
}

/// In ASCII alone, since Python's SDK takes U+2028 and U+0085 for the end of a line.
fn line(message: &Value) -> Bytes {
    let mut line = String::new();
    for unit in message.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => line.push(byte.into()),
            _ => write!(line, "\\u{unit:04x}").unwrap_or_default(),
        }
    }
    (line + "\n").into()
}
