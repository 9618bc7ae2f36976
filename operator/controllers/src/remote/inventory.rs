//! Everything that planners may know of an account's sandboxes, volumes and snapshots. No I/O happens here.

use jiff::{SignedDuration, Timestamp};
use lizard_client::{NewSandbox, Sandbox, Snapshot, Volume};
use lizard_daemon::time::{Moment, seconds};

use super::{Existence, Inquiry, Item, Owner, RECHECK, RemoteIndex, RemoteSandbox, Tags, unsent::UnsentStarts};

/// More than Lizard's clock can be off from ours.
pub const CLOCK_ALLOWANCE: SignedDuration = seconds(600);
/// How long searches wait for the tags of a row that has ended or has no start time. Such a row may never be readable,
/// and would then stop every search for good.
const TAG_READ_TIMEOUT: SignedDuration = seconds(600);

#[derive(Clone, Debug)]
pub struct Inventory {
    pub sandboxes: RemoteIndex<RemoteSandbox>,
    pub volumes: RemoteIndex<Volume>,
    pub snapshots: RemoteIndex<Snapshot>,
    pub unsent: UnsentStarts,
    /// When the last list began whose tags were then read.
    searched_at: Option<Timestamp>,
    /// For each sandbox whose tags that search could not read, the times between which it started.
    blind_spots: Vec<(Timestamp, Timestamp)>,
}

/// How far the search for something of a given age has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Search {
    /// When the last one began.
    pub at: Option<Timestamp>,
    /// Whether it would have found the thing, had the list shown it.
    pub was_thorough: bool,
}

impl Search {
    /// The next step of looking, every few seconds from `from` on, until a thorough search has begun after `until`.
    pub fn continue_until(self, from: Timestamp, until: Timestamp, now: Timestamp) -> Option<Inquiry> {
        let paced = self.at.map_or(from, |at| at.max(from)).plus(RECHECK);
        let due = match self.at {
            Some(at) if at >= until && self.was_thorough => return None,
            Some(at) if at >= until => paced,
            _ => paced.min(until),
        };
        Some(if now >= due { Inquiry::Look } else { Inquiry::Wait(due) })
    }
}

impl Inventory {
    pub fn new(create_window: SignedDuration) -> Self {
        let sandboxes = RemoteIndex::new(create_window);
        let volumes = RemoteIndex::new(create_window);
        Self {
            sandboxes,
            volumes,
            snapshots: RemoteIndex::new(create_window),
            unsent: UnsentStarts::default(),
            searched_at: None,
            blind_spots: Vec::new(),
        }
    }

    /// The listed sandboxes whose tags are needed. Those of a bound one are not, so a restart costs no GET for each.
    pub fn unread(&self, is_bound: impl Fn(&str) -> bool) -> impl Iterator<Item = &RemoteSandbox> {
        self.sandboxes.listed().filter(move |remote| remote.owner == Owner::Unread && !is_bound(remote.id()))
    }

    /// Gives a sandbox that has been read the tags that `fork_tags` has for it, if any, and then says its nonce.
    pub fn tag_fork(&mut self, id: &str, fork_tags: impl Fn(&str) -> Option<Tags>) -> Option<String> {
        if !matches!(self.sandboxes.trace(id)?.item.owner, Owner::Nobody | Owner::Tagged(_)) {
            return None;
        }
        let tags = fork_tags(id)?;
        let nonce = tags.nonce.to_string();
        self.sandboxes.amend_key(id, |remote| remote.owner = Owner::Forked(tags));
        Some(nonce)
    }

    /// The same for all that are listed.
    pub fn tag_listed_forks(&mut self, fork_tags: impl Fn(&str) -> Option<Tags>) -> Vec<String> {
        let forks = self.sandboxes.listed().map(Item::id).filter(|id| fork_tags(id).is_some());
        let ids: Vec<_> = forks.map(str::to_owned).collect();
        ids.iter().filter_map(|id| self.tag_fork(id, &fork_tags)).collect()
    }

    /// The tags of the list that began at `began` have been asked for.
    pub fn finish_search(&mut self, began: Timestamp, is_bound: impl Fn(&str) -> bool) {
        let blind_spots = self.unread(is_bound).filter_map(|remote| {
            let is_recent = self.sandboxes.first_listed_at(remote.id())? > began.minus(TAG_READ_TIMEOUT);
            match remote.sandbox.started_at {
                Some(start) if is_recent || !remote.has_ended() => {
                    Some((start.minus(CLOCK_ALLOWANCE), start.plus(CLOCK_ALLOWANCE)))
                }
                _ => is_recent.then_some((Timestamp::MIN, Timestamp::MAX)),
            }
        });
        self.blind_spots = blind_spots.collect();
        self.searched_at = Some(began);
    }

    /// The search for a sandbox that was made between these times. One of another age that cannot be read is no
    /// obstacle to it.
    pub fn sandbox_search(&self, from: Timestamp, until: Timestamp) -> Search {
        let was_thorough = self.blind_spots.iter().all(|(earliest, latest)| *latest < from || until < *earliest);
        Search { at: self.searched_at, was_thorough }
    }

    pub fn volume_search(&self) -> Search {
        Search { at: self.volumes.listed_at(), was_thorough: true }
    }

    pub fn snapshot_search(&self) -> Search {
        Search { at: self.snapshots.listed_at(), was_thorough: true }
    }

    /// The id of the sandbox that has a volume. One that has gone has let go, even if the volume's row lags.
    pub fn holder(&self, volume_id: &str) -> Option<String> {
        let holder = self.volumes.sighting(volume_id, Timestamp::MAX).last?.attached_to?;
        let deadline = self.sandboxes.sighting(&holder, Timestamp::MAX).last.and_then(|remote| remote.deadline());
        let believable_from = deadline.map_or(Timestamp::MAX, |deadline| deadline.minus(RECHECK));
        (self.sandboxes.sighting(&holder, believable_from).existence != Existence::Gone).then_some(holder.to_string())
    }

    /// Takes in the answer to our create, which has also attached the volume that it named.
    pub fn made(&mut self, new: &NewSandbox, made: Sandbox, now: Timestamp) {
        if let Some(volume) = new.volume_id.as_ref().and_then(|id| self.volumes.sighting(id, now).last) {
            self.volumes.heard(Volume { attached_to: Some(made.id.clone()), ..volume }, now);
        }
        self.sandboxes.heard(RemoteSandbox::made(made, &new.tags), now);
    }
}
