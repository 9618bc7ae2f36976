//! The one loop that calls Lizard unasked. A settled account costs this and nothing else: one list of sandboxes per
//! interval, and one each of volumes and snapshots while there are any. The project's environments are read with them,
//! every half minute at most.

use std::{sync::Arc, time::Duration};

use lizard_crds::{Reason, names::OWN_ACCOUNT};
use lizard_daemon::{latch::Latch, leader::Leadership};
use lizard_runtime::Cache;
use tokio::time::{Instant, MissedTickBehavior};

use super::{OrphanMetrics, Owners, SweepRules, Sweeper};
use crate::{
    object::{Cause, Failure, Kind, Object, Status},
    quota::Quotas,
    remote::{Account, Call},
};

/// How long the first passes wait for the first lists. Without those, each bound object would ask Lizard by itself.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Resync {
    pub interval: Duration,
    pub rules: SweepRules,
    pub owners: Owners,
    pub quotas: Arc<Quotas>,
    pub metrics: Arc<OrphanMetrics>,
    pub leadership: Leadership,
    /// Set once the caches are full. Before that, everything would look like an orphan.
    pub started: Latch,
}

impl Resync {
    /// Lists and sweeps one account, and has `report` hear how each round ends. It never returns.
    pub async fn run(&self, account: &Account, report: impl Fn(Result<(), Cause>)) {
        self.started.wait().await;
        let warm_up = async {
            let _ = tokio::time::timeout(FIRST_LIST_TIMEOUT, account.has_been_listed()).await;
            account.warm.set();
        };
        tokio::join!(warm_up, self.repeat(account, report));
    }

    async fn repeat(&self, account: &Account, report: impl Fn(Result<(), Cause>)) {
        let sweeper = Sweeper::new(&self.owners, account, &self.rules, &self.metrics, &self.leadership);
        let mut ticks = tokio::time::interval_at(Instant::now(), self.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut was_up = true;
        let mut may_have_snapshots = true;
        loop {
            tokio::select! { _ = ticks.tick() => {}, () = account.rekeyed.notified() => {} }
            let (sandboxes, volumes, snapshots) = tokio::join!(
                self.sandboxes(account, &sweeper),
                self.volumes(account, &sweeper),
                self.snapshots(account, &sweeper, &mut may_have_snapshots)
            );
            let listed = sandboxes.and(volumes).and(snapshots);
            match &listed {
                Err(Failure { cause, .. }) if was_up => {
                    tracing::warn!(reason = %cause.reason, error = cause.message, "cannot list the project");
                }
                Err(Failure { cause, .. }) => {
                    tracing::error!(reason = %cause.reason, error = cause.message, "cannot list the project")
                }
                Ok(()) if !was_up => tracing::info!("the project can be listed again"),
                Ok(()) => {}
            }
            was_up = listed.is_ok();
            self.quotas.mark_all_stale();
            // First, so that an account which is reported Ready can start a sandbox without another call.
            if was_up {
                account.refresh_environments().await;
            }
            report(listed.map_err(|failure| failure.cause));
        }
    }

    async fn sandboxes(&self, account: &Account, sweeper: &Sweeper<'_>) -> Result<(), Failure> {
        let Owners { bindings, history, .. } = &self.owners;
        if let Err(failure) =
            account.search_sandboxes(Call::Resync, |id| bindings.has(id), |id| history.fork_tags(id)).await
        {
            sweeper.skip_survey();
            return Err(failure);
        }
        self.quotas.mark_all_stale();
        sweeper.sweep_sandboxes().await;
        Ok(())
    }

    async fn volumes(&self, account: &Account, sweeper: &Sweeper<'_>) -> Result<(), Failure> {
        let is_new = account.inventory().volumes.awaits_list();
        let is_unknown = is_new || account.inventory().volumes.listed_at().is_none();
        if is_unknown || any_in(account, &self.owners.volumes) || !sweeper.our_volumes().is_empty() {
            account.list_volumes(Call::Resync).await?;
        }
        sweeper.report_volumes();
        Ok(())
    }

    /// `may_have_snapshots` holds until a list has shown which snapshots there are, or has been refused.
    async fn snapshots(
        &self,
        account: &Account,
        sweeper: &Sweeper<'_>,
        may_have_snapshots: &mut bool,
    ) -> Result<(), Failure> {
        let is_new = account.inventory().snapshots.awaits_list();
        let has_any = is_new || any_in(account, &self.owners.snapshots) || !sweeper.our_snapshots().is_empty();
        if has_any || *may_have_snapshots {
            let listed = account.list_snapshots(Call::Resync).await;
            // An account that has no snapshots at all refuses the list, and is none the worse for that.
            *may_have_snapshots = listed.as_ref().is_err_and(|failure| failure.cause.reason != Reason::Refused);
            if *may_have_snapshots {
                return listed;
            }
        }
        sweeper.report_snapshots();
        Ok(())
    }
}

fn any_in<K: Kind>(account: &Account, cache: &Cache<Object<K>>) -> bool {
    cache.all().iter().any(|object| object.status.account().unwrap_or(OWN_ACCOUNT) == account.name)
}
