//! One log line, and one count, for every call.
//!
//! The line is written when the answer begins, so a stream that lasts for hours is on record from its start. It has
//! names only: no token, path, query, body or error message, any of which may quote a command or a file.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

use super::{metrics::Metrics, operation::Operation};
use crate::auth::Caller;

/// The code for a caller that hung up before the answer, as nginx has it.
const CALLER_HUNG_UP: u16 = 499;

/// A protocol's answer to a call, whether a success or an error.
pub trait Outcome {
    /// The `status` in the audit log, and the `code` in metrics.
    fn code(&self) -> u16;
}

/// Writes its line when it is finished, or else when it is dropped, so that a call which is abandoned is on record too.
pub struct AuditEntry {
    metrics: Arc<Metrics>,
    operation: Operation,
    began: Instant,
    fields: Mutex<Fields>,
}

#[derive(Default)]
struct Fields {
    caller: Option<Arc<Caller>>,
    sandbox: Option<String>,
    volume: Option<String>,
    snapshot: Option<String>,
    is_written: bool,
}

impl AuditEntry {
    pub fn begin(metrics: Arc<Metrics>, operation: Operation, sandbox: Option<&str>) -> Self {
        let fields = Fields { sandbox: sandbox.map(str::to_owned), ..Fields::default() };
        Self { metrics, operation, began: Instant::now(), fields: Mutex::new(fields) }
    }

    pub fn set_caller(&self, caller: Arc<Caller>) {
        self.fields.lock().caller = Some(caller);
    }

    /// Notes an object that the call has found or made. The line has no field for a port.
    pub fn set_object(&self, noun: &str, name: &str) {
        let mut fields = self.fields.lock();
        match noun {
            "sandbox" => fields.sandbox = Some(name.to_owned()),
            "volume" => fields.volume = Some(name.to_owned()),
            "snapshot" => fields.snapshot = Some(name.to_owned()),
            _ => {}
        }
    }

    pub fn finish(&self, status: u16) {
        let mut fields = self.fields.lock();
        let Fields { caller, sandbox, volume, snapshot, is_written } = &mut *fields;
        if std::mem::replace(is_written, true) {
            return;
        }
        let verb = self.operation.name();
        let duration = self.began.elapsed();
        self.metrics.record(verb, status, duration);
        let duration_ms = duration.as_millis() as u64;
        let pod = caller.as_ref().and_then(|caller| Some(&caller.pod.as_ref()?.name));
        let caller = caller.as_ref().map(|caller| &caller.username);
        tracing::info!(caller, pod, verb, sandbox, volume, snapshot, status, duration_ms, "audit");
    }
}

impl Drop for AuditEntry {
    fn drop(&mut self) {
        self.finish(CALLER_HUNG_UP);
    }
}
