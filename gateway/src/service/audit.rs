//! One log line, and one count, for every call.
//!
//! It is written when the answer begins, so a stream that lasts for hours is on record from its start. It has names
//! only: no token, path, query, body or error message, any of which may quote a command or a file.

use std::time::Instant;

use http::StatusCode;
use parking_lot::Mutex;

use super::{access::Caller, route::Route};
use crate::metrics::GatewayMetrics;

/// What nginx calls a caller that hung up before the answer.
const CALLER_LEFT: u16 = 499;

pub struct Entry<'a> {
    metrics: &'a GatewayMetrics,
    verb: &'static str,
    began: Instant,
    status: u16,
    names: Mutex<Names>,
}

#[derive(Default)]
struct Names {
    caller: Option<String>,
    pod: Option<String>,
    sandbox: Option<String>,
    volume: Option<String>,
    snapshot: Option<String>,
}

impl<'a> Entry<'a> {
    pub fn begin(metrics: &'a GatewayMetrics, route: Option<&Route>) -> Self {
        let names = Names { sandbox: route.and_then(Route::sandbox).map(str::to_owned), ..Names::default() };
        let verb = route.map_or("unlisted", Route::verb);
        Self { metrics, verb, began: Instant::now(), status: CALLER_LEFT, names: Mutex::new(names) }
    }

    pub fn made_by(&self, caller: &Caller) {
        let mut names = self.names.lock();
        names.caller = Some(caller.username.clone());
        names.pod = caller.pod.as_ref().map(|pod| pod.name.clone());
    }

    /// Notes an object that the call has found or made.
    pub fn concerns(&self, noun: &str, name: &str) {
        let mut names = self.names.lock();
        match noun {
            "sandbox" => names.sandbox = Some(name.to_owned()),
            "volume" => names.volume = Some(name.to_owned()),
            "snapshot" => names.snapshot = Some(name.to_owned()),
            _ => {}
        }
    }

    pub fn finish(mut self, status: StatusCode) {
        self.status = status.as_u16();
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let (verb, status, took) = (self.verb, self.status, self.began.elapsed());
        let Names { caller, pod, sandbox, volume, snapshot } = self.names.get_mut();
        let duration_ms = took.as_millis() as u64;
        self.metrics.count(verb, status, took);
        tracing::info!(caller, pod, verb, sandbox, volume, snapshot, status, duration_ms, "audit");
    }
}
