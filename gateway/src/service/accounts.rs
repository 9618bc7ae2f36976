//! The gateway's connections to Lizard, one for each account, and which namespace may use which.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt, core::DeserializeGuard};
use lizard_client::{ApiKey, ProjectId};
use lizard_crds::LizardAccount;
use lizard_daemon::cluster;
use parking_lot::Mutex;

use super::error::Error;
use crate::{cache::Cache, upstream::Account};

/// How long a new key, or a namespace that is no longer selected, may go unnoticed.
const TIME_TO_LIVE: Duration = Duration::from_secs(2);

pub struct Accounts {
    own: Option<Arc<Account>>,
    kube: kube::Client,
    /// The namespace of the LizardAccounts' Secrets. `None` if this gateway may not read LizardAccounts.
    secrets_namespace: Option<String>,
    declared: Cache<(), Arc<Vec<LizardAccount>>>,
    namespaces: Cache<String, Arc<Namespace>>,
    /// By the LizardAccount's UID.
    keys: Cache<String, ApiKey>,
    /// By the LizardAccount's UID. A connection lasts as long as its LizardAccount, since it remembers a `Retry-After`.
    connections: Mutex<HashMap<String, Arc<Account>>>,
}

impl Accounts {
    pub fn new(own: Option<Account>, kube: kube::Client, secrets_namespace: Option<String>) -> Self {
        Self {
            own: own.map(Arc::new),
            kube,
            secrets_namespace,
            declared: Cache::new(TIME_TO_LIVE),
            namespaces: Cache::new(TIME_TO_LIVE),
            keys: Cache::new(TIME_TO_LIVE),
            connections: Mutex::default(),
        }
    }

    /// The gateway's own account, if it has one.
    pub fn own(&self) -> Option<&Account> {
        self.own.as_deref().filter(|own| !own.is_relay)
    }

    /// The project to report for an object with this `status.account`. For a LizardAccount the caller's namespace stands
    /// in, which a client can send back as a project.
    pub fn reported_project(&self, account: Option<&str>, namespace: &str) -> ProjectId {
        match (&self.own, account) {
            (Some(own), None) => own.project.clone(),
            _ => namespace.into(),
        }
    }

    /// The LizardAccounts that select a namespace.
    pub async fn selecting(&self, namespace: &str) -> Result<Vec<LizardAccount>, Error> {
        if self.secrets_namespace.is_none() {
            return Ok(Vec::new());
        }
        let (declared, namespace) = tokio::try_join!(
            self.declared.get_or_load((), self.list_declared()),
            self.namespaces.get_or_load(namespace.to_owned(), self.get_namespace(namespace)),
        )?;
        Ok(declared.iter().filter(|account| account.spec.selects(namespace.labels())).cloned().collect())
    }

    /// The connection for a LizardAccount that selects `namespace`, or with `None` for the gateway's own account.
    ///
    /// For an object that exists, `name` has to be its `status.account`, which only the operator writes.
    pub async fn connect(&self, name: Option<&str>, namespace: &str) -> Result<Arc<Account>, Error> {
        let account = match name {
            _ if let Some(relay) = self.own.as_ref().filter(|own| own.is_relay) => relay.clone(),
            // Boxed, since it is large and the gateway's own account does not need it.
            Some(name) => Box::pin(self.connect_declared(name, namespace)).await?,
            None => self.own.clone().ok_or_else(|| {
                Error::upstream("The gateway has no account of its own: give it the operator's key and project")
            })?,
        };
        // Refusing in Lizard's place keeps agents from using up the requests that the operator's cleanup needs.
        if let Some(remaining) = account.throttled_for() {
            return Err(Error::Throttled {
                message: "Lizard has asked for fewer requests from this account: try again later".to_owned(),
                retry_after_seconds: remaining.as_secs() + 1,
            });
        }
        Ok(account)
    }

    async fn connect_declared(&self, name: &str, namespace: &str) -> Result<Arc<Account>, Error> {
        let Some(secrets_namespace) = &self.secrets_namespace else {
            let message = "The gateway was started without --accounts and the ClusterRole lizard-gateway-accounts";
            return Err(Error::upstream(message));
        };
        let declared = self.find_declared(name, namespace).await?;
        let uid = declared.uid().unwrap_or_default();
        let key = self.keys.get_or_load(uid.clone(), self.read_key(secrets_namespace, &declared)).await?;
        let existing = self.connections.lock().get(&uid).cloned();
        let account = match existing {
            Some(account) => account,
            None => {
                let account = Account::from_spec(&declared.spec, key.clone());
                let account = account.map_err(|error| Error::upstream(error.to_string()))?;
                self.connections.lock().entry(uid).or_insert(Arc::new(account)).clone()
            }
        };
        account.set_key(key);
        Ok(account)
    }

    async fn find_declared(&self, name: &str, namespace: &str) -> Result<LizardAccount, Error> {
        let has_the_name = |account: &LizardAccount| account.name_any() == name;
        if let Some(account) = self.selecting(namespace).await?.into_iter().find(has_the_name) {
            return Ok(account);
        }
        // The operator may have started the sandbox within moments of the account's creation, or of its selection.
        self.declared.invalidate(&()).await;
        self.namespaces.invalidate(&namespace.to_owned()).await;
        self.selecting(namespace).await?.into_iter().find(has_the_name).ok_or_else(|| {
            Error::Forbidden(format!("LizardAccount {name:?} does not exist, or does not select this namespace"))
        })
    }

    /// Also closes the connections of LizardAccounts that have gone.
    async fn list_declared(&self) -> Result<Arc<Vec<LizardAccount>>, Error> {
        let api = Api::<DeserializeGuard<LizardAccount>>::all(self.kube.clone());
        let list = cluster::request(api.list(&Default::default())).await?;
        let declared: Vec<_> = list.into_iter().filter_map(|account| account.0.ok()).collect();
        let exists = |uid: &String| declared.iter().any(|account| account.metadata.uid.as_ref() == Some(uid));
        self.connections.lock().retain(|uid, _| exists(uid));
        Ok(Arc::new(declared))
    }

    async fn get_namespace(&self, name: &str) -> Result<Arc<Namespace>, Error> {
        Ok(Arc::new(cluster::request(Api::<Namespace>::all(self.kube.clone()).get(name)).await?))
    }

    /// The cause of a failure is only logged, since it names things in the operator's namespace.
    async fn read_key(&self, secrets_namespace: &str, account: &LizardAccount) -> Result<ApiKey, Error> {
        let secret = &account.spec.secret_ref;
        let key = cluster::read_key(&self.kube, secrets_namespace, &secret.name, &secret.key).await;
        key.map_err(|error| error.to_string()).flatten().map_err(|error| {
            let name = account.name_any();
            tracing::warn!(account = name, error, "cannot read the key of an account");
            Error::upstream(format!("The gateway cannot read the key of LizardAccount {name:?}: its log says why"))
        })
    }
}
