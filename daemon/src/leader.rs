//! Leader election on a Lease.
//!
//! Leadership is a value with an expiry, checked before every write and every action. It lasts two thirds of the
//! lease, counted from before the renewal was sent, so a leader that is frozen or cut off has stopped well before
//! another may begin. No clock is compared with another machine's: a rival times how long the Lease stays unchanged.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api,
    api::ObjectMeta,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use tokio::time::{Instant, MissedTickBehavior};

use crate::cluster;

const SECOND_RELEASE: Duration = Duration::from_secs(1);

/// Whether this process may act. Without an election it always may.
#[derive(Clone, Default)]
pub struct Leadership(Option<Arc<Mutex<Instant>>>);

impl Leadership {
    pub fn holds(&self) -> bool {
        self.0.as_ref().is_none_or(|until| Instant::now() < *until.lock())
    }
}

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    until: Arc<Mutex<Instant>>,
}

impl Election {
    /// `kube` should be a client of its own. A busy one has dozens of idle connections, which may all have died in silence.
    pub fn new(kube: kube::Client, namespace: &str, name: String, identity: String, duration: Duration) -> Self {
        Self {
            api: Api::namespaced(kube, namespace),
            name,
            identity,
            duration,
            until: Arc::new(Mutex::new(Instant::now())),
        }
    }

    pub fn leadership(&self) -> Leadership {
        Leadership(Some(self.until.clone()))
    }

    /// Waits until this replica leads.
    pub async fn win(&self) {
        tracing::info!(lease = self.name, identity = self.identity, "waiting to lead");
        // The watch only cuts the wait short, which is what makes a handover immediate.
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        let mut changes = std::pin::pin!(watcher(self.api.clone(), config).touched_objects().default_backoff());
        let mut last_change = None;
        loop {
            // A bid that hangs must not delay a failover, nor win a term of which nothing is left to renew it in.
            let bid = tokio::time::timeout(self.renew_deadline() / 2, self.bid(&mut last_change)).await;
            match bid.unwrap_or_else(|_| Err(cluster::Error::other("the API server did not answer in time"))) {
                Ok(true) => return tracing::info!(lease = self.name, "leading"),
                Ok(false) | Err(cluster::Error { code: Some(409), .. }) => {}
                Err(error @ cluster::Error { code: Some(404), .. }) => {
                    tracing::error!(%error, "cannot create the Lease: set --operator-namespace to one that exists");
                }
                Err(error) => tracing::warn!(lease = self.name, %error, "cannot bid for the Lease"),
            }
            let _ = tokio::time::timeout(self.retry_period(), changes.next()).await;
        }
    }

    /// `last_change` is the Lease's version, and when that was first seen.
    async fn bid(&self, last_change: &mut Option<(Option<String>, Instant)>) -> Result<bool, cluster::Error> {
        let current = cluster::request(self.api.get_opt(&self.name)).await?;
        let version = current.as_ref().and_then(|lease| lease.metadata.resource_version.clone());
        let was_deleted = current.is_none() && last_change.is_some();
        let (_, since) = match last_change {
            Some(seen) if seen.0 == version => seen,
            other => other.insert((version, Instant::now())),
        };
        let spec = current.as_ref().and_then(|lease| lease.spec.as_ref());
        let is_taken = holder(current.as_ref()).is_some_and(|holder| holder != self.identity);
        let promised =
            spec.and_then(|spec| spec.lease_duration_seconds).and_then(|seconds| u64::try_from(seconds).ok());
        // Deleting the Lease does not stop its holder, so that is waited out too.
        if (is_taken || was_deleted) && since.elapsed() < promised.map_or(self.duration, Duration::from_secs) {
            return Ok(false);
        }
        self.claim(current).await.map(|()| true)
    }

    /// Renews until that is no longer possible, and then says why.
    ///
    /// A try begins in every period, whether or not the last has ended. So one that hangs costs nothing, and one that is
    /// merely slow still counts.
    pub async fn hold(&self) -> anyhow::Error {
        let mut periods = tokio::time::interval_at(Instant::now() + self.retry_period(), self.retry_period());
        periods.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut tries = FuturesUnordered::new();
        let why = loop {
            let until = *self.until.lock();
            tokio::select! {
                // After a freeze all are ready, and what was cached by then must not be acted on.
                biased;
                () = tokio::time::sleep_until(until) => break "it could not be renewed in time".to_owned(),
                Some(renewed) = tries.next() => match renewed {
                    Ok(Some(rival)) => break format!("{rival} holds it"),
                    // A conflict is with another try, or else the next will see the rival.
                    Ok(None) | Err(cluster::Error { code: Some(409), .. }) => {}
                    Err(error) => tracing::warn!(lease = self.name, %error, "cannot renew the Lease"),
                },
                _ = periods.tick() => tries.push(self.renew()),
            }
        };
        *self.until.lock() = Instant::now();
        anyhow::anyhow!("lost the Lease {}, as {why}; stopping so that no two replicas act at once", self.name)
    }

    /// Gives the rival that holds the Lease, if any.
    async fn renew(&self) -> Result<Option<String>, cluster::Error> {
        let current = cluster::request(self.api.get_opt(&self.name)).await?;
        match holder(current.as_ref()) {
            Some(holder) if holder != self.identity => Ok(Some(holder.to_owned())),
            _ => self.claim(current).await.map(|()| None),
        }
    }

    /// Stops acting, and lets the next replica take over without waiting for the lease to run out.
    pub async fn resign(&self) {
        *self.until.lock() = Instant::now();
        // The second try is for when the first hangs, or conflicts with a renewal that was still on its way.
        let releases = [Duration::ZERO, SECOND_RELEASE].map(|delay| {
            Box::pin(async move {
                tokio::time::sleep(delay).await;
                self.release().await
            })
        });
        if let Err(error) = futures::future::select_ok(releases).await {
            tracing::warn!(lease = self.name, %error, "cannot release the Lease, which will run out by itself");
        }
    }

    async fn release(&self) -> Result<(), cluster::Error> {
        let current = cluster::request(self.api.get_opt(&self.name)).await?;
        if let Some(mut lease) = current.filter(|lease| holder(Some(lease)) == Some(&self.identity)) {
            lease.spec.get_or_insert_default().holder_identity = None;
            cluster::create_or_replace(&self.api, &lease).await?;
        }
        Ok(())
    }

    /// Writes the Lease as ours, under the version that was read.
    async fn claim(&self, current: Option<Lease>) -> Result<(), cluster::Error> {
        let sent = Instant::now();
        let now = Some(MicroTime(Timestamp::now()));
        let exists = current.is_some();
        let is_renewal = holder(current.as_ref()) == Some(&self.identity);
        let Lease { metadata, spec } = current.unwrap_or_default();
        let old = spec.unwrap_or_default();
        let lease = Lease {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..metadata },
            spec: Some(LeaseSpec {
                holder_identity: Some(self.identity.clone()),
                lease_duration_seconds: Some(i32::try_from(self.duration.as_secs()).unwrap_or(i32::MAX)),
                acquire_time: if is_renewal { old.acquire_time } else { now.clone() },
                renew_time: now,
                lease_transitions: Some(
                    old.lease_transitions.unwrap_or(0).saturating_add((exists && !is_renewal).into()),
                ),
                ..LeaseSpec::default()
            }),
        };
        cluster::create_or_replace(&self.api, &lease).await?;
        let mut until = self.until.lock();
        *until = (*until).max(sent + self.renew_deadline());
        Ok(())
    }

    /// How long leadership lasts after a renewal was sent.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn retry_period(&self) -> Duration {
        self.renew_deadline() / 5
    }
}

fn holder(lease: Option<&Lease>) -> Option<&str> {
    lease?.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
