//! The one loop that calls Lizard unasked. A settled account costs this and nothing else: one list of sandboxes per
//! interval, and one each of volumes and snapshots while there are any. The project's environments are read with them,
//! every half minute at most.

use std::time::Duration;

use lizard_crds::{Reason, names::OWN_ACCOUNT};
use tokio::time::{Instant, MissedTickBehavior};

use crate::{
    account::{Account, Call},
    context::Context,
    runner::{Cache, Cause, Failure, Kind, Status},
    sandbox,
    sweeper::{Rules, Sweeper},
};

/// How long the first passes wait for the first lists. Without those, each bound object would ask Lizard by itself.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Schedule {
    pub interval: Duration,
    pub rules: Rules,
}

/// Lists and sweeps one account once the caches are full, and has `tell` hear how each round ends. It never returns.
pub async fn run(context: &Context, account: &Account, schedule: &Schedule, tell: impl Fn(Result<(), Cause>)) {
    context.started.cancelled().await;
    let warm_up = async {
        let _ = tokio::time::timeout(FIRST_LIST_PATIENCE, account.has_been_listed()).await;
        account.warm.cancel();
    };
    tokio::join!(warm_up, resync(context, account, schedule, tell));
}

fn any_in<K: Kind>(account: &Account, cache: &Cache<K>) -> bool {
    cache.all().iter().any(|object| object.status.account().unwrap_or(OWN_ACCOUNT) == account.name)
}

async fn resync(context: &Context, account: &Account, schedule: &Schedule, tell: impl Fn(Result<(), Cause>)) {
    let sweeper = Sweeper::new(context, account, schedule.rules.clone());
    let mut ticks = tokio::time::interval_at(Instant::now(), schedule.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut was_up, mut may_have_snapshots) = (true, true);
    loop {
        tokio::select! { _ = ticks.tick() => {}, () = account.rekeyed.notified() => {} }
        let sandboxes = async {
            sandbox::search(context, account, Call::Resync).await.inspect_err(|_| sweeper.skip_survey())?;
            context.policies.stir_all();
            sweeper.sweep_sandboxes().await;
            Ok(())
        };
        let volumes = async {
            let is_new = account.holdings().volumes.awaits_list();
            let is_unknown = is_new || account.holdings().volumes.listed_at().is_none();
            if is_unknown || any_in(account, &context.volumes) || !sweeper.our_volumes().is_empty() {
                account.list_volumes(Call::Resync).await?;
            }
            sweeper.report_volumes();
            Ok(())
        };
        let snapshots = async {
            let is_new = account.holdings().snapshots.awaits_list();
            let has_any = is_new || any_in(account, &context.snapshots) || !sweeper.our_snapshots().is_empty();
            if has_any || may_have_snapshots {
                let listed = account.list_snapshots(Call::Resync).await;
                // An account that has no snapshots at all refuses the list, and is none the worse for that.
                may_have_snapshots = listed.as_ref().is_err_and(|failure| failure.cause.reason != Reason::Refused);
                if may_have_snapshots {
                    return listed;
                }
            }
            sweeper.report_snapshots();
            Ok(())
        };
        let (sandboxes, volumes, snapshots): (Result<(), Failure>, _, _) = tokio::join!(sandboxes, volumes, snapshots);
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
        context.policies.stir_all();
        tell(listed.map_err(|failure| failure.cause));
        if was_up {
            account.refresh_environments().await;
        }
    }
}
