//! The Sandbox that a fork is made of, and the request for one.

use std::time::Duration;

use jiff::Timestamp;
use lizard_client::SandboxId;
use lizard_crds::{Sandbox, names::condition};

use crate::{
    object::Object,
    ownership::{
        item::item_terms,
        sandbox::{ForkSource, Record, possible_volumes},
    },
    remote::{RemoteSandbox, Tags},
    settings::Settings,
};

#[derive(Clone, Debug)]
pub struct NewFork {
    pub source: SandboxId,
    /// When Lizard deletes it, from now.
    pub timeout: Duration,
    /// Lizard does not get these. They go into the cluster's history, once it has answered.
    pub tags: Tags,
    pub size: String,
    pub region: Option<String>,
}

impl NewFork {
    /// What the inventory is to have of Lizard's answer, which came at `now`.
    pub fn made(&self, answer: lizard_client::Sandbox, now: Timestamp) -> RemoteSandbox {
        RemoteSandbox::forked(answer, self.tags.clone(), now.checked_add(self.timeout).unwrap_or(now))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceState {
    /// The text completes "which …".
    NotReady(&'static str),
    HasVolume,
    Ready(Box<ForkSource>),
}

impl SourceState {
    pub fn of(source: Option<&Object<Sandbox>>, settings: &Settings) -> Self {
        let Some(source) = source else { return Self::NotReady("does not exist") };
        let status = &source.status;
        // A `Ready` from before an edit or a restart is that of a sandbox which is about to go.
        let is_current = !source.is_edited() && !source.asks_for_restart(status.observed_restart.as_ref());
        // During a rolling update, the sandbox that serves is not the one that the spec describes.
        let is_ready = is_current && status.update.is_none() && status.summary.holding(condition::READY).is_some();
        match (Record::read(source, settings), &source.spec) {
            _ if source.volume_name().is_some() => Self::HasVolume,
            _ if source.is_deleting() => Self::NotReady("is being deleted"),
            (Record::Finished { .. }, _) => Self::NotReady("has finished"),
            _ if status.sleep_time.is_some() => Self::NotReady("is asleep"),
            _ if status.pause_time.is_some() => Self::NotReady("is paused"),
            (Record::Bound { intent, id }, Ok(spec)) if is_ready => {
                let start = intent.detail;
                Self::Ready(Box::new(ForkSource {
                    sandbox_id: id,
                    template: status.template.clone().unwrap_or(start.defaults.template),
                    size: status.size.clone().unwrap_or(start.defaults.size),
                    region: status.region.clone(),
                    network: spec.network.clone().or(status.network.clone()),
                    environment: spec
                        .project_environment
                        .clone()
                        .or(start.fork.and_then(|earlier| earlier.environment)),
                }))
            }
            _ => Self::NotReady("is not Ready"),
        }
    }
}

impl Object<Sandbox> {
    /// The name of the Sandbox that it is a fork of, if it is one.
    pub fn fork_of(&self) -> Option<&str> {
        self.spec.as_ref().ok()?.fork_of()
    }
}

/// The term under which the cache has the forks of the Sandbox with this name. No Volume's name has a slash.
pub fn forks_term(name: &str) -> String {
    format!("fork-of/{name}")
}

/// All that the cache of Sandboxes is indexed by.
pub fn index_terms(sandbox: &Object<Sandbox>) -> Vec<String> {
    possible_volumes(sandbox).into_iter().chain(item_terms(sandbox)).chain(sandbox.fork_of().map(forks_term)).collect()
}
