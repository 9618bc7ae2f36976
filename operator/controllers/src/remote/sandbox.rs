//! A sandbox as the inventory knows it: Lizard's last record, and whose its tags say that it is.

use std::collections::BTreeMap;

use compact_str::CompactString;
use jiff::Timestamp;
use lizard_client::{Sandbox, State};
use lizard_crds::names::tag;
use serde::{Deserialize, Serialize};

use super::{Item, Results, Transfer, TransferState};
use crate::object::{self, Cause};

/// The ownership tags.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tags {
    pub cluster: CompactString,
    pub namespace: CompactString,
    pub name: CompactString,
    pub nonce: CompactString,
}

impl Tags {
    pub fn read(all: &BTreeMap<String, String>) -> Option<Self> {
        let get = |key| all.get(key).map(CompactString::from);
        Some(Self {
            cluster: get(tag::CLUSTER)?,
            namespace: get(tag::NAMESPACE)?,
            name: get(tag::NAME)?,
            nonce: get(tag::START)?,
        })
    }

    pub fn entries(self) -> [(String, String); 4] {
        [
            (tag::CLUSTER, self.cluster),
            (tag::NAMESPACE, self.namespace),
            (tag::NAME, self.name),
            (tag::START, self.nonce),
        ]
        .map(|(key, value)| (key.to_owned(), value.into()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Its tags have not been read. Rows of the list have none.
    Unread,
    /// It has no ownership tags, or is a fork that is not known to be ours, and so may have another's.
    Nobody,
    /// Lizard has these tags for it.
    Tagged(Tags),
    /// We sent these tags with its create.
    Sent(Tags),
    /// We sent these tags, and Lizard did not keep them.
    Dropped(Tags),
    /// It is a fork of ours. Lizard takes no tags for one, so these are from our own record.
    Forked(Tags),
}

/// A pause or a resume that Lizard has accepted. Forgetting it, as a restart does, costs one more request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PowerRequest {
    pub is_pause: bool,
    /// Of the Sandbox that asked.
    pub generation: i64,
    pub at: Timestamp,
    pub tries: u32,
}

/// The last look for processes that keep a sandbox awake. Forgetting it, as a restart does, costs one more idle timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessCheck {
    /// Of the Sandbox that asked. An earlier spec may have had no idle timeout, and then calls left no trace.
    pub generation: i64,
    pub at: Timestamp,
    /// Since when every look has found none. `None` if this one found some.
    pub idle_since: Option<Timestamp>,
}

/// What most sandboxes lack is boxed.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteSandbox {
    /// Its `tags` are taken out: only `owner` is kept of them.
    pub sandbox: Sandbox,
    pub owner: Owner,
    /// Until a record shows it done.
    pub request: Option<Box<PowerRequest>>,
    /// For which generation of its object its steps were last asked about, and when.
    pub inspected: Option<Box<(i64, Timestamp)>>,
    pub process_check: Option<Box<ProcessCheck>>,
    pub transfer: Option<Box<Transfer>>,
    /// For which generation a move of its deadline was last tried, and when, unless that has succeeded.
    pub deadline_tried: Option<Box<(i64, Timestamp)>>,
    /// Whether this process has set its deadline, or seen it move. If not, we cannot tell who chose it.
    pub has_seen_deadline_set: bool,
    /// The deadline that Lizard reported when we last set one, and the time that we meant by it.
    agreed: Option<Box<(Option<Timestamp>, Timestamp)>>,
    /// We have set a deadline, and no full record has shown one since.
    awaits_reported_deadline: bool,
}

impl RemoteSandbox {
    /// From a row of the list, or any other record that need not have tags.
    pub fn row(mut sandbox: Sandbox) -> Self {
        sandbox.tags = None;
        Self {
            sandbox,
            owner: Owner::Unread,
            request: None,
            inspected: None,
            process_check: None,
            transfer: None,
            deadline_tried: None,
            has_seen_deadline_set: false,
            agreed: None,
            awaits_reported_deadline: false,
        }
    }

    /// From the answer to a GET. Just after a create that has fewer fields, and a lack of tags then means nothing.
    pub fn record(sandbox: Sandbox) -> Self {
        let owner = match sandbox.tags.as_ref().and_then(Tags::read) {
            _ if sandbox.forked => Owner::Nobody,
            Some(tags) => Owner::Tagged(tags),
            None if sandbox.started_at.is_some() => Owner::Nobody,
            None => Owner::Unread,
        };
        Self { owner, ..Self::row(sandbox) }
    }

    /// From the answer to our own create.
    pub fn made(sandbox: Sandbox, sent: &BTreeMap<String, String>) -> Self {
        Self {
            owner: Tags::read(sent).map_or(Owner::Nobody, Owner::Sent),
            has_seen_deadline_set: true,
            ..Self::row(sandbox)
        }
    }

    /// From the answer to our own fork, which ends at `deadline` by our clock.
    pub fn forked(sandbox: Sandbox, tags: Tags, deadline: Timestamp) -> Self {
        Self { owner: Owner::Forked(tags), has_seen_deadline_set: true, ..Self::with_deadline(sandbox, deadline) }
    }

    /// From the answer to our moving its deadline to `meant`.
    pub fn with_deadline(sandbox: Sandbox, meant: Timestamp) -> Self {
        Self { agreed: Some(Box::new((sandbox.deadline, meant))), ..Self::row(sandbox) }
    }

    /// From Lizard's accepting `request`. What its answer says is not used, since that may be the state from before.
    pub fn asked(id: &str, request: PowerRequest) -> Self {
        let state = if request.is_pause { State::Pausing } else { State::Resuming };
        Self { request: Some(request.into()), ..Self::row(Sandbox { id: id.into(), state, ..Sandbox::default() }) }
    }

    pub fn note_process_check(&mut self, is_busy: bool, generation: i64, at: Timestamp) {
        let earlier = self.process_check.as_ref().filter(|check| check.generation == generation);
        let earlier = earlier.and_then(|check| check.idle_since);
        let idle_since = if is_busy { None } else { earlier.or(Some(at)) };
        self.process_check = Some(Box::new(ProcessCheck { generation, at, idle_since }));
    }

    pub fn begin_transfer(&mut self, boot: Timestamp) {
        let failures = self.transfer.as_ref().map_or(0, |transfer| transfer.failures);
        self.transfer = Some(Box::new(Transfer { boot, failures, state: TransferState::Running }));
    }

    pub fn end_transfer(&mut self, outcome: Result<Results, (object::State, Cause)>, at: Timestamp) {
        if let Some(transfer) = &mut self.transfer {
            transfer.end(outcome, at);
        }
    }

    pub fn tags(&self) -> Option<&Tags> {
        match &self.owner {
            Owner::Tagged(tags) | Owner::Sent(tags) | Owner::Dropped(tags) | Owner::Forked(tags) => Some(tags),
            Owner::Unread | Owner::Nobody => None,
        }
    }

    /// When Lizard will delete it. A deadline that we set is given by our clock, or else two clocks that disagree
    /// would have us move it again on every pass.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self.agreed.as_deref().copied() {
            Some((reported, meant)) if reported == self.sandbox.deadline => Some(meant),
            _ => self.sandbox.deadline,
        }
    }
}

impl Item for RemoteSandbox {
    type Id = lizard_client::SandboxId;

    fn id(&self) -> &str {
        &self.sandbox.id
    }

    fn key(&self) -> Option<&str> {
        self.tags().map(|tags| tags.nonce.as_str())
    }

    fn has_ended(&self) -> bool {
        matches!(self.sandbox.state, State::Ended(_))
    }

    fn ends_by(&self) -> Option<Timestamp> {
        self.deadline()
    }

    fn absorb(&mut self, newer: Self) {
        let old = std::mem::take(&mut self.sandbox);
        let new = newer.sandbox;
        // A full record without a deadline has us set one. If records then still show none, they just do not carry it.
        let is_set_by_us = newer.agreed.is_some();
        let tells_deadline =
            is_set_by_us || new.deadline.is_some() || (new.started_at.is_some() && !self.awaits_reported_deadline);
        let has_moved = old.deadline.is_some() && tells_deadline && new.deadline != old.deadline;
        self.has_seen_deadline_set |= is_set_by_us || has_moved || newer.has_seen_deadline_set;
        if is_set_by_us {
            self.deadline_tried = None;
        }
        self.awaits_reported_deadline = is_set_by_us || (self.awaits_reported_deadline && new.deadline.is_none());
        self.sandbox = Sandbox {
            started_at: new.started_at.or(old.started_at),
            deadline: if tells_deadline { new.deadline } else { old.deadline },
            template: new.template.or(old.template),
            size: new.size.or(old.size),
            region: new.region.or(old.region),
            price_per_hour: new.price_per_hour.or(old.price_per_hour),
            internet_access: new.internet_access.or(old.internet_access),
            allowed_hosts: new.allowed_hosts.or(old.allowed_hosts),
            environment: new.environment.or(old.environment),
            ..new
        };
        let is_open = |request: &PowerRequest| {
            self.sandbox.state != if request.is_pause { State::Paused } else { State::Running }
        };
        self.request = newer.request.or(self.request.take()).filter(|request| is_open(request));
        // Lizard's deadline stands still in a pause, so what we meant by it does not hold after one.
        if self.sandbox.state == State::Paused {
            self.agreed = None;
            self.awaits_reported_deadline = false;
        }
        self.agreed = newer.agreed.or(self.agreed.take());
        self.owner = match (std::mem::replace(&mut self.owner, Owner::Unread), newer.owner) {
            (earlier @ Owner::Forked(_), _) => earlier,
            (earlier, Owner::Unread) | (earlier @ Owner::Tagged(_), Owner::Sent(_)) => earlier,
            (Owner::Sent(tags) | Owner::Dropped(tags), Owner::Nobody) | (Owner::Nobody, Owner::Sent(tags)) => {
                Owner::Dropped(tags)
            }
            (_, read) => read,
        };
    }
}
