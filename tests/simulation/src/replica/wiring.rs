//! Builds a replica.

use std::{pin::pin, rc::Rc, sync::Arc};

use futures::future::select;
use jiff::{SignedDuration, Timestamp};
use lizard_client::{Client, Deadlines};
use lizard_controllers::{
    accounts::{Accounts, DeclaredAccount},
    admission::{AccountAdmission, InAccount, LizardAction},
    kinds::{
        batch::BatchController,
        port::{PortController, named_sandbox},
        sandbox::{SandboxController, SandboxMetrics, index_terms},
        snapshot::SnapshotController,
        volume::VolumeController,
    },
    object::Object,
    ownership::Bindings,
    quota::{Quotas, UsageCounter},
    remote::{Account, CallMetrics, Reporting},
    testing,
    topic::{Topic, Topics},
};
use lizard_crds::{Sandbox, names::OWN_ACCOUNT};
use lizard_daemon::cluster::Scope;
use lizard_runtime::{Actor, Cache, CacheWriter, ControlledKind, Controller, Informer, Key, TopicOf};
use prometheus::Registry;
use serde_json::json;

use super::{
    caller::Caller,
    resync::Resync,
    turn::{Shared, Turn},
    worker,
};
use crate::{
    api_server::Watch,
    executor::Process,
    promises::Audited,
    scenario::{NAMESPACE, OWN_PROJECT, SECOND_ACCOUNT},
    world::Sim,
};

thread_local! {
    /// An account needs a client, though here it sends nothing. Making one takes longer than a run.
    static UNUSED_CLIENT: Client =
        Client::new("http://127.0.0.1:1".parse().unwrap(), "unused".parse().unwrap(), Deadlines::default()).unwrap();
}

#[derive(Clone)]
pub struct Replica {
    pub process: Rc<Process>,
    pub sandboxes: Cache<Object<Sandbox>>,
    topics: Arc<Topics>,
}

impl Replica {
    pub fn start(sim: &Sim) -> Self {
        let (process, scenario, settings) = {
            let mut world = sim.world();
            let (number, random, now) = (world.rng.usize(100..1000), world.rng.u64(..), world.now);
            world.history.begin_term(random, now);
            world.tell(format_args!("replica {number} starts"));
            (Rc::new(Process { number, ..Process::default() }), world.scenario, world.settings.clone())
        };
        let (registry, topics, clock) = (Registry::new(), Arc::<Topics>::default(), Arc::new(sim.clock().clone()));
        let reporting =
            Reporting { topics: topics.clone(), metrics: CallMetrics::new(&registry), clock: clock.clone() };
        let (accounts, quotas) = (accounts(sim, &reporting), quotas(sim));
        let bindings = Arc::<Bindings>::default();
        let writers = (
            CacheWriter::indexed(index_terms),
            CacheWriter::default(),
            CacheWriter::indexed(named_sandbox),
            CacheWriter::indexed(lizard_controllers::kinds::sandbox::snapshot_source),
        );
        let (sandboxes, volumes) = (writers.0.reader(), writers.1.reader());
        let (ports, snapshots) = (writers.2.reader(), writers.3.reader());

        let new_caller = |account: Arc<Account>| Caller {
            sim: sim.clone(),
            process: process.clone(),
            project: scenario.project_of((account.name != OWN_ACCOUNT).then_some(&account.name)),
            account,
            bindings: bindings.clone(),
            list_locks: Default::default(),
        };
        let history = sim.clone();
        let workers = Workers {
            sim,
            process: &process,
            callers: accounts.all().into_iter().map(new_caller).map(Rc::new).collect(),
            admission: Rc::new(AccountAdmission {
                settings: settings.clone(),
                accounts: accounts.clone(),
                quotas: quotas.clone(),
                provenance: Box::new(move |account| history.world().history.provenance(account)),
                sandboxes: sandboxes.clone(),
                topics: topics.clone(),
            }),
        };

        let controller = SandboxController {
            planner: scenario.planners.sandbox,
            settings: settings.clone(),
            clock: clock.clone(),
            sandboxes: sandboxes.clone(),
            volumes: volumes.clone(),
            snapshots: snapshots.clone(),
            ports: ports.clone(),
            handovers: Default::default(),
            quotas: quotas.clone(),
            topics: topics.clone(),
            metrics: Arc::new(SandboxMetrics::new(&registry, Default::default())),
            bindings: bindings.clone(),
        };
        workers.start(controller, writers.0, topics.clone());
        let controller = VolumeController {
            planner: scenario.planners.volume,
            settings: settings.clone(),
            clock: clock.clone(),
            accounts: accounts.clone(),
            quotas: quotas.clone(),
            topics: topics.clone(),
            volumes: volumes.clone(),
            sandboxes: sandboxes.clone(),
            adoptions: Default::default(),
        };
        workers.start(controller, writers.1, topics.clone());
        let controller = PortController {
            planner: scenario.planners.port,
            topics: topics.clone(),
            ports,
            sandboxes: sandboxes.clone(),
        };
        workers.start(controller, writers.2, topics.clone());
        if scenario.has_batch {
            let controller = BatchController {
                planner: scenario.planners.batch,
                clock: clock.clone(),
                sandboxes: sandboxes.clone(),
                snapshots: snapshots.clone(),
                memories: Default::default(),
            };
            workers.start(controller, CacheWriter::default(), topics.clone());
        }
        let controller = SnapshotController {
            planner: scenario.planners.snapshot,
            settings: settings.clone(),
            clock,
            quotas: quotas.clone(),
            topics: topics.clone(),
            sandboxes: sandboxes.clone(),
        };
        workers.start(controller, writers.3, topics.clone());

        let (secrets, announcer) = (Watch::open(&mut sim.world().watches.secrets), topics.clone());
        let announce = move |name: String| announcer.announce(&Topic::Secret(Key::new(NAMESPACE, &name)));
        sim.spawn_in(&process, secrets.deliver(sim.clone(), announce));
        for caller in workers.callers {
            let resync = Resync {
                caller,
                settings: settings.clone(),
                quotas: quotas.clone(),
                sandboxes: sandboxes.clone(),
                volumes: volumes.clone(),
                snapshots: snapshots.clone(),
            };
            sim.spawn_in(&process, resync.run());
        }
        let counter = UsageCounter {
            settings,
            quotas,
            accounts,
            sandboxes: sandboxes.clone(),
            volumes,
            snapshots,
            topics: topics.clone(),
            next_round: Timestamp::MIN,
        };
        sim.spawn_in(&process, keep_counting(sim.clone(), counter));
        Self { process, sandboxes, topics }
    }

    /// Every object subscribes to its namespace's rules.
    pub fn wake_all(&self) {
        self.topics.announce(&Topic::Rules(NAMESPACE.to_owned()));
    }
}

struct Workers<'a> {
    sim: &'a Sim,
    process: &'a Rc<Process>,
    callers: Vec<Rc<Caller>>,
    admission: Rc<AccountAdmission>,
}

impl Workers<'_> {
    fn start<C, K>(&self, controller: C, cache: CacheWriter<Object<K>>, topics: Arc<lizard_runtime::Topics<TopicOf<C>>>)
    where
        C: Controller<Object = Object<K>, Action: LizardAction, Admission = AccountAdmission>,
        K: Audited + InAccount,
        for<'a> Turn<'a, C>: Actor<C>,
    {
        let kind = Rc::new(ControlledKind { controller, admission: self.admission.clone(), cache });
        let (informer, woken) = Informer::new(kind, Scope::Cluster, topics);
        let (sim, process, callers) = (self.sim.clone(), self.process.clone(), self.callers.clone());
        worker::start(Shared { sim, process, informer, callers }, woken);
    }
}

/// The operator's own account and, if the scenario has one, a LizardAccount as its controller leaves it once it is Ready.
fn accounts(sim: &Sim, reporting: &Reporting) -> Arc<Accounts> {
    let (create_window, second_project) = {
        let world = sim.world();
        (world.settings.create_window, world.scenario.second_project)
    };
    let account = |name, project| {
        Account::new(name, UNUSED_CLIENT.with(Client::clone), project, create_window, reporting.clone())
    };
    let accounts = Accounts::new(Some(account(OWN_ACCOUNT, OWN_PROJECT)), true);
    accounts.labels.send_replace([(NAMESPACE.to_owned(), Default::default())].into());
    if let Some(project) = second_project {
        let spec = json!({"secretRef": {"name": "key", "key": "key"}, "projectID": project, "namespaceSelector": {}});
        let declared =
            DeclaredAccount::new("uid", account(SECOND_ACCOUNT, project), serde_json::from_value(spec).unwrap());
        {
            let mut state = declared.state();
            (state.has_key, state.is_held, state.is_served) = (true, true, true);
        }
        accounts.declare(Arc::new(declared));
    }
    Arc::new(accounts)
}

/// The quotas with the scenario's policy, and with its ledger read.
fn quotas(sim: &Sim) -> Arc<Quotas> {
    let world = sim.world();
    let quotas = Quotas::new(false, &[], world.settings.defaults.clone());
    if let Some(spec) = world.scenario.policy.spec(world.scenario.most_running()) {
        quotas.set_policies(NAMESPACE, &[Arc::new(testing::object("policy", spec))]);
        quotas.amend(NAMESPACE, |quota| {
            quota.open(world.ledger);
            true
        });
    }
    Arc::new(quotas)
}

/// As `UsageCounter::run`. It also writes the ledger, at once.
async fn keep_counting(sim: Sim, mut counter: UsageCounter) {
    let mut written = None;
    loop {
        let due = counter.count(sim.now());
        for spend in counter.quotas.map(|_, quota| Some(quota.meter.as_ref()?.for_ledger())) {
            let ledger = &mut sim.world().ledger;
            *ledger = if written.replace(spend) == Some(*ledger) { spend } else { spend.at_least(*ledger) };
        }
        sim.sleep(SignedDuration::from_millis(25)).await;
        select(pin!(counter.quotas.changed()), sim.clock().sleep_until(due.unwrap_or(Timestamp::MAX))).await;
    }
}
