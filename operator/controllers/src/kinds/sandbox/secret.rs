//! The Secrets that a Sandbox writes: `<name>-output`, `<name>-update-output` and `<name>-desktop`.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, ResourceExt};
use lizard_crds::{
    Reason, Sandbox,
    names::OUTPUT_KEY,
    naming::{digest, with_suffix},
};
use lizard_daemon::cluster;

use crate::{
    object::{AsFailure, Cause, Failure, Object},
    ownership::owned,
};

/// Names the Sandbox that something was made for.
pub const OWNER_ANNOTATION: &str = "sandbox.lizard.build/sandbox";
/// Says which start or boot it was made for, so that no later one takes it for its own.
pub const STAMP_ANNOTATION: &str = "sandbox.lizard.build/written-for";
const CHECKSUM_ANNOTATION: &str = "sandbox.lizard.build/checksum";
/// The keys that hold `spec.outputs`, so that those of an earlier run can be told from keys that others have added.
const OUTPUTS_ANNOTATION: &str = "sandbox.lizard.build/outputs";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Output,
    /// The output of the new sandbox of an update that has failed.
    UpdateOutput,
    Desktop,
}

/// What the planner may know of one. None of it is secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecretState {
    /// Missing, edited, or written for an earlier object of the same name.
    Writable,
    Foreign,
    /// As it was written, with the stamp that says for what.
    Intact(String),
}

impl Purpose {
    pub fn name(self, sandbox: &Object<Sandbox>) -> String {
        let suffix = match self {
            Self::Output => "output",
            Self::UpdateOutput => "update-output",
            Self::Desktop => "desktop",
        };
        with_suffix(sandbox.name(), suffix)
    }

    /// What the status says while that Secret is someone else's.
    pub fn conflict(self, sandbox: &Object<Sandbox>) -> Cause {
        let name = self.name(sandbox);
        Cause::new(Reason::SecretConflict, format!("Secret {name:?} exists and is not this Sandbox's: delete it"))
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Output | Self::UpdateOutput => &[OUTPUT_KEY],
            Self::Desktop => &["url", "viewOnlyURL"],
        }
    }

    pub async fn read(self, kube: &kube::Client, sandbox: &Object<Sandbox>) -> Result<SecretState, Failure> {
        Ok(self.state(self.get(kube, sandbox).await?.as_ref(), sandbox))
    }

    /// Sets its keys to `values`, unless it is someone else's. Others' keys and labels stay.
    pub async fn write(
        self,
        kube: &kube::Client,
        sandbox: &Object<Sandbox>,
        stamp: &str,
        values: &[&[u8]],
    ) -> Result<SecretState, Failure> {
        self.write_with(kube, sandbox, stamp, values, Vec::new()).await
    }

    /// The same, with these outputs under their names in place of any that it had.
    pub async fn write_with(
        self,
        kube: &kube::Client,
        sandbox: &Object<Sandbox>,
        stamp: &str,
        values: &[&[u8]],
        outputs: Vec<(String, Vec<u8>)>,
    ) -> Result<SecretState, Failure> {
        let fill = |secret: &mut Secret| {
            replace_outputs(secret, outputs);
            let data =
                self.keys().iter().zip(values).map(|(key, value)| ((*key).to_owned(), ByteString(value.to_vec())));
            secret.data.get_or_insert_default().extend(data);
            let notes = [(STAMP_ANNOTATION, stamp.to_owned()), (CHECKSUM_ANNOTATION, self.checksum(secret))];
            secret.annotations_mut().extend(notes.map(|(key, value)| (key.to_owned(), value)));
        };
        self.put(kube, sandbox, fill).await
    }

    /// Writes it with no values. That shows whether the cluster takes it, and holds its place under a quota.
    pub async fn reserve(self, kube: &kube::Client, sandbox: &Object<Sandbox>) -> Result<SecretState, Failure> {
        self.put(kube, sandbox, |_| {}).await
    }

    /// Makes `sandbox` the owner of the Secret that a backup has brought back, if that was written for the sandbox `id`.
    pub async fn adopt(self, kube: &kube::Client, sandbox: &Object<Sandbox>, id: &str) -> Result<SecretState, Failure> {
        let mut existing = self.get(kube, sandbox).await?;
        if let Some(secret) = &mut existing
            && owned::is_for(&secret.metadata, sandbox, OWNER_ANNOTATION)
            && !owned::is_controlled_by(&secret.metadata, sandbox)
            && secret.annotations().get(STAMP_ANNOTATION).is_some_and(|stamp| is_stamp_of(stamp, id))
        {
            self.store(kube, sandbox, secret).await?;
        }
        Ok(self.state(existing.as_ref(), sandbox))
    }

    async fn put(
        self,
        kube: &kube::Client,
        sandbox: &Object<Sandbox>,
        fill: impl FnOnce(&mut Secret),
    ) -> Result<SecretState, Failure> {
        let existing = self.get(kube, sandbox).await?;
        if self.state(existing.as_ref(), sandbox) == SecretState::Foreign {
            return Ok(SecretState::Foreign);
        }
        let mut secret = existing.unwrap_or_default();
        secret.metadata.name = Some(self.name(sandbox));
        fill(&mut secret);
        self.store(kube, sandbox, &mut secret).await?;
        Ok(self.state(Some(&secret), sandbox))
    }

    async fn store(self, kube: &kube::Client, sandbox: &Object<Sandbox>, secret: &mut Secret) -> Result<(), Failure> {
        owned::adopt(secret, sandbox, OWNER_ANNOTATION);
        let written = cluster::create_or_replace(&Api::namespaced(kube.clone(), sandbox.namespace()), &*secret).await;
        written.map(drop).map_err(|error| failure(&error, &format!("write Secret {:?}", self.name(sandbox))))
    }

    async fn get(self, kube: &kube::Client, sandbox: &Object<Sandbox>) -> Result<Option<Secret>, Failure> {
        let api = Api::<Secret>::namespaced(kube.clone(), sandbox.namespace());
        let name = self.name(sandbox);
        cluster::request(api.get_opt(&name)).await.map_err(|error| failure(&error, &format!("read Secret {name:?}")))
    }

    fn state(self, secret: Option<&Secret>, sandbox: &Object<Sandbox>) -> SecretState {
        let Some(secret) = secret else { return SecretState::Writable };
        let is_intact = owned::is_controlled_by(&secret.metadata, sandbox)
            && secret.annotations().get(CHECKSUM_ANNOTATION) == Some(&self.checksum(secret));
        match secret.annotations().get(STAMP_ANNOTATION) {
            _ if !owned::is_for(&secret.metadata, sandbox, OWNER_ANNOTATION) => SecretState::Foreign,
            Some(stamp) if is_intact => SecretState::Intact(stamp.clone()),
            _ => SecretState::Writable,
        }
    }

    /// Tells an edit from none. A job's output may be short enough to guess from a hash, so only its presence counts.
    fn checksum(self, secret: &Secret) -> String {
        let values = self.keys().iter().map(|key| match secret.data.as_ref().and_then(|data| data.get(*key)) {
            Some(value) if self == Self::Desktop => str::from_utf8(&value.0).unwrap_or_default(),
            Some(_) => key,
            None => "",
        });
        digest(&values.collect::<Vec<_>>(), 8)
    }
}

fn replace_outputs(secret: &mut Secret, outputs: Vec<(String, Vec<u8>)>) {
    let earlier = secret.annotations_mut().remove(OUTPUTS_ANNOTATION).unwrap_or_default();
    if !outputs.is_empty() {
        let names: Vec<&str> = outputs.iter().map(|(name, _)| name.as_str()).collect();
        secret.annotations_mut().insert(OUTPUTS_ANNOTATION.to_owned(), names.join(","));
    }
    let data = secret.data.get_or_insert_default();
    data.retain(|key, _| earlier.split(',').all(|name| name != key));
    data.extend(outputs.into_iter().map(|(name, bytes)| (name, ByteString(bytes))));
}

/// Every stamp begins with the id of the sandbox that it was written for.
pub fn is_stamp_of(stamp: &str, id: &str) -> bool {
    stamp.split(' ').next() == Some(id)
}

pub(super) fn failure(error: &cluster::Error, doing: &str) -> Failure {
    let mut failure = error.failure(doing);
    if error.is_refusal() {
        let message = format!("{}. Once the cluster takes that Secret, this goes on by itself", failure.cause.message);
        failure.cause = failure.cause.reworded(Reason::SecretRefused, message);
    }
    failure
}
