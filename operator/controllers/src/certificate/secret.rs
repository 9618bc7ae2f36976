//! The Secret with the gateway's certificate. With `--gateway-hosts` it is ours to write, and otherwise only read.

use std::{collections::BTreeMap, future::ready, pin::pin, time::Duration};

use anyhow::{Context as _, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{PartialObjectMeta, Patch},
    runtime::{WatchStreamExt, watcher},
};
use lizard_daemon::{backoff::Pauses, cluster, leader::Leadership};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    common::{Bundle, CertificateMetrics, RETRY_PAUSES, WRITE_SPACING, applying},
    keyring::Keyring,
};

const KEYRING: &str = "keyring.json";
/// How late a step of the keyring's schedule may be taken. Its steps are months apart.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(60 * 60);

type Data = BTreeMap<String, ByteString>;

pub struct SecretController {
    pub kube: kube::Client,
    pub leadership: Leadership,
    pub metrics: CertificateMetrics,
    pub namespace: String,
    pub name: String,
    /// What to issue a certificate for. Without any, the Secret is someone else's, and is only read.
    pub hosts: Vec<String>,
    pub bundle: watch::Sender<Bundle>,
}

impl SecretController {
    pub async fn run(self) {
        let api = Api::<PartialObjectMeta<Secret>>::namespaced(self.kube.clone(), &self.namespace);
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        // `Init` comes before each attempt to list, and would reset the backoff.
        let changes = watcher(api, config).try_filter(|event| ready(!matches!(event, watcher::Event::Init)));
        let mut changes = pin!(changes.default_backoff());
        let mut pauses = Pauses::new(RETRY_PAUSES);
        loop {
            let wait = match self.reconcile().await {
                Ok(()) => {
                    pauses.reset();
                    RENEWAL_INTERVAL
                }
                Err(error) => {
                    let namespace = &self.namespace;
                    let name = &self.name;
                    let error = format!("{error:#}");
                    tracing::warn!(namespace, name, error, "the gateway's Secret is not in order");
                    pauses.next_pause()
                }
            };
            sleep(WRITE_SPACING).await;
            let _ = timeout(wait, changes.next()).await;
        }
    }

    async fn reconcile(&self) -> anyhow::Result<()> {
        let api = Api::<Secret>::namespaced(self.kube.clone(), &self.namespace);
        let stored = cluster::request(api.get_opt(&self.name)).await.context("cannot read it")?;
        let version = stored.as_ref().and_then(ResourceExt::resource_version);
        let stored = stored.map(|secret| secret.data.unwrap_or_default());
        // Before any write, so that new namespaces are served while a renewal is being refused.
        let published = stored.as_ref().map(|data| self.publish(data));
        if self.hosts.is_empty() {
            return published.context("it does not exist: create it, or see why its issuer has not")?;
        }

        let previous = stored.as_ref().map(|data| self.read_keyring(data)).transpose()?;
        let keyring = Keyring::renew(previous, &self.hosts, Timestamp::now())
            .context("cannot issue a certificate: delete the Secret to start again with a new CA")?;
        let data = contents(&keyring)?;
        if stored.is_some_and(|stored| data.iter().all(|(key, value)| stored.get(key) == Some(value))) {
            return Ok(());
        }
        ensure!(self.leadership.holds(), "this replica has lost the lead");
        let (metadata, params) = applying(&self.name, version);
        let type_ = Some("kubernetes.io/tls".to_owned());
        let secret = Patch::Apply(Secret { metadata, type_, data: Some(data.clone()), ..Default::default() });
        cluster::request(api.patch(&self.name, &params, &secret)).await.context("cannot write it")?;
        tracing::info!(name = self.name, expires = %keyring.serving.expires, "wrote the gateway's certificate");
        self.metrics.expiry.set(keyring.serving.expires.as_second());
        self.publish(&data)
    }

    fn read_keyring(&self, data: &Data) -> anyhow::Result<Keyring> {
        let Some(keyring) = data.get(KEYRING).and_then(|json| Keyring::parse(&json.0)) else {
            bail!(
                "it has no {KEYRING} that this version can read, so it is left as it is and not renewed: delete it \
                 to start again with a new CA"
            );
        };
        self.metrics.expiry.set(keyring.serving.expires.as_second());
        Ok(keyring)
    }

    fn publish(&self, data: &Data) -> anyhow::Result<()> {
        let bundle = Some(authorities(data).context("it holds no PEM certificate in ca.crt or tls.crt")?.into());
        if *self.bundle.borrow() != bundle {
            self.bundle.send_replace(bundle);
        }
        Ok(())
    }
}

fn contents(keyring: &Keyring) -> anyhow::Result<Data> {
    let entries = [
        (KEYRING, serde_json::to_string(keyring)?),
        ("ca.crt", keyring.bundle()),
        ("tls.crt", keyring.serving.certificate.clone()),
        ("tls.key", keyring.serving.key.clone()),
    ];
    Ok(entries.map(|(key, text)| (key.to_owned(), ByteString(text.into_bytes()))).into())
}

/// The Secret's `ca.crt`, or else the top of its chain. Certificates are picked out, because the result is public and
/// a PEM file may hold a private key as well.
fn authorities(data: &Data) -> Option<String> {
    let certificates = |key: &str| {
        let mut blocks = data.get(key).and_then(|file| pem::parse_many(&file.0).ok()).unwrap_or_default();
        blocks.retain(|block| block.tag() == "CERTIFICATE");
        blocks
    };
    let mut trusted = certificates("ca.crt");
    if trusted.is_empty() {
        trusted.push(certificates("tls.crt").pop()?);
    }
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    Some(trusted.iter().map(|block| pem::encode_config(block, config)).collect())
}
