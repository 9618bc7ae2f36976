//! Copies of the API keys that are in use, so that cleanup can finish when a key's Secret has been deleted and the
//! operator restarts. Nothing is started with a copy.
//!
//! They are the entries of one Secret in the operator's namespace. A finalizer on each key's own Secret would do too, but
//! would keep that Secret from being deleted and made again, which is how many people rotate a key.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::Api;
use lizard_client::{ApiKey, Credentials, KeyFile};
use lizard_crds::naming::digest;
use lizard_daemon::cluster;

use super::Accounts;
use crate::topic::{Topic, Topics};

/// For the keys of LizardAccounts without `--key-copies`. It is also in deploy/rbac.yaml.
const DEFAULT_SECRET: &str = "lizard-operator-key-copies";
const OWN: &str = "own-";
const KEY_FILE_POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(30);

pub struct KeyCopies {
    api: Api<Secret>,
    name: String,
    /// Each change reads the Secret and replaces it, so two at once would conflict.
    writing: tokio::sync::Mutex<()>,
}

/// The entry for the operator's own key. It names the URL and the project, so that the key is never sent to others.
pub fn own_entry(credentials: &Credentials) -> String {
    format!("{OWN}{}", digest(&[&credentials.url.to_string(), &credentials.project], 16))
}

impl KeyCopies {
    pub fn new(kube: &kube::Client, home: &str, name: Option<&str>) -> Self {
        let name = name.unwrap_or(DEFAULT_SECRET).to_owned();
        Self { api: Api::namespaced(kube.clone(), home), name, writing: Default::default() }
    }

    pub async fn get(&self, entry: &str) -> Result<Option<ApiKey>, cluster::Error> {
        let secret = cluster::request(self.api.get_opt(&self.name)).await?;
        let value = secret.and_then(|secret| secret.data?.remove(entry));
        Ok(value.and_then(|value| String::from_utf8_lossy(&value.0).parse().ok()))
    }

    /// Stores a copy, or with `None` removes it. Says whether that worked, and logs why not.
    pub async fn set(&self, entry: &str, key: Option<&ApiKey>) -> bool {
        let _turn = self.writing.lock().await;
        let value = key.map(|key| ByteString(key.expose().into()));
        let write = async {
            let mut secret = cluster::request(self.api.get_opt(&self.name)).await?.unwrap_or_default();
            secret.metadata.name = Some(self.name.clone());
            let entries = secret.data.get_or_insert_default();
            if entries.get(entry) == value.as_ref() {
                return Ok(());
            }
            // The operator has one account of its own, so any other such entry is of a project that it has left.
            entries.retain(|name, _| name != entry && !(name.starts_with(OWN) && entry.starts_with(OWN)));
            entries.extend(value.clone().map(|value| (entry.to_owned(), value)));
            cluster::create_or_replace(&self.api, &secret).await.map(drop)
        };
        match write.await {
            Ok(()) => true,
            // Without the rights, there is no copy to remove either.
            Err(cluster::Error { code: Some(403), .. }) if key.is_none() => true,
            Err(error) => {
                tracing::warn!(
                    secret = self.name,
                    %error,
                    "cannot update the copy of an API key that lets cleanup finish if the key's Secret is deleted; \
                     the ClusterRole lizard-operator-key-copies has the rights for that"
                );
                false
            }
        }
    }
}

/// Keeps a copy of the operator's own key, and holds back starts while its file is missing. It never returns.
pub async fn follow_own_key(
    accounts: Arc<Accounts>,
    copies: Arc<KeyCopies>,
    topics: Arc<Topics>,
    file: KeyFile,
    entry: String,
) {
    let copy = async {
        let mut copied = None;
        loop {
            let new = file.read().ok().filter(|key| Some(key) != copied.as_ref());
            let mut pause = KEY_FILE_POLL;
            if let Some(key) = new {
                if copies.set(&entry, Some(&key)).await {
                    copied = Some(key);
                } else {
                    pause = RETRY;
                }
            }
            tokio::time::sleep(pause).await;
        }
    };
    let report = async {
        loop {
            let is_missing = file.is_missing();
            if accounts.is_own_key_missing.swap(is_missing, Ordering::SeqCst) != is_missing {
                if is_missing {
                    tracing::warn!("the API key's file is missing: nothing starts until its Secret is back");
                }
                // Every object subscribes to the rules of its namespace.
                topics.announce_all(std::mem::discriminant(&Topic::Rules(String::new())));
            }
            tokio::time::sleep(KEY_FILE_POLL).await;
        }
    };
    tokio::join!(report, copy);
}
