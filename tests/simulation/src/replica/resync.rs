//! The periodic list of one account, and its sweeper, whose decisions are the real ones.

use std::{rc::Rc, sync::Arc};

use futures::future::join3;
use lizard_controllers::{
    object::Object,
    ownership::{
        TaggedSandbox,
        naming::{is_snapshot_of, is_volume_of},
        provenance::{Provenance, Survey},
    },
    quota::Quotas,
    remote::Call,
    settings::Settings,
    sweeper::{OrphanPolicy, OrphanTracker, SweepDecision, SweepRules},
    testing,
};
use lizard_crds::{Sandbox, SandboxSnapshot, Volume};
use lizard_daemon::{cluster::Scope, time::seconds};
use lizard_runtime::Cache;

use super::caller::Caller;

pub struct Resync {
    pub caller: Rc<Caller>,
    pub settings: Settings,
    pub quotas: Arc<Quotas>,
    pub sandboxes: Cache<Object<Sandbox>>,
    pub volumes: Cache<Object<Volume>>,
    pub snapshots: Cache<Object<SandboxSnapshot>>,
}

impl Resync {
    pub async fn run(self) {
        let (sim, warm) = (self.caller.sim.clone(), self.caller.account.warm.clone());
        self.caller.sim.spawn_in(&self.caller.process, async move {
            sim.sleep(seconds(10)).await;
            warm.set();
        });
        self.set_survey(Survey::Pending);
        let mut suspects = OrphanTracker::default();
        loop {
            let (searched, (), ()) =
                join3(self.caller.search_sandboxes(Call::Resync), self.list_volumes(), self.list_snapshots()).await;
            self.caller.account.warm.set();
            self.quotas.mark_all_stale();
            if searched.is_ok() {
                self.caller.learn_environments();
                self.sweep(&mut suspects).await;
            } else if self.provenance().survey == Survey::Pending {
                self.set_survey(Survey::Alone);
            }
            self.caller.sim.sleep(seconds(30)).await;
        }
    }

    /// As the real loop, it lists a kind only while there may be any of ours.
    async fn list_volumes(&self) {
        let may_have_any = {
            let index = &self.caller.account.inventory().volumes;
            let has_ours = index.listed().any(|volume| is_volume_of(&self.settings.cluster_id, None, &volume.name));
            has_ours || index.listed_at().is_none() || index.awaits_list()
        };
        if may_have_any || !self.volumes.all().is_empty() {
            let _ = self.caller.list_volumes(Call::Resync).await;
        }
    }

    async fn list_snapshots(&self) {
        let may_have_any = {
            let index = &self.caller.account.inventory().snapshots;
            let has_ours =
                index.listed().any(|snapshot| is_snapshot_of(&self.settings.cluster_id, None, &snapshot.name));
            has_ours || index.listed_at().is_none() || index.awaits_list()
        };
        if may_have_any || !self.snapshots.all().is_empty() {
            let _ = self.caller.list_snapshots(Call::Resync).await;
        }
    }

    async fn sweep(&self, suspects: &mut OrphanTracker) {
        let (Caller { sim, account, bindings, process, .. }, settings) = (&*self.caller, &self.settings);
        let rules = SweepRules {
            policy: OrphanPolicy::Delete,
            grace: seconds(150),
            cluster_id: settings.cluster_id.clone(),
            cluster_created: testing::at(0),
            scopes: vec![Scope::Cluster],
        };
        let unclaimed = rules.candidates(&account.inventory(), |id, tags| {
            self.sandboxes.get(&tags.namespace, &tags.name).is_some_and(|object| object.claims(settings, id, tags))
        });
        suspects.remember(&account.inventory(), |id| bindings.has(id));
        let recorded = self.provenance().history;
        let ended =
            rules.ended_forks(&recorded.forks, (&account.name, &account.inventory()), settings.create_window, |id| {
                bindings.has(id)
            });
        for id in ended {
            sim.world().history.forks().forget(id);
        }
        let other_cluster = suspects.survey(&self.provenance(), &unclaimed, settings.deadline_horizon, sim.now());
        self.set_survey(other_cluster.map_or(Survey::Alone, Survey::Found));

        for candidate in suspects.due(&rules, &self.provenance(), unclaimed, sim.now()) {
            let TaggedSandbox { id, tags, .. } = &candidate;
            let sweeper = sim.world().scenario.planners.sweeper;
            let provenance = sweeper(&self.provenance(), &tags.nonce);
            let is_claimed =
                sim.world().get::<Sandbox>(&tags.name).is_some_and(|object| object.claims(settings, id, tags));
            if suspects.rule(&rules, &provenance, &candidate, is_claimed, sim.now()) == SweepDecision::Delete
                && let Ok(permit) = account.admit(Call::Delete(id.to_string()))
            {
                sim.world().tell(format_args!("replica {} sweeps {id}", process.number));
                let _ = self.caller.delete_sandbox(permit, id).await;
            }
        }
    }

    fn provenance(&self) -> Provenance {
        self.caller.sim.world().history.provenance(&self.caller.account.name)
    }

    fn set_survey(&self, survey: Survey) {
        self.caller.sim.world().history.set_survey(&self.caller.account.name, survey);
    }
}
