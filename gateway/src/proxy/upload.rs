//! A caller's body, which may neither pass a limit nor stall.

use std::{
    fmt::Display,
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::body::{Body, Bytes};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::header;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use super::api_error::ApiError;

/// Lizard's own limit.
pub const LARGEST_BODY: u64 = 150 << 20;
/// A body of up to this size is read whole, and goes on in one packet with its head. Streaming it would take two.
pub const SMALL_BODY: u64 = 16 << 10;
/// For how long the rest of an unwanted body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

pub struct Upload {
    /// `None` once the body has ended.
    body: Option<Body>,
    limit: u64,
    received: u64,
    stall_timeout: Duration,
}

impl Upload {
    pub fn new(body: Body, stall_timeout: Duration) -> Self {
        Self { body: Some(body).filter(|body| !body.is_end_stream()), limit: LARGEST_BODY, received: 0, stall_timeout }
    }

    /// How long the caller, or whoever it talks to, may stall.
    pub fn stall_timeout(&self) -> Duration {
        self.stall_timeout
    }

    /// For a body that is not meant for Lizard's API, and whose receiver has limits of its own.
    pub fn without_limit(mut self) -> Self {
        self.limit = u64::MAX;
        self
    }

    fn announced_length(&self) -> Option<u64> {
        self.body.as_ref()?.size_hint().exact()
    }

    /// Refuses a body that says it is too large, before any of it is read.
    pub fn check_length(&self) -> Result<(), ApiError> {
        if self.announced_length() > Some(self.limit) { Err(too_large(self.limit)) } else { Ok(()) }
    }

    async fn next(&mut self) -> Result<Option<Bytes>, ApiError> {
        let Some(body) = &mut self.body else { return Ok(None) };
        let stalled = |_| ApiError::new(408, format!("Nothing more of the body came within {:?}", self.stall_timeout));
        let Some(frame) = timeout(self.stall_timeout, body.frame()).await.map_err(stalled)? else {
            self.body = None;
            return Ok(None);
        };
        let chunk = frame.map_err(|_| ApiError::new(400, "The body broke off"))?.into_data().unwrap_or_default();
        self.received += chunk.len() as u64;
        if self.received > self.limit { Err(too_large(self.limit)) } else { Ok(Some(chunk)) }
    }

    /// The whole body, for one that is small and has to be understood.
    pub async fn collect(mut self, limit: u64) -> Result<Vec<u8>, ApiError> {
        self.limit = limit;
        self.check_length()?;
        let mut whole = Vec::new();
        while let Some(chunk) = self.next().await? {
            whole.extend(chunk);
        }
        Ok(whole)
    }

    /// A body that is a JSON object. No body reads as `{}`.
    pub async fn json<T: DeserializeOwned>(self, limit: u64) -> Result<T, ApiError> {
        let body = self.collect(limit).await?;
        let value: Value = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body }).map_err(invalid_body)?;
        if !value.is_object() {
            return Err(invalid_body("write a JSON object"));
        }
        serde_path_to_error::deserialize(value).map_err(invalid_body)
    }

    /// Its chunks, as they come.
    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes, ApiError>> + Send + 'static {
        stream::try_unfold(self, |mut upload| async move { Ok(upload.next().await?.map(|chunk| (chunk, upload))) })
    }

    /// Sends `request` with this as its body.
    pub async fn send(self, mut request: reqwest::RequestBuilder) -> Result<reqwest::Response, SendError> {
        self.check_length().map_err(SendError::Caller)?;
        let callers_fault = Arc::new(OnceLock::new());
        if let Some(length) = self.announced_length() {
            request = request.header(header::CONTENT_LENGTH, length);
        }
        if self.announced_length().is_some_and(|length| length <= SMALL_BODY) {
            request = request.body(self.collect(SMALL_BODY).await.map_err(SendError::Caller)?);
        } else if self.body.is_some() {
            let chunks = self.into_stream().map_ok(Frame::data);
            let noted = callers_fault.clone();
            let chunks = chunks.map_err(move |error: ApiError| noted.get_or_init(|| error).message.clone());
            // reqwest wants a body that is `Sync`, which axum's is not.
            let chunks = Mutex::new(Box::pin(chunks));
            let chunks = stream::poll_fn(move |context| chunks.lock().poll_next_unpin(context));
            request = request.body(reqwest::Body::wrap(StreamBody::new(chunks)));
        }
        request.send().await.map_err(|error| match callers_fault.get() {
            Some(fault) => SendError::Caller(fault.clone()),
            None => SendError::Peer(error),
        })
    }
}

/// Closing on a caller that is still sending would reset its connection, and it might never see why it was refused.
impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut body) = self.body.take().filter(|body| !body.is_end_stream()) {
            tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}

fn invalid_body(why: impl Display) -> ApiError {
    ApiError::new(400, format!("The body is not valid: {why}"))
}

fn too_large(limit: u64) -> ApiError {
    ApiError::new(413, format!("The body is over {} MiB: send less at a time", limit >> 20))
}

/// Why an [`Upload`] got no reply.
pub enum SendError {
    /// The caller's body was too large, stalled or broke off.
    Caller(ApiError),
    /// The receiver could not be reached, or did not answer.
    Peer(reqwest::Error),
}

impl SendError {
    /// `peer` names the receiver in the message.
    pub fn into_api_error(self, peer: &str) -> ApiError {
        let error = match self {
            Self::Caller(error) => return error,
            Self::Peer(error) => error,
        };
        // The outer error has the URL, and so a file's path.
        let cause = std::error::Error::source(&error).map(lizard_daemon::cluster::describe).unwrap_or_default();
        if error.is_connect() {
            ApiError::new(503, format!("Cannot connect to {peer}, so nothing was sent: {cause}"))
        } else {
            let status = if error.is_timeout() { 504 } else { 502 };
            ApiError::new(status, format!("No answer from {peer}, which may have carried the call out: {cause}"))
        }
    }
}
