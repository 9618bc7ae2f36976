//! The gateway's connections, one for each account, and who may use which.
//!
//! The account of a call is the one in its sandbox's status, which only the operator writes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt, core::DeserializeGuard};
use lizard_client::ApiKey;
use lizard_crds::{LizardAccount, Sandbox};
use lizard_daemon::cluster;
use parking_lot::Mutex;

use super::{cache::Cache, lizard::Lizard, refusals};
use crate::proxy::Refusal;

/// How long a new key, or a namespace that is no longer selected, may go unnoticed.
const KEPT_FOR: Duration = Duration::from_secs(2);

pub struct Accounts {
    pub own: Option<Arc<Lizard>>,
    kube: kube::Client,
    /// The namespace of the LizardAccounts' Secrets. `None` if this gateway may not read LizardAccounts.
    home: Option<String>,
    all: Cache<(), Arc<Vec<LizardAccount>>>,
    namespaces: Cache<String, Arc<Namespace>>,
    /// By the account's UID, like `connections`.
    keys: Cache<String, ApiKey>,
    connections: Mutex<HashMap<String, Arc<Lizard>>>,
}

impl Accounts {
    pub fn new(own: Option<Lizard>, kube: kube::Client, home: Option<String>) -> Self {
        let (all, namespaces, keys) = (Cache::new(KEPT_FOR), Cache::new(KEPT_FOR), Cache::new(KEPT_FOR));
        Self { own: own.map(Arc::new), kube, home, all, namespaces, keys, connections: Mutex::default() }
    }

    /// The LizardAccounts that select a namespace.
    pub async fn open_to(&self, namespace: &str) -> Result<Vec<LizardAccount>, Refusal> {
        if self.home.is_none() {
            return Ok(Vec::new());
        }
        let list = async {
            let api = Api::<DeserializeGuard<LizardAccount>>::all(self.kube.clone());
            let listed = cluster::request(api.list(&Default::default())).await?;
            let all: Vec<_> = listed.into_iter().filter_map(|it| it.0.ok()).collect();
            self.connections.lock().retain(|uid, _| all.iter().any(|it| it.metadata.uid.as_ref() == Some(uid)));
            Ok(Arc::new(all))
        };
        let get =
            async { cluster::request(Api::<Namespace>::all(self.kube.clone()).get(namespace)).await.map(Arc::new) };
        let read = tokio::try_join!(self.all.get_or((), list), self.namespaces.get_or(namespace.to_owned(), get));
        let (all, namespace) = read.map_err(refusals::of_cluster)?;
        Ok(all.iter().filter(|it| it.spec.selects(namespace.labels())).cloned().collect())
    }

    /// The way into a sandbox that is bound.
    pub async fn of(&self, sandbox: &Sandbox) -> Result<Arc<Lizard>, Refusal> {
        let account = sandbox.status.as_ref().and_then(|status| status.account.as_deref());
        self.named(account, &sandbox.namespace().unwrap_or_default()).await
    }

    /// The way to a LizardAccount that selects `namespace`, or with `None` to the gateway's own account.
    pub async fn named(&self, account: Option<&str>, namespace: &str) -> Result<Arc<Lizard>, Refusal> {
        let lizard = self.connection(account, namespace).await?;
        lizard.admit().map(|()| lizard)
    }

    async fn connection(&self, account: Option<&str>, namespace: &str) -> Result<Arc<Lizard>, Refusal> {
        let Some(name) = account else {
            let lack =
                || Refusal::new(502, "The gateway has no account of its own: give it the operator's key and project");
            return self.own.clone().ok_or_else(lack);
        };
        let Some(home) = &self.home else {
            return Err(Refusal::new(
                502,
                "The gateway was started without --accounts and the ClusterRole lizard-gateway-accounts",
            ));
        };
        let (namespace, is_it) = (namespace.to_owned(), |account: &LizardAccount| account.name_any() == name);
        let mut account = self.open_to(&namespace).await?.into_iter().find(is_it);
        if account.is_none() {
            // The operator may have started the sandbox within moments of the account's coming, or of its selection.
            self.all.forget(&());
            self.namespaces.forget(&namespace);
            account = self.open_to(&namespace).await?.into_iter().find(is_it);
        }
        let account = account.ok_or_else(|| {
            Refusal::new(403, format!("LizardAccount {name:?} does not exist, or does not select this namespace"))
        })?;

        let uid = account.uid().unwrap_or_default();
        let key = self.keys.get_or(uid.clone(), self.key(home, &account)).await?;
        let known = self.connections.lock().get(&uid).cloned();
        let lizard = match known {
            Some(lizard) => lizard,
            None => {
                let made =
                    Lizard::of_account(&account.spec, key.clone()).map_err(|it| Refusal::new(502, it.to_string()))?;
                self.connections.lock().entry(uid).or_insert(Arc::new(made)).clone()
            }
        };
        lizard.set_key(key);
        Ok(lizard)
    }

    /// The caller is not told the names of things in the operator's namespace.
    async fn key(&self, home: &str, account: &LizardAccount) -> Result<ApiKey, Refusal> {
        let key =
            cluster::read_key(&self.kube, home, &account.spec.secret_ref.name, &account.spec.secret_ref.key).await;
        key.map_err(|error| error.to_string()).flatten().map_err(|error| {
            let name = account.name_any();
            tracing::warn!(account = name, error, "cannot read the key of an account");
            Refusal::new(502, format!("The gateway cannot read the key of LizardAccount {name:?}: its log says why"))
        })
    }
}
