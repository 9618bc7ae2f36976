//! Picks the protocol of a request. The gateway and `kubectl lizard proxy` both serve this.

use std::{sync::Arc, time::Duration};

use axum::{extract::Request, response::Response};
use futures::{FutureExt, future::BoxFuture};

use super::{e2b::E2bApi, lizard::LizardApi, mcp::McpApi};
use crate::service::Service;

pub struct Protocols {
    lizard: LizardApi,
    e2b: E2bApi,
    mcp: McpApi,
}

impl Protocols {
    pub fn new(service: Arc<Service>, stall_timeout: Duration) -> Self {
        Self {
            e2b: E2bApi::new(service.clone(), stall_timeout),
            mcp: McpApi::new(service.clone(), stall_timeout),
            lizard: LizardApi::new(service, stall_timeout),
        }
    }

    /// What no other protocol claims is Lizard's, which refuses all that it does not list.
    pub fn answer(&self, request: Request) -> BoxFuture<'static, Response> {
        if McpApi::claims(&request) {
            return self.mcp.answer(request).boxed();
        }
        if E2bApi::claims(request.uri()) {
            return self.e2b.answer(request).boxed();
        }
        self.lizard.answer(request).boxed()
    }
}
