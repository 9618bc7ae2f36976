//! The emulated API. A call is logged, meets its faults, has its key checked, and goes to a handler.
//!
//! A handler runs under the world's lock and never waits, so each effect is atomic. What takes time, such as a
//! command, it hands back as work to be done once the lock is released.

mod account;
mod create;
mod desktop;
mod environments;
mod exec;
mod files;
mod fork;
mod guest;
mod network;
mod output;
mod plan;
mod ports;
mod power;
mod reply;
mod request;
mod route;
mod routes;
mod sandboxes;
mod snapshots;
mod terminal;
mod traffic;
mod volumes;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use self::reply::{Outcome, Refusal, Reply};
pub use self::request::{Request, bears_key};
use self::routes::Handler;
use crate::Service;
use crate::control::{Call, Operation, Progress, Tags, When};
use crate::faults::{HangUp, Injection};

/// Serves traffic to a sandbox's port, whatever its path, and passes other requests on.
pub async fn divert_traffic(service: State<Arc<Service>>, request: axum::extract::Request, next: Next) -> Response {
    if routes::traffic_route(request.headers()).is_some() {
        serve(service, request).await
    } else {
        next.run(request).await
    }
}

pub async fn serve(State(service): State<Arc<Service>>, request: axum::extract::Request) -> Response {
    let (route, handler) = routes::find(&request);
    let request = Request::read(request, route).await;
    let (target, tags) = subject(&service, &request);
    let call = service.journal.lock().arrive(request.route.operation, target, tags);
    let exchange = Exchange { service: &service, request, handler, call };

    let response = exchange.run().await;
    let progress = match response.extensions().get::<HangUp>() {
        Some(HangUp) => Progress::Disconnected,
        None => Progress::Replied(response.status().as_u16()),
    };
    exchange.report(progress);
    tracing::debug!(operation = ?exchange.call.operation, target = ?exchange.call.target, ?progress, "call");
    response
}

/// The target and tags by which a call is logged and faults match it.
fn subject(service: &Service, request: &Request) -> (Option<String>, Tags) {
    let route = &request.route;
    match route.operation {
        Operation::CreateSandbox => (None, request.optional("metadata").ok().flatten().unwrap_or_default()),
        Operation::CreateVolume => (request.optional("name").ok().flatten(), Tags::new()),
        _ => {
            let target = route.find("sandbox").or(route.find("volume")).or(route.find("snapshot"));
            let tags = route.find("sandbox").and_then(|id| Some(service.world().sandboxes.get(id)?.tags.clone()));
            (target.map(Into::into), tags.unwrap_or_default())
        }
    }
}

struct Exchange<'a> {
    service: &'a Arc<Service>,
    request: Request,
    /// Unset if there is no such route.
    handler: Option<Handler>,
    call: Call,
}

impl Exchange<'_> {
    async fn run(&self) -> Response {
        let injections = self.service.faults.lock().trigger(&self.call);
        let (before, after) = injections.into_iter().partition(|injection| injection.when == When::BeforeEffect);
        if let Some(replacement) = self.inject(before).await {
            return replacement;
        }
        let response = self.carry_out().await;
        self.inject(after).await.unwrap_or(response)
    }

    async fn inject(&self, injections: Vec<Injection>) -> Option<Response> {
        for injection in injections {
            if let Some(replacement) =
                injection.apply(|| self.request.transcript(), |progress| self.report(progress)).await
            {
                return Some(replacement);
            }
        }
        None
    }

    async fn carry_out(&self) -> Response {
        let Some(handler) = self.handler else {
            // Not JSON, like the answer of whatever else a wrong URL may lead to.
            return (StatusCode::NOT_FOUND, "404 Not Found").into_response();
        };
        let (outcome, create_latency) = {
            let mut world = self.service.world();
            let outcome = self.request.admit(&world.settings.api_key).and_then(|()| handler(&mut world, &self.request));
            (outcome, world.settings.create_latency)
        };
        if let Ok(Reply { started: Some(id), .. }) = &outcome {
            self.service.journal.lock().amend(self.call.number, |call| call.target = Some(id.clone()));
            // Even a sleep of zero waits for the timer's next tick.
            if !create_latency.is_zero() {
                tokio::time::sleep(create_latency).await;
            }
        }
        match outcome {
            Ok(reply) => reply.finish(self.service).await,
            Err(refusal) => refusal.into_response(),
        }
    }

    fn report(&self, progress: Progress) {
        self.service.journal.lock().amend(self.call.number, |call| call.progress = progress);
    }
}
