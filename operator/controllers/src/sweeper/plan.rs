//! Every decision of the sweeper. Nothing here does I/O or reads a clock.
//!
//! A sandbox is deleted only if its tags name this cluster and a watched namespace, it was bound here or is both on this
//! cluster's record and younger than the cluster, no other cluster with our id may have it, and the API server has said
//! twice, a grace period apart, that no object claims it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::{cluster::Scope, time::Moment};

use crate::{
    ownership::{
        TaggedSandbox,
        provenance::{Forks, OtherCluster, Provenance},
    },
    remote::{Inventory, Item, Owner, Tags},
};

/// What to do about an orphaned sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OrphanPolicy {
    /// Delete it after --orphan-grace
    Delete,
    /// Only log it and count it
    Report,
}

#[derive(Clone, Debug)]
pub struct SweepRules {
    pub policy: OrphanPolicy,
    pub grace: SignedDuration,
    pub cluster_id: String,
    /// A sandbox from before then belongs to an earlier cluster with the same id, whose objects may yet be restored.
    pub cluster_created: Timestamp,
    pub scopes: Vec<Scope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SweepDecision {
    Keep,
    /// It is unclaimed for the first time.
    Suspect,
    /// It is an orphan that is not ours to delete, for this reason.
    Report(&'static str),
    Delete,
}

#[derive(Clone, Copy, Debug)]
enum OrphanState {
    Suspected(Timestamp),
    Reported,
}

/// What the sweeper remembers. A restart forgets it, which only makes the grace longer.
#[derive(Clone, Debug, Default)]
pub struct OrphanTracker {
    states: BTreeMap<String, OrphanState>,
    /// The listed sandboxes that this process did not start, and that an object here has had all the same.
    once_bound: HashSet<String>,
}

impl SweepRules {
    /// The listed sandboxes that are this operator's to judge, and that no object in the cache claims.
    pub fn candidates(&self, inventory: &Inventory, is_claimed: impl Fn(&str, &Tags) -> bool) -> Vec<TaggedSandbox> {
        let unclaimed = inventory
            .sandboxes
            .listed()
            .filter(|remote| remote.tags().is_some_and(|tags| !is_claimed(remote.id(), tags)));
        unclaimed.filter_map(|remote| TaggedSandbox::of(remote, &self.cluster_id, &self.scopes)).collect()
    }

    /// The ids of this operator's forks in `account` that need no record any more: no object has them, and a list that
    /// began after `create_window` lacks them.
    pub fn ended_forks<'a>(
        &self,
        forks: &'a Forks,
        (account, inventory): (&str, &Inventory),
        create_window: SignedDuration,
        is_bound: impl Fn(&str) -> bool,
    ) -> Vec<&'a str> {
        let ours = forks.iter().filter(|(_, fork)| {
            let is_watched = self.scopes.iter().any(|scope| scope.covers(&fork.tags.namespace));
            fork.account == account && fork.tags.cluster == self.cluster_id && is_watched
        });
        let due = ours.filter(|(_, fork)| inventory.sandboxes.listed_at() > Some(fork.at.plus(create_window)));
        let is_unlisted = |id: &str| inventory.sandboxes.trace(id).is_none_or(|trace| trace.dropped_at.is_some());
        due.map(|(id, _)| id).filter(|id| is_unlisted(id) && !is_bound(id)).collect()
    }
}

impl OrphanTracker {
    /// Takes in which sandboxes are bound now.
    pub fn remember(&mut self, inventory: &Inventory, is_bound: impl Fn(&str) -> bool) {
        let found = inventory.sandboxes.listed().filter(|remote| !matches!(remote.owner, Owner::Sent(_))).map(Item::id);
        self.once_bound = found.filter(|id| self.once_bound.contains(*id) || is_bound(id)).map(str::to_owned).collect();
    }

    /// What the unclaimed sandboxes tell of another cluster with our id. A proof counts for `memory`.
    pub fn survey(
        &self,
        provenance: &Provenance,
        unclaimed: &[TaggedSandbox],
        memory: SignedDuration,
        now: Timestamp,
    ) -> Option<OtherCluster> {
        provenance.survey(unclaimed.iter().filter(|candidate| !self.once_bound.contains(&candidate.id)), memory, now)
    }

    /// Of those that the cache shows as unclaimed, the ones to ask the API server about now. Others are forgotten.
    pub fn due(
        &mut self,
        rules: &SweepRules,
        provenance: &Provenance,
        mut unclaimed: Vec<TaggedSandbox>,
        now: Timestamp,
    ) -> Vec<TaggedSandbox> {
        self.states = unclaimed.iter().filter_map(|candidate| self.states.remove_entry(&candidate.id)).collect();
        unclaimed.retain(|candidate| match self.states.get(&candidate.id) {
            None => true,
            Some(OrphanState::Suspected(since)) => now >= since.plus(rules.grace),
            Some(OrphanState::Reported) => self.obstacle(rules, provenance, candidate, now).is_none(),
        });
        unclaimed
    }

    /// Takes the API server's answer about one that was due.
    pub fn rule(
        &mut self,
        rules: &SweepRules,
        provenance: &Provenance,
        candidate: &TaggedSandbox,
        is_claimed: bool,
        now: Timestamp,
    ) -> SweepDecision {
        let id = candidate.id.clone();
        if is_claimed {
            self.states.remove(&id);
            return SweepDecision::Keep;
        }
        let (state, decision) = match self.obstacle(rules, provenance, candidate, now) {
            _ if !self.states.contains_key(&id) => (OrphanState::Suspected(now), SweepDecision::Suspect),
            Some(reason) => (OrphanState::Reported, SweepDecision::Report(reason)),
            None => return SweepDecision::Delete,
        };
        self.states.insert(id, state);
        decision
    }

    /// Why an orphan is not ours to delete, if so.
    fn obstacle(
        &self,
        rules: &SweepRules,
        provenance: &Provenance,
        candidate: &TaggedSandbox,
        now: Timestamp,
    ) -> Option<&'static str> {
        let nonce = &candidate.tags.nonce;
        let was_bound = self.once_bound.contains(&candidate.id);
        if rules.policy == OrphanPolicy::Report {
            Some("--orphans is report")
        } else if !was_bound && candidate.started_at < Some(rules.cluster_created) {
            Some("it may be older than this cluster")
        } else if !was_bound && !provenance.history.has(nonce) {
            Some("this cluster has no record of starting it")
        } else if provenance.other_cluster(now).is_some_and(|other| provenance.may_share(nonce, other)) {
            Some("another cluster with the same id may have it")
        } else {
            None
        }
    }

    pub fn forget(&mut self, id: &str) {
        self.states.remove(id);
    }

    pub fn ids(&self) -> BTreeSet<String> {
        self.states.keys().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use lizard_client::Sandbox;
    use lizard_daemon::time::seconds;

    use super::*;
    use crate::{
        ownership::provenance::{History, RecordedFork, Survey},
        remote::RemoteSandbox,
    };

    fn at(second: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH.plus(seconds(second))
    }

    fn rules(policy: OrphanPolicy) -> SweepRules {
        let scopes = vec![Scope::Namespace("ours".into())];
        SweepRules { policy, grace: seconds(600), cluster_id: "c".into(), cluster_created: at(100), scopes }
    }

    fn tags(cluster: &str, namespace: &str) -> Tags {
        Tags { cluster: cluster.into(), namespace: namespace.into(), name: "a".into(), nonce: "n".into() }
    }

    fn orphan(started: Option<i64>) -> TaggedSandbox {
        TaggedSandbox { id: "x".into(), tags: tags("c", "ours"), started_at: started.map(at), is_running: true }
    }

    /// Of a cluster that has sent the nonce of [`tags`].
    fn on_record() -> Provenance {
        let mut history = History::default();
        let term = history.next_term(1, at(0));
        history.record("n", &term, at(0));
        Provenance { history: history.into(), ..Provenance::default() }
    }

    /// The decision of each sweep, given its time and whether the API server has a claim.
    fn rulings(policy: OrphanPolicy, started: Option<i64>, sweeps: &[(i64, bool)]) -> Vec<Option<SweepDecision>> {
        let candidate = orphan(started);
        let provenance = on_record();
        let rules = rules(policy);
        let mut suspects = OrphanTracker::default();
        let sweep = |&(second, is_claimed): &(i64, bool)| {
            let due = suspects.due(&rules, &provenance, vec![candidate.clone()], at(second));
            due.first().map(|candidate| suspects.rule(&rules, &provenance, candidate, is_claimed, at(second)))
        };
        sweeps.iter().map(sweep).collect()
    }

    #[test]
    fn an_orphan_is_deleted_after_two_answers_a_grace_apart() {
        use SweepDecision::*;
        let steady = rulings(OrphanPolicy::Delete, Some(100), &[(200, false), (799, false), (800, false)]);
        assert_eq!(steady, [Some(Suspect), None, Some(Delete)]);
        let claimed_again = rulings(OrphanPolicy::Delete, Some(100), &[(200, false), (800, true), (900, false)]);
        assert_eq!(claimed_again, [Some(Suspect), Some(Keep), Some(Suspect)]);
    }

    #[test]
    fn what_may_not_be_deleted_is_reported_once() {
        for (policy, started) in
            [(OrphanPolicy::Report, Some(100)), (OrphanPolicy::Delete, Some(99)), (OrphanPolicy::Delete, None)]
        {
            let seen = rulings(policy, started, &[(200, false), (800, false), (9_000, false)]);
            assert!(
                matches!(seen[..], [Some(SweepDecision::Suspect), Some(SweepDecision::Report(_)), None]),
                "{seen:?}"
            );
        }
    }

    #[test]
    fn an_old_sandbox_that_was_bound_here_is_ours_to_delete_though_it_is_not_on_record() {
        let candidate = orphan(Some(0));
        let rules = rules(OrphanPolicy::Delete);
        let mut suspects = OrphanTracker::default();
        let mut inventory = Inventory::new(seconds(120));
        let row =
            RemoteSandbox::row(Sandbox { id: "x".into(), started_at: candidate.started_at, ..Sandbox::default() });
        inventory.sandboxes.take_list(vec![row], at(150), at(150));
        for is_bound in [true, false] {
            suspects.remember(&inventory, |_| is_bound);
        }
        assert_eq!(
            [200, 800].map(|second| suspects.rule(&rules, &Provenance::default(), &candidate, false, at(second))),
            [SweepDecision::Suspect, SweepDecision::Delete]
        );
    }

    #[test]
    fn what_another_cluster_may_have_is_reported_until_that_is_no_longer_so() {
        let clone = OtherCluster { sandbox_id: "y".into(), is_clone: true, proved_until: None };
        for doubtful in [Provenance::default(), Provenance { survey: Survey::Found(clone), ..on_record() }] {
            let rules = rules(OrphanPolicy::Delete);
            let mut suspects = OrphanTracker::default();
            let seen =
                [(200, &doubtful), (800, &doubtful), (900, &doubtful), (950, &on_record())].map(|(second, remote)| {
                    let due = suspects.due(&rules, remote, vec![orphan(Some(100))], at(second));
                    due.first().map(|candidate| suspects.rule(&rules, remote, candidate, false, at(second)))
                });
            assert!(
                matches!(
                    seen,
                    [Some(SweepDecision::Suspect), Some(SweepDecision::Report(_)), None, Some(SweepDecision::Delete)]
                ),
                "{seen:?}"
            );
        }
    }

    #[test]
    fn only_our_cluster_and_namespaces_are_judged_and_no_fork_that_is_not_on_record() {
        let remote = |id: &str, tags: Option<Tags>, forked| {
            let tags = tags.map(|tags| tags.entries().into());
            RemoteSandbox::record(Sandbox {
                id: id.into(),
                tags,
                forked,
                started_at: Some(at(200)),
                ..Sandbox::default()
            })
        };
        let mut inventory = Inventory::new(seconds(120));
        let rows = vec![
            remote("ours", Some(tags("c", "ours")), false),
            remote("fork", Some(tags("c", "ours")), true),
            remote("recorded-fork", None, true),
            remote("other-cluster", Some(tags("d", "ours")), false),
            remote("other-namespace", Some(tags("c", "theirs")), false),
            remote("by-hand", None, false),
        ];
        inventory.sandboxes.take_list(rows, at(300), at(300));
        inventory.tag_listed_forks(|id| (id == "recorded-fork").then(|| tags("c", "ours")));
        let ids: Vec<_> = rules(OrphanPolicy::Delete)
            .candidates(&inventory, |_, _| false)
            .into_iter()
            .map(|candidate| candidate.id)
            .collect();
        assert_eq!(ids, ["ours", "recorded-fork"]);
    }

    #[test]
    fn a_fork_stays_on_record_while_it_may_exist_and_for_whoever_else_answers_for_it() {
        let mut forks = Forks::default();
        for (id, namespace, account, second) in [
            ("gone", "ours", "a", 0),
            ("listed", "ours", "a", 0),
            ("bound", "ours", "a", 0),
            ("new", "ours", "a", 200),
            ("other-account", "ours", "b", 0),
            ("other-namespace", "theirs", "a", 0),
        ] {
            forks.record(id, RecordedFork { tags: tags("c", namespace), account: account.into(), at: at(second) });
        }
        let mut inventory = Inventory::new(seconds(120));
        let row = RemoteSandbox::row(Sandbox { id: "listed".into(), ..Sandbox::default() });
        inventory.sandboxes.take_list(vec![row], at(300), at(300));
        let ended =
            rules(OrphanPolicy::Delete).ended_forks(&forks, ("a", &inventory), seconds(120), |id| id == "bound");
        assert_eq!(ended, ["gone"]);
    }
}
