//! `notifications/cancelled` over HTTP, by which a client with the older handshake ends a call that it leaves open.
//!
//! That notification is a request of its own, and names the call by a number that other clients use too. So `initialize`
//! gives each client a random session id, which serves only to tell their numbers apart and is stored nowhere. The
//! notification may reach another replica of the gateway than the call did, so the sidecar, which sees both, has these too.

use std::collections::HashMap;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use parking_lot::Mutex;
use rmcp::model::RequestId;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::secret_word::secret_word;

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

type Key = (HeaderValue, RequestId);

#[derive(Default)]
pub struct OpenCalls(Mutex<HashMap<Key, CancellationToken>>);

/// All that matters here of a message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    method: String,
    id: Option<RequestId>,
    params: Option<Parameters>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    request_id: Option<RequestId>,
}

impl OpenCalls {
    /// The reply that `answer` gives to a message, unless a later message cancels it, which drops `answer`.
    pub async fn serve(&self, headers: &HeaderMap, message: &[u8], answer: impl Future<Output = Response>) -> Response {
        let Envelope { method, id, params } = serde_json::from_slice(message).unwrap_or_default();
        let session = headers.get(SESSION_ID).cloned();
        match method.as_str() {
            "initialize" => return with_session_id(answer.await),
            "notifications/cancelled" => {
                let key = session.zip(params.and_then(|params| params.request_id));
                if let Some(call) = key.and_then(|key| self.0.lock().get(&key).cloned()) {
                    call.cancel();
                }
            }
            "tools/call" => {
                if let Some(key) = session.zip(id) {
                    let call = self.0.lock().entry(key.clone()).or_default().clone();
                    let _open = OpenCall { calls: self, key };
                    // A call that was cancelled gets no answer, which over HTTP is a stream with nothing in it.
                    let nothing = || [(header::CONTENT_TYPE, "text/event-stream")].into_response();
                    return call.run_until_cancelled(answer).await.unwrap_or_else(nothing);
                }
            }
            _ => {}
        }
        answer.await
    }
}

fn with_session_id(mut response: Response) -> Response {
    if response.status().is_success()
        && let Some(id) = secret_word().and_then(|word| HeaderValue::try_from(word).ok())
    {
        response.headers_mut().insert(SESSION_ID, id);
    }
    response
}

struct OpenCall<'a> {
    calls: &'a OpenCalls,
    key: Key,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.calls.0.lock().remove(&self.key);
    }
}
