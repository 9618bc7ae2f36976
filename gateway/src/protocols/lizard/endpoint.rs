//! Runs a route's handler inside [`Service::serve`], so that every request is authenticated and audited.

use std::{future::ready, sync::Arc, time::Duration};

use axum::{
    Json, extract,
    handler::Handler,
    response::{IntoResponse, Response},
};
use futures::future::BoxFuture;
use http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use lizard_crds::SandboxSession;
use serde_json::{Value, json};

use super::request::{Request, Target, segments};
use crate::{
    auth::Credential,
    proxy::{ApiError, Upload},
    service::{Call, Operation, Outcome, Service, is_plain_name},
};

pub type Reply = Result<Response, ApiError>;

pub fn ok(body: Value) -> Reply {
    Ok(Json(body).into_response())
}

pub fn created(body: Value) -> Reply {
    Ok((StatusCode::CREATED, Json(body)).into_response())
}

/// Lizard's reply to a call that has no result.
pub fn done() -> Reply {
    ok(json!({"ok": true}))
}

#[derive(Clone)]
pub struct RouterState {
    pub service: Arc<Service>,
    pub stall_timeout: Duration,
}

/// The axum handler of a route that is served: the name of the operation, and the function that translates it.
#[derive(Clone)]
pub struct Serve<H>(pub Operation, pub H);

impl<T, F, H> Handler<T, RouterState> for Serve<H>
where
    T: Target,
    F: Future<Output = Reply> + Send + 'static,
    H: FnOnce(Arc<Service>, Call, Request<T>) -> F + Clone + Send + Sync + 'static,
{
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: extract::Request, state: RouterState) -> Self::Future {
        let Self(operation, handler) = self;
        let target = match T::parse(request.uri()) {
            Ok(target) => target,
            Err(error) => return Refuse(error).call(request, state),
        };
        let RouterState { service, stall_timeout } = state;
        let (head, body) = request.into_parts();
        let tokens = Tokens::of(&head.headers);
        let sandbox = target.sandbox().map(str::to_owned);
        let request = Request { target, head, body: Upload::new(body, stall_timeout) };
        Box::pin(async move {
            let handle = |call| handler(service.clone(), call, request);
            service.serve(operation, sandbox.as_deref(), tokens.credential(), handle).await.into_response()
        })
    }
}

/// The axum handler of a request that is not served. Only a caller that is authenticated is told why.
#[derive(Clone)]
pub struct Refuse(pub ApiError);

impl Handler<(), RouterState> for Refuse {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: extract::Request, state: RouterState) -> Self::Future {
        let (head, body) = request.into_parts();
        // Dropping an `Upload` reads the rest of the body, so that the caller gets to see the answer.
        drop(Upload::new(body, state.stall_timeout));
        Box::pin(async move {
            let tokens = Tokens::of(&head.headers);
            let refuse = |_| ready(Reply::Err(self.0));
            let reply = state.service.serve(Operation::Unlisted, sandbox_in(&head.uri), tokens.credential(), refuse);
            reply.await.into_response()
        })
    }
}

/// The sandbox that a path lies below, though the path is no route.
fn sandbox_in(uri: &Uri) -> Option<&str> {
    match segments(uri).take(4).collect::<Vec<_>>()[..] {
        ["api", "sandboxes", sandbox, _] if is_plain_name(sandbox) => Some(sandbox),
        _ => None,
    }
}

/// The headers that may have a token.
struct Tokens {
    session: Option<HeaderValue>,
    api_key: Option<HeaderValue>,
    authorization: Option<HeaderValue>,
}

impl Tokens {
    fn of(headers: &HeaderMap) -> Self {
        Self {
            session: headers.get(SandboxSession::HEADER).cloned(),
            api_key: headers.get("x-api-key").cloned(),
            authorization: headers.get(header::AUTHORIZATION).cloned(),
        }
    }

    fn credential(&self) -> Credential<'_> {
        fn text(header: &Option<HeaderValue>) -> Option<&str> {
            header.as_ref()?.to_str().ok()
        }
        if let Some(token) = text(&self.session) {
            return Credential::SessionToken(token);
        }
        match text(&self.api_key).or_else(|| text(&self.authorization)?.strip_prefix("Bearer ")) {
            Some(token) => Credential::ServiceAccountToken(token),
            None => Credential::Missing,
        }
    }
}

impl Outcome for Response {
    fn code(&self) -> u16 {
        self.status().as_u16()
    }
}

impl Outcome for ApiError {
    fn code(&self) -> u16 {
        self.status
    }
}
