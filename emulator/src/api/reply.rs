//! The shapes of Lizard's answers: successes, the two kinds of error, and timestamps.

use std::sync::Arc;

use axum::Json;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Service;
use crate::control::{Settings, TimestampFormat};

pub type Outcome = Result<Reply, Refusal>;

pub struct Reply {
    content: Content,
    /// The id of the sandbox that this call started.
    pub started: Option<String>,
}

enum Content {
    Json(StatusCode, Value),
    Raw(Response),
    Later(Box<dyn FnOnce(Arc<Service>) -> BoxFuture<'static, Outcome> + Send>),
}

impl Reply {
    fn new(content: Content) -> Self {
        Self { content, started: None }
    }

    pub fn ok(body: Value) -> Self {
        Self::new(Content::Json(StatusCode::OK, body))
    }

    pub fn done() -> Self {
        Self::ok(json!({ "ok": true }))
    }

    pub fn created(body: Value) -> Self {
        Self::new(Content::Json(StatusCode::CREATED, body))
    }

    pub fn raw(response: impl IntoResponse) -> Self {
        Self::new(Content::Raw(response.into_response()))
    }

    /// The reply that comes of this work, which is done once the world's lock is released.
    pub fn later<F>(work: impl FnOnce(Arc<Service>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        Self::new(Content::Later(Box::new(|service| Box::pin(work(service)))))
    }

    pub fn starting(self, id: String) -> Self {
        Self { started: Some(id), ..self }
    }

    pub async fn finish(mut self, service: &Arc<Service>) -> Response {
        loop {
            self = match self.content {
                Content::Json(status, body) => return (status, Json(body)).into_response(),
                Content::Raw(response) => return response,
                Content::Later(work) => work(service.clone()).await.unwrap_or_else(Self::raw),
            };
        }
    }
}

/// An error as Lizard words it. Statuses, codes and fields are Lizard's; most sentences are ours.
pub struct Refusal {
    status: StatusCode,
    /// Always an object.
    body: Value,
}

impl Refusal {
    /// `{"error": "sentence"}`
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, body: json!({ "error": message.into() }) }
    }

    /// `{"error": "UPPER_CODE", "message": "sentence"}`, the shape of billing errors.
    pub fn code_first(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self::new(status, code).with("message", message.into())
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("{what} not found"))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn not_modelled(what: String) -> Self {
        Self::new(StatusCode::NOT_IMPLEMENTED, format!("lizard-emulator does not model {what}"))
    }

    pub fn words(&self) -> &Value {
        &self.body["error"]
    }

    pub fn code(self, code: &str) -> Self {
        self.with("code", code)
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.body[field] = value.into();
        self
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry_after = self.body["retryAfterS"].as_u64().map(|seconds| [(RETRY_AFTER, HeaderValue::from(seconds))]);
        (self.status, retry_after, Json(self.body)).into_response()
    }
}

/// A time as the API reports it.
pub fn timestamp(settings: &Settings, time: Timestamp) -> Value {
    let time = time.checked_add(settings.clock_skew).unwrap_or(time);
    match settings.timestamps {
        TimestampFormat::Iso => format!("{time:.3}").into(),
        TimestampFormat::UnixMs => time.as_millisecond().into(),
    }
}
