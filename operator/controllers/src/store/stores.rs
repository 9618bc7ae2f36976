//! Opens a namespace's store with the keys in its Secret, and checks that it can be written to.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lizard_crds::OutputStore;
use lizard_daemon::cluster;
use object_store::{
    BackoffConfig, ClientOptions, RetryConfig, StaticCredentialProvider,
    aws::AmazonS3Builder,
    client::{HttpClient, HttpConnector},
};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::{Bucket, Endpoint, StoreError, endpoints, keys::Keys};
use crate::object::AsFailure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For one part, which then needs some 70 KB/s.
const LONGEST_REQUEST: Duration = Duration::from_secs(120);
/// A check is part of a pass, which holds a place in its lane meanwhile.
const LONGEST_CHECK: Duration = Duration::from_secs(5);
/// Longer than any caller accepts the result of a check for.
const CHECKS_KEPT: Duration = Duration::from_secs(300);

pub struct Stores {
    kube: kube::Client,
    endpoints: Vec<Endpoint>,
    /// Made when it is first needed, since most operators never see a store.
    http: Mutex<Option<reqwest::Client>>,
    /// By the store's URL, and the UID and version of its Secret.
    checks: Mutex<HashMap<[String; 3], Arc<Check>>>,
}

#[derive(Default)]
struct Check {
    last: Mutex<Option<(Instant, Result<(), StoreError>)>>,
    under_way: tokio::sync::Mutex<()>,
}

/// Has object_store use our client. Its own would follow redirects.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

impl Stores {
    pub fn new(kube: kube::Client, endpoints: Vec<Endpoint>) -> Self {
        Self { kube, endpoints, http: Mutex::default(), checks: Mutex::default() }
    }

    /// Reads the Secret anew, and sends the store nothing.
    pub async fn open(&self, namespace: &str, store: &OutputStore) -> Result<Bucket, StoreError> {
        self.open_with(store, &self.secret(namespace, store).await?)
    }

    /// Writes an empty object, unless that was tried with the same Secret within `max_age`.
    pub async fn check(&self, namespace: &str, store: &OutputStore, max_age: Duration) -> Result<(), StoreError> {
        self.open_checked(namespace, store, max_age).await.map(drop)
    }

    /// Opens a store that passes that check.
    pub async fn open_checked(
        &self,
        namespace: &str,
        store: &OutputStore,
        max_age: Duration,
    ) -> Result<Bucket, StoreError> {
        let secret = self.secret(namespace, store).await?;
        let bucket = self.open_with(store, &secret)?;
        let check = self.check_of(store, secret);
        let last = || check.last.lock().clone();
        let _turn = match (check.under_way.try_lock(), last()) {
            (Ok(turn), _) => turn,
            // Only one pass waits for a store that hangs.
            (Err(_), Some((_, Err(error)))) => return Err(error),
            (Err(_), _) => check.under_way.lock().await,
        };
        if let Some((_, result)) = last().filter(|(at, _)| at.elapsed() < max_age) {
            return result.map(|()| bucket);
        }
        let silent = || StoreError::Unavailable(format!("The store {} cannot be reached (no answer)", store.url));
        let written = timeout(LONGEST_CHECK, bucket.put(&store.check_key(namespace), Vec::new())).await;
        let result = written.unwrap_or_else(|_| Err(silent()));
        *check.last.lock() = Some((Instant::now(), result.clone()));
        result.map(|()| bucket)
    }

    fn check_of(&self, store: &OutputStore, secret: Secret) -> Arc<Check> {
        let mut checks = self.checks.lock();
        checks.retain(|_, check| {
            Arc::strong_count(check) > 1 || check.last.lock().as_ref().is_some_and(|(at, _)| at.elapsed() < CHECKS_KEPT)
        });
        let (uid, version) = (secret.metadata.uid, secret.metadata.resource_version);
        checks.entry([store.url.clone(), uid.unwrap_or_default(), version.unwrap_or_default()]).or_default().clone()
    }

    async fn secret(&self, namespace: &str, store: &OutputStore) -> Result<Secret, StoreError> {
        let name = &store.secret_ref.name;
        // A default is pinned in an annotation, which no schema checks.
        if store.bucket().is_none() || !lizard_crds::naming::is_object_name(name) {
            return Err(StoreError::Refused("The store's URL or the name of its Secret is not valid".to_owned()));
        }
        match cluster::request(Api::<Secret>::namespaced(self.kube.clone(), namespace).get_opt(name)).await {
            Ok(Some(secret)) => Ok(secret),
            Ok(None) => Err(StoreError::Refused(format!("The store's Secret {name:?} does not exist: create it"))),
            Err(error) => Err(StoreError::Cluster(error.failure(&format!("read Secret {name:?}")).cause)),
        }
    }

    fn open_with(&self, store: &OutputStore, secret: &Secret) -> Result<Bucket, StoreError> {
        let about_secret = |error| match error {
            StoreError::Refused(text) => {
                StoreError::Refused(format!("The store's Secret {:?} {text}", store.secret_ref.name))
            }
            other => other,
        };
        let Keys { credential, region, endpoint } = Keys::read(secret).map_err(about_secret)?;
        let origin = endpoints::choose(&self.endpoints, endpoint.as_deref(), &region).map_err(about_secret)?;
        let http = self.http()?;
        let backoff = BackoffConfig { init_backoff: Duration::from_millis(200), ..BackoffConfig::default() };
        // Given credentials, the builder looks for no others. `new`, unlike `from_env`, reads no variable.
        let client = AmazonS3Builder::new()
            .with_credentials(Arc::new(StaticCredentialProvider::new(credential)))
            .with_endpoint(origin)
            .with_region(region)
            .with_bucket_name(store.bucket().unwrap_or_default())
            .with_http_connector(Connector(http.clone()))
            .with_retry(RetryConfig { backoff, max_retries: 3, retry_timeout: Duration::from_secs(30) })
            .build();
        Ok(Bucket::new(client.map_err(|error| StoreError::of(&store.url, &error))?, http, store.clone()))
    }

    fn http(&self) -> Result<reqwest::Client, StoreError> {
        let mut http = self.http.lock();
        if let Some(client) = &*http {
            return Ok(client.clone());
        }
        let client = lizard_client::http_client().connect_timeout(CONNECT_TIMEOUT).timeout(LONGEST_REQUEST).build();
        let no_tls = "The operator cannot set up TLS: give it CA certificates, or name a bundle in SSL_CERT_FILE";
        Ok(http.insert(client.map_err(|_| StoreError::Refused(no_tls.to_owned()))?).clone())
    }
}
