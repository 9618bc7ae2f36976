//! Keeps an account's [`Inventory`] up to date: the lists, and the calls for single things.
//!
//! One list of sandboxes serves drift, the search for an interrupted create, and the sweeper.

use std::sync::atomic::Ordering;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use lizard_client::{Class, SandboxId, SnapshotId, VolumeId};
use lizard_daemon::time::{Moment, seconds};

use super::{Account, Call, CallError, CallPermit, Inventory, Item, Owner, RemoteIndex, RemoteSandbox, Tags};
use crate::{object::Failure, topic::Topic};

const TAG_READS_AT_ONCE: usize = 16;
const TAG_CHECK_SPACING: SignedDuration = seconds(600);

impl Account {
    /// Waits until the first list of each kind has been taken in, or has failed.
    pub async fn has_been_listed(&self) {
        self.sandbox_list.first_done.wait().await;
        self.volume_list.first_done.wait().await;
    }

    /// Says when the list began.
    async fn list_sandboxes(&self, call: Call) -> Result<Timestamp, Failure> {
        let permit = self.admit(call)?;
        let began = self.now();
        let listed = permit.send("list_sandboxes", self.client.list_sandboxes(&self.project)).await;
        self.can_list.store(listed.is_ok(), Ordering::Relaxed);
        let rows = listed.map_err(|error| error.of_list())?.into_iter().map(RemoteSandbox::row).collect();
        let news = self.inventory().sandboxes.take_list(rows, began, self.now());
        self.announce(news);
        Ok(began)
    }

    /// Lists the sandboxes, and reads the tags of each that is new and not bound. `fork_tags` has those of our forks.
    pub async fn search_sandboxes(
        &self,
        call: Call,
        is_bound: impl Fn(&str) -> bool,
        fork_tags: impl Fn(&str) -> Option<Tags>,
    ) -> Result<(), Failure> {
        let search = async {
            let began = self.list_sandboxes(call).await?;
            // Tags can take long to read in a shared project, and bound objects need none.
            self.sandbox_list.first_done.set();
            let ids: Vec<SandboxId> =
                self.inventory().unread(&is_bound).map(|remote| remote.sandbox.id.clone()).collect();
            // One that cannot be read stays unread, which the search then reports as its blind spot.
            let read = |id: SandboxId| async move { drop(self.read_tags(&id).await) };
            futures::stream::iter(ids).for_each_concurrent(TAG_READS_AT_ONCE, read).await;
            let nonces = self.inventory().tag_listed_forks(&fork_tags);
            self.announce(nonces);
            self.check_tags().await;
            self.inventory().finish_search(began, &is_bound);
            Ok(())
        };
        self.sandbox_list.run(search).await
    }

    /// Gives the sandbox's owner as it is then known.
    async fn read_tags(&self, id: &SandboxId) -> Option<Owner> {
        self.read_sandbox(self.admit(Call::Upkeep).ok()?, id).await.ok()?;
        let remote = self.inventory().sandboxes.sighting(id, Timestamp::MAX).last?;
        self.announce(remote.key().map(str::to_owned));
        Some(remote.owner)
    }

    /// A create got no answer, so now is when it matters whether Lizard stores tags.
    pub fn doubt_tags(&self) {
        let mut from = self.tag_check_from.lock();
        *from = self.now().min(*from);
    }

    /// Reads back the newest sandbox of ours, if one is due. A fleet in which nothing starts has none.
    async fn check_tags(&self) {
        let sample = {
            let (from, inventory) = (Some(*self.tag_check_from.lock()), self.inventory());
            let sent = inventory.sandboxes.listed().filter(|remote| matches!(remote.owner, Owner::Sent(_)));
            let newest =
                sent.map(|remote| (inventory.sandboxes.first_listed_at(remote.id()), &remote.sandbox.id)).max();
            newest.filter(|(listed_at, _)| *listed_at > from).map(|(_, id)| id.clone())
        };
        let Some(id) = sample else { return };
        let are_dropped = match self.read_tags(&id).await {
            Some(Owner::Tagged(_)) => false,
            Some(Owner::Dropped(_)) => true,
            _ => return,
        };
        *self.are_tags_dropped.lock() = Some(are_dropped);
        if are_dropped {
            tracing::error!(
                sandbox = id.as_str(),
                "Lizard did not store our tags, so a sandbox whose create is interrupted cannot be found and bills \
                 until its deadline; run `lizard-operator check --create`"
            );
        } else {
            *self.tag_check_from.lock() = self.now().plus(TAG_CHECK_SPACING);
        }
    }

    pub async fn list_volumes(&self, call: Call) -> Result<(), Failure> {
        let ask = |permit: CallPermit| permit.send("list_volumes", self.client.list_volumes(&self.project));
        self.volume_list.run(self.take_list(|inventory| &mut inventory.volumes, call, ask)).await
    }

    pub async fn list_snapshots(&self, call: Call) -> Result<(), Failure> {
        let ask = |permit: CallPermit| permit.send("list_snapshots", self.client.list_snapshots(&self.project));
        self.snapshot_list.run(self.take_list(|inventory| &mut inventory.snapshots, call, ask)).await
    }

    async fn take_list<T: Item, F: Future<Output = Result<Vec<T>, Box<CallError>>>>(
        &self,
        index: fn(&mut Inventory) -> &mut RemoteIndex<T>,
        call: Call,
        ask: impl FnOnce(CallPermit) -> F,
    ) -> Result<(), Failure> {
        let permit = self.admit(call)?;
        let began = self.now();
        let rows = ask(permit).await.map_err(|error| error.of_list())?;
        let news = index(&mut self.inventory()).take_list(rows, began, self.now());
        self.announce(news);
        Ok(())
    }

    pub async fn read_sandbox(&self, permit: CallPermit, id: &SandboxId) -> Result<(), Failure> {
        let answer = permit.send("get_sandbox", self.client.get_sandbox(id)).await;
        self.learn(|inventory| &mut inventory.sandboxes, id, answer.map(|sandbox| Some(RemoteSandbox::record(sandbox))))
    }

    pub async fn delete_sandbox(&self, permit: CallPermit, id: &SandboxId) -> Result<(), Failure> {
        let answer = permit.send("delete_sandbox", self.client.delete_sandbox(id)).await;
        self.learn(|inventory| &mut inventory.sandboxes, id, answer.map(|()| None))
    }

    pub async fn read_volume(&self, permit: CallPermit, id: &VolumeId) -> Result<(), Failure> {
        let answer = permit.send("get_volume", self.client.get_volume(&self.project, id)).await;
        self.learn(|inventory| &mut inventory.volumes, id, answer.map(Some))
    }

    pub async fn read_snapshot(&self, permit: CallPermit, id: &SnapshotId) -> Result<(), Failure> {
        let answer = permit.send("get_snapshot", self.client.get_snapshot(id)).await;
        self.learn(|inventory| &mut inventory.snapshots, id, answer.map(Some))
    }

    /// After a refusal that suggests that our view of a sandbox is old. If this fails too, the next list will do.
    pub async fn reread_sandbox(&self, id: &SandboxId) {
        if let Ok(permit) = self.admit(Call::Upkeep) {
            let _ = self.read_sandbox(permit, id).await;
        }
    }

    /// After a refusal that suggests that our view of a snapshot is old. If this fails too, the next list will do.
    pub async fn reread_snapshot(&self, id: &SnapshotId) {
        if let Ok(permit) = self.admit(Call::Upkeep) {
            let _ = self.read_snapshot(permit, id).await;
        }
    }

    /// After a refusal that suggests that our view of a volume is old. If this fails too, the next list will do.
    pub async fn reread_volume(&self, id: &VolumeId) {
        if let Ok(permit) = self.admit(Call::Upkeep) {
            let _ = self.read_volume(permit, id).await;
        }
    }

    /// Takes in an answer, as [`RemoteIndex::learn`] does, and wakes whoever depends on the thing.
    pub fn learn<T: Item>(
        &self,
        index: fn(&mut Inventory) -> &mut RemoteIndex<T>,
        id: &str,
        answer: Result<Option<T>, Box<CallError>>,
    ) -> Result<(), Failure> {
        let at = answer.as_ref().err().map_or_else(|| self.now(), |refusal| refusal.asked_at);
        let answer = answer.map_err(|refusal| (refusal.error.class, refusal.failure));
        index(&mut self.inventory()).learn(id, answer, at)?;
        self.announce([id.to_owned()]);
        Ok(())
    }

    /// Takes in the answer to a request that a sandbox has to be in the right state for. `None` is for a 404, which the
    /// next plan sees as a doubt about that sandbox.
    pub async fn settle<T>(&self, id: &SandboxId, answer: Result<T, Box<CallError>>) -> Result<Option<T>, Failure> {
        let refusal = match answer {
            Ok(value) => return Ok(Some(value)),
            Err(refusal) => refusal,
        };
        // It may have been paused or resumed, or have crashed.
        if refusal.error.class == Class::Busy {
            self.reread_sandbox(id).await;
        }
        self.learn(|inventory| &mut inventory.sandboxes, id, Err(refusal)).map(|()| None)
    }

    pub fn announce(&self, ids_and_keys: impl IntoIterator<Item = String>) {
        for key in ids_and_keys {
            self.reporting().topics.announce(&Topic::Remote(key));
        }
    }
}
