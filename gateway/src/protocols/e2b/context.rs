//! What a handler is given besides the body, and what it gives back.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json,
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use futures::Stream;
use http::{StatusCode, header, request::Parts};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use super::{error::E2bError, headers};
use crate::{
    proxy::Upload,
    service::{
        Call, Service,
        guest::{DEFAULT_USER, Guest},
    },
};

/// What a Secret holds, which is where the bulk of a create goes.
const LARGEST_JSON: u64 = 1 << 20;
/// Of a message to a sandbox, which may hold code or a process's input.
pub const LARGEST_MESSAGE: u64 = 16 << 20;

pub type Reply = Result<Response, E2bError>;

pub struct Context {
    pub service: Arc<Service>,
    pub call: Call,
    pub head: Parts,
    pub began: Instant,
    /// The sandbox that the path or a header names. It is empty if none does.
    pub sandbox: String,
    /// Any other id in the path, decoded.
    pub id: String,
}

impl Context {
    /// This checks the caller's right, so it comes before the body is read.
    pub async fn enter(&self) -> Result<Guest<'_>, E2bError> {
        if self.sandbox.is_empty() {
            return Err(E2bError::new(400, "The call names no sandbox: send its id in the header E2b-Sandbox-Id"));
        }
        Ok(Guest::enter(&self.service.sandboxes, &self.call, &self.sandbox).await?)
    }

    /// The account in the sandbox that the call is for. It is no credential.
    pub fn user(&self) -> Result<String, E2bError> {
        let user = self.parameter("username").or(headers::guest_user(&self.head.headers)?);
        Ok(user.filter(|user| !user.is_empty()).unwrap_or_else(|| DEFAULT_USER.to_owned()))
    }

    /// What code finds in its environment at E2B, and goes by to tell that it is in a sandbox.
    pub fn usual_variables(&self) -> BTreeMap<String, String> {
        [("E2B_SANDBOX", "true"), ("E2B_SANDBOX_ID", &self.sandbox)]
            .map(|(name, value)| (name.into(), value.into()))
            .into()
    }

    /// Every value of a parameter of the query, decoded.
    pub fn parameters(&self, name: &str) -> Vec<String> {
        let pairs = url::form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes());
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters(name).pop()
    }

    /// A reply that goes on after the call. An error in `chunks` breaks the connection, as does the end of a session.
    pub fn stream<S>(&self, content_type: &'static str, chunks: S) -> Response
    where
        S: Stream<Item = std::io::Result<Bytes>> + Send + 'static,
    {
        let headers = [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "no-store")];
        (headers, Body::from_stream(self.call.until_session_ends(chunks))).into_response()
    }
}

/// The body of a call to the control plane.
pub async fn read_json<T: DeserializeOwned>(body: Upload) -> Result<T, E2bError> {
    Ok(body.json(LARGEST_JSON).await?)
}

/// The body of a call into a sandbox.
pub async fn read_message<T: DeserializeOwned>(body: Upload) -> Result<T, E2bError> {
    Ok(body.json(LARGEST_MESSAGE).await?)
}

pub fn ok(body: Value) -> Reply {
    Ok(Json(body).into_response())
}

pub fn created(body: Value) -> Reply {
    Ok((StatusCode::CREATED, Json(body)).into_response())
}

pub fn no_content() -> Reply {
    Ok(StatusCode::NO_CONTENT.into_response())
}
