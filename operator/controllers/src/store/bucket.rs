//! One store, opened with one namespace's keys. Keys come from [`OutputFolder`](lizard_crds::OutputFolder).

use std::time::Duration;

use lizard_crds::{
    OutputStore, SavedOutput,
    handover::{Content, HandedFile},
};
use object_store::{
    MultipartUpload, ObjectStoreExt,
    aws::AmazonS3,
    multipart::MultipartStore,
    path::Path,
    signer::{Method, SignedUrlOptions, Signer},
};
use tokio::time::timeout;

use super::{StoreError, error::elements};

/// A download has to begin within this time, and may then last longer.
const LINK_LIFETIME: Duration = Duration::from_mins(15);
/// Nothing waits for long on tidying that a later try repeats.
const LONGEST_ABORT: Duration = Duration::from_secs(5);

pub struct Bucket {
    client: AmazonS3,
    http: reqwest::Client,
    pub store: OutputStore,
}

/// An object that is being written in parts. All but the last need at least 5 MiB.
pub struct Upload<'a> {
    bucket: &'a Bucket,
    parts: Box<dyn MultipartUpload>,
}

impl Bucket {
    pub(super) fn new(client: AmazonS3, http: reqwest::Client, store: OutputStore) -> Self {
        Self { client, http, store }
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        self.client.put(&Path::from(key), bytes.into()).await.map(drop).map_err(|error| self.explain(&error))
    }

    /// The first `length` bytes of an object, or `None` if there is none.
    pub async fn head_of(&self, key: &str, length: u64) -> Result<Option<Vec<u8>>, StoreError> {
        match self.client.get_range(&Path::from(key), 0..length).await {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.explain(&error)),
        }
    }

    /// A URL with which anyone can read the object for a short time. Making it sends the store nothing.
    pub async fn link(&self, key: &str) -> Result<String, StoreError> {
        let signed = self.client.signed_url(Method::GET, &Path::from(key), LINK_LIFETIME).await;
        signed.map(String::from).map_err(|error| self.explain(&error))
    }

    /// `saved` with its link, if its URL names a file of this namespace's. A restored status comes from an annotation,
    /// and so may name any.
    pub async fn hand_over(&self, namespace: &str, saved: &SavedOutput) -> Result<HandedFile, StoreError> {
        let Some(key) = saved.url.as_deref().and_then(|url| self.store.key_in(namespace, url)) else {
            let message = format!("The output {:?} is not in this namespace's part of {}", saved.name, self.store.url);
            return Err(StoreError::Refused(message));
        };
        Ok(HandedFile { saved: saved.clone(), content: Content::Link(self.link(key).await?) })
    }

    /// Begins an object, after aborting what an earlier try has left of it.
    pub async fn upload(&self, key: &str) -> Result<Upload<'_>, StoreError> {
        self.abort_uploads(key).await;
        let parts = self.client.put_multipart(&Path::from(key)).await.map_err(|error| self.explain(&error))?;
        Ok(Upload { bucket: self, parts })
    }

    /// Aborts every unfinished upload of this key, as far as the store answers and allows it.
    ///
    /// They are listed and not remembered, since the answer that has an upload's id may be lost.
    pub async fn abort_uploads(&self, key: &str) {
        let abort_all = async {
            for id in self.unfinished_uploads(key).await? {
                self.client.abort_multipart(&Path::from(key), &id).await.ok()?;
            }
            Some(())
        };
        if timeout(LONGEST_ABORT, abort_all).await != Ok(Some(())) {
            tracing::warn!(url = self.store.url_of(key), "cannot list or abort unfinished uploads");
        }
    }

    /// object_store signs this request, but has no call for it. MinIO takes only a whole key as the prefix.
    async fn unfinished_uploads(&self, key: &str) -> Option<Vec<String>> {
        let query = SignedUrlOptions::new().with_query([("prefix", key), ("uploads", "")]);
        let url = self.client.signed_url_opts(Method::GET, &Path::default(), LINK_LIFETIME, &query).await.ok()?;
        let list = self.http.get(url).send().await.ok()?.error_for_status().ok()?.text().await.ok()?;
        let own = elements(&list, "Upload").filter(|upload| elements(upload, "Key").next() == Some(key));
        Some(own.filter_map(|upload| elements(upload, "UploadId").next()).map(str::to_owned).collect())
    }

    fn explain(&self, error: &object_store::Error) -> StoreError {
        StoreError::of(&self.store.url, error)
    }
}

impl Upload<'_> {
    pub async fn add(&mut self, part: Vec<u8>) -> Result<(), StoreError> {
        self.parts.put_part(part.into()).await.map_err(|error| self.bucket.explain(&error))
    }

    pub async fn complete(&mut self) -> Result<(), StoreError> {
        self.parts.complete().await.map(drop).map_err(|error| self.bucket.explain(&error))
    }

    /// If this fails, [`Bucket::abort_uploads`] finds it later.
    pub async fn abort(mut self) {
        let _ = timeout(LONGEST_ABORT, self.parts.abort()).await;
    }
}
