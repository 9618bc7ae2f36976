//! The streams of Connect RPC, in JSON: each message is a frame with a byte of flags and four of its length.

use std::{future::pending, io};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until};
use tokio_util::{
    codec::{LengthDelimitedCodec, LengthDelimitedCodecError},
    io::StreamReader,
};

use super::{
    context::{Context, LARGEST_MESSAGE, Reply},
    error::{CONNECT_STREAM, E2bError, END_OF_STREAM, frame},
    headers,
};
use crate::proxy::Upload;

const HEAD_LENGTH: usize = 5;

pub type Messages<T> = BoxStream<'static, Result<T, E2bError>>;

/// The messages of a request. One that is cut short is an error.
pub fn messages<T: DeserializeOwned + Send + 'static>(body: Upload) -> Messages<T> {
    let chunks = body.into_stream().map_err(|error| io::Error::other(E2bError::from(error)));
    let frames = LengthDelimitedCodec::builder()
        .length_field_offset(1)
        .length_adjustment(HEAD_LENGTH as isize)
        .num_skip(0)
        .max_frame_length(LARGEST_MESSAGE as usize)
        .new_read(StreamReader::new(chunks));
    frames.map(|frame| parse(&frame.map_err(framing_error)?)).boxed()
}

/// The one message of a request that is answered with a stream.
pub async fn only_message<T: DeserializeOwned + Send + 'static>(body: Upload) -> Result<T, E2bError> {
    let mut messages = messages(body);
    let message = messages.try_next().await?;
    match (message, messages.try_next().await?) {
        (Some(message), None) => Ok(message),
        _ => Err(E2bError::new(400, "The body is not valid: send exactly one message")),
    }
}

fn parse<T: DeserializeOwned>(frame: &[u8]) -> Result<T, E2bError> {
    let invalid = |why: String| E2bError::new(400, format!("The body is not valid: {why}"));
    match frame.split_at_checked(HEAD_LENGTH) {
        Some(([0, ..], json)) => {
            let value: Value = serde_json::from_slice(json).map_err(|error| invalid(format!("send JSON ({error})")))?;
            serde_path_to_error::deserialize(value).map_err(|error| invalid(error.to_string()))
        }
        _ => Err(invalid("send frames without flags, and do not compress them".to_owned())),
    }
}

fn framing_error(error: io::Error) -> E2bError {
    if error.get_ref().is_some_and(|inner| inner.is::<LengthDelimitedCodecError>()) {
        return E2bError::new(413, format!("A message is over {} MiB: send less at a time", LARGEST_MESSAGE >> 20));
    }
    error.into()
}

/// A reply with these messages, and `keepalive` in each long silence. Its last frame says whether it is whole.
pub fn reply(context: &Context, messages: Messages<Value>, keepalive: Value) -> Reply {
    let deadline = headers::timeout(&context.head.headers)?.map(|timeout| context.began + timeout);
    let (interval, keepalive) = (headers::keepalive_interval(&context.head.headers), frame(0, &keepalive));
    let frames = stream::unfold(Some(messages), move |messages| {
        let keepalive = keepalive.clone();
        async move {
            let mut messages = messages?;
            let overdue = async {
                match deadline {
                    Some(deadline) => sleep_until(deadline).await,
                    None => pending().await,
                }
            };
            // The deadline comes first, so that a command which is killed at its timeout never reads as one that ended.
            let next = tokio::select! {
                biased;
                () = overdue => Err(E2bError::new(504, "The call's timeout is over")),
                next = messages.try_next() => next.map(|message| message.map(|message| frame(0, &message))),
                () = sleep(interval) => Ok(Some(keepalive)),
            };
            Some(match next {
                Ok(Some(frame)) => (frame, Some(messages)),
                Ok(None) => (frame(END_OF_STREAM, &json!({})), None),
                Err(error) => (error.to_frame(), None),
            })
        }
    });
    Ok(context.stream(CONNECT_STREAM, frames.map(Ok)))
}

#[cfg(test)]
pub mod tests {
    use std::time::Duration;

    use axum::body::{Body, Bytes};
    use fastrand::Rng;

    use super::*;

    /// `PARSER_SEEDS=1000000` makes a long run of the tests that use this.
    pub fn seeds() -> std::ops::Range<u64> {
        0..std::env::var("PARSER_SEEDS").map_or(300, |count| count.parse().unwrap())
    }

    /// A body that arrives in pieces of any size.
    pub fn in_pieces(mut bytes: &[u8], random: &mut Rng) -> Upload {
        let mut pieces = Vec::new();
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(random.usize(1..=bytes.len().min(60)));
            pieces.push(Ok::<_, io::Error>(Bytes::copy_from_slice(piece)));
            bytes = rest;
        }
        Upload::new(Body::from_stream(stream::iter(pieces)), Duration::from_secs(60))
    }

    #[tokio::test]
    async fn frames_are_read_however_they_arrive_and_one_that_is_cut_short_is_an_error() {
        for seed in seeds() {
            let mut random = Rng::with_seed(seed);
            let sent: Vec<Value> = (0..random.usize(..5))
                .map(|_| json!({"text": (0..random.usize(..300)).map(|_| random.char(..)).collect::<String>()}))
                .collect();
            let frames: Vec<_> = sent.iter().map(|message| frame(0, message)).collect();
            let whole = frames.concat();
            let kept = if random.bool() { whole.len() } else { random.usize(..=whole.len()) };

            let read: Result<Vec<Value>, _> = messages(in_pieces(&whole[..kept], &mut random)).try_collect().await;
            match (0..=frames.len()).find(|count| frames[..*count].concat().len() == kept) {
                Some(count) => assert_eq!(read.as_deref(), Ok(&sent[..count]), "seed {seed}"),
                None => assert_eq!(read.map_err(|error| error.status), Err(400), "seed {seed}"),
            }
        }
    }

    #[tokio::test]
    async fn a_frame_with_a_damaged_head_is_refused() {
        for seed in seeds() {
            let mut random = Rng::with_seed(seed);
            let mut bytes = frame(0, &json!({"process": {"pid": seed}})).to_vec();
            bytes[random.usize(..HEAD_LENGTH)] ^= random.u8(1..);
            let announced = u32::from_be_bytes(bytes[1..HEAD_LENGTH].try_into().unwrap());
            let status = only_message::<Value>(in_pieces(&bytes, &mut random)).await.map_err(|error| error.status);
            assert_eq!(status, Err(if u64::from(announced) > LARGEST_MESSAGE { 413 } else { 400 }), "seed {seed}");
        }
    }
}
