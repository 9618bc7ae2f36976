//! Sees to it that a command's event stream ends with an exit code, since the SDK reads one that ends without as exit 0,
//! and that an error of Lizard's inside it is redacted like any other.
//!
//! An SSE parser would hold each event until it is whole, whatever its size, and the sandbox chooses that size. This passes
//! the bytes on as they come, and looks only at the beginning of each line.

use axum::body::Bytes;
use futures::{Stream, StreamExt, stream};
use lizard_client::ApiKey;
use serde_json::Value;

/// Far more than the line with the exit code, and than is shown of an error. Only this much of a line is kept.
const LONGEST_KEPT_LINE: usize = 2048;

/// The events that end a stream which broke off. They start with an empty line, since the break may have come in the
/// middle of one. -1 is Lizard's own code for a command whose end it did not see.
const BROKEN: &str = concat!(
    "\n\n",
    r#"data: {"stream":"stderr","line":"lizard gateway: the stream from Lizard broke off, and the command may still run"}"#,
    "\n\nevent: error\ndata: the stream from Lizard broke off\n\nevent: exit\n",
    r#"data: {"exitCode":-1}"#,
    "\n\n",
);

/// The same events, followed by a failing exit if they had none. `key` is the one that the command was sent with.
pub fn ensure<E>(events: impl Stream<Item = Result<Bytes, E>>, key: ApiKey) -> impl Stream<Item = Bytes> {
    let scanner = Scanner { key, line: Vec::new(), is_in_error: false, has_exit: false, is_complete: false };
    stream::unfold(Some((Box::pin(events), scanner)), |state| async {
        let (mut events, mut scanner) = state?;
        if let Some(Ok(chunk)) = events.next().await {
            return Some((scanner.read(&chunk), Some((events, scanner))));
        }
        // A last line without its end may or may not be read, so it gets one.
        let was_held_back = scanner.is_in_error;
        let last_line = scanner.read(b"\n");
        let ending = if scanner.has_exit { "\n\n" } else { BROKEN };
        let ending = if scanner.is_complete { "" } else { ending };
        let rest = [if was_held_back { &last_line[..] } else { b"" }, ending.as_bytes()].concat();
        (!rest.is_empty()).then(|| (rest.into(), None))
    })
}

struct Scanner {
    key: ApiKey,
    line: Vec<u8>,
    /// Whether the line belongs to an `event: error`, and so is held back until it is whole.
    is_in_error: bool,
    has_exit: bool,
    /// Whether a line ended after the one with the exit code did.
    is_complete: bool,
}

impl Scanner {
    /// What is to be passed on for `chunk`.
    fn read(&mut self, chunk: &[u8]) -> Bytes {
        let mut passed = Vec::with_capacity(chunk.len());
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece.iter().take(LONGEST_KEPT_LINE - self.line.len()));
            if !self.is_in_error {
                passed.extend(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line(&mut passed);
            }
        }
        passed.into()
    }

    fn end_line(&mut self, passed: &mut Vec<u8>) {
        let data = self.line.strip_prefix(b"data:");
        let json = data.and_then(|data| serde_json::from_slice::<Value>(data).ok());
        self.is_complete = self.has_exit;
        self.has_exit |= json.as_ref().is_some_and(|json| json["exitCode"].is_i64());
        if self.is_in_error {
            let line = match (json, data) {
                (Some(json), _) => format!("data: {}", self.redacted(json)),
                (None, Some(text)) => format!("data: {}", self.key.redact(&String::from_utf8_lossy(text))),
                (None, None) => self.key.redact(&String::from_utf8_lossy(&self.line)),
            };
            passed.extend(line.bytes().chain([b'\n']));
        }
        match self.line.strip_prefix(b"event:") {
            Some(name) => self.is_in_error = name.trim_ascii() == b"error",
            None => self.is_in_error &= !self.line.trim_ascii().is_empty(),
        }
        self.line.clear();
    }

    fn redacted(&self, json: Value) -> Value {
        match json {
            Value::String(text) => self.key.redact(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redacted(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, self.redacted(field))).collect(),
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_whole_exit_code_ends_a_stream_however_it_is_cut() {
        let long = format!("data: {{\"line\":\"{}\"}}\n\n", "x".repeat(2 * LONGEST_KEPT_LINE));
        for (events, added) in [
            ("event: exit\ndata: {\"exitCode\":0}\n\n".to_owned(), ""),
            (format!("{long}data:{{\"exitCode\": 3}}\r\n\r\n"), ""),
            ("data: {\"exitCode\":3}".to_owned(), "\n\n"),
            (String::new(), BROKEN),
            (long, BROKEN),
            ("event: exit\ndata: {\"exitCode\":1".to_owned(), BROKEN),
            ("data: {\"exitCode\":null}\n\n".to_owned(), BROKEN),
            ("event: error\ndata: lost\n\n".to_owned(), BROKEN),
            ("data: {\"line\":\"\\ndata: {\\\"exitCode\\\":0}\"}\n\n".to_owned(), BROKEN),
        ] {
            assert_passes_as(&events, &format!("{events}{added}")).await;
        }
    }

    #[tokio::test]
    async fn an_error_is_redacted_and_a_commands_own_output_is_not() {
        let end = "data: {\"line\":\"?lizard_token=mine\"}\n\ndata: {\"exitCode\":1}\n\n";
        for (error, shown) in [
            ("at /?lizard_token=abc with sesame", "at /?[redacted] with [redacted]"),
            (r#"{"error":"at /?lizard_token=abc"}"#, r#"{"error":"at /?[redacted]"}"#),
        ] {
            let event = |data: &str| format!("event: error\ndata: {data}");
            assert_passes_as(&format!("{}\n\n{end}", event(error)), &format!("{}\n\n{end}", event(shown))).await;
            assert_passes_as(&event(error), &format!("{}\n{BROKEN}", event(shown))).await;
        }
    }

    async fn assert_passes_as(events: &str, expected: &str) {
        for (size, breaks) in [(1, false), (7, true), (usize::MAX, false)] {
            let chunks = events.as_bytes().chunks(size).map(|chunk| Ok(Bytes::copy_from_slice(chunk)));
            let passed = ensure(stream::iter(chunks.chain(breaks.then_some(Err(())))), "sesame".parse().unwrap());
            let passed: Vec<u8> = passed.map(|chunk| chunk.to_vec()).concat().await;
            assert_eq!(String::from_utf8(passed).unwrap(), expected);
        }
    }
}
