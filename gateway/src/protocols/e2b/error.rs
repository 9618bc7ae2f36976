//! Errors as E2B would send them. The SDKs pick their exception by the status, or by the code that stands for it.

use std::{fmt, io};

use axum::{
    Json,
    body::Bytes,
    response::{IntoResponse, Response},
};
use http::{HeaderName, HeaderValue, StatusCode, header};
use lizard_guest::supervisor::FailureKind;
use serde_json::{Value, json};

use crate::{
    proxy::ApiError,
    service::{Error, Outcome, guest::GuestError},
};

/// Without this, the newest SDKs repeat a call, a create too, after any 429, 502, 503 or 504.
pub const SHOULD_RETRY: HeaderName = HeaderName::from_static("should-retry");
pub const CONNECT_STREAM: &str = "application/connect+json";
/// The flag of the frame that ends a stream of Connect's.
pub const END_OF_STREAM: u8 = 2;

/// The status that tells an SDK that a sandbox does not run. A 404 would read as a file that is missing.
const NOT_RUNNING: u16 = 502;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct E2bError {
    pub status: u16,
    pub message: String,
    retry_after_seconds: Option<u64>,
}

/// The shape in which a path's caller expects an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Rest,
    ConnectUnary,
    ConnectStream,
}

impl Dialect {
    pub fn of(path: &str) -> Self {
        match path.trim_start_matches('/').split_once('/') {
            Some(("process.Process", "Start" | "Connect" | "StreamInput") | ("filesystem.Filesystem", "WatchDir")) => {
                Self::ConnectStream
            }
            Some(("process.Process" | "filesystem.Filesystem", _)) => Self::ConnectUnary,
            _ => Self::Rest,
        }
    }
}

impl E2bError {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after_seconds: None }
    }

    /// For what Lizard cannot do.
    pub fn unsupported(what: &str, instead: &str) -> Self {
        Self::new(501, format!("{what}: {instead}"))
    }

    /// For an event that does not answer the request, which only a sandbox that has been tampered with sends.
    pub fn unexpected_answer() -> Self {
        Self::new(500, "The sandbox's answer does not fit the request")
    }

    pub fn is_not_running(&self) -> bool {
        self.status == NOT_RUNNING
    }

    pub fn into_response(self, dialect: Dialect) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = match dialect {
            Dialect::Rest => (status, Json(json!({"code": self.status, "message": self.message}))).into_response(),
            Dialect::ConnectUnary => (status, Json(self.to_connect())).into_response(),
            Dialect::ConnectStream => ([(header::CONTENT_TYPE, CONNECT_STREAM)], self.to_frame()).into_response(),
        };
        // Any other failure has been waited out already, or may have had its effect.
        if self.status != 503 && self.retry_after_seconds.is_none() {
            response.headers_mut().insert(SHOULD_RETRY, HeaderValue::from_static("false"));
        }
        if let Some(seconds) = self.retry_after_seconds {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }

    /// The frame that ends a stream with this error.
    pub fn to_frame(&self) -> Bytes {
        frame(END_OF_STREAM, &json!({"error": self.to_connect()}))
    }

    fn to_connect(&self) -> Value {
        let code = match self.status {
            400 | 413 => "invalid_argument",
            401 => "unauthenticated",
            402 | 403 => "permission_denied",
            404 => "not_found",
            408 | 504 => "deadline_exceeded",
            409 => "already_exists",
            429 => "resource_exhausted",
            501 => "unimplemented",
            502 | 503 => "unavailable",
            _ => "internal",
        };
        json!({"code": code, "message": self.message})
    }
}

/// One message of a stream of Connect's.
pub fn frame(flags: u8, message: &Value) -> Bytes {
    let json = message.to_string();
    [&[flags][..], &(json.len() as u32).to_be_bytes()[..], json.as_bytes()].concat().into()
}

impl From<ApiError> for E2bError {
    fn from(error: ApiError) -> Self {
        let status = match error.status {
            // These two have meanings of their own: a sandbox that does not run, and one that is paused already.
            NOT_RUNNING => 500,
            409 => 400,
            other => other,
        };
        Self { status, message: error.message, retry_after_seconds: error.retry_after_seconds }
    }
}

/// A refusal has the same status in every protocol, where that status is free.
impl From<Error> for E2bError {
    fn from(error: Error) -> Self {
        ApiError::from(error).into()
    }
}

impl From<GuestError> for E2bError {
    fn from(error: GuestError) -> Self {
        match error {
            // The SDKs and Mastra look for the words "sandbox was not found".
            GuestError::NotRunning(why) => Self::new(
                NOT_RUNNING,
                format!(
                    "The sandbox was not found running. If it is paused, connect to it. Otherwise the sandbox was killed \
                     or reached its end of life ({why})"
                ),
            ),
            GuestError::Failed(failure) => {
                let status = match failure.kind {
                    FailureKind::Invalid => 400,
                    FailureKind::PermissionDenied => 403,
                    FailureKind::NotFound => 404,
                    FailureKind::AlreadyExists => 409,
                    FailureKind::NoSpace => 507,
                    FailureKind::Other => 500,
                };
                Self::new(status, failure.message)
            }
            GuestError::Service(error) => error.into(),
        }
    }
}

/// For a body that has gone through a reader. Any error but one of our own is that reader's verdict on the body.
impl From<io::Error> for E2bError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(400, format!("The body is not valid: {error}")))
    }
}

impl fmt::Display for E2bError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for E2bError {}

impl Outcome for E2bError {
    fn code(&self) -> u16 {
        self.status
    }
}
