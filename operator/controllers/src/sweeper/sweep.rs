//! Carries out the decisions of `plan` for one account.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::StreamExt;
use jiff::Timestamp;
use kube::Api;
use lizard_crds::{Sandbox, SandboxSnapshot, Volume, naming::is_object_name};
use lizard_daemon::{cluster, leader::Leadership};
use lizard_runtime::Cache;
use parking_lot::Mutex;

use super::{OrphanMetrics, OrphanTracker, SweepDecision, SweepRules};
use crate::{
    accounts::Accounts,
    object::Object,
    ownership::{
        Bindings, TaggedSandbox,
        naming::{is_snapshot_of, is_volume_of},
        provenance::{HistoryStore, Provenance, Survey},
        snapshot,
    },
    remote::{Account, Call},
    settings::Settings,
};

const AT_ONCE: usize = 8;

/// What tells an orphan from a thing that is in use. The sweepers of all accounts go by the same.
pub struct Owners {
    pub kube: kube::Client,
    pub settings: Settings,
    pub accounts: Arc<Accounts>,
    pub sandboxes: Cache<Object<Sandbox>>,
    pub volumes: Cache<Object<Volume>>,
    pub snapshots: Cache<Object<SandboxSnapshot>>,
    pub bindings: Arc<Bindings>,
    pub history: Arc<HistoryStore>,
}

pub struct Sweeper<'a> {
    owners: &'a Owners,
    account: &'a Account,
    rules: &'a SweepRules,
    metrics: &'a OrphanMetrics,
    leadership: &'a Leadership,
    suspects: Mutex<OrphanTracker>,
    /// The names of what has only been reported, by kind.
    reported: Mutex<BTreeMap<&'static str, BTreeSet<String>>>,
}

/// An account that has gone tells of no other cluster, and of no orphans.
impl Drop for Sweeper<'_> {
    fn drop(&mut self) {
        self.owners.history.set_survey(&self.account.name, Survey::Alone);
        self.metrics.forget_account(&self.account.name);
    }
}

impl<'a> Sweeper<'a> {
    pub fn new(
        owners: &'a Owners,
        account: &'a Account,
        rules: &'a SweepRules,
        metrics: &'a OrphanMetrics,
        leadership: &'a Leadership,
    ) -> Self {
        owners.history.set_survey(&account.name, Survey::Pending);
        Self { owners, account, rules, metrics, leadership, suspects: Mutex::default(), reported: Mutex::default() }
    }

    /// Judges what the last list of sandboxes showed.
    pub async fn sweep_sandboxes(&self) {
        let Owners { sandboxes, bindings, settings, .. } = self.owners;
        let account = self.account;
        let unclaimed = self.rules.candidates(&account.inventory(), |id, tags| {
            // Nearly all are bound by the object that they name, whose intent then need not be read again.
            let has_it = |object: &Object<Sandbox>| object.status.sandbox_id.as_deref() == Some(id) && bindings.has(id);
            sandboxes
                .get(&tags.namespace, &tags.name)
                .is_some_and(|object| has_it(&object) || object.claims(settings, id, tags))
        });
        self.suspects.lock().remember(&account.inventory(), |id| bindings.has(id));
        self.forget_ended_forks();
        self.survey(&unclaimed).await;
        let due = self.suspects.lock().due(self.rules, &self.provenance(), unclaimed, Timestamp::now());
        futures::stream::iter(&due).for_each_concurrent(AT_ONCE, |candidate| self.judge(candidate)).await;
        self.metrics.set_orphans(&account.name, "Sandbox", self.suspects.lock().ids());
    }

    fn forget_ended_forks(&self) {
        let Owners { history, bindings, settings, .. } = self.owners;
        let (recorded, inventory) = (self.provenance().history, self.account.inventory());
        let listed = (self.account.name.as_str(), &*inventory);
        for id in self.rules.ended_forks(&recorded.forks, listed, settings.create_window, |id| bindings.has(id)) {
            history.forget_fork(id);
        }
    }

    /// The list has failed. Deletions go by what is on record, and so get to say what is wrong with the account.
    pub fn skip_survey(&self) {
        if self.provenance().survey == Survey::Pending {
            self.owners.history.set_survey(&self.account.name, Survey::Alone);
        }
    }

    fn provenance(&self) -> Provenance {
        self.owners.history.provenance(&self.account.name)
    }

    /// Looks for another cluster with our id, and has the history stored.
    async fn survey(&self, unclaimed: &[TaggedSandbox]) {
        let Owners { history, settings, .. } = self.owners;
        let look =
            || self.suspects.lock().survey(&self.provenance(), unclaimed, settings.deadline_horizon, Timestamp::now());
        let synchronize = async |must_read| {
            if let Err(error) = history.synchronize(must_read).await {
                tracing::warn!(%error, "cannot read or write the record of which sandboxes this cluster has started");
            }
        };
        let was_alone = !matches!(self.provenance().survey, Survey::Found(_));
        // Another process of this cluster may have recorded it since the history was last read.
        if was_alone && look().is_some() {
            synchronize(true).await;
        }
        let found = look();
        if was_alone && let Some(other) = &found {
            tracing::error!("no volume is deleted: {}", other.explain(&settings.cluster_id));
        }
        history.set_survey(&self.account.name, found.map_or(Survey::Alone, Survey::Found));
        synchronize(false).await;
    }

    async fn judge(&self, candidate: &TaggedSandbox) {
        let TaggedSandbox { id: sandbox, tags, .. } = candidate;
        let namespace = tags.namespace.as_str();
        let name = tags.name.as_str();
        let is_claimed = match self.is_claimed(candidate).await {
            Ok(is_claimed) => is_claimed,
            Err(error) => {
                return tracing::warn!(sandbox, namespace, name, %error, "cannot tell if a sandbox is an orphan");
            }
        };
        let decision =
            self.suspects.lock().rule(self.rules, &self.provenance(), candidate, is_claimed, Timestamp::now());
        match decision {
            SweepDecision::Keep => {}
            SweepDecision::Suspect => {
                tracing::info!(sandbox, namespace, name, "no object claims a sandbox with our tags")
            }
            SweepDecision::Report(why) => {
                tracing::warn!(sandbox, namespace, name, why, "not deleting an orphaned sandbox")
            }
            SweepDecision::Delete => self.delete(candidate).await,
        }
    }

    /// Asks the API server, because a cache that has fallen behind looks just like a cluster without the object.
    async fn is_claimed(&self, TaggedSandbox { id, tags, .. }: &TaggedSandbox) -> Result<bool, cluster::Error> {
        // Anyone with the key can write tags, and these two go into a URL.
        if !is_object_name(&tags.namespace) || !is_object_name(&tags.name) {
            return Ok(true);
        }
        let api = Api::<Object<Sandbox>>::namespaced(self.owners.kube.clone(), &tags.namespace);
        let object = match cluster::request(api.get_opt(&tags.name)).await {
            // The operator's rights in a watched namespace are deleted with it.
            Err(cluster::Error { code: Some(403), .. })
                if cluster::is_namespace_deleted(&self.owners.kube, &tags.namespace).await =>
            {
                None
            }
            found => found?,
        };
        Ok(object.is_some_and(|object| object.claims(&self.owners.settings, id, tags)))
    }

    async fn delete(&self, TaggedSandbox { id: sandbox, tags, .. }: &TaggedSandbox) {
        let Self { account, leadership, metrics, .. } = *self;
        let namespace = tags.namespace.as_str();
        let name = tags.name.as_str();
        if !leadership.holds() {
            return;
        }
        let deleted = match account.admit(Call::Delete(sandbox.clone())) {
            Ok(permit) => account.delete_sandbox(permit, &sandbox.into()).await,
            Err(failure) => Err(failure),
        };
        match deleted {
            Err(failure) => {
                tracing::warn!(
                    sandbox,
                    namespace,
                    name,
                    error = failure.cause.message,
                    "cannot delete an orphaned sandbox"
                );
            }
            // After a 404 it stays a suspect for as long as it is listed.
            Ok(()) if account.inventory().sandboxes.listed().any(|remote| remote.sandbox.id == *sandbox) => {}
            Ok(()) => {
                self.suspects.lock().forget(sandbox);
                metrics.deleted.inc();
                tracing::warn!(sandbox, namespace, name, "deleted an orphaned sandbox");
            }
        }
    }

    /// The names of the listed volumes that this operator made.
    pub fn our_volumes(&self) -> BTreeSet<String> {
        let is_ours = |name: &String| {
            self.rules.scopes.iter().any(|scope| is_volume_of(&self.rules.cluster_id, scope.namespace(), name))
        };
        self.account.inventory().volumes.listed().map(|volume| volume.name.clone()).filter(is_ours).collect()
    }

    /// Reports what the last list of volumes showed and no Volume has, retained ones included: they bill.
    pub fn report_volumes(&self) {
        let Owners { volumes, settings, accounts, .. } = self.owners;
        // A Volume has the same name in every project, so one that was applied anew elsewhere must not hide the old.
        let is_elsewhere = |object: &Object<Volume>| {
            let account = accounts.get(object.status.account.as_deref());
            object.status.volume_id.is_some() && account.is_some_and(|account| account.project != self.account.project)
        };
        let claimed = volumes
            .all()
            .iter()
            .filter(|volume| !is_elsewhere(volume))
            .map(|volume| volume.remote_name(settings))
            .collect();
        self.report("Volume", &self.our_volumes() - &claimed);
    }

    /// The names of the listed snapshots that this operator made.
    pub fn our_snapshots(&self) -> BTreeSet<String> {
        let is_ours = |name: &String| {
            self.rules.scopes.iter().any(|scope| is_snapshot_of(&self.rules.cluster_id, scope.namespace(), name))
        };
        self.account.inventory().snapshots.listed().map(|snapshot| snapshot.name.clone()).filter(is_ours).collect()
    }

    /// Reports what the last list of snapshots showed and no SandboxSnapshot has.
    pub fn report_snapshots(&self) {
        let Owners { snapshots, settings, .. } = self.owners;
        let objects = snapshots.all();
        let claimed =
            objects.iter().filter_map(|object| snapshot::Record::read(object, settings).remote_name(object, settings));
        self.report("SandboxSnapshot", &self.our_snapshots() - &claimed.collect());
    }

    fn report(&self, kind: &'static str, orphans: BTreeSet<String>) {
        self.metrics.set_orphans(&self.account.name, kind, orphans.clone());
        let mut all = self.reported.lock();
        let reported = all.entry(kind).or_default();
        for name in orphans.difference(reported) {
            let volume = (kind == "Volume").then_some(name);
            let snapshot = (kind != "Volume").then_some(name);
            let what = if volume.is_some() { "volume" } else { "snapshot" };
            tracing::warn!(
                volume,
                snapshot,
                "not deleting an orphaned {what}: it was retained, or its object was lost"
            );
        }
        *reported = orphans;
    }
}
