//! What happened during the run, which a look at its end would miss: every version of every object, and every call.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use kube::runtime::watcher::{Config, Event, watcher};
use lizard_crds::names::phase;
use lizard_emulator::control::Call;
use tokio::time::sleep;

use crate::{EXPOSED_PORT, Emulator, Kind, Namespace, Object, SANDBOX, State};

const REWATCH_PAUSE: Duration = Duration::from_millis(100);

/// By the name of the object.
#[derive(Clone, Debug, Default)]
pub struct History(pub BTreeMap<String, Trace>);

#[derive(Clone, Debug, Default)]
pub struct Trace {
    kind: String,
    /// Every id at Lizard that its status has named.
    pub ids: BTreeSet<String>,
    /// The operator has written to it.
    pub was_noticed: bool,
    pub was_held: bool,
    pub was_ready: bool,
    pub has_expired: bool,
    /// It was paused with a sandbox.
    pub was_paused: bool,
    /// A step has ended it.
    pub has_exited: bool,
    /// If a user has asked for another sandbox, the ids that it had by then.
    pub replaced: Option<BTreeSet<String>>,
    /// It was deleted with a create on its way.
    pub was_aborted: bool,
    /// A user removed its finalizer.
    pub was_stripped: bool,
    /// It went with its finalizer on. The API server looks for finalizers and then removes the object, and does not
    /// notice one that is added in between.
    pub was_outrun: bool,
    /// The first thing that its status said and should not have.
    pub blunder: Option<String>,
    /// When it was seen to have gone, which is never before it went.
    pub gone_at: Option<Timestamp>,
}

impl Trace {
    pub fn is_sandbox(&self) -> bool {
        self.kind == SANDBOX.name
    }

    pub fn expect_replacement(&mut self) {
        self.replaced = Some(self.ids.clone());
    }
}

impl History {
    /// Takes in one version of an object.
    pub fn see(&mut self, object: &Object) -> &mut Trace {
        let trace = self.0.entry(object.name().to_owned()).or_default();
        object.text("/kind").clone_into(&mut trace.kind);
        // A port names the sandbox that it is open on, which is no binding.
        let binds = object["kind"] != EXPOSED_PORT.name;
        trace.ids.extend(Some(object.id().to_owned()).filter(|id| binds && !id.is_empty()));
        trace.was_noticed |= object.has_finalizer() || !object.phase().is_empty();
        trace.was_held |= object.has_finalizer();
        trace.has_expired |= object.phase() == phase::EXPIRED;
        trace.was_paused |= object.phase() == phase::PAUSED && !object.id().is_empty();
        trace.has_exited |= !object["status"]["exitCode"].is_null();
        trace.was_aborted |= is_deleting(object) && object.has_finalizer() && trace.ids.is_empty();
        let blunder = match State::of(object) {
            _ if is_lost_fork(object) && !trace.was_ready => None,
            // Nothing in the run takes anything away at Lizard.
            _ if object.phase() == phase::LOST => Some(format!("was reported Lost: {}", object.message())),
            Ok(state) => {
                trace.was_ready |= state == State::Ready;
                None
            }
            Err(error) => Some(format!("broke the rules for conditions: {error:#}")),
        };
        trace.blunder = trace.blunder.take().or(blunder);
        trace
    }

    /// Takes in the last version of an object that has gone.
    pub fn see_go(&mut self, last: &Object, now: Timestamp) {
        let trace = self.see(last);
        (trace.gone_at, trace.was_outrun) = (Some(now), last.has_finalizer() && !is_deleting(last));
    }

    /// The names of the objects that the operator has yet to get to.
    pub(super) fn backlog(&self) -> BTreeSet<String> {
        let waiting = self.0.iter().filter(|(_, trace)| !trace.was_noticed && trace.gone_at.is_none());
        waiting.map(|(name, _)| name.clone()).collect()
    }

    /// Follows one kind for ever, and fails rather than miss a version.
    pub(super) async fn watch(history: &RefCell<Self>, namespace: &Namespace, kind: Kind) -> Result<Infallible> {
        let mut events = watcher(namespace.api(kind), Config::default()).boxed();
        // The first watch may be refused while the API server fills its cache, when there is nothing to miss yet.
        let has_begun = || history.borrow().0.values().any(|trace| trace.kind == kind.name);
        loop {
            match events.next().await {
                Some(Ok(Event::Init)) => ensure!(!has_begun(), "the watch of {} could not resume", kind.plural),
                Some(Ok(Event::InitDone)) => {}
                Some(Ok(Event::InitApply(found) | Event::Apply(found))) => {
                    history.borrow_mut().see(&Object(serde_json::to_value(found)?));
                }
                Some(Ok(Event::Delete(last))) => {
                    history.borrow_mut().see_go(&Object(serde_json::to_value(last)?), Timestamp::now());
                }
                Some(Err(_)) | None => sleep(REWATCH_PAUSE).await,
            }
        }
    }
}

/// A fork is rightly lost if the faults keep its first deadline from being moved in time. It has never been Ready then.
pub fn is_lost_fork(object: &Object) -> bool {
    object.phase() == phase::LOST && object["spec"]["source"]["memory"] == true
}

pub fn is_deleting(object: &Object) -> bool {
    !object.text("/metadata/deletionTimestamp").is_empty()
}

/// Every call to Lizard, by its number. The emulator itself keeps only the latest.
#[derive(Default)]
pub struct Journal(RefCell<BTreeMap<u64, Call>>);

impl Journal {
    pub async fn catch_up(&self, lizard: &Emulator) -> Result<()> {
        let calls = lizard.calls().await?;
        let (total, mut known) = (calls.total(), self.0.borrow_mut());
        known.extend(calls.log.into_iter().map(|call| (call.number, call)));
        ensure!(known.len() as u64 >= total, "calls left the emulator's log unread, so they cannot be audited");
        Ok(())
    }

    pub fn calls(&self) -> Vec<Call> {
        self.0.borrow().values().cloned().collect()
    }
}
