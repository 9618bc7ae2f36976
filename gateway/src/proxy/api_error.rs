//! An error as Lizard would send it. The SDK picks its exception by the status alone.

use std::collections::BTreeMap;

use axum::{Json, response::IntoResponse};
use http::{HeaderValue, StatusCode, header};
use serde_json::{Map, Value};

use super::Response;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub status: u16,
    pub code: Option<String>,
    pub message: String,
    pub retry_after_seconds: Option<u64>,
    /// Further fields of the body, under Lizard's names.
    pub details: BTreeMap<String, Value>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, code: None, message: message.into(), retry_after_seconds: None, details: BTreeMap::new() }
    }

    pub fn with_code(self, code: &str) -> Self {
        Self { code: Some(code.to_owned()), ..self }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let fields = [
            ("error", Some(Value::from(self.message))),
            ("code", self.code.map(Value::from)),
            ("retryAfterS", self.retry_after_seconds.map(Value::from)),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let body: Map<_, _> = self.details.into_iter().chain(fields).collect();
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let mut response = (status, Json(body)).into_response();
        response.headers_mut().extend(self.retry_after_seconds.map(|it| (header::RETRY_AFTER, HeaderValue::from(it))));
        response
    }
}
