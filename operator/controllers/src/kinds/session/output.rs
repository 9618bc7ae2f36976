//! Hands a job's results to someone who may create a SandboxSession, but may not read Secrets.
//!
//! RBAC cannot limit a right to the Secrets that a Sandbox owns. The operator can read them anyway, so it does this
//! itself, and nothing else needs that right.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::Api;
use lizard_crds::{
    Output, PinnedReference, Sandbox, SandboxSessionStatus, SavedOutput, envelope,
    handover::{self, Content, HandedFile},
    names::OUTPUT_KEY,
};
use lizard_daemon::cluster;
use lizard_guest::LONGEST_OUTPUT;
use sha2::{Digest, Sha256};

use crate::{
    object::{AsFailure, Failure, Object},
    ownership::owned,
    store::{StoreError, Stores},
};

/// What a session asks for.
#[derive(Clone, Debug)]
pub struct Request {
    pub sandbox: PinnedReference,
    /// The public key to seal the answer with.
    pub key: String,
    pub all_outputs: bool,
    /// If set, `sandbox` is a batch, and these are the indexes of its items.
    pub batch_items: Option<String>,
}

pub struct Reader<'a> {
    pub kube: &'a kube::Client,
    pub stores: &'a Stores,
    pub namespace: &'a str,
}

/// Why there is nothing to seal.
pub(super) enum Withheld {
    /// This is the answer.
    Because(String),
    Failed(Failure),
}

impl From<cluster::Error> for Withheld {
    fn from(error: cluster::Error) -> Self {
        Self::Failed(error.failure("read the output that a SandboxSession asks for"))
    }
}

impl From<StoreError> for Withheld {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Cluster(cause) => Self::Failed(Failure::without_effect(cause)),
            other => Self::Because(other.obstacle().1.message),
        }
    }
}

impl Reader<'_> {
    /// The status that answers a session's `outputKey`: what it asks for, sealed with that key, or why there is none.
    pub async fn answer(&self, request: &Request) -> Result<SandboxSessionStatus, Failure> {
        let content = match &request.batch_items {
            Some(wanted) => self.items(&request.sandbox, wanted).await,
            None => self.content(request).await,
        };
        let sealed = match content {
            Ok(content) => envelope::seal(&request.key, &content).map_err(|error| error.to_string()),
            Err(Withheld::Because(message)) => Err(message),
            Err(Withheld::Failed(failure)) => return Err(failure),
        };
        Ok(SandboxSessionStatus { message: sealed.as_ref().err().cloned(), output: sealed.ok() })
    }

    async fn content(&self, Request { sandbox: reference, all_outputs, .. }: &Request) -> Result<Vec<u8>, Withheld> {
        let none = || Withheld::Because(format!("no output of Sandbox {} was kept", reference.name));
        let sandboxes = Api::<Object<Sandbox>>::namespaced(self.kube.clone(), self.namespace);
        let sandbox = cluster::request(sandboxes.get_opt(&reference.name)).await?;
        let sandbox = sandbox.filter(|sandbox| sandbox.uid() == reference.uid).ok_or_else(none)?;
        let status = &sandbox.status;

        if *all_outputs && let Some(store) = &status.output_store {
            let bucket = self.stores.open(self.namespace, store).await?;
            let mut files = Vec::new();
            for saved in status.log.as_deref().into_iter().chain(&status.outputs) {
                files.push(bucket.hand_over(self.namespace, saved).await?);
            }
            return if files.is_empty() { Err(none()) } else { Ok(handover::pack(&files)) };
        }
        let mut values = self.secret_values(&sandbox).await?.ok_or_else(none)?;
        let mut log = values.remove(OUTPUT_KEY).ok_or_else(none)?.0;
        // An edit may have made it longer than the status takes.
        log.drain(..log.len().saturating_sub(LONGEST_OUTPUT));
        if !all_outputs {
            return Ok(log);
        }
        let mut files = vec![end_of_log(log)];
        let mut room = Output::MOST_BYTES_IN_SECRET;
        for saved in &status.outputs {
            let edited =
                || Withheld::Because(format!("the output {:?} was changed or removed in its Secret", saved.name));
            let bytes = values.remove(&saved.name).ok_or_else(edited)?.0;
            room = room.checked_sub(bytes.len() as u64).ok_or_else(edited)?;
            files.push(HandedFile { saved: saved.clone(), content: Content::Bytes(bytes) });
        }
        Ok(handover::pack(&files))
    }

    /// The Secret's name comes from the status, and the Secret has to be that very Sandbox's own.
    async fn secret_values(&self, sandbox: &Object<Sandbox>) -> Result<Option<BTreeMap<String, ByteString>>, Withheld> {
        let Some(name) = &sandbox.status.output_secret_name else { return Ok(None) };
        let secret =
            cluster::request(Api::<Secret>::namespaced(self.kube.clone(), self.namespace).get_opt(name)).await?;
        Ok(secret.filter(|secret| owned::is_controlled_by(&secret.metadata, sandbox)).and_then(|secret| secret.data))
    }
}

fn end_of_log(bytes: Vec<u8>) -> HandedFile {
    let sha256 = format!("{:x}", Sha256::digest(&bytes));
    let saved = SavedOutput { name: OUTPUT_KEY.to_owned(), size: bytes.len() as i64, sha256, archive: None, url: None };
    HandedFile { saved, content: Content::Bytes(bytes) }
}
