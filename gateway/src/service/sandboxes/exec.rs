//! Calls that act inside a sandbox. Their bodies are streamed both ways, and never read.

use std::{sync::Arc, time::Duration};

use axum::{body::Body, response::IntoResponse};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use jiff::Timestamp;
use kube::api::ObjectMeta;
use lizard_crds::Sandbox;
use lizard_daemon::time::Moment;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    call::{Call, Verb},
    exit,
    lizard::{Keyed, Lizard},
    objects::Kind,
    route::{self, GuestRoute},
    sandboxes,
};
use crate::proxy::{self, Refusal, Request, Response, WEBSOCKET_HEADERS, copy_headers};

/// For how long after its start Lizard may still answer 404 for a sandbox.
pub const NEWBORN: Duration = Duration::from_secs(90);
/// How long a Sandbox that runs is believed to. Without this, every call would wait for the API server.
pub const RUNNING_KEPT_FOR: Duration = Duration::from_secs(1);
const EVENT_STREAM: &str = "text/event-stream";

/// All that decides which Sandbox a call finds. Callers share a cached one only if this is the same.
#[derive(PartialEq, Eq, Hash)]
pub struct Lookup {
    namespace: String,
    id: String,
    /// For a session, which finds no Sandbox but the one with this UID.
    uid: Option<String>,
}

impl Lookup {
    fn of(call: &Call<'_>, id: &str) -> Self {
        let uid = call.caller.session.as_ref().map(|session| session.spec.sandbox_ref.uid.clone());
        Self { namespace: call.caller.namespace.clone(), id: id.to_owned(), uid }
    }
}

pub async fn relay(call: &Call<'_>, id: &str, route: &GuestRoute, request: Request) -> Result<Response, Refusal> {
    let (head, upload) = request.into_parts();
    let query = route::parameters(&head.uri, route.parameters)?;
    upload.check_length()?;
    let (lizard, lizard_id) = locate(call, id).await?;
    let path = format!("{lizard_id}/{}", route.path);
    let Keyed { builder, key } = lizard.request(route.method.clone(), &path, &query);
    let headers = copy_headers(&head.headers, &[header::ACCEPT, header::CONTENT_TYPE]);
    let reply = upload.send(builder.headers(headers), "Lizard").await?;
    let status = reply.status();
    if !status.is_success() {
        return Err(explain(call, id, &lizard_id, key.refusal(reply).await).await);
    }

    let mut headers = copy_headers(reply.headers(), &[header::CONTENT_TYPE, header::CONTENT_LENGTH]);
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    let mentions_events = |headers: &HeaderMap, name| {
        headers.get(name).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(EVENT_STREAM))
    };
    let is_events = mentions_events(&head.headers, header::ACCEPT) || mentions_events(&headers, header::CONTENT_TYPE);
    let body = if route.path == "exec" && is_events {
        headers.remove(header::CONTENT_LENGTH);
        Body::from_stream(exit::ensure(proxy::download(reply), key.key))
    } else {
        Body::from_stream(proxy::download(reply))
    };
    Ok((status, headers, body).into_response())
}

pub async fn terminal(call: &Call<'_>, id: &str, mut request: Request) -> Result<Response, Refusal> {
    let upgrade = request.headers().get(header::UPGRADE);
    if !upgrade.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(Refusal::new(400, "The terminal is a WebSocket: connect with a WebSocket client"));
    }
    let (lizard, lizard_id) = locate(call, id).await?;
    let query = [("id".to_owned(), lizard_id.clone())];
    let Keyed { builder, key } = lizard.request(Method::GET, "terminal", &query);
    let builder = builder.headers(copy_headers(request.headers(), &WEBSOCKET_HEADERS));
    let (caller, patience) = (hyper::upgrade::on(&mut request), request.body().patience());
    let reply = request.into_body().send(builder, "Lizard").await?;
    if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(explain(call, id, &lizard_id, key.refusal(reply).await).await);
    }
    Ok(proxy::tunnel(caller, reply, patience, &call.gateway.tasks, super::session::ended(call)))
}

/// The account and the id at Lizard of a running sandbox that the caller may exec in. Both come from the status, never
/// from the caller.
async fn locate(call: &Call<'_>, id: &str) -> Result<(Arc<Lizard>, String), Refusal> {
    let sandbox = running(call, id).await?;
    let lizard_id = sandbox.lizard_id().filter(|it| route::is_plain(it)).map(str::to_owned);
    let lizard_id = lizard_id.ok_or_else(|| Refusal::new(502, format!("Sandbox {id} has no usable id at Lizard")))?;
    let lizard = call.gateway.accounts.of(&sandbox).await?;
    let started = sandbox.status.as_ref().and_then(|status| status.start_time);
    let age = started.map_or(NEWBORN, |started| started.wait_until(Timestamp::now()));
    if age < NEWBORN {
        let deadline = call.deadline.min(Instant::now() + (NEWBORN - age));
        let known = lizard.known.get_or(lizard_id.clone(), await_birth(&lizard, &lizard_id));
        // Whatever came of it, the call itself gets Lizard's answer.
        let _ = timeout_at(deadline, known).await;
    }
    Ok((lizard, lizard_id))
}

/// The object may be [`RUNNING_KEPT_FOR`] old, and was then another caller's to find. So the rights are checked here.
async fn running(call: &Call<'_>, id: &str) -> Result<Arc<Sandbox>, Refusal> {
    call.authorize::<Sandbox>(Verb::Exec, Some(id)).await?;
    let read = async {
        // Boxed, since it is large and seldom needed.
        let Sandbox { metadata, status, .. } = Box::pin(sandboxes::running(call, Verb::Exec, id)).await?;
        let metadata = ObjectMeta { name: metadata.name, namespace: metadata.namespace, ..Default::default() };
        Ok::<_, Refusal>(Arc::new(Sandbox { metadata, status, spec: Default::default() }))
    };
    let sandbox = call.gateway.running.get_or(Lookup::of(call, id), read).await?;
    if let Some(name) = sandbox.metadata.name.as_deref().filter(|name| *name != id) {
        call.entry.concerns(Sandbox::NOUN, name);
        call.authorize::<Sandbox>(Verb::Exec, Some(name)).await?;
    }
    Ok(sandbox)
}

/// Has the next call read the object again.
pub fn forget(call: &Call<'_>, id: &str) {
    call.gateway.running.forget(&Lookup::of(call, id));
}

/// Lizard's refusal, unless the object has changed since it was read, and so has a better reason.
async fn explain(call: &Call<'_>, id: &str, lizard_id: &str, refusal: Refusal) -> Refusal {
    if !matches!(refusal.status, 404 | 409) {
        return refusal;
    }
    forget(call, id);
    match running(call, id).await {
        Ok(sandbox) if sandbox.lizard_id() == Some(lizard_id) => refusal,
        Ok(_) => Refusal::new(503, format!("Sandbox {id} has just been replaced, and nothing was done: try again")),
        Err(reason) => reason,
    }
}

/// Waits until Lizard admits to a new sandbox. The call cannot be what is repeated: its body is a stream, and its 404
/// may be that of a file.
async fn await_birth(lizard: &Lizard, id: &str) -> Result<(), ()> {
    let (path, mut pause) = (format!("{id}/processes"), Duration::from_millis(100));
    let mut was_unknown = false;
    loop {
        match lizard.request(Method::GET, &path, &[]).builder.send().await.map(|reply| reply.status()) {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(StatusCode::NOT_FOUND) => was_unknown = true,
            // Any other failure says nothing either way, and is not remembered as an answer.
            _ if !was_unknown => return Err(()),
            _ => {}
        }
        sleep(pause).await;
        pause = Duration::from_secs(1).min(pause * 2);
    }
}
