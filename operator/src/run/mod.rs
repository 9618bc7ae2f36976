//! `lizard-operator run`: start-up, the election, and a clean stop.

mod endpoints;
mod exclusion;
mod wiring;

use std::time::Duration;

use anyhow::{Context as _, anyhow};
use futures::FutureExt;
use lizard_client::Credentials;
use lizard_controllers::accounts::{KeyCopies, own_entry};
use lizard_daemon::{cluster, health::Health, leader::Election, listener, metrics, signals::Signals};
use lizard_runtime::Events;
use tokio::task::{JoinSet, LocalSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{endpoints::Endpoints, exclusion::Release, wiring::Leader};
use crate::{
    allocator, flags,
    preflight::{self, Identity},
};

/// Together within the 30 s that the kubelet allows by default.
const PASS_DRAIN: Duration = Duration::from_secs(20);
const RESIGN_TIMEOUT: Duration = Duration::from_secs(5);
const EVENT_DRAIN: Duration = Duration::from_secs(2);

pub async fn run(flags: &flags::Run) -> anyhow::Result<()> {
    allocator::map_large_blocks();
    tokio::spawn(allocator::trim());
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let operator = tokio::select! {
        started = Operator::start(flags) => started?,
        () = signals.next() => return Ok(()),
    };
    let stopped = LocalSet::new().run_until(operator.lead(&mut signals)).await;
    if stopped.is_ok() {
        tracing::info!("stopped");
    }
    stopped
}

/// The operator neither waits for this nor exits, since either would hold up cleanup.
async fn warn_without_spec_policy(kube: kube::Client, scopes: Vec<cluster::Scope>, home: String) {
    if let Err(error) = preflight::spec_policy(&kube, &scopes, &home).await {
        tracing::warn!("{error}");
    }
}

struct Operator<'a> {
    flags: &'a flags::Run,
    /// Of the operator's own account.
    credentials: Option<Credentials>,
    serves_accounts: bool,
    kube: kube::Client,
    identity: Identity,
    release: Release,
    /// This process's name in the Lease and in Events.
    instance: String,
    endpoints: Endpoints,
    /// None of these ends by itself, so one that does ends the process.
    tasks: JoinSet<()>,
}

impl<'a> Operator<'a> {
    /// Logs nothing until every check has passed, so that a failed start is one line.
    async fn start(flags: &'a flags::Run) -> anyhow::Result<Self> {
        flags.validate()?;
        let credentials = match Credentials::from_env() {
            Err(error) if flags.key_copies.is_some() => Some(with_copied_key(flags).await?.ok_or(error)?),
            read => read?,
        };
        let placement = &flags.placement;
        let kube = cluster::connect().await?;
        lizard_daemon::preflight::api_server(&kube).await?;
        lizard_daemon::preflight::crds(&kube, &lizard_crds::definitions()).await?;
        preflight::rbac(&kube, &placement.scopes(), placement.lease_namespace(&kube)).await?;
        let has_own_account = credentials.is_some();
        let serves_accounts =
            lizard_daemon::preflight::serves_accounts(placement.accounts, &placement.scopes(), has_own_account)?;
        if serves_accounts {
            preflight::accounts(&kube, placement.home(&kube), has_own_account).await?;
        }
        let listener = listener::bind(flags.http_addr, "--http-addr").await?;
        let identity = preflight::identity(&kube, placement.cluster_id.as_deref()).await?;
        let name = flags.release_name();
        let duration = flags.lease_duration.signed().unsigned_abs();
        let release = Release::new(kube.clone(), placement.home(&kube), &name, &placement.scopes(), duration);
        release.enter().await?;

        let version = env!("CARGO_PKG_VERSION");
        let watching = placement.scopes().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let (project, url) =
            credentials.as_ref().map(|own| (own.project.as_str(), tracing::field::display(&own.url))).unzip();
        tracing::info!(version, watching, cluster_id = identity.id, project, url, serves_accounts, "starting");
        tracing::info!(addr = %listener.local_addr()?, "serving metrics and health");
        tokio::spawn(warn_without_spec_policy(kube.clone(), placement.scopes(), placement.home(&kube).to_owned()));
        let endpoints = Endpoints::new(flags.cost_labels());
        let mut tasks = JoinSet::new();
        tasks.spawn(axum::serve(listener, metrics::endpoints(endpoints.clone())).into_future().map(drop));

        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| cluster::MANAGER.to_owned());
        let instance = format!("{host}_{:08x}", fastrand::u32(..));
        Ok(Self { flags, credentials, serves_accounts, kube, identity, release, instance, endpoints, tasks })
    }

    async fn lead(mut self, signals: &mut Signals) -> anyhow::Result<()> {
        let placement = &self.flags.placement;
        let mut election = None;
        if let Some(namespace) = placement.lease_namespace(&self.kube) {
            let name = self.flags.release_name();
            let duration = self.flags.lease_duration.signed().unsigned_abs();
            election = Some(Election::new(cluster::connect().await?, namespace, name, self.instance.clone(), duration));
        }
        let mut is_elected = true;
        if let Some(election) = &election {
            // A replica that stands by is ready, or else a rollout would wait for it for ever.
            self.endpoints.health.set_serving(true);
            is_elected = tokio::select! { () = election.win() => true, () = signals.next() => false };
        }

        let finish_events = CancellationToken::new();
        let mut events = None;
        if is_elected {
            let (publisher, sender) = Events::new(self.kube.clone(), &self.instance, finish_events.clone());
            events = Some(tokio::spawn(sender));
            let leadership = election.as_ref().map(Election::leadership).unwrap_or_default();
            let stopping = CancellationToken::new();
            let passes = TaskTracker::new();
            self.endpoints.metrics.leader.set(1);
            let tasks = wiring::tasks(Leader {
                flags: self.flags,
                credentials: self.credentials.as_ref(),
                serves_accounts: self.serves_accounts,
                kube: &self.kube,
                identity: &self.identity,
                endpoints: &self.endpoints,
                events: publisher,
                leadership: leadership.clone(),
                stopping: stopping.clone(),
                passes: passes.clone(),
            });
            for task in tasks {
                self.tasks.spawn_local(task);
            }
            let lose = async {
                match &election {
                    Some(election) => election.hold().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                error = lose => return Err(error),
                error = self.release.stay(&leadership) => return Err(error),
                ended = self.tasks.join_next() => return Err(anyhow!("a controller ended, which is a bug: {ended:?}")),
                () = drain(&stopping, &passes, &self.endpoints.health, signals) => {}
            }
        }

        self.tasks.shutdown().await;
        if let Some(election) = &election {
            let _ = tokio::time::timeout(RESIGN_TIMEOUT, election.resign()).await;
        } else {
            let _ = tokio::time::timeout(RESIGN_TIMEOUT, self.release.leave()).await;
        }
        finish_events.cancel();
        if let Some(events) = events {
            let _ = tokio::time::timeout(EVENT_DRAIN, events).await;
        }
        Ok(())
    }
}

/// The operator's own account with the copy of its key, if the key's file is missing and there is a copy.
async fn with_copied_key(flags: &flags::Run) -> anyhow::Result<Option<Credentials>> {
    let Some(credentials) = Credentials::with_missing_key_file() else { return Ok(None) };
    let kube = cluster::connect().await?;
    let copies = KeyCopies::new(&kube, flags.placement.home(&kube), flags.key_copies.as_deref());
    let copy = copies.get(&own_entry(&credentials)).await;
    let Some(key) = copy.context("LIZARD_API_KEY_FILE names no file, and the copy of the key cannot be read")? else {
        return Ok(None);
    };
    credentials.client.set_key(key);
    Ok(Some(credentials))
}

/// Waits for a signal, and then for the passes under way, so that a create in flight is still bound. A second signal
/// cuts that short, which is safe: it is no worse than a crash.
async fn drain(stopping: &CancellationToken, passes: &TaskTracker, health: &Health, signals: &mut Signals) {
    signals.next().await;
    stopping.cancel();
    health.set_serving(false);
    passes.close();
    tracing::info!(passes = passes.len(), "stopping");
    tokio::select! {
        _ = tokio::time::timeout(PASS_DRAIN, passes.wait()) => {}
        () = signals.next() => {}
    }
}
