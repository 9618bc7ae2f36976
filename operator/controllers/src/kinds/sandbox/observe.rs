//! Gathers all that the Sandbox planner may know. It reads only what it is handed.

use jiff::Timestamp;
use lizard_crds::{Sandbox, SandboxSpec, SandboxStatus, Volume, names::condition};
use lizard_daemon::time::{Moment, seconds};

use super::{
    Dependent, Neighbours, Notes, Sources,
    env::Source,
    fork::SourceState,
    source::{CopyState, Disk, SnapshotState},
};
use crate::{
    admission::EffectiveSettings,
    kinds::common::{Occasion, OpenCreate},
    object::{Cause, Object},
    ownership::sandbox::{Intent, Record},
    remote::{Existence, Inventory, RemoteSandbox, Search, Sighting},
};

#[derive(Clone)]
pub struct Observed<'a> {
    pub object: &'a Object<Sandbox>,
    pub settings: &'a EffectiveSettings,
    pub notes: &'a Notes,
    pub occasion: Occasion,
    pub record: Record,
    /// Whether it was created with its intent, and no create has been sent for that.
    pub is_unsent: bool,
    /// The sandbox whose id the record has.
    pub bound: Option<Sighting<RemoteSandbox>>,
    /// The others that carry this object's tags and its nonce, oldest first.
    pub others: Vec<Sighting<RemoteSandbox>>,
    pub search: Search,
    /// `others` and `search` for the start that is to replace this one.
    pub successors: Vec<Sighting<RemoteSandbox>>,
    pub successor_search: Search,
    /// The new and the replaced sandbox of a rolling update, by the ids in the intent. Their tags have yet to be checked.
    pub successor: Option<Sighting<RemoteSandbox>>,
    pub predecessor: Option<Sighting<RemoteSandbox>>,
    pub has_unmoved_port: bool,
    /// The Volume that the spec names, if it exists.
    pub volume: Option<VolumeState>,
    /// The SandboxSnapshot that it starts from, if that exists.
    pub snapshot: Option<SnapshotState>,
    pub copy: CopyState,
    /// The status of the Sandbox that it is to be a copy of, for as long as there is no copy.
    pub original: Option<&'a SandboxStatus>,
    /// The Sandbox that it is to be a fork of, if it is one.
    pub fork_source: Option<SourceState>,
    /// Why it cannot have its volume or its source, if that is in another account.
    pub mismatch: Option<Cause>,
    pub dependents: &'a [Dependent],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VolumeState {
    NotReady,
    Deleting,
    Lost,
    /// By the Sandbox with this name, or else the sandbox with this id.
    Taken(String),
    Free {
        id: String,
        region: Option<String>,
    },
}

impl<'a> Observed<'a> {
    /// The creates that `intent` records.
    pub fn open_create(&self, intent: &Intent) -> OpenCreate<'a, Sandbox> {
        OpenCreate {
            object: self.object,
            noun: "sandbox",
            attempts: intent.attempts,
            attempted_at: intent.attempted_at,
            window_end: intent.attempted_at.plus(intent.detail.window(self.settings.create_window)),
            is_restored: !intent.is_for(self.object),
            search: self.search,
            began: self.occasion.began,
            now: self.occasion.now,
        }
    }

    pub fn gather(
        object: &'a Object<Sandbox>,
        settings: &'a EffectiveSettings,
        inventory: &Inventory,
        neighbours: Neighbours<'a>,
        notes: &'a Notes,
        occasion: Occasion,
    ) -> Self {
        let record = unbarred(Record::read(object, settings), object, settings, inventory);
        let is_unsent =
            record.intent().is_some_and(|intent| inventory.unsent.has(&intent.detail.nonce, intent.attempts));
        let bound =
            record.id().map(|id| inventory.sandboxes.sighting(id, believable_from(object, settings, inventory, id)));

        let made_by = |intent: Option<&Intent>| {
            let window_end = intent.map_or(occasion.began, |intent| intent.attempted_at.plus(settings.create_window));
            let since = intent.map_or(occasion.now, |intent| intent.detail.since);
            let mut made =
                intent.map_or_else(Vec::new, |intent| inventory.sandboxes.find(&intent.detail.nonce, window_end));
            made.retain(|sandbox| {
                let tags = sandbox.last.as_ref().and_then(RemoteSandbox::tags);
                Some(sandbox.id.as_str()) != record.id() && tags.is_some_and(|tags| object.is_named_by(tags, settings))
            });
            made.sort_by_key(|sandbox| {
                sandbox.last.as_ref().and_then(|remote| remote.sandbox.started_at).unwrap_or(Timestamp::MAX)
            });
            (made, inventory.sandbox_search(since, window_end))
        };
        let (mut others, search) = made_by(record.intent());
        // The sandbox that it finished with has been judged gone already, and counts again only if it turns up.
        let ended = if let Record::Finished { outcome, .. } = &record { outcome.sandbox_id.as_deref() } else { None };
        others.retain(|other| Some(other.id.as_str()) != ended || other.existence == Existence::Present);
        let successor = record.intent().and_then(Intent::successor);
        let (successors, successor_search) = successor.as_ref().map(|next| made_by(Some(next))).unwrap_or_default();
        let named = |id: &str, attempted_at: Timestamp| {
            (Some(id) != record.id())
                .then(|| inventory.sandboxes.sighting(id, attempted_at.plus(settings.create_window)))
        };
        let successor = successor.and_then(|next| named(next.detail.sandbox_id.as_ref()?, next.attempted_at));
        let predecessor = record.intent().and_then(|intent| intent.detail.predecessor.as_ref());
        let predecessor = predecessor.and_then(|last| named(&last.sandbox_id, last.attempted_at));

        let volume = neighbours.volume.map(|volume| {
            match (VolumeState::of(volume, settings, inventory), neighbours.volume_reserved_by) {
                (VolumeState::Free { .. }, Some(other)) => VolumeState::Taken(other.to_owned()),
                (state, _) => state,
            }
        });
        let snapshot = neighbours.snapshot.map(|snapshot| SnapshotState::of(snapshot, settings, inventory));
        let copy = CopyState::of(neighbours.copy, object);
        let original =
            if neighbours.copy.is_some() { None } else { neighbours.original.map(|original| &original.status) };
        let mismatch = super::account::mismatch(object, neighbours, settings);
        Self {
            object,
            settings,
            notes,
            occasion,
            record,
            is_unsent,
            bound,
            others,
            search,
            successors,
            successor_search,
            successor,
            predecessor,
            has_unmoved_port: neighbours.has_unmoved_port,
            volume,
            snapshot,
            copy,
            original,
            fork_source: object.fork_of().map(|_| SourceState::of(neighbours.original, settings)),
            mismatch,
            dependents: neighbours.dependents,
        }
    }

    /// The disk that it starts from, once that is there.
    pub fn disk(&self) -> Option<&Disk> {
        if let Some(SnapshotState::Available(disk)) = &self.snapshot { Some(disk) } else { None }
    }

    /// What the Secrets and ConfigMaps that `spec` names hold, unless this pass has yet to read them.
    pub fn sources(&self, spec: &SandboxSpec) -> Option<&Sources> {
        let wanted = Source::all_of(spec);
        self.notes.sources.iter().chain([Sources::NONE]).find(|read| read.are(&wanted))
    }
}

/// An annotation that says "not yours" must not put a sandbox beyond a budget's reach. If Lizard's tags say that the one in
/// the status is this object's, the intent counts as lost.
fn unbarred(record: Record, object: &Object<Sandbox>, settings: &EffectiveSettings, inventory: &Inventory) -> Record {
    let is_in_project = object.status.project_id.as_ref() == Some(&settings.project);
    if !is_in_project || record.barrier().is_none() {
        return record;
    }
    let id = object.status.sandbox_id.as_ref();
    let tags = id.and_then(|id| inventory.sandboxes.trace(id)?.item.tags());
    if tags.is_some_and(|tags| object.is_named_by(tags, settings)) {
        return Record::Inherited { intent: None, id: id.cloned() };
    }
    record
}

/// From when a 404 counts for a bound sandbox that no list has shown: once the create window is over, or else once
/// Lizard's own deadline has surely passed. That is later than the expiry in the status if the create landed late, and
/// is not known while an edit of the lifetime is on its way.
fn believable_from(
    object: &Object<Sandbox>,
    settings: &EffectiveSettings,
    inventory: &Inventory,
    id: &str,
) -> Timestamp {
    let status = &object.status;
    let settled = status.start_time.map_or(Timestamp::MIN, |start| start.plus(settings.create_window));
    let spec = object.spec.as_ref().ok();
    let is_edited = spec.is_some_and(|spec| spec.lifetime.is_some() && spec.lifetime > status.lifetime);
    if is_edited {
        return settled;
    }
    let Some(expiry) = status.expiration_time else { return settled };
    let has_later_deadline = spec.is_none_or(|spec| spec.keeps_disk_at_expiry(status) || spec.paused == Some(true))
        || status.overridden_lifetime.is_some()
        || status.output_store.is_some()
        || spec.is_some_and(|spec| !spec.outputs.is_empty());
    match inventory.sandboxes.sighting(id, settled).last {
        Some(remote) => remote.deadline().map_or(settled, |held| held.max(expiry).min(settled)),
        None if has_later_deadline => settled,
        // It ended before this process had heard of it. The status has Lizard's deadline, cut to whole seconds.
        None => expiry.plus(seconds(1)).min(settled),
    }
}

impl VolumeState {
    fn of(volume: &Object<Volume>, settings: &EffectiveSettings, inventory: &Inventory) -> Self {
        match volume.bound_id(settings) {
            _ if volume.is_deleting() => Self::Deleting,
            _ if volume.cause(condition::FINISHED).is_some() => Self::Lost,
            None => Self::NotReady,
            Some(id) if inventory.volumes.seems_gone(id) => Self::NotReady,
            Some(id) => match inventory.holder(id) {
                Some(holder) => Self::Taken(volume.status.attached_to.clone().unwrap_or(holder)),
                None => Self::Free { id: id.to_owned(), region: volume.status.region.clone() },
            },
        }
    }
}
