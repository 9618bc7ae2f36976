//! The right to make one call to Lizard. Every request is sent through one, so the breaker and the metrics miss none.

use std::sync::Arc;

use jiff::Timestamp;
use lizard_client::Error;
use lizard_daemon::time::Moment;
use lizard_runtime::Clock;
use parking_lot::Mutex;

use super::{Call, CallMetrics, CircuitBreaker, circuit_breaker::Entry};
use crate::{
    object::Failure,
    topic::{Topic, Topics},
};

/// What every account reports to.
#[derive(Clone)]
pub struct Reporting {
    pub topics: Arc<Topics>,
    pub metrics: CallMetrics,
    pub clock: Arc<dyn Clock>,
}

/// Hands out one account's permits.
pub(super) struct Permits {
    pub account: String,
    pub breaker: Mutex<CircuitBreaker>,
    pub reporting: Reporting,
}

impl Permits {
    pub fn issue(self: &Arc<Self>, call: Call) -> Result<CallPermit, Failure> {
        let entry = self.breaker.lock().enter(call, self.reporting.clock.now())?;
        Ok(CallPermit { issuer: self.clone(), entry: Some(entry) })
    }
}

pub struct CallPermit {
    issuer: Arc<Permits>,
    entry: Option<Entry>,
}

impl CallPermit {
    pub async fn send<T>(
        mut self,
        operation: &'static str,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Box<CallError>> {
        let Permits { account, breaker, reporting: Reporting { topics, metrics, clock } } = &*self.issuer;
        let asked_at = clock.now();
        let answer = request.await;
        let now = clock.now();
        metrics.count(account, operation, answer.as_ref().err(), asked_at.wait_until(now));
        tracing::debug!(operation, error = answer.as_ref().err().map(ToString::to_string), "called Lizard");

        let entry = self.entry.take().expect("only this method and drop take the entry");
        let mut breaker = breaker.lock();
        if breaker.leave(&entry, Some(answer.as_ref().map(drop)), now) {
            topics.announce(&Topic::Admission(account.clone()));
        }
        answer.map_err(|error| {
            Box::new(CallError { failure: breaker.failure(&entry.call, &error, now), error, asked_at })
        })
    }
}

impl Drop for CallPermit {
    fn drop(&mut self) {
        if let Some(entry) = self.entry.take() {
            self.issuer.breaker.lock().leave(&entry, None, self.issuer.reporting.clock.now());
        }
    }
}

/// An error from Lizard, and what it means for the object that caused it.
pub struct CallError {
    pub error: Error,
    pub failure: Failure,
    pub asked_at: Timestamp,
}

impl From<Box<CallError>> for Failure {
    fn from(error: Box<CallError>) -> Self {
        error.failure
    }
}

impl CallError {
    /// The failure of a list, which names only the project, whichever call it was admitted as.
    pub(super) fn of_list(self) -> Failure {
        Failure { cause: Call::Resync.explain(&self.error), ..self.failure }
    }
}
