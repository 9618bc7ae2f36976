//! The watches that LizardAccounts need besides their own: the labels of namespaces, and the Secrets with keys.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
};

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Api, ResourceExt, api::PartialObjectMeta, runtime::watcher::Event};
use lizard_daemon::{cluster::Scope, health::Health, watch::watch};

use crate::{
    accounts::Accounts,
    topic::{Topic, Topics},
};

pub fn watch_namespaces(
    kube: &kube::Client,
    health: &Arc<Health>,
    accounts: Arc<Accounts>,
    topics: Arc<Topics>,
) -> impl Future<Output = ()> + use<> {
    let api = Api::<PartialObjectMeta<Namespace>>::all(kube.clone());
    let mut listed = HashSet::new();
    watch(api, health.probe("namespaces", &Scope::Cluster), move |event| match event {
        Event::Init => listed.clear(),
        Event::Apply(namespace) | Event::InitApply(namespace) => {
            let name = namespace.name_any();
            let new = namespace.labels();
            listed.insert(name.clone());
            if accounts.labels.send_if_modified(|all| all.insert(name.clone(), new.clone()).as_ref() != Some(new)) {
                topics.announce(&Topic::Namespace(name));
                for declared in accounts.all_declared() {
                    topics.announce(&Topic::AccountState(declared.account.name.clone()));
                }
            }
        }
        Event::Delete(namespace) => {
            listed.remove(&namespace.name_any());
            accounts.labels.send_modify(|all| drop(all.remove(&namespace.name_any())));
        }
        Event::InitDone => {
            accounts.labels.send_modify(|all| all.retain(|name, _| listed.contains(name)));
            accounts.are_namespaces_listed.store(true, Ordering::Relaxed);
        }
    })
}

/// It asks for metadata only, so the other Secrets in `home` never reach this process.
pub fn watch_keys(
    kube: &kube::Client,
    health: &Arc<Health>,
    accounts: Arc<Accounts>,
    topics: Arc<Topics>,
    home: &str,
) -> impl Future<Output = ()> + use<> {
    let scope = Scope::Namespace(home.to_owned());
    let api = scope.api::<PartialObjectMeta<Secret>>(kube);
    watch(api, health.probe("the Secrets of accounts", &scope), move |event| {
        let changed = match event {
            Event::Apply(secret) | Event::Delete(secret) => Some(secret.name_any()),
            Event::InitDone => None,
            Event::Init | Event::InitApply(_) => return,
        };
        for declared in accounts.all_declared() {
            let mut state = declared.state();
            if changed.as_ref().is_none_or(|name| *name == state.spec.secret_ref.name) {
                state.is_key_stale = true;
                topics.announce(&Topic::AccountState(declared.account.name.clone()));
            }
        }
    })
}
