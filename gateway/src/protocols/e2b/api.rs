//! Runs a route's handler inside [`Service::serve`], so that every request is authenticated and audited.

use std::{sync::Arc, time::Duration};

use axum::{extract::Request, response::Response};
use http::Uri;
use tokio::time::Instant;

use super::{
    context::Context,
    error::{Dialect, E2bError},
    headers, routes,
};
use crate::{
    proxy::{ApiError, Upload},
    service::{Operation, Service},
};

pub struct E2bApi {
    service: Arc<Service>,
    stall_timeout: Duration,
}

impl E2bApi {
    pub fn new(service: Arc<Service>, stall_timeout: Duration) -> Self {
        Self { service, stall_timeout }
    }

    /// Whether the path is one of E2B's, served or not.
    pub fn claims(uri: &Uri) -> bool {
        routes::claims(uri.path())
    }

    /// Whether it is one of the calls that the SDKs make without their key.
    pub fn is_call_into_sandbox<B>(request: &http::Request<B>) -> bool {
        routes::is_into_sandbox(request.uri().path()) && headers::is_sdk_call(request)
    }

    /// An error of whatever stands in front of this API, in the shape that the SDK expects for this path.
    pub fn refusal(uri: &Uri, error: ApiError) -> Response {
        E2bError::from(error).into_response(Dialect::of(uri.path()))
    }

    pub fn answer(&self, request: Request) -> impl Future<Output = Response> + Send + use<> {
        let (service, began) = (self.service.clone(), Instant::now());
        let (head, body) = request.into_parts();
        let body = Upload::new(body, self.stall_timeout);
        async move {
            let (dialect, credentials) = (Dialect::of(head.uri.path()), headers::Credentials::of(&head.headers));
            let route = routes::find(&head);
            let operation = route.as_ref().map_or(Operation::Unlisted, |route| route.operation);
            let sandbox = route.as_ref().ok().and_then(|route| route.sandbox.clone());
            // Only a caller that is authenticated is told why a route is not served.
            let service = &service;
            let handle = move |call| async move {
                let routes::Route { handler, sandbox, id, .. } = route?;
                let sandbox = sandbox.unwrap_or_default();
                handler(Context { service: service.clone(), call, head, began, sandbox, id }, body).await
            };
            let reply = service.serve(operation, sandbox.as_deref(), credentials.best(), handle).await;
            reply.unwrap_or_else(|error| error.into_response(dialect))
        }
    }
}
