//! A caller's body, which may neither pass a limit nor stall.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::body::Bytes;
use futures::{TryStreamExt, stream};
use http::header;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use tokio::time::timeout;

use super::Refusal;

/// Lizard's own limit.
const LARGEST_BODY: u64 = 150 << 20;
/// For how long the rest of an unwanted body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

pub struct Upload {
    /// `None` once it has ended.
    body: Option<Incoming>,
    limit: u64,
    received: u64,
    patience: Duration,
}

impl Upload {
    pub(super) fn new(body: Incoming, patience: Duration) -> Self {
        Self { body: Some(body).filter(|body| !body.is_end_stream()), limit: LARGEST_BODY, received: 0, patience }
    }

    /// How long the caller, or whoever it talks to, may stall.
    pub fn patience(&self) -> Duration {
        self.patience
    }

    fn announced_length(&self) -> Option<u64> {
        self.body.as_ref()?.size_hint().exact()
    }

    /// Refuses a body that says it is too large, before any of it is read.
    pub fn check_length(&self) -> Result<(), Refusal> {
        if self.announced_length() > Some(self.limit) { Err(too_large(self.limit)) } else { Ok(()) }
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let Some(body) = &mut self.body else { return Ok(None) };
        let stalled = |_| Refusal::new(408, format!("Nothing more of the body came within {:?}", self.patience));
        let Some(frame) = timeout(self.patience, body.frame()).await.map_err(stalled)? else {
            self.body = None;
            return Ok(None);
        };
        let chunk = frame.map_err(|_| Refusal::new(400, "The body broke off"))?.into_data().unwrap_or_default();
        self.received += chunk.len() as u64;
        if self.received > self.limit { Err(too_large(self.limit)) } else { Ok(Some(chunk)) }
    }

    /// All of it, for a body that is small and has to be understood.
    pub async fn collect(mut self, limit: u64) -> Result<Vec<u8>, Refusal> {
        self.limit = limit;
        self.check_length()?;
        let mut whole = Vec::new();
        while let Some(chunk) = self.next().await? {
            whole.extend(chunk);
        }
        Ok(whole)
    }

    /// Sends `request` with this as its body. `peer` names the receiver in a message.
    pub async fn send(self, mut request: reqwest::RequestBuilder, peer: &str) -> Result<reqwest::Response, Refusal> {
        self.check_length()?;
        let callers_fault = Arc::new(OnceLock::new());
        if let Some(length) = self.announced_length() {
            request = request.header(header::CONTENT_LENGTH, length);
        }
        if self.body.is_some() {
            let chunks = stream::try_unfold(self, |mut upload| async move {
                Ok(upload.next().await?.map(|chunk| (Frame::data(chunk), upload)))
            });
            let noted = callers_fault.clone();
            let chunks = chunks.map_err(move |refusal: Refusal| noted.get_or_init(|| refusal).message.clone());
            request = request.body(reqwest::Body::wrap(StreamBody::new(chunks)));
        }
        request.send().await.map_err(|error| callers_fault.get().cloned().unwrap_or_else(|| unanswered(&error, peer)))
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

fn too_large(limit: u64) -> Refusal {
    Refusal::new(413, format!("The body is over {} MiB: send less at a time", limit >> 20))
}

fn unanswered(error: &reqwest::Error, peer: &str) -> Refusal {
    // The outer error has the URL, and so a file's path.
    let cause = std::error::Error::source(error).map(lizard_daemon::cluster::describe).unwrap_or_default();
    if error.is_connect() {
        Refusal::new(503, format!("Cannot connect to {peer}, so nothing was sent: {cause}"))
    } else {
        let status = if error.is_timeout() { 504 } else { 502 };
        Refusal::new(status, format!("No answer from {peer}, which may have carried the call out: {cause}"))
    }
}
