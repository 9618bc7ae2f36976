//! Decides which scripted faults apply to a call, and carries them out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::json;
use tokio::sync::watch;

use crate::control::{Action, Call, Fault, FaultStatus, Progress, When};

/// Marks a response that must not be sent: the server closes the connection instead.
#[derive(Clone, Copy)]
pub struct HangUp;

#[derive(Default)]
pub struct Faults {
    added: u64,
    scripts: BTreeMap<u64, Script>,
}

struct Script {
    fault: Fault,
    action: CheckedAction,
    rng: fastrand::Rng,
    struck: u64,
    waiting: Arc<AtomicU64>,
    /// Never sent on: dropping it is what releases the waiting calls.
    alive: watch::Sender<()>,
}

/// An [`Action`] that has been checked.
#[derive(Clone)]
enum CheckedAction {
    Reply(StatusCode, HeaderMap, String),
    Echo(StatusCode),
    Disconnect,
    Delay(Duration),
    Hold,
}

/// One fault, as it is to be applied to one call.
pub struct Injection {
    pub when: When,
    action: CheckedAction,
    waiting: Arc<AtomicU64>,
    alive: watch::Receiver<()>,
}

impl Faults {
    pub fn add(&mut self, fault: Fault) -> Result<FaultStatus, String> {
        if fault.chance.is_some_and(|chance| !(0.0..=1.0).contains(&chance.probability)) {
            return Err("probability must be from 0 to 1".into());
        }
        let script = Script {
            action: CheckedAction::of(&fault.action)?,
            rng: fastrand::Rng::with_seed(fault.chance.map_or(0, |chance| chance.seed)),
            fault,
            struck: 0,
            waiting: Arc::default(),
            alive: watch::Sender::new(()),
        };
        self.added += 1;
        Ok(self.scripts.entry(self.added).or_insert(script).status(self.added))
    }

    pub fn statuses(&self) -> Vec<FaultStatus> {
        self.scripts.iter().map(|(id, script)| script.status(*id)).collect()
    }

    pub fn clear(&mut self, id: u64) -> bool {
        self.scripts.remove(&id).is_some()
    }

    pub fn clear_all(&mut self) {
        self.scripts.clear();
    }

    pub fn trigger(&mut self, call: &Call) -> Vec<Injection> {
        let mut injections = Vec::new();
        for injection in self.scripts.values_mut().filter_map(|script| script.trigger(call)) {
            let replaces_reply = !matches!(injection.action, CheckedAction::Delay(_) | CheckedAction::Hold);
            injections.push(injection);
            if replaces_reply {
                break;
            }
        }
        injections
    }
}

impl Script {
    fn status(&self, id: u64) -> FaultStatus {
        FaultStatus { id, fault: self.fault.clone(), struck: self.struck, waiting: self.waiting.load(Ordering::SeqCst) }
    }

    fn trigger(&mut self, call: &Call) -> Option<Injection> {
        let fault = &self.fault;
        let is_triggered = (fault.operations.is_empty() || fault.operations.contains(&call.operation))
            && (fault.target.is_none() || fault.target == call.target)
            && fault.tags.iter().all(|(key, value)| call.tags.get(key) == Some(value))
            && fault.times.is_none_or(|times| self.struck < times)
            // Last, so that other traffic does not change what a seed does.
            && fault.chance.is_none_or(|chance| self.rng.f64() < chance.probability);
        is_triggered.then(|| {
            self.struck += 1;
            let (action, waiting, alive) = (self.action.clone(), self.waiting.clone(), self.alive.subscribe());
            Injection { when: fault.when, action, waiting, alive }
        })
    }
}

impl CheckedAction {
    fn of(action: &Action) -> Result<Self, String> {
        Ok(match action {
            Action::Reply { status, body, headers } => {
                Self::Reply(status_code(*status)?, reply_headers(body, headers)?, body.clone())
            }
            Action::Echo { status } => Self::Echo(status_code(*status)?),
            Action::Disconnect => Self::Disconnect,
            Action::Delay(delay) => Self::Delay(*delay),
            Action::Hold => Self::Hold,
        })
    }
}

fn status_code(status: u16) -> Result<StatusCode, String> {
    let code = StatusCode::from_u16(status).ok().filter(|code| (200..600).contains(&code.as_u16()));
    code.ok_or_else(|| format!("status must be from 200 to 599, not {status}"))
}

fn reply_headers(body: &str, given: &[(String, String)]) -> Result<HeaderMap, String> {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok();
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(if is_json { "application/json" } else { "text/html" }));
    // Far below the size at which a HeaderMap panics.
    if given.len() > 100 {
        return Err("a reply may have at most 100 headers".into());
    }
    for (name, value) in given {
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(format!("{name:?}: {value:?} is not a valid header"));
        };
        if name == CONTENT_LENGTH || name == TRANSFER_ENCODING {
            return Err(format!("leave out {name}: the emulator frames the body itself"));
        }
        headers.insert(name, value);
    }
    Ok(headers)
}

impl Injection {
    /// Returns what takes the place of the reply, if anything does. `transcript` gives the whole request as text.
    pub async fn apply(self, transcript: impl FnOnce() -> String, report: impl Fn(Progress)) -> Option<Response> {
        match self.action {
            CheckedAction::Reply(status, headers, body) => Some((status, headers, body).into_response()),
            CheckedAction::Echo(status) => {
                let message = format!("Could not process {}", transcript());
                Some((status, Json(json!({ "error": message }))).into_response())
            }
            CheckedAction::Disconnect => Some(Extension(HangUp).into_response()),
            CheckedAction::Delay(delay) => {
                self.wait(tokio::time::sleep(delay)).await;
                None
            }
            CheckedAction::Hold => {
                report(Progress::Held);
                self.wait(std::future::pending()).await;
                report(Progress::InFlight);
                None
            }
        }
    }

    async fn wait(mut self, until: impl Future<Output = ()>) {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        tokio::select! {
            () = until => {}
            _cleared = self.alive.changed() => {}
        }
        self.waiting.fetch_sub(1, Ordering::SeqCst);
    }
}
