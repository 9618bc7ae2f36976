//! Plays the script against an API server that comes and goes.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Patch, PatchParams};
use lizard_crds::names::RESTART_ANNOTATION;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::History;
use super::story::{Milestone, Step};
use crate::poll::{Probe, poll};
use crate::{EXPOSED_PORT, Kind, Namespace, Object, SANDBOX, SNAPSHOT, VOLUME};

pub const KINDS: [Kind; 4] = [SANDBOX, VOLUME, EXPOSED_PORT, SNAPSHOT];
/// The operator's longest backoff, and the five create windows for which it looks for a snapshot, with room to spare.
pub const SETTLING_TIME: Duration = Duration::from_secs(300);
const STORIES_AT_ONCE: usize = 200;
/// Each needs a connection, and hundreds of handshakes at once would starve the watches.
const WRITES_AT_ONCE: usize = 8;
/// How long a story waits for its objects in all, before it goes on or becomes a straggler. It does not count while the
/// API server is down or the operator has yet to get to them, so that a slow machine gets a longer run and not an emptier
/// one.
const PATIENCE: Duration = Duration::from_secs(25);
const GLANCE: Duration = Duration::from_millis(100);

const BAD_REQUEST: u16 = 400;
const NOT_FOUND: u16 = 404;
const INVALID: u16 = 422;

pub struct Users<'a> {
    namespace: &'a Namespace,
    pub history: &'a RefCell<History>,
    to_orphan: RefCell<Vec<String>>,
    turns: Semaphore,
    unfinished: Cell<usize>,
    /// Stories that are out of patience and cannot go on. The faults do not last for their sake alone.
    pub stragglers: Cell<usize>,
    pub is_api_server_down: Cell<bool>,
    /// When the faults ended, unless they are going on.
    pub calm_since: Cell<Option<Instant>>,
    /// How many Sandboxes they have applied.
    pub applied: Cell<usize>,
}

impl<'a> Users<'a> {
    pub fn new(namespace: &'a Namespace, history: &'a RefCell<History>) -> Self {
        let (to_orphan, unfinished, stragglers, is_api_server_down, calm_since, applied) = Default::default();
        let turns = Semaphore::new(WRITES_AT_ONCE);
        Self { namespace, history, to_orphan, turns, unfinished, stragglers, is_api_server_down, calm_since, applied }
    }

    /// They are busy from this call on, and not only from the first poll.
    pub fn play(&self, stories: &[Vec<Step>]) -> impl Future<Output = Result<()>> {
        self.unfinished.set(stories.len());
        stream::iter(stories).map(Ok).try_for_each_concurrent(STORIES_AT_ONCE, |story| self.play_story(story))
    }

    /// Whether any story is left but those of stragglers.
    pub fn are_busy(&self) -> bool {
        self.unfinished.get() > self.stragglers.get()
    }

    async fn play_story(&self, story: &[Step]) -> Result<()> {
        let mut patience = PATIENCE;
        for step in story {
            match step {
                Step::Apply(kind, name, spec) => {
                    let (version, metadata) = (kind.resource().api_version, json!({"name": name}));
                    let object = json!({"apiVersion": version, "kind": kind.name, "metadata": metadata, "spec": spec});
                    self.patch(*kind, name, Patch::Apply(object), None).await?;
                    self.applied.update(|count| count + usize::from(*kind == SANDBOX));
                }
                Step::Edit(kind, name, spec) => {
                    self.patch(*kind, name, Patch::Merge(json!({"spec": spec})), None).await?;
                }
                Step::Retag(name) => self.patch(SANDBOX, name, Patch::Merge(retagging()), Some(INVALID)).await?,
                Step::Recreate(name) => self.replace(name, retagging()).await?,
                Step::Restart(name) => {
                    self.replace(name, json!({"metadata": {"annotations": {RESTART_ANNOTATION: "1"}}})).await?;
                }
                Step::Delete(kind, name) => self.delete(*kind, name).await?,
                Step::Orphan(name) => self.to_orphan.borrow_mut().push(name.clone()),
                Step::Await(name, milestone) => patience = self.wait(name, *milestone, patience).await,
                Step::Outwait(name, milestone) => self.outwait(name, *milestone).await?,
                Step::Pause(pause) => sleep(*pause).await,
            }
        }
        self.unfinished.update(|count| count - 1);
        Ok(())
    }

    /// Returns what is left of `patience`.
    async fn wait(&self, name: &str, milestone: Milestone, mut patience: Duration) -> Duration {
        while !self.has_reached(name, milestone) && !patience.is_zero() {
            sleep(GLANCE).await;
            if !self.is_api_server_down.get() && self.has_reached(name, Milestone::Noticed) {
                patience = patience.saturating_sub(GLANCE);
            }
        }
        patience
    }

    async fn outwait(&self, name: &str, milestone: Milestone) -> Result<()> {
        self.wait(name, milestone, PATIENCE).await;
        self.stragglers.update(|count| count + 1);
        while !self.has_reached(name, milestone) {
            let is_in_time = self.calm_since.get().is_none_or(|since| since.elapsed() < SETTLING_TIME);
            ensure!(is_in_time, "{name} was not {milestone:?} within {SETTLING_TIME:?} of the last fault");
            sleep(GLANCE).await;
        }
        self.stragglers.update(|count| count - 1);
        Ok(())
    }

    async fn replace(&self, name: &str, edit: Value) -> Result<()> {
        self.history.borrow_mut().0.entry(name.to_owned()).or_default().expect_replacement();
        self.patch(SANDBOX, name, Patch::Merge(edit), None).await
    }

    fn has_reached(&self, name: &str, milestone: Milestone) -> bool {
        self.history.borrow().0.get(name).is_some_and(|trace| match milestone {
            Milestone::Noticed => trace.was_noticed,
            Milestone::Held => trace.was_held,
            Milestone::Bound => !trace.ids.is_empty(),
            Milestone::Ready => trace.was_ready || trace.has_expired,
            Milestone::Paused => trace.was_paused || trace.has_exited,
        })
    }

    /// Takes the Sandboxes that wait for it from under the operator, which must not be running.
    pub async fn make_orphans(&self) -> Result<()> {
        for name in self.to_orphan.take() {
            self.history.borrow_mut().0.entry(name.clone()).or_default().was_stripped = true;
            self.patch(SANDBOX, &name, Patch::Merge(json!({"metadata": {"finalizers": null}})), None).await?;
            self.delete(SANDBOX, &name).await?;
        }
        Ok(())
    }

    /// Every object of our kinds.
    pub async fn objects(&self) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for kind in KINDS {
            objects.extend(self.namespace.list(kind).await?);
        }
        Ok(objects)
    }

    async fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        let api = self.namespace.api(kind);
        self.insist(name, Some(NOT_FOUND), async || api.delete(name, &Default::default()).await).await
    }

    async fn patch(&self, kind: Kind, name: &str, patch: Patch<Value>, tolerated: Option<u16>) -> Result<()> {
        let (api, params) = (self.namespace.api(kind), PatchParams::apply("chaos"));
        self.insist(name, tolerated, async || api.patch(name, &params, &patch).await).await
    }

    /// Repeats a write until the API server takes it, or refuses it with the `tolerated` status.
    async fn insist<T>(
        &self,
        name: &str,
        tolerated: Option<u16>,
        write: impl AsyncFn() -> kube::Result<T>,
    ) -> Result<()> {
        let _turn = self.turns.acquire().await?;
        // A load balancer would not send it to a server that is not ready either. On a busy machine, one that is
        // flooded as it starts takes minutes to get there.
        while self.is_api_server_down.get() {
            sleep(GLANCE).await;
        }
        poll(&format!("a write to {name}"), async || {
            Ok(match write().await {
                Ok(_) => Probe::Done(()),
                Err(kube::Error::Api(status)) if Some(status.code) == tolerated => Probe::Done(()),
                Err(kube::Error::Api(status)) if [BAD_REQUEST, INVALID].contains(&status.code) => bail!(status.message),
                Err(error) => Probe::NotYet(error.to_string()),
            })
        })
        .await
    }
}

fn retagging() -> Value {
    json!({"spec": {"tags": {"edited": "yes"}}})
}
