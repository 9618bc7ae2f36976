//! The two forms in which a command's output is sent: whole, as JSON, or line by line, as server-sent events.

use std::convert::Infallible;
use std::fmt::Write;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Outcome, Reply};
use crate::isolation::{Ending, Error, Running, Stream};
use crate::world::random_word;

/// Of each stream.
const OUTPUT_LIMIT: usize = 512 << 10;
const LINE_LIMIT: usize = 64 << 10;
const TIMED_OUT: i32 = -1;
const KILLED: i32 = 137;

/// What is kept of one stream.
#[derive(Default)]
struct Capture {
    unsent: Vec<u8>,
    printed: usize,
}

impl Capture {
    fn add(&mut self, bytes: &[u8]) {
        self.unsent.extend(&bytes[..bytes.len().min(OUTPUT_LIMIT.saturating_sub(self.printed))]);
        self.printed = self.printed.saturating_add(bytes.len());
    }

    /// Takes the whole lines, without their newlines. One that is too long comes in pieces, cut between characters.
    fn take_lines(&mut self) -> Vec<String> {
        let (mut lines, mut rest) = (Vec::new(), self.unsent.as_slice());
        loop {
            let (end, next) = match rest.iter().take(LINE_LIMIT + 1).position(|byte| *byte == b'\n') {
                Some(newline) => (newline, newline + 1),
                None if rest.len() > LINE_LIMIT => {
                    let starts_character = |place: &usize| rest[*place] & 0xC0 != 0x80;
                    let cut = (LINE_LIMIT - 3..=LINE_LIMIT).rev().find(starts_character).unwrap_or(LINE_LIMIT);
                    (cut, cut)
                }
                None => break,
            };
            lines.push(String::from_utf8_lossy(&rest[..end]).into());
            rest = &rest[next..];
        }
        self.unsent = rest.to_vec();
        lines
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.unsent).into()
    }
}

pub async fn collect(running: Running, limit: Duration) -> Outcome {
    let mut captures = <[Capture; 2]>::default();
    let code = match running.finish(limit, |stream, bytes| captures[stream as usize].add(bytes)).await {
        Ending::Exited(code) => code,
        Ending::TimedOut => TIMED_OUT,
        Ending::Stopped => return Err(Error::Stopped.into()),
    };
    let [stdout, stderr] = captures.each_ref().map(Capture::text);
    let mut body = json!({ "stdout": stdout, "stderr": stderr, "exitCode": code, "status": "completed" });
    if captures.iter().any(|capture| capture.printed > OUTPUT_LIMIT) {
        body["truncated"] = true.into();
    }
    Ok(Reply::ok(body))
}

/// The command runs to its end whether or not anybody reads the events.
pub fn stream(running: Running, limit: Duration, pid_event: bool) -> Reply {
    // The limit on output bounds it.
    let (sender, mut events) = mpsc::unbounded_channel();
    let send = move |event| drop(sender.send(event));
    send(Event::default().comment(format!("operation {}", random_word(16))));
    if pid_event {
        send(Event::default().data(ascii(&json!({ "pid": running.pid() }))));
    }
    tokio::spawn(async move {
        let send_line = |stream: usize, line: String| {
            let stream = ["stdout", "stderr"][stream];
            send(Event::default().data(ascii(&json!({ "stream": stream, "line": line }))));
        };
        let mut captures = <[Capture; 2]>::default();
        let print = |stream: Stream, bytes: &[u8]| {
            let capture = &mut captures[stream as usize];
            capture.add(bytes);
            capture.take_lines().into_iter().for_each(|line| send_line(stream as usize, line));
        };
        let ending = running.finish(limit, print).await;
        for (stream, capture) in captures.iter().enumerate().filter(|(_, capture)| !capture.unsent.is_empty()) {
            send_line(stream, capture.text());
        }
        let code = match ending {
            Ending::Exited(code) => code,
            Ending::TimedOut => TIMED_OUT,
            Ending::Stopped => {
                send(Event::default().event("error").data(Error::Stopped.to_string()));
                KILLED
            }
        };
        send(Event::default().event("exit").data(ascii(&json!({ "exitCode": code }))));
    });
    let events =
        futures::stream::poll_fn(move |context| events.poll_recv(context).map(|event| event.map(Ok::<_, Infallible>)));
    Reply::raw(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// JSON in ASCII alone: the Python SDK takes U+2028 and U+0085 for the end of a line, and loses the event.
fn ascii(value: &Value) -> String {
    let mut text = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => text.push(byte.into()),
            _ => write!(text, "\\u{unit:04x}").unwrap_or_default(),
        }
    }
    text
}
