//! Counts what a namespace has at Lizard, and what may yet appear there. Nothing here does I/O or reads a clock.
//!
//! A thing counts if anyone says that it may exist: an object, an inventory or a reservation. So an orphan counts, as
//! does a retained volume, and a create that got no answer counts until its window has ended.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use jiff::Timestamp;
use lizard_client as lizard;
use lizard_client::{State as Power, sizes};
use lizard_crds::{Sandbox, SandboxSnapshot, Volume};
use lizard_daemon::time::Moment;

use super::{Amounts, Bills, Claim, Found, Resource, Subject, Usage};
use crate::{
    object::Object,
    ownership::naming::{scope_of_snapshot, scope_of_volume, volume_scope},
    remote::{Inventory, Item, RemoteIndex, RemoteSandbox, Trace},
    settings::Settings,
};

/// The inventory of one account, with that account's name.
#[derive(Clone, Copy)]
pub struct AccountInventory<'a> {
    pub account: &'a str,
    pub inventory: &'a Inventory,
}

/// The cached objects of one namespace.
#[derive(Default)]
pub struct Objects<'a> {
    pub sandboxes: Vec<&'a Object<Sandbox>>,
    pub volumes: Vec<&'a Object<Volume>>,
    pub snapshots: Vec<&'a Object<SandboxSnapshot>>,
}

/// The inventories, sorted by namespace once for all the counts of a round.
pub struct RemoteUsage<'a> {
    pub settings: &'a Settings,
    /// Sandboxes that ended before this are left out, since earlier counts have had them.
    pub since: Timestamp,
    pub now: Timestamp,
    inventories: &'a [AccountInventory<'a>],
    /// The ids of the sandboxes whose tags name each namespace.
    tagged: HashMap<&'a str, Vec<&'a str>>,
    /// The volumes and the snapshots, each by [`volume_scope`].
    volumes: HashMap<&'a str, Vec<&'a lizard::Volume>>,
    snapshots: HashMap<&'a str, Vec<&'a lizard::Snapshot>>,
    markups: OnceCell<BTreeMap<&'a str, f64>>,
}

#[derive(Default)]
pub struct UsageCount {
    pub usage: Usage,
    /// The reservations whose result has yet to be seen.
    pub open: Vec<Claim>,
    pub bills: Bills,
    /// The sandboxes that the inventories know and that are this namespace's. The tags of a bound one may never have
    /// been read, so should its object vanish, only this says whose it is.
    pub owned: Owned,
    /// The names of the Sandboxes that added anything. The others will not, until they change.
    pub active: BTreeSet<String>,
}

/// By id, with when each was found ended. The account that found that may be deleted before another's list follows.
pub type Owned = BTreeMap<String, Option<Timestamp>>;

type Bindings<'a> = BTreeMap<&'a str, Option<&'a Object<Sandbox>>>;

impl<'a> RemoteUsage<'a> {
    pub fn new(
        settings: &'a Settings,
        inventories: &'a [AccountInventory<'a>],
        since: Timestamp,
        now: Timestamp,
    ) -> Self {
        let mut remote_usage = Self {
            settings,
            inventories,
            since,
            now,
            tagged: HashMap::new(),
            volumes: HashMap::new(),
            snapshots: HashMap::new(),
            markups: OnceCell::new(),
        };
        for AccountInventory { inventory, .. } in inventories {
            let recent = inventory.sandboxes.traces().filter(|trace| !has_ended_before(trace.ended_at, since));
            for remote in recent.map(|trace| trace.item) {
                if let Some(tags) = remote.tags()
                    && tags.cluster == settings.cluster_id
                {
                    remote_usage.tagged.entry(&tags.namespace).or_default().push(remote.id());
                }
            }
            for volume in living(inventories, inventory, |inventory| &inventory.volumes) {
                if let Some(scope) = scope_of_volume(&volume.name) {
                    remote_usage.volumes.entry(scope).or_default().push(volume);
                }
            }
            for snapshot in living(inventories, inventory, |inventory| &inventory.snapshots) {
                if let Some(scope) = scope_of_snapshot(&snapshot.name) {
                    remote_usage.snapshots.entry(scope).or_default().push(snapshot);
                }
            }
        }
        remote_usage
    }

    /// By account, the most that any of its sandboxes costs, as a multiple of the list price.
    pub fn markups(&self) -> &BTreeMap<&'a str, f64> {
        let highest = |AccountInventory { account, inventory }: &AccountInventory<'a>| {
            let markups = inventory.sandboxes.traces().filter_map(|trace| markup(&trace.item.sandbox));
            Some((*account, markups.reduce(f64::max)?))
        };
        self.markups.get_or_init(|| self.inventories.iter().filter_map(highest).collect())
    }

    /// Counts one namespace. `owned` is from the namespace's earlier counts. Without a budget, there is no `paid_until`.
    pub fn count(
        &self,
        namespace: &str,
        objects: &Objects,
        reserved: &[Claim],
        owned: &Owned,
        paid_until: Option<Timestamp>,
    ) -> UsageCount {
        let mut counted = UsageCount::default();
        for AccountInventory { account, inventory } in self.inventories {
            let searched = inventory.sandbox_search(self.now, self.now).at;
            let lists = [
                (Resource::Running, searched),
                (Resource::Vcpus, searched),
                (Resource::VolumeGb, inventory.volumes.listed_at()),
                (Resource::Snapshots, inventory.snapshots.listed_at()),
            ];
            let listed = lists.into_iter().filter(|(_, at)| at.is_some());
            counted.usage.listed.extend(listed.map(|(resource, _)| ((*account).to_owned(), resource)));
        }

        let sandboxes: Vec<_> =
            objects.sandboxes.iter().copied().filter(|object| self.has_part(object, paid_until)).collect();
        counted.active = sandboxes.iter().map(|object| object.name().to_owned()).collect();
        let tagged = self.tagged.get(namespace).into_iter().flatten().copied();
        let known = owned.iter().filter(|(_, end)| !has_ended_before(**end, self.since)).map(|(id, _)| id.as_str());
        let mut bindings: Bindings = tagged.chain(known).map(|id| (id, None)).collect();
        bindings
            .extend(sandboxes.iter().filter_map(|object| Some((object.status.sandbox_id.as_deref()?, Some(*object)))));
        for (id, object) in &bindings {
            let found = self.count_sandbox(&mut counted, id, *object, owned);
            if let (Some(found), Some(_)) = (found, paid_until) {
                counted.bills.count_sandbox(found, self.settings, self.now);
            }
        }
        self.count_disks(&mut counted, namespace, objects);

        // After a change of leader, only the intents know what is under way.
        let sandboxes = sandboxes.iter().flat_map(|object| object.open_claims(self.settings));
        let volumes = objects.volumes.iter().filter_map(|object| object.open_claim(self.settings));
        let snapshots = objects.snapshots.iter().filter_map(|object| object.open_claim(self.settings));
        for (claim, bound) in sandboxes.chain(volumes.chain(snapshots).map(|claim| (claim, None))) {
            self.count_claim(&mut counted, &claim, bound, &bindings);
        }
        counted.open =
            reserved.iter().filter(|claim| self.count_claim(&mut counted, claim, None, &bindings)).cloned().collect();
        counted
    }

    /// One that waits for its turn has neither a sandbox nor an intent.
    fn has_part(&self, object: &Object<Sandbox>, paid_until: Option<Timestamp>) -> bool {
        (object.status.sandbox_id.is_some() || object.intent.is_some()) && !self.is_history(object, paid_until)
    }

    /// Whether it has finished, been cleaned up and been paid for. Such objects pile up, and have nothing to add.
    fn is_history(&self, object: &Object<Sandbox>, paid_until: Option<Timestamp>) -> bool {
        let has_ended = |id| self.trace(id).is_none_or(|trace| trace.ended_at.is_some());
        object.status.completion_time.is_some_and(|end| paid_until.is_none_or(|paid| end < paid))
            && !object.has_finalizer()
            && object.status.sandbox_id.as_deref().is_none_or(has_ended)
    }

    /// Accounts may share a project, and then the one that has deleted or asked knows more than the one that only lists.
    fn trace(&self, id: &str) -> Option<Trace<'a, RemoteSandbox>> {
        let traces = self.inventories.iter().filter_map(|inventory| inventory.inventory.sandboxes.trace(id));
        traces.max_by_key(|trace| (trace.ended_at.is_some(), trace.dropped_at.is_some(), trace.heard_at))
    }

    /// Counts the room that it takes, and says what its bill depends on.
    fn count_sandbox<'b>(
        &'b self,
        counted: &mut UsageCount,
        id: &'b str,
        object: Option<&'b Object<Sandbox>>,
        owned: &Owned,
    ) -> Option<Found<'b>> {
        let trace = self.trace(id);
        let status = object.map(|object| &object.status);
        let record = trace.map(|trace| &trace.item.sandbox);
        if trace.is_none() && object.is_none() {
            return None;
        }
        let has_answered = trace.is_some_and(|trace| trace.heard_at.is_some());
        let remembered = if has_answered { None } else { owned.get(id).copied().flatten() };
        let found_ended = trace.and_then(|trace| trace.ended_at).or(remembered);
        if trace.is_some() {
            counted.owned.insert(id.to_owned(), found_ended);
        }
        // While an object has it, its planner is the judge of whether it has gone.
        let unlisted_at = if object.is_some() { None } else { trace.and_then(|trace| trace.dropped_at) };
        let ended_at = found_ended.or(status.and_then(|status| status.completion_time)).or(unlisted_at);
        // A row of the list may be old, and so may a status. It is paused only if neither says otherwise.
        let status_runs = status.is_some_and(|status| status.pause_time.is_none());
        let is_in = |states: &[Power]| !status_runs && record.is_none_or(|record| states.contains(&record.state));

        let size =
            record.and_then(|record| record.size.as_deref()).or(status.and_then(|status| status.size.as_deref()));
        if ended_at.is_none() && !is_in(&[Power::Paused]) {
            counted.usage.count(id, Amounts::sandbox(size.unwrap_or_default()));
        }

        let size = size.unwrap_or_default();
        let is_paused = is_in(&[Power::Paused, Power::Resuming]);
        Some(Found { id, trace, object, size, ended_at, is_paused })
    }

    fn count_disks(&self, counted: &mut UsageCount, namespace: &str, objects: &Objects) {
        let scope = volume_scope(&self.settings.cluster_id, Some(namespace));
        for volume in self.volumes.get(scope.as_str()).into_iter().flatten() {
            counted.usage.count(&volume.name, Amounts::volume(volume.size_gb.unwrap_or(0)));
        }
        for snapshot in self.snapshots.get(scope.as_str()).into_iter().flatten() {
            counted.usage.count(&snapshot.id, Amounts::SNAPSHOT);
        }
        // Lizard's lists may lag behind what an earlier leader made.
        for status in objects.volumes.iter().filter(|volume| volume.has_finalizer()).map(|volume| &volume.status) {
            if let Some(name) = &status.name {
                counted.usage.count(name, Amounts::volume(status.size_gb.unwrap_or(0)));
            }
        }
        for status in
            objects.snapshots.iter().filter(|snapshot| snapshot.has_finalizer()).map(|snapshot| &snapshot.status)
        {
            if let Some(id) = &status.snapshot_id {
                counted.usage.count(id, Amounts::SNAPSHOT);
            }
        }
    }

    /// Counts what may yet come of it, and says whether anything may. `bound` is a sandbox that it is known to have made.
    fn count_claim(&self, counted: &mut UsageCount, claim: &Claim, bound: Option<&str>, bindings: &Bindings) -> bool {
        let Some(AccountInventory { inventory, .. }) =
            self.inventories.iter().find(|listed| listed.account == claim.account)
        else {
            return false;
        };
        let unseen = |attempts: u32, seen: usize| u64::from(attempts).saturating_sub(seen as u64);
        let (count, search) = match &claim.subject {
            // It has yet to be admitted, and until then would stand in its own way.
            Subject::Start { nonce, attempts } if inventory.unsent.has(nonce, *attempts) => return false,
            Subject::Start { nonce, attempts } => {
                let others = inventory.sandboxes.ids_with(nonce).filter(|id| Some(*id) != bound).count();
                let count = unseen(*attempts, others + usize::from(bound.is_some()));
                (count, Some(inventory.sandbox_search(claim.at, claim.until)))
            }
            Subject::Resume { id } => {
                let status = bindings.get(id.as_str()).copied().flatten().map(|object| &object.status);
                let is_done = status.is_some_and(|status| status.resume_time >= Some(claim.at.whole()))
                    || self.trace(id).is_some_and(|trace| trace.ended_at.is_some());
                (u64::from(!is_done && self.now < claim.until), None)
            }
            Subject::Deadline { id } => {
                let is_done = self.trace(id).is_some_and(|trace| {
                    let is_moved = trace.item.deadline() >= claim.charge.map(|charge| charge.deadline);
                    trace.ended_at.is_some() || (is_moved && trace.heard_at >= Some(claim.at))
                });
                (u64::from(!is_done && self.now < claim.until), None)
            }
            Subject::Volume { name } => {
                let mut seen = inventory.volumes.ids_with(name).filter_map(|id| inventory.volumes.trace(id));
                let is_done = seen.any(|trace| {
                    let size = Amounts::volume(trace.item.size_gb.unwrap_or(0));
                    trace.ended_at.is_none_or(|end| end > claim.at) && size.at_least(claim.amounts) == size
                });
                (u64::from(!is_done), Some(inventory.volume_search()))
            }
            Subject::Snapshot { name, attempts } => {
                (unseen(*attempts, inventory.snapshots.ids_with(name).count()), Some(inventory.snapshot_search()))
            }
        };
        let is_open = count > 0 && !search.is_some_and(|search| search.was_thorough && search.at >= Some(claim.until));
        if is_open {
            counted.usage.count(claim.subject.thing(), claim.amounts.times(count));
            counted.bills.count_open(claim, count, self.now);
        } else {
            counted.bills.count_closed(claim, count);
        }
        is_open
    }
}

pub(super) fn has_ended_before(end: Option<Timestamp>, time: Timestamp) -> bool {
    end.is_some_and(|end| end < time)
}

/// What `inventory` has, less what another account of the same project has deleted.
fn living<'a, T: Item + 'a>(
    inventories: &'a [AccountInventory<'a>],
    inventory: &'a Inventory,
    index: fn(&Inventory) -> &RemoteIndex<T>,
) -> impl Iterator<Item = &'a T> {
    let has_ended = move |id: &str| {
        inventories.iter().any(|other| index(other.inventory).trace(id).is_some_and(|trace| trace.ended_at.is_some()))
    };
    index(inventory).traces().filter_map(Trace::living).filter(move |item| !has_ended(item.id()))
}

fn markup(sandbox: &lizard::Sandbox) -> Option<f64> {
    Some(sandbox.price_per_hour? / sizes::list_price(sandbox.size.as_deref()?)?)
}
