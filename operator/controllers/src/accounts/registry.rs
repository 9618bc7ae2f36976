//! The accounts that there are, and the watches that keep them and the labels of namespaces up to date.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Api, ResourceExt, api::PartialObjectMeta, core::DeserializeGuard, runtime::watcher::Event};
use lizard_crds::LizardAccount;
use lizard_daemon::cluster::Scope;
use parking_lot::RwLock;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};

use super::{
    KeyCopies, Membership, Standing, Tenancy,
    keeper::{self, Declared},
    standing::Presence,
};
use crate::{
    account::Account,
    context::Context,
    resync,
    runner::{self, Topic},
    settings::Settings,
};

/// How long a pass waits for the watch of namespaces to catch up with the watch of its object.
const NAMESPACE_PATIENCE: Duration = Duration::from_secs(10);

type Labels = BTreeMap<String, String>;

pub struct Accounts {
    pub own: Option<Arc<Account>>,
    pub(super) is_own_key_missing: AtomicBool,
    pub(super) key_copies: KeyCopies,
    /// The namespace of the LizardAccounts' Secrets. `None` if this operator may not read LizardAccounts.
    home: Option<String>,
    nobody: Arc<Account>,
    declared: RwLock<HashMap<String, Arc<Declared>>>,
    labels: watch::Sender<HashMap<String, Labels>>,
}

impl Accounts {
    /// `nobody` is an account without a key.
    pub fn new(own: Option<Account>, nobody: Account, home: Option<String>, key_copies: KeyCopies) -> Self {
        nobody.warm.cancel();
        let (is_own_key_missing, declared, labels) = Default::default();
        Self {
            own: own.map(Arc::new),
            is_own_key_missing,
            key_copies,
            home,
            nobody: Arc::new(nobody),
            declared,
            labels,
        }
    }

    /// Every account that this operator serves.
    pub fn all(&self) -> Vec<Arc<Account>> {
        let declared = self.declared.read();
        let served = declared.values().filter(|it| it.is_served.load(Ordering::SeqCst)).map(|it| &it.account);
        self.own.iter().chain(served).cloned().collect()
    }

    /// By the name in a status, where `None` is the operator's own.
    pub fn get(&self, name: Option<&str>) -> Option<Arc<Account>> {
        name.map_or_else(|| self.own.clone(), |name| Some(self.declared(name)?.account.clone()))
    }

    pub(super) fn declared(&self, name: &str) -> Option<Arc<Declared>> {
        self.declared.read().get(name).cloned()
    }

    /// `None` if this operator may not watch namespaces.
    pub fn namespace_exists(&self, name: &str) -> Option<bool> {
        self.home.is_some().then(|| self.labels.borrow().contains_key(name))
    }

    pub(super) fn selects(&self, object: &LizardAccount, namespace: &str) -> bool {
        self.labels.borrow().get(namespace).is_some_and(|labels| object.spec.selects(labels))
    }

    pub fn tenancy(&self, settings: &Settings, namespace: &str, membership: &Membership) -> Tenancy {
        let (presence, account) = match &membership.account {
            None if self.is_own_key_missing.load(Ordering::SeqCst) => (Presence::OwnWithoutKey, self.own.clone()),
            None if self.own.is_some() => (Presence::Own, self.own.clone()),
            Some(_) if self.home.is_none() => (Presence::NotServed, None),
            Some(name) if let Some(declared) = self.declared(name) => {
                let object = declared.object();
                let presence = Presence::Declared {
                    is_open: object.metadata.deletion_timestamp.is_none() && self.selects(&object, namespace),
                    has_key: declared.has_key.load(Ordering::SeqCst),
                    is_held: declared.is_held.load(Ordering::SeqCst),
                };
                (presence, Some(declared.account.clone()))
            }
            _ => (Presence::Missing, None),
        };
        let standing = Standing::of(membership, presence);
        let account = account.filter(|_| !matches!(standing, Standing::Cut { .. }));
        let account = account.unwrap_or_else(|| self.nobody.clone());
        let (name, project) = (membership.account.clone(), account.project.clone());
        let isolation = account.isolation();
        Tenancy {
            settings: Settings { account: name, project: project.to_string(), standing, isolation, ..settings.clone() },
            account,
        }
    }

    /// Waits until a pass would know enough, and gives the account that it will use.
    pub async fn prepare(&self, settings: &Settings, namespace: &str, membership: &Membership) -> Arc<Account> {
        if membership.account.is_some() && self.home.is_some() {
            let mut labels = self.labels.subscribe();
            let _ = tokio::time::timeout(NAMESPACE_PATIENCE, labels.wait_for(|it| it.contains_key(namespace))).await;
        }
        let account = self.tenancy(settings, namespace, membership).account;
        account.warm.cancelled().await;
        account
    }
}

/// The tasks that look after every account. None of them ends.
pub fn tasks(context: &Arc<Context>, schedule: &resync::Schedule) -> Vec<BoxFuture<'static, ()>> {
    let mut tasks = Vec::new();
    if let Some(own) = context.accounts.own.clone() {
        let (context, schedule) = (context.clone(), schedule.clone());
        tasks.push(async move { resync::run(&context, &own, &schedule, drop).await }.boxed());
    }
    let Some(home) = context.accounts.home.clone() else { return tasks };
    let (arrivals, mut arrived) = mpsc::unbounded_channel();
    tasks.extend([watch_accounts(context, arrivals), watch_namespaces(context), watch_keys(context, &home)]);

    let (context, schedule) = (context.clone(), schedule.clone());
    let supervise = async move {
        let mut keepers = JoinSet::new();
        loop {
            tokio::select! {
                Some(declared) = arrived.recv() => {
                    keepers.spawn(keeper::run(context.clone(), declared, home.clone(), schedule.clone()));
                }
                // A panic ends this task, and so the process, as that of any controller does.
                Some(ended) = keepers.join_next() => if ended.is_err() { return },
                else => return,
            }
        }
    };
    tasks.push(supervise.boxed());
    tasks
}

fn watch_accounts(context: &Arc<Context>, arrivals: mpsc::UnboundedSender<Arc<Declared>>) -> BoxFuture<'static, ()> {
    let api = Api::<DeserializeGuard<LizardAccount>>::all(context.kube.clone());
    let (probe, context) = (context.health.probe("lizardaccounts", &Scope::Cluster), context.clone());
    let mut listed = HashSet::new();
    let handle = move |event: Event<DeserializeGuard<LizardAccount>>| match event {
        Event::Init => listed.clear(),
        Event::Apply(object) | Event::InitApply(object) => {
            let name = object.name_any();
            listed.insert(name.clone());
            match object.0.map_err(|it| anyhow::anyhow!(it.error)).and_then(|object| declare(&context, object)) {
                Ok(new) => new.into_iter().for_each(|new| drop(arrivals.send(new))),
                Err(error) => {
                    tracing::error!(account = name, %error, "cannot use a LizardAccount, so it counts as missing");
                    forget(&context, |other| other == name);
                }
            }
        }
        Event::Delete(object) => forget(&context, |name| name == object.name_any()),
        Event::InitDone => forget(&context, |name| !listed.contains(name)),
    };
    runner::watch(api, probe, handle).boxed()
}

/// Takes in a version of a LizardAccount. Gives the account if it is new.
fn declare(context: &Context, object: LizardAccount) -> anyhow::Result<Option<Arc<Declared>>> {
    let name = object.name_any();
    let (new, is_news) = match context.accounts.declared(&name).filter(|it| it.object().uid() == object.uid()) {
        Some(known) => (None, known.update(object)),
        None => {
            let new = Arc::new(Declared::new(context, object)?);
            forget(context, |other| other == name);
            context.accounts.declared.write().insert(name.clone(), new.clone());
            (Some(new), true)
        }
    };
    if is_news {
        context.topics.announce(&Topic::Account(name));
    }
    Ok(new)
}

fn forget(context: &Context, is_gone: impl Fn(&str) -> bool) {
    let gone: Vec<_> = context.accounts.declared.write().extract_if(|name, _| is_gone(name)).collect();
    for (name, declared) in gone {
        declared.gone.cancel();
        declared.account.warm.cancel();
        context.metrics.forget_account(&name);
        context.topics.announce(&Topic::Account(name));
    }
}

fn watch_namespaces(context: &Arc<Context>) -> BoxFuture<'static, ()> {
    let api = Api::<PartialObjectMeta<Namespace>>::all(context.kube.clone());
    let (probe, context) = (context.health.probe("namespaces", &Scope::Cluster), context.clone());
    let mut listed = HashSet::new();
    let handle = move |event: Event<PartialObjectMeta<Namespace>>| {
        let Accounts { labels, declared, .. } = &context.accounts;
        match event {
            Event::Init => listed.clear(),
            Event::Apply(namespace) | Event::InitApply(namespace) => {
                let (name, new) = (namespace.name_any(), namespace.labels());
                listed.insert(name.clone());
                if labels.send_if_modified(|all| all.insert(name.clone(), new.clone()).as_ref() != Some(new)) {
                    context.topics.announce(&Topic::Namespace(name));
                    declared.read().values().for_each(|it| it.wake.notify_one());
                }
            }
            Event::Delete(namespace) => {
                listed.remove(&namespace.name_any());
                labels.send_modify(|all| drop(all.remove(&namespace.name_any())));
            }
            Event::InitDone => labels.send_modify(|all| all.retain(|name, _| listed.contains(name))),
        }
    };
    runner::watch(api, probe, handle).boxed()
}

/// It asks for metadata only, so the other Secrets of that namespace never reach this process.
fn watch_keys(context: &Arc<Context>, home: &str) -> BoxFuture<'static, ()> {
    let scope = Scope::Namespace(home.to_owned());
    let api = scope.api::<PartialObjectMeta<Secret>>(&context.kube);
    let (probe, context) = (context.health.probe("the Secrets of accounts", &scope), context.clone());
    let handle = move |event: Event<PartialObjectMeta<Secret>>| {
        let changed = match event {
            Event::Apply(secret) | Event::Delete(secret) => Some(secret.name_any()),
            Event::InitDone => None,
            Event::Init | Event::InitApply(_) => return,
        };
        let declared = context.accounts.declared.read();
        let concerned =
            |it: &&Arc<Declared>| changed.as_ref().is_none_or(|name| *name == it.object().spec.secret_ref.name);
        declared.values().filter(concerned).for_each(|it| it.doubt_key());
    };
    runner::watch(api, probe, handle).boxed()
}
