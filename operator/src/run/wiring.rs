//! Builds the controllers of a leader, and gives each just what it uses.

use std::{rc::Rc, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use lizard_client::Credentials;
use lizard_controllers::{
    accounts::{Accounts, KeyCopies, follow_own_key, own_entry},
    admission::AccountAdmission,
    certificate::{Publisher, SecretController},
    kinds::{
        account::{AccountActor, AccountController, AccountMemories, Supervisor, watch_keys, watch_namespaces},
        batch::{self, BatchActor, BatchController, BatchMemories, KubeApi},
        policy::{PolicyActor, PolicyController},
        port::{self, PortActor, PortController, named_sandbox},
        sandbox::{self, SandboxActor, SandboxController, Transfers},
        session::{SessionActor, SessionController},
        snapshot::{self, SnapshotActor, SnapshotController},
        volume::{self, VolumeActor, VolumeController},
    },
    metrics::Scraper,
    object::Object,
    ownership::{Bindings, provenance::HistoryStore},
    quota::{Ledgers, Quotas, StartLedgers, UsageCounter},
    remote::{Account, Reporting},
    settings::Settings,
    store::Stores,
    sweeper::{Owners, Resync, SweepRules},
    topic::Topic,
};
use lizard_crds::{
    ExposedPort, Sandbox, SandboxBatch, SandboxPolicy, SandboxSnapshot, SandboxTemplate, Volume, names::OWN_ACCOUNT,
};
use lizard_daemon::{cluster::Scope, latch::Latch, leader::Leadership};
use lizard_runtime::{Cache, CacheWriter, Events, Manager, Process, SystemClock, Task};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::endpoints::Endpoints;
use crate::{flags, preflight::Identity};

/// The longest call, and several of any other, so that only a bug reaches it.
const LONGEST_PASS: Duration = lizard_client::LONGEST_SNAPSHOT.saturating_add(Duration::from_secs(300));

/// What start-up has found out, and what the process has made before it leads.
pub struct Leader<'a> {
    pub flags: &'a flags::Run,
    /// Of the operator's own account.
    pub credentials: Option<&'a Credentials>,
    pub serves_accounts: bool,
    pub kube: &'a kube::Client,
    pub identity: &'a Identity,
    pub endpoints: &'a Endpoints,
    pub events: Events,
    pub leadership: Leadership,
    pub stopping: CancellationToken,
    pub passes: TaskTracker,
}

/// The tasks of all controllers. None of them ends.
pub fn tasks(leader: Leader) -> Vec<Task> {
    let writers = CacheWriters {
        sandboxes: CacheWriter::indexed(sandbox::index_terms),
        volumes: CacheWriter::default(),
        ports: CacheWriter::indexed(named_sandbox),
        snapshots: CacheWriter::indexed(sandbox::snapshot_source),
        policies: CacheWriter::default(),
        batches: CacheWriter::default(),
    };
    let wiring = Wiring::new(leader, &writers);
    let mut manager = wiring.manager();
    wiring.add_kinds(&mut manager, writers);
    wiring.add_quotas(&mut manager);
    let resync = Rc::new(wiring.resync());
    wiring.add_own_account(&mut manager, resync.clone());
    if wiring.leader.serves_accounts {
        wiring.add_declared_accounts(&mut manager, resync);
    }
    wiring.add_gateway_certificate(&mut manager);
    wiring.add_readiness(&mut manager);
    manager.into_tasks()
}

struct CacheWriters {
    sandboxes: CacheWriter<Object<Sandbox>>,
    volumes: CacheWriter<Object<Volume>>,
    ports: CacheWriter<Object<ExposedPort>>,
    snapshots: CacheWriter<Object<SandboxSnapshot>>,
    policies: CacheWriter<Object<SandboxPolicy>>,
    batches: CacheWriter<Object<SandboxBatch>>,
}

/// The parts that more than one controller needs. It lasts only until they have all been built.
struct Wiring<'a> {
    leader: Leader<'a>,
    scopes: Vec<Scope>,
    home: &'a str,
    settings: Settings,
    reporting: Reporting,
    accounts: Arc<Accounts>,
    key_copies: Arc<KeyCopies>,
    quotas: Arc<Quotas>,
    start_ledgers: Arc<StartLedgers>,
    history: Arc<HistoryStore>,
    bindings: Arc<Bindings>,
    stores: Arc<Stores>,
    sandboxes: Cache<Object<Sandbox>>,
    volumes: Cache<Object<Volume>>,
    ports: Cache<Object<ExposedPort>>,
    snapshots: Cache<Object<SandboxSnapshot>>,
    policies: Cache<Object<SandboxPolicy>>,
    batches: Cache<Object<SandboxBatch>>,
    /// Set once the caches are full.
    started: Latch,
}

impl<'a> Wiring<'a> {
    fn new(leader: Leader<'a>, writers: &CacheWriters) -> Self {
        let Leader { flags, credentials, kube, .. } = leader;
        let home = flags.placement.home(kube);
        let project = credentials.map(|credentials| credentials.project.to_string()).unwrap_or_default();
        let settings = flags.settings(leader.identity.id.clone(), project);
        let metrics = leader.endpoints.metrics.calls.clone();
        let reporting = Reporting { topics: Arc::default(), metrics, clock: Arc::new(SystemClock) };
        let own = credentials.map(|Credentials { client, project, .. }| {
            Account::new(OWN_ACCOUNT, client.clone(), project, settings.create_window, reporting.clone())
        });
        let quotas = Arc::new(Quotas::new(flags.require_policy, &flags.require_policy_in, settings.defaults.clone()));
        let start_ledgers =
            StartLedgers::new(kube, quotas.clone(), leader.leadership.clone(), home, flags.placement.scopes());
        Self {
            scopes: flags.placement.scopes(),
            home,
            reporting,
            accounts: Arc::new(Accounts::new(own, leader.serves_accounts)),
            key_copies: Arc::new(KeyCopies::new(kube, home, flags.key_copies.as_deref())),
            quotas,
            start_ledgers: Arc::new(start_ledgers),
            history: Arc::new(HistoryStore::new(kube, home, leader.leadership.clone())),
            bindings: Arc::default(),
            stores: Arc::new(Stores::new(kube.clone(), flags.output_endpoints.clone())),
            sandboxes: writers.sandboxes.reader(),
            volumes: writers.volumes.reader(),
            ports: writers.ports.reader(),
            snapshots: writers.snapshots.reader(),
            policies: writers.policies.reader(),
            batches: writers.batches.reader(),
            started: Latch::default(),
            settings,
            leader,
        }
    }

    fn manager(&self) -> Manager<Topic> {
        let leader = &self.leader;
        let process = Process {
            kube: leader.kube.clone(),
            topics: self.reporting.topics.clone(),
            events: leader.events.clone(),
            leadership: leader.leadership.clone(),
            metrics: leader.endpoints.metrics.passes.clone(),
            stopping: leader.stopping.clone(),
            passes: leader.passes.clone(),
            longest_pass: LONGEST_PASS,
        };
        Manager::new(process, leader.endpoints.health.clone(), self.started.clone())
    }

    /// The kinds that live in the watched namespaces.
    fn add_kinds(&self, manager: &mut Manager<Topic>, writers: CacheWriters) {
        let Self { leader, scopes, settings, quotas, sandboxes, reporting: Reporting { topics, clock, .. }, .. } = self;
        let history = self.history.clone();
        let admission = Rc::new(AccountAdmission {
            settings: settings.clone(),
            accounts: self.accounts.clone(),
            quotas: quotas.clone(),
            provenance: Box::new(move |account| history.provenance(account)),
            sandboxes: sandboxes.clone(),
            topics: topics.clone(),
        });

        let controller = SandboxController {
            planner: sandbox::plan,
            settings: settings.clone(),
            clock: clock.clone(),
            sandboxes: sandboxes.clone(),
            volumes: self.volumes.clone(),
            snapshots: self.snapshots.clone(),
            ports: self.ports.clone(),
            handovers: Default::default(),
            quotas: quotas.clone(),
            topics: topics.clone(),
            metrics: leader.endpoints.metrics.sandboxes.clone(),
            bindings: self.bindings.clone(),
        };
        let actor = SandboxActor {
            kube: leader.kube.clone(),
            events: leader.events.clone(),
            history: self.history.clone(),
            bindings: self.bindings.clone(),
            transfers: Transfers::new(leader.kube.clone(), self.stores.clone()),
            exits: Default::default(),
            start_ledgers: self.start_ledgers.clone(),
        };
        manager.control(controller, actor, admission.clone(), writers.sandboxes, scopes);

        let controller = VolumeController {
            planner: volume::plan,
            settings: settings.clone(),
            clock: clock.clone(),
            accounts: self.accounts.clone(),
            quotas: quotas.clone(),
            topics: topics.clone(),
            volumes: self.volumes.clone(),
            sandboxes: sandboxes.clone(),
            adoptions: Default::default(),
        };
        manager.control(controller, VolumeActor, admission.clone(), writers.volumes, scopes);

        let controller = PortController {
            planner: port::plan,
            topics: topics.clone(),
            ports: self.ports.clone(),
            sandboxes: sandboxes.clone(),
        };
        let actor = PortActor { kube: leader.kube.clone(), sandboxes: sandboxes.clone() };
        manager.control(controller, actor, admission.clone(), writers.ports, scopes);

        let controller = SnapshotController {
            planner: snapshot::plan,
            settings: settings.clone(),
            clock: clock.clone(),
            quotas: quotas.clone(),
            topics: topics.clone(),
            sandboxes: sandboxes.clone(),
        };
        manager.control(controller, SnapshotActor, admission.clone(), writers.snapshots, scopes);

        let memories = Rc::<BatchMemories>::default();
        let actor = BatchActor {
            api: KubeApi { kube: leader.kube.clone(), stores: self.stores.clone() },
            clock: clock.clone(),
            memories: memories.clone(),
        };
        let controller = BatchController {
            planner: batch::plan,
            clock: clock.clone(),
            sandboxes: sandboxes.clone(),
            snapshots: self.snapshots.clone(),
            memories,
        };
        manager.control(controller, actor, admission.clone(), writers.batches, scopes);

        let controller = PolicyController {
            quotas: quotas.clone(),
            topics: topics.clone(),
            policies: self.policies.clone(),
            sandboxes: sandboxes.clone(),
        };
        manager.control(controller, PolicyActor, admission, writers.policies, scopes);

        let controller = SessionController { clock: clock.clone() };
        let actor = SessionActor::new(leader.kube.clone(), self.stores.clone());
        manager.control(controller, actor, Rc::default(), CacheWriter::default(), scopes);

        for scope in scopes {
            manager.announce_changes::<Secret>(scope, Topic::Secret);
            manager.announce_changes::<ConfigMap>(scope, Topic::ConfigMap);
            manager.announce_changes::<Pod>(scope, Topic::Pod);
            manager.announce_changes::<SandboxTemplate>(scope, Topic::Template);
        }
    }

    fn add_quotas(&self, manager: &mut Manager<Topic>) {
        let Leader { kube, leadership, endpoints, .. } = &self.leader;
        let counter = UsageCounter {
            settings: self.settings.clone(),
            quotas: self.quotas.clone(),
            accounts: self.accounts.clone(),
            sandboxes: self.sandboxes.clone(),
            volumes: self.volumes.clone(),
            snapshots: self.snapshots.clone(),
            topics: self.reporting.topics.clone(),
            next_round: jiff::Timestamp::MIN,
        };
        manager.add(counter.run(endpoints.health.clone()));
        let ledgers =
            Ledgers::new(kube, self.quotas.clone(), leadership.clone(), self.home.to_owned(), self.scopes.clone());
        manager.add(ledgers.run(endpoints.health.clone()));
        manager.add(self.start_ledgers.clone().run(endpoints.health.clone()));
    }

    fn resync(&self) -> Resync {
        let Leader { flags, identity, .. } = self.leader;
        Resync {
            interval: flags.resync_interval.signed().unsigned_abs(),
            rules: SweepRules {
                policy: flags.orphans,
                grace: flags.orphan_grace.signed(),
                cluster_id: identity.id.clone(),
                cluster_created: identity.created,
                scopes: self.scopes.clone(),
            },
            owners: Owners {
                kube: self.leader.kube.clone(),
                settings: self.settings.clone(),
                accounts: self.accounts.clone(),
                sandboxes: self.sandboxes.clone(),
                volumes: self.volumes.clone(),
                snapshots: self.snapshots.clone(),
                bindings: self.bindings.clone(),
                history: self.history.clone(),
            },
            quotas: self.quotas.clone(),
            metrics: self.leader.endpoints.metrics.orphans.clone(),
            leadership: self.leader.leadership.clone(),
            started: self.started.clone(),
        }
    }

    fn add_own_account(&self, manager: &mut Manager<Topic>, resync: Rc<Resync>) {
        let Some((credentials, own)) = self.leader.credentials.zip(self.accounts.own.clone()) else { return };
        if let Some(file) = credentials.key_file.clone() {
            if self.leader.flags.key_copies.is_some() {
                let accounts = self.accounts.clone();
                let copies = self.key_copies.clone();
                let topics = self.reporting.topics.clone();
                manager.add(follow_own_key(accounts, copies, topics, file.clone(), own_entry(credentials)));
            }
            let own = own.clone();
            manager.add(async move { own.follow_key_file(&file).await });
        }
        manager.add(async move { resync.run(&own, drop).await });
    }

    fn add_declared_accounts(&self, manager: &mut Manager<Topic>, resync: Rc<Resync>) {
        let Leader { flags, kube, endpoints, leadership, .. } = &self.leader;
        let topics = &self.reporting.topics;
        let (arrivals, arrived) = tokio::sync::mpsc::unbounded_channel();
        let memories = Rc::<AccountMemories>::default();
        let controller = AccountController {
            accounts: self.accounts.clone(),
            reporting: self.reporting.clone(),
            arrivals,
            scopes: self.scopes.clone(),
            create_window: self.settings.create_window,
            resync_interval: flags.resync_interval.signed(),
            memories: memories.clone(),
        };
        let actor = AccountActor {
            kube: kube::Client::clone(kube),
            accounts: self.accounts.clone(),
            key_copies: self.key_copies.clone(),
            topics: topics.clone(),
            home: self.home.to_owned(),
            scopes: self.scopes.clone(),
            memories,
        };
        manager.control(controller, actor, Rc::default(), CacheWriter::default(), &[Scope::Cluster]);
        manager.add(watch_namespaces(kube, &endpoints.health, self.accounts.clone(), topics.clone()));
        manager.add(watch_keys(kube, &endpoints.health, self.accounts.clone(), topics.clone(), self.home));
        let supervisor = Supervisor {
            resync,
            key_copies: self.key_copies.clone(),
            topics: topics.clone(),
            leadership: leadership.clone(),
        };
        manager.add(supervisor.run(arrived));
    }

    fn add_gateway_certificate(&self, manager: &mut Manager<Topic>) {
        let leader = &self.leader;
        let Some(name) = leader.flags.gateway_secret.clone() else { return };
        let (bundle, bundles) = tokio::sync::watch::channel(None);
        let secret = SecretController {
            kube: leader.kube.clone(),
            leadership: leader.leadership.clone(),
            metrics: leader.endpoints.metrics.certificate.clone(),
            namespace: self.home.to_owned(),
            name,
            hosts: leader.flags.gateway_hosts.clone(),
            bundle,
        };
        manager.add(secret.run());
        let publisher = Publisher {
            kube: leader.kube.clone(),
            topics: self.reporting.topics.clone(),
            events: leader.events.clone(),
            leadership: leader.leadership.clone(),
            metrics: leader.endpoints.metrics.certificate.clone(),
            bundles,
        };
        manager.add(publisher.run(&self.scopes, &leader.endpoints.health));
    }

    /// Starts the controllers once the caches are full, and then reports ready. No LizardAccount delays that.
    fn add_readiness(self, manager: &mut Manager<Topic>) {
        let Self {
            leader,
            accounts,
            quotas,
            history,
            sandboxes,
            volumes,
            ports,
            snapshots,
            policies,
            batches,
            started,
            ..
        } = self;
        let Endpoints { metrics, health, scraper: slot } = leader.endpoints.clone();
        let kube = leader.kube.clone();
        let own = accounts.own.clone();
        let stopping = leader.stopping;
        let retentions = Default::default();
        let scraper = Scraper {
            metrics,
            accounts,
            quotas,
            history,
            sandboxes,
            volumes,
            ports,
            snapshots,
            policies,
            batches,
            retentions,
        };
        manager.add(async move {
            let start = async {
                tokio::join!(health.settled(), scraper.history.begin_term());
                started.set();
                slot.get_or_init(|| scraper);
                if let Some(own) = own {
                    own.warm.wait().await;
                }
                health.set_serving(!stopping.is_cancelled());
                tracing::info!("the controllers have started");
            };
            tokio::join!(start, health.follow_deletions(&kube));
        });
    }
}
