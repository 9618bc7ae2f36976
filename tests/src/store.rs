//! A MinIO with one bucket, behind a relay by which a test can take it away.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use lizard_crds::names::SHARE_LABEL;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::signer::{Method, Signer};
use serde_json::{Value, json};

use crate::poll::{Probe, poll};
use crate::process::{Process, free_port};
use crate::{Namespace, Relay, SECRET, programs, random_word};

const BUCKET: &str = "results";
/// The name of the Secret that [`Store::share`] makes.
const SECRET_NAME: &str = "s3";

pub struct Store {
    /// Of the relay, for `--output-endpoints`.
    pub endpoint: String,
    /// Both are random, so finding one in a log means something.
    pub key_id: String,
    pub secret_key: String,
    pub relay: Relay,
    /// Only for its signatures. It goes past the relay.
    signer: AmazonS3,
    data: PathBuf,
    _process: Process,
}

impl Store {
    pub async fn start(directory: &Path) -> Result<Self> {
        let (key_id, secret_key, data) = (random_word(20), random_word(40), directory.join("minio"));
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()?));
        let mut command = programs::tool("minio")?;
        command.args(["server", "--quiet", "--address", &address.to_string()]).arg(&data).env("HOME", directory);
        command.env("MINIO_ROOT_USER", &key_id).env("MINIO_ROOT_PASSWORD", &secret_key);
        command.envs(["MINIO_BROWSER", "MINIO_UPDATE", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")));
        // Otherwise it refuses a folder on the root disk, and sets gigabytes aside for buffers.
        command.env("MINIO_CI_CD", "on");
        let process = Process::spawn(&mut command, &directory.join("minio.log"))?;

        let http = crate::http_client()?;
        let signer = AmazonS3Builder::new()
            .with_access_key_id(&key_id)
            .with_secret_access_key(&secret_key)
            .with_endpoint(format!("http://{address}"))
            .with_bucket_name(BUCKET)
            .build()?;
        let bucket = signer.signed_url(Method::PUT, &Default::default(), Duration::from_hours(1)).await?;
        poll("MinIO to make its bucket", async || {
            process.ensure_running()?;
            let status = http.put(bucket.clone()).body("").send().await.map(|reply| reply.status().as_u16());
            Ok(Probe::when(status, |status| matches!(status, Ok(200 | 409))))
        })
        .await
        .map(drop)?;
        let relay = Relay::start(address).await?;
        Ok(Self {
            endpoint: format!("http://{}", relay.address()),
            key_id,
            secret_key,
            relay,
            signer,
            data,
            _process: process,
        })
    }

    /// What its Secret has.
    pub fn keys(&self) -> Value {
        json!({"AWS_ACCESS_KEY_ID": self.key_id, "AWS_SECRET_ACCESS_KEY": self.secret_key, "AWS_ENDPOINT_URL": self.endpoint})
    }

    /// Gives a namespace its Secret, and returns an `outputStore` for the prefix `evals`.
    pub async fn share(&self, namespace: &Namespace) -> Result<Value> {
        let secret = json!({"metadata": {"labels": {SHARE_LABEL: "true"}}, "stringData": self.keys()});
        namespace.apply_object(SECRET, SECRET_NAME, secret).await?;
        Ok(json!({"url": format!("s3://{BUCKET}/evals"), "secretRef": {"name": SECRET_NAME}}))
    }

    /// The object at an `s3://` URL.
    pub async fn get(&self, url: &str) -> Result<Vec<u8>> {
        let key =
            url.strip_prefix(&format!("s3://{BUCKET}/")).with_context(|| format!("{url:?} is not in the bucket"))?;
        let signed = self.signer.signed_url(Method::GET, &key.into(), Duration::from_hours(1)).await?;
        Ok(crate::http_client()?.get(signed).send().await?.error_for_status()?.bytes().await?.into())
    }

    /// From MinIO's disk, since its API lists them only key by key.
    pub fn unfinished_uploads(&self) -> usize {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        entries(self.data.join(".minio.sys/multipart")).flat_map(entries).count()
    }
}
