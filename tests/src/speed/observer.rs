//! The stopwatch: one watch that notes when each Sandbox is first seen Ready, and when the last has gone.
//!
//! It counts objects, and never takes the end of a watch for an answer: the server closes one that falls behind.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Event, watcher};
use lizard_crds::SandboxStatus;
use lizard_crds::names::condition;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::poll::Probe;
use crate::{Kind, Namespace};

/// A wait has its deadline for each so many objects, so that a large fleet only has to make progress.
const STEP: usize = 500;

#[derive(Default)]
pub struct Seen {
    pub statuses: HashMap<String, SandboxStatus>,
    pub ready_at: HashMap<String, Instant>,
    /// When the namespace last became empty.
    pub emptied_at: Option<Instant>,
    /// A list that is on its way.
    listed: HashMap<String, SandboxStatus>,
    has_listed: bool,
}

impl Seen {
    fn take(&mut self, event: Event<DynamicObject>) {
        let was_empty = self.statuses.is_empty();
        match event {
            Event::Apply(sandbox) => {
                let (name, status) = self.read(sandbox);
                self.statuses.insert(name, status);
            }
            Event::Delete(sandbox) => drop(self.statuses.remove(&sandbox.name_any())),
            Event::Init => self.listed.clear(),
            Event::InitApply(sandbox) => {
                let (name, status) = self.read(sandbox);
                self.listed.insert(name, status);
            }
            Event::InitDone => (self.statuses, self.has_listed) = (std::mem::take(&mut self.listed), true),
        }
        if !was_empty && self.statuses.is_empty() {
            self.emptied_at = Some(Instant::now());
        }
    }

    fn read(&mut self, mut sandbox: DynamicObject) -> (String, SandboxStatus) {
        let (name, status) = (sandbox.name_any(), sandbox.data["status"].take());
        let status: SandboxStatus = serde_json::from_value(status).unwrap_or_default();
        if status.summary.holding(condition::READY).is_some() {
            self.ready_at.entry(name.clone()).or_insert_with(Instant::now);
        }
        (name, status)
    }
}

pub struct Observer {
    pub seen: Arc<Mutex<Seen>>,
    namespace: Namespace,
    _watch: JoinSet<()>,
}

impl Observer {
    pub async fn start(namespace: &Namespace, kind: Kind) -> Result<Self> {
        let (seen, mut watch) = (Arc::new(Mutex::new(Seen::default())), JoinSet::new());
        let events = watcher(namespace.api(kind), Default::default());
        let noted = seen.clone();
        watch.spawn(async move {
            let mut events = pin!(events.default_backoff());
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => noted.lock().take(event),
                    Err(error) => eprintln!("    the benchmark's own watch starts again: {error}"),
                }
            }
        });
        let observer = Self { seen, namespace: namespace.clone(), _watch: watch };
        observer.count_to("lists", 1, |seen| seen.has_listed.into()).await?;
        Ok(observer)
    }

    /// When each of these became Ready, once all have.
    pub async fn ready(&self, names: &[String]) -> Result<Vec<Instant>> {
        let count = |seen: &Seen| names.iter().filter(|name| seen.ready_at.contains_key(*name)).count();
        self.count_to("Sandboxes that are Ready", names.len(), count).await?;
        let seen = self.seen.lock();
        Ok(names.iter().map(|name| seen.ready_at[name]).collect())
    }

    pub async fn count_to(&self, what: &str, total: usize, count: impl Fn(&Seen) -> usize) -> Result<()> {
        for goal in (STEP..total).step_by(STEP).chain([total]) {
            let probe = async || Ok(Probe::when(count(&self.seen.lock()), |count| *count >= goal));
            self.namespace.poll(&format!("{goal} {what}"), probe).await?;
        }
        Ok(())
    }
}
