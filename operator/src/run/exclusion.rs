//! Keeps two releases from watching one namespace.
//!
//! A release holds a Lease of one fixed name in each namespace that it lists. A release that watches all namespaces holds
//! one in its own, marked as such. The holder is the release and not the process, so replicas and rolling upgrades share
//! their Leases. The leader renews them, and those of a release that has gone run out.
//!
//! A release with rights in its namespaces alone cannot see the Lease of one that watches all. That one therefore
//! watches for newcomers' Leases, and takes them over.

use std::time::Duration;

use anyhow::anyhow;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, ResourceExt,
    api::ListParams,
    runtime::{WatchStreamExt, watcher},
};
use lizard_daemon::{
    cluster::{self, Scope},
    leader::Leadership,
    time::{Moment, seconds},
};

/// It is also in deploy/rbac.yaml, and in the chart's admission policy.
const LEASE: &str = "lizard-operator-release";
const WATCHES_ALL: &str = "sandbox.lizard.build/all-namespaces";
const LONGEST_RENEWAL_PERIOD: Duration = Duration::from_secs(15);
/// A Lease outlasts a failover, one hung request, and clocks that are some seconds apart.
const PERIODS_IN_A_LEASE: u32 = 4;
/// How long a newcomer that cannot see the whole cluster waits for its Leases to be taken over.
const OBJECTION_TIME: Duration = Duration::from_secs(2);
/// Replicas that start together conflict.
const TRIES_AT_START: usize = 4;

/// One installation of the operator, with all its replicas.
pub struct Release {
    kube: kube::Client,
    reach: Reach,
    renewal_period: Duration,
}

struct Reach {
    /// The operator's namespace, and the name of its election's Lease.
    holder: String,
    watches_all: bool,
    /// Where it holds Leases.
    namespaces: Vec<String>,
}

/// A Lease that has not run out.
#[derive(Clone, Debug, PartialEq, Eq)]
struct LiveLease {
    namespace: String,
    holder: String,
    watches_all: bool,
    since: Timestamp,
    renewed: Timestamp,
}

enum RenewalError {
    Rival(LiveLease),
    Cluster(cluster::Error),
}

impl LiveLease {
    fn of(lease: &Lease, now: Timestamp) -> Option<Self> {
        let spec = lease.spec.as_ref()?;
        let live = Self {
            namespace: lease.namespace()?,
            holder: spec.holder_identity.clone()?,
            watches_all: lease.annotations().contains_key(WATCHES_ALL),
            since: spec.acquire_time.as_ref()?.0,
            renewed: spec.renew_time.as_ref()?.0,
        };
        (now < live.renewed.plus(seconds(spec.lease_duration_seconds?.into()))).then_some(live)
    }

    fn refusal(&self) -> anyhow::Error {
        let Self { namespace, holder, .. } = self;
        let watched = if self.watches_all { Scope::Cluster } else { Scope::Namespace(namespace.clone()) };
        anyhow!(
            "the release {holder} already watches {watched}, and two operators must not act on the same objects: give \
             each its own --namespaces (the chart's namespaces), or uninstall one. Its Lease {namespace}/{LEASE} runs \
             out within a minute after it has stopped"
        )
    }
}

impl Reach {
    fn is_own(&self, live: &LiveLease) -> bool {
        live.holder == self.holder && live.watches_all == self.watches_all
    }

    /// Since when this release has had its Leases without a break.
    fn since(&self, live_leases: &[LiveLease]) -> Option<Timestamp> {
        live_leases.iter().filter(|live| self.is_own(live)).map(|live| live.since).min()
    }

    /// The Lease of a release that this one has to give way to.
    fn rival<'a>(&self, live_leases: &'a [LiveLease]) -> Option<&'a LiveLease> {
        let seniority = (self.since(live_leases).unwrap_or(Timestamp::MAX), &self.holder);
        live_leases.iter().filter(|other| other.holder != self.holder).find(|other| {
            let is_senior = (other.since, &other.holder) < seniority;
            self.namespaces.contains(&other.namespace) || (is_senior && (self.watches_all || other.watches_all))
        })
    }
}

impl Release {
    pub fn new(kube: kube::Client, home: &str, name: &str, scopes: &[Scope], lease_duration: Duration) -> Self {
        let reach = Reach {
            holder: format!("{home}/{name}"),
            watches_all: scopes.contains(&Scope::Cluster),
            namespaces: scopes.iter().map(|scope| scope.namespace().unwrap_or(home).to_owned()).collect(),
        };
        Self { kube, reach, renewal_period: lease_duration.min(LONGEST_RENEWAL_PERIOD) }
    }

    /// Takes the Leases, or names the release that has one of them.
    pub async fn enter(&self) -> anyhow::Result<()> {
        let mut last_error = None;
        for _ in 0..TRIES_AT_START {
            match self.renew(&Leadership::default()).await {
                Ok(Renewal::Settled) => return Ok(()),
                // Another release may have written at the same time, so what was written is looked at again.
                Ok(Renewal::Acquired { sees_all: true }) => {}
                Ok(Renewal::Acquired { sees_all: false }) => tokio::time::sleep(OBJECTION_TIME).await,
                Err(RenewalError::Rival(rival)) => return Err(rival.refusal()),
                Err(RenewalError::Cluster(error)) => last_error = Some(error),
            }
        }
        // A full quota of Leases in one namespace must not stop the work in all.
        if let Some(error) = &last_error {
            warn(error);
        }
        Ok(())
    }

    /// Renews the Leases until another release has one of them, and then says which.
    pub async fn stay(&self, leadership: &Leadership) -> anyhow::Error {
        // An upgrade may have narrowed the release, and the leader that watched more has stopped by now.
        let reach = &self.reach;
        self.give_up(|live| !reach.watches_all && !reach.namespaces.contains(&live.namespace)).await;

        let newcomers = if reach.watches_all {
            let config = watcher::Config::default().fields(&format!("metadata.name={LEASE}"));
            let leases = watcher(Api::<Lease>::all(self.kube.clone()), config).applied_objects().default_backoff();
            let is_anothers = |lease: &Lease| {
                LiveLease::of(lease, Timestamp::now()).is_some_and(|live| live.holder != self.reach.holder)
            };
            leases.try_filter(move |lease| std::future::ready(is_anothers(lease))).left_stream()
        } else {
            futures::stream::pending().right_stream()
        };
        let mut newcomers = std::pin::pin!(newcomers);
        loop {
            match self.renew(leadership).await {
                Ok(_) | Err(RenewalError::Cluster(cluster::Error { code: Some(409), .. })) => {}
                Err(RenewalError::Rival(rival)) => return rival.refusal(),
                Err(RenewalError::Cluster(error)) => warn(&error),
            }
            let _ = tokio::time::timeout(self.renewal_period, newcomers.next()).await;
        }
    }

    /// Gives the Leases up, for a release that has no other replica. Any that remain run out by themselves.
    pub async fn leave(&self) {
        self.give_up(|_| true).await;
    }

    async fn give_up(&self, is_unwanted: impl Fn(&LiveLease) -> bool) {
        let Ok((leases, _)) = self.read().await else { return };
        for lease in leases {
            let held = LiveLease::of(&lease, Timestamp::now()).filter(|live| live.holder == self.reach.holder);
            if let Some(live) = held.filter(&is_unwanted) {
                let api = Api::namespaced(self.kube.clone(), &live.namespace);
                let _ = cluster::create_or_replace(&api, &Lease { spec: None, ..lease }).await;
            }
        }
    }

    async fn renew(&self, leadership: &Leadership) -> Result<Renewal, RenewalError> {
        let (leases, sees_all) = self.read().await.map_err(RenewalError::Cluster)?;
        let reach = &self.reach;
        let now = Timestamp::now();
        let live_leases: Vec<_> = leases.iter().filter_map(|lease| LiveLease::of(lease, now)).collect();
        if let Some(rival) = reach.rival(&live_leases) {
            return Err(RenewalError::Rival(rival.clone()));
        }
        let newcomers = live_leases.iter().filter(|other| reach.watches_all && other.holder != reach.holder);
        let mut outcome = Ok(Renewal::Settled);
        for namespace in reach.namespaces.iter().chain(newcomers.map(|other| &other.namespace)) {
            let held = live_leases.iter().find(|live| live.namespace == *namespace && reach.is_own(live));
            let is_fresh = held.is_some_and(|live| live.renewed.wait_until(now) < self.renewal_period / 2);
            if is_fresh || !leadership.holds() {
                continue;
            }
            let stored = leases.iter().find(|lease| lease.metadata.namespace.as_ref() == Some(namespace));
            let lease = self.lease(stored, reach.since(&live_leases).unwrap_or(now), now);
            match cluster::create_or_replace(&Api::namespaced(self.kube.clone(), namespace), &lease).await.map(drop) {
                Ok(()) if held.is_none() => outcome = outcome.and(Ok(Renewal::Acquired { sees_all })),
                Ok(()) => {}
                Err(_) if cluster::is_namespace_deleted(&self.kube, namespace).await => {}
                Err(error) => outcome = Err(RenewalError::Cluster(error)),
            }
        }
        outcome
    }

    /// The Leases that may be read, and whether those are all that the cluster has.
    async fn read(&self) -> Result<(Vec<Lease>, bool), cluster::Error> {
        let named = ListParams::default().fields(&format!("metadata.name={LEASE}"));
        match cluster::request(Api::<Lease>::all(self.kube.clone()).list(&named)).await {
            Err(cluster::Error { code: Some(403), .. }) => {}
            listed => return Ok((listed?.items, true)),
        }
        let mut leases = Vec::new();
        for namespace in &self.reach.namespaces {
            match cluster::request(Api::<Lease>::namespaced(self.kube.clone(), namespace).get_opt(LEASE)).await {
                // The operator's rights in a namespace are deleted with it.
                Err(cluster::Error { code: Some(403), .. }) => {}
                found => leases.extend(found?),
            }
        }
        Ok((leases, false))
    }

    fn lease(&self, stored: Option<&Lease>, since: Timestamp, now: Timestamp) -> Lease {
        let spec = LeaseSpec {
            holder_identity: Some(self.reach.holder.clone()),
            lease_duration_seconds: (self.renewal_period * PERIODS_IN_A_LEASE).as_secs().try_into().ok(),
            acquire_time: Some(MicroTime(since)),
            renew_time: Some(MicroTime(now)),
            ..LeaseSpec::default()
        };
        let mut lease = Lease { spec: Some(spec), ..stored.cloned().unwrap_or_default() };
        lease.metadata.name = Some(LEASE.to_owned());
        if self.reach.watches_all {
            lease.annotations_mut().insert(WATCHES_ALL.to_owned(), "true".to_owned());
        } else {
            lease.annotations_mut().remove(WATCHES_ALL);
        }
        lease
    }
}

enum Renewal {
    /// The release had its Leases already.
    Settled,
    Acquired {
        sees_all: bool,
    },
}

fn warn(error: &cluster::Error) {
    tracing::warn!(lease = LEASE, %error, "cannot renew the Lease that keeps other releases out of these namespaces");
}

#[cfg(test)]
mod tests {
    use lizard_controllers::testing::at;

    use super::*;

    #[test]
    fn a_release_gives_way_in_its_own_namespaces_and_otherwise_by_seniority() {
        let held = |holder: &str, namespace: &str, watches_all, since| LiveLease {
            namespace: namespace.into(),
            holder: holder.into(),
            watches_all,
            since: at(since),
            renewed: at(100),
        };
        let (list, all) = (
            |holder, namespace, since| held(holder, namespace, false, since),
            |holder, since| held(holder, &format!("{holder}-home"), true, since),
        );
        for (watches_all, live_leases, expected) in [
            (false, vec![list("other", "b", 0)], None),
            (false, vec![list("other", "a", 0)], Some("other")),
            (false, vec![list("we", "b", 0), list("other", "a", 50)], Some("other")),
            (false, vec![all("other", 0)], Some("other")),
            (false, vec![all("other", 50), list("we", "a", 0)], None),
            (false, vec![all("we", 0)], None),
            (true, vec![list("other", "b", 0)], Some("other")),
            (true, vec![list("we", "a", 0), list("other", "b", 50)], Some("other")),
            (true, vec![all("we", 0), list("other", "b", 50)], None),
            (true, vec![all("we", 0), all("other", 0)], Some("other")),
            (true, vec![all("we", 0), all("yonder", 0)], None),
        ] {
            let namespaces = vec![if watches_all { "we-home" } else { "a" }.to_owned()];
            let rival = Reach { holder: "we".into(), watches_all, namespaces }.rival(&live_leases);
            assert_eq!(rival.map(|rival| rival.holder.as_str()), expected, "{watches_all} {live_leases:?}");
        }
    }
}
