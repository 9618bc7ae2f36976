//! `lizard-operator run`: start-up, the wiring of the controllers, and a clean stop.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, anyhow};
use futures::FutureExt;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use lizard_client::Credentials;
use lizard_daemon::{cluster, signals::Signals};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    account::Account,
    certificate, cli,
    context::Context,
    endpoints::Endpoints,
    exclusion::Release,
    leader::Election,
    policy::{Ledgers, Policies},
    preflight::{self, Identity},
    provenance::HistoryStore,
    resync,
    runner::{Events, Feeds, Topic, Topics, announce_changes},
    session,
    sweeper::Rules,
    tenancy::{self, Accounts, KeyCopies},
};

/// Together within the 30 s that the kubelet allows by default.
const PASS_DRAIN: Duration = Duration::from_secs(20);
const RESIGN_PATIENCE: Duration = Duration::from_secs(5);
const EVENT_DRAIN: Duration = Duration::from_secs(2);

pub async fn run(flags: &cli::Run) -> anyhow::Result<()> {
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let operator = tokio::select! {
        started = Operator::start(flags) => started?,
        () = signals.next() => return Ok(()),
    };
    let stopped = operator.lead(&mut signals).await;
    if stopped.is_ok() {
        tracing::info!("stopped");
    }
    stopped
}

struct Operator<'a> {
    flags: &'a cli::Run,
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
    async fn start(flags: &'a cli::Run) -> anyhow::Result<Self> {
        flags.validate()?;
        let credentials = match Credentials::from_env() {
            Err(error) if flags.key_copies.is_some() => Some(with_copied_key(flags).await?.ok_or(error)?),
            read => read?,
        };
        let (placement, kube) = (&flags.placement, cluster::connect().await?);
        lizard_daemon::preflight::api_server(&kube).await?;
        lizard_daemon::preflight::crds(&kube, &lizard_crds::definitions()).await?;
        preflight::rbac(&kube, &placement.scopes(), placement.lease_namespace(&kube)).await?;
        let has_own_account = credentials.is_some();
        let serves_accounts =
            lizard_daemon::preflight::serves_accounts(placement.accounts, &placement.scopes(), has_own_account)?;
        if serves_accounts {
            preflight::accounts(&kube, placement.home(&kube), has_own_account).await?;
        }
        let listener = TcpListener::bind(flags.http_addr).await;
        let listener = listener
            .map_err(|error| anyhow!("cannot listen on {} ({error}): set another --http-addr", flags.http_addr))?;
        let identity = preflight::identity(&kube, placement.cluster_id.as_deref()).await?;
        let (name, duration) = (flags.release_name(), flags.lease_duration.signed().unsigned_abs());
        let release = Release::new(kube.clone(), placement.home(&kube), &name, &placement.scopes(), duration);
        release.enter().await?;

        let version = env!("CARGO_PKG_VERSION");
        let watching = placement.scopes().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let (project, url) =
            credentials.as_ref().map(|it| (it.project.as_str(), tracing::field::display(&it.url))).unzip();
        tracing::info!(version, watching, cluster_id = identity.id, project, url, serves_accounts, "starting");
        tracing::info!(addr = %listener.local_addr()?, "serving metrics and health");
        let (endpoints, mut tasks) = (Endpoints::default(), JoinSet::new());
        tasks.spawn(axum::serve(listener, endpoints.clone().router()).into_future().map(drop));

        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| cluster::MANAGER.to_owned());
        let instance = format!("{host}_{:08x}", fastrand::u32(..));
        Ok(Self { flags, credentials, serves_accounts, kube, identity, release, instance, endpoints, tasks })
    }

    async fn lead(mut self, signals: &mut Signals) -> anyhow::Result<()> {
        let placement = &self.flags.placement;
        let mut election = None;
        if let Some(namespace) = placement.lease_namespace(&self.kube) {
            let (name, duration) = (self.flags.release_name(), self.flags.lease_duration.signed().unsigned_abs());
            election = Some(Election::new(cluster::connect().await?, namespace, name, self.instance.clone(), duration));
        }
        let mut is_elected = true;
        if let Some(election) = &election {
            // A replica that stands by is ready, or else a rollout would wait for it for ever.
            self.endpoints.health.set_serving(true);
            is_elected = tokio::select! { () = election.win() => true, () = signals.next() => false };
        }

        let (finish_events, mut events) = (CancellationToken::new(), None);
        if is_elected {
            let (publisher, sender) = Events::new(self.kube.clone(), &self.instance, finish_events.clone());
            events = Some(tokio::spawn(sender));
            let context = self.start_controllers(publisher, election.as_ref())?;
            let lose = async {
                match &election {
                    Some(election) => election.hold().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                error = lose => return Err(error),
                error = self.release.stay(&context.leadership) => return Err(error),
                ended = self.tasks.join_next() => return Err(anyhow!("a controller ended, which is a bug: {ended:?}")),
                () = drain(&context, signals) => {}
            }
        }

        self.tasks.shutdown().await;
        if let Some(election) = &election {
            let _ = tokio::time::timeout(RESIGN_PATIENCE, election.resign()).await;
        } else {
            let _ = tokio::time::timeout(RESIGN_PATIENCE, self.release.leave()).await;
        }
        finish_events.cancel();
        if let Some(events) = events {
            let _ = tokio::time::timeout(EVENT_DRAIN, events).await;
        }
        Ok(())
    }

    fn start_controllers(&mut self, events: Events, election: Option<&Election>) -> anyhow::Result<Arc<Context>> {
        let Self { flags, credentials, identity, endpoints, .. } = &*self;
        let (scopes, topics) = (flags.placement.scopes(), Arc::new(Topics::default()));
        let project = credentials.as_ref().map(|it| it.project.clone()).unwrap_or_default();
        let settings = flags.settings(identity.id.clone(), project);
        let (window, metrics) = (settings.create_window, &endpoints.metrics);
        let own = credentials.as_ref().map(|it| Account::new(it, window, topics.clone(), metrics.clone()));
        let nobody =
            Account::keyless("", "http://nowhere.invalid".parse()?, "", window, topics.clone(), metrics.clone())?;
        let home = self.serves_accounts.then(|| flags.placement.home(&self.kube).to_owned());
        let (sandboxes, sandbox_feeds) = Feeds::new(&scopes);
        let (volumes, volume_feeds) = Feeds::new(&scopes);
        let (ports, port_feeds) = Feeds::new(&scopes);
        let (snapshots, snapshot_feeds) = Feeds::new(&scopes);
        let (sandbox_policies, policy_feeds) = Feeds::new(&scopes);
        let leadership = election.map(Election::leadership).unwrap_or_default();
        let key_copies = KeyCopies::new(&self.kube, flags.placement.home(&self.kube), flags.key_copies.as_deref());
        let context = Arc::new(Context {
            accounts: Accounts::new(own, nobody, home, key_copies),
            history: HistoryStore::new(&self.kube, flags.placement.home(&self.kube), leadership.clone()),
            settings,
            kube: self.kube.clone(),
            sandboxes,
            volumes,
            ports,
            snapshots,
            sandbox_policies,
            policies: Policies::new(flags.require_policy, &flags.require_policy_in),
            bindings: Default::default(),
            handovers: Default::default(),
            adoptions: Default::default(),
            topics,
            events,
            metrics: endpoints.metrics.clone(),
            health: endpoints.health.clone(),
            leadership,
            started: CancellationToken::new(),
            stopping: CancellationToken::new(),
            passes: TaskTracker::new(),
        });
        endpoints.context.get_or_init(|| context.clone());
        endpoints.metrics.leader.set(1);

        let mut tasks = sandbox_feeds.into_tasks(&context);
        tasks.extend(volume_feeds.into_tasks(&context));
        tasks.extend(port_feeds.into_tasks(&context));
        tasks.extend(snapshot_feeds.into_tasks(&context));
        tasks.extend(policy_feeds.into_tasks(&context));
        let (shared, home, watched) = (context.clone(), flags.placement.home(&self.kube).to_owned(), scopes.clone());
        let books =
            async move { tokio::join!(shared.policies.keep(&shared), Ledgers::new(&shared, home, watched).keep()) };
        tasks.push(books.map(drop).boxed());
        for scope in &scopes {
            tasks.push(announce_changes::<Secret>(&context, scope, Topic::Secret).boxed());
            tasks.push(announce_changes::<ConfigMap>(&context, scope, Topic::ConfigMap).boxed());
            tasks.push(announce_changes::<Pod>(&context, scope, Topic::Pod).boxed());
            tasks.push(session::serve(&context, scope).boxed());
        }
        tasks.extend(certificate::tasks(&context, flags, &scopes));
        let rules = Rules {
            policy: flags.orphans,
            grace: flags.orphan_grace.signed(),
            cluster_id: identity.id.clone(),
            cluster_created: identity.created,
            scopes,
        };
        let interval = flags.resync_interval.signed().unsigned_abs();
        tasks.extend(tenancy::tasks(&context, &resync::Schedule { interval, rules }));
        tasks.push(open(context.clone()).boxed());
        if let Some((file, own)) =
            credentials.as_ref().and_then(|it| it.key_file.clone()).zip(context.accounts.own.clone())
        {
            tasks.push(async move { own.follow_key_file(&file).await }.boxed());
        }
        if let Some(credentials) = credentials.as_ref().filter(|_| flags.key_copies.is_some())
            && let Some(file) = credentials.key_file.clone()
        {
            tasks.push(tenancy::follow_own_key(context.clone(), file, tenancy::own_entry(credentials)).boxed());
        }
        let shared = context.clone();
        tasks.push(async move { shared.health.follow_deletions(&shared.kube).await }.boxed());
        for task in tasks {
            self.tasks.spawn(task);
        }
        Ok(context)
    }
}

/// The operator's own account with the copy of its key, if the key's file is missing and there is a copy.
async fn with_copied_key(flags: &cli::Run) -> anyhow::Result<Option<Credentials>> {
    let Some(credentials) = Credentials::with_missing_key_file() else { return Ok(None) };
    let kube = cluster::connect().await?;
    let copies = KeyCopies::new(&kube, flags.placement.home(&kube), flags.key_copies.as_deref());
    let copy = copies.get(&tenancy::own_entry(&credentials)).await;
    let Some(key) = copy.context("LIZARD_API_KEY_FILE names no file, and the copy of the key cannot be read")? else {
        return Ok(None);
    };
    credentials.client.set_key(key);
    Ok(Some(credentials))
}

/// Starts the controllers once the caches are full, and then never returns. No LizardAccount delays readiness.
async fn open(context: Arc<Context>) {
    tokio::join!(context.health.settled(), context.history.begin_term());
    context.started.cancel();
    if let Some(own) = &context.accounts.own {
        own.warm.cancelled().await;
    }
    context.health.set_serving(!context.stopping.is_cancelled());
    tracing::info!("the controllers have started");
    std::future::pending().await
}

/// Waits for a signal, and then for the passes under way, so that a create in flight is still bound. A second signal
/// cuts that short, which is safe: it is no worse than a crash.
async fn drain(context: &Context, signals: &mut Signals) {
    signals.next().await;
    context.stopping.cancel();
    context.health.set_serving(false);
    context.passes.close();
    tracing::info!(passes = context.passes.len(), "stopping");
    tokio::select! {
        _ = tokio::time::timeout(PASS_DRAIN, context.passes.wait()) => {}
        () = signals.next() => {}
    }
}
