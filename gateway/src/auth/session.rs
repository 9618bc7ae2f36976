//! Calls that come with the token of a SandboxSession: what they reach, and ending them when the session ends.
//!
//! The API server decided who may have one when it was created. Nothing is kept here, so a deletion counts at once.

use std::{io, pin::pin, time::Duration};

use axum::{body::Body, response::IntoResponse};
use futures::{StreamExt, TryStreamExt, stream};
use http::{HeaderValue, header};
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use lizard_crds::SandboxSession;
use lizard_daemon::{cluster, time::Moment};
use tokio::time::{sleep, timeout};

use super::{call::Call, guest, ports, route::Route};
use crate::proxy::{Refusal, Request, Response};

/// Most calls are over by then, and so cost no watch.
const UNWATCHED: Duration = Duration::from_millis(500);

/// The session that a token opens, if there is one.
pub async fn find(kube: &kube::Client, token: &str) -> Result<Option<SandboxSession>, cluster::Error> {
    let Some((namespace, name)) = SandboxSession::named_by(token) else { return Ok(None) };
    let session = cluster::request(Api::<SandboxSession>::namespaced(kube.clone(), namespace).get_opt(name)).await?;
    // Hashes are compared, so the time that this takes tells nothing of the token.
    Ok(session.filter(|it| it.spec.token_sha256 == SandboxSession::hash(token) && Timestamp::now() < it.end()))
}

/// The same for every cause, so that it says nothing of what exists.
pub fn over() -> Refusal {
    let message = "The SandboxSession is over, was deleted, has another token, or is in a namespace that this gateway \
                   does not serve: create another";
    Refusal::new(401, message)
}

pub fn out_of_reach(session: &SandboxSession) -> Refusal {
    let name = &session.spec.sandbox_ref.name;
    let message = format!("This session only acts inside the Sandbox {name} that it was made for: create another");
    Refusal::new(403, message)
}

pub async fn serve(
    call: &Call<'_>,
    session: &SandboxSession,
    route: Route,
    request: Request,
) -> Result<Response, Refusal> {
    let answer = async {
        match route {
            Route::Guest(id, route) => guest::relay(call, &id, route, request).await.map(|it| until_ended(call, it)),
            Route::Terminal(id) => guest::terminal(call, &id, request).await,
            Route::Expose(id, port) => ports::expose(call, &id, port).await.map(|it| axum::Json(it).into_response()),
            _ => Err(out_of_reach(session)),
        }
    };
    tokio::select! {
        answer = answer => answer,
        () = ended(call) => Err(over()),
    }
}

/// Waits until the caller's session is over or deleted. For a caller that has none, it waits for ever.
pub fn ended(call: &Call<'_>) -> impl Future<Output = ()> + Send + use<> {
    let (api, session) = (call.api::<SandboxSession>(), call.caller.session.clone());
    async move {
        let Some(session) = session else { return std::future::pending().await };
        let deleted = async {
            sleep(UNWATCHED).await;
            let mut changes = pin!(watch_object(api, &session.name_any()).default_backoff());
            while let Some(change) = changes.next().await {
                match change {
                    Ok(Some(seen)) if seen.uid() == session.uid() && seen.end() == session.end() => {}
                    Ok(_) => return,
                    Err(error) => tracing::warn!(error = cluster::describe(&error), "a watch failed"),
                }
            }
        };
        let _ = timeout(Timestamp::now().wait_until(session.end()), deleted).await;
    }
}

/// A reply that the session's end breaks off, so that it cannot be taken for a whole one.
fn until_ended(call: &Call<'_>, response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    // The API server's proxy rewrites the links in HTML.
    if head.headers.get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html")) {
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    }
    let state = (body.into_data_stream(), Box::pin(ended(call)));
    let chunks = stream::try_unfold(state, |(mut chunks, mut ended)| async {
        let chunk = tokio::select! {
            biased;
            () = &mut ended => return Err(io::Error::other("the session ended")),
            chunk = chunks.try_next() => chunk.map_err(io::Error::other)?,
        };
        Ok(chunk.map(|chunk| (chunk, (chunks, ended))))
    });
    Response::from_parts(head, Body::from_stream(chunks))
}
