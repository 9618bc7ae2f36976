//! A create's `metadata`: the caller's tags, and the `k8s-` keys that ask for what Lizard's API has no field for.

use std::collections::BTreeMap;

use kube::ResourceExt;
use lizard_crds::{
    Lifetime, Sandbox, SandboxSpec,
    names::{GROUP, REQUESTED_NAME_ANNOTATION},
};

use super::state::SandboxState;
use crate::service::error::Error;

const NAME: &str = "k8s-name";
const IDLE_TIMEOUT: &str = "k8s-idle-timeout";
const KEEP_PAUSED_FOR: &str = "k8s-keep-paused-for";
const LABEL_PREFIX: &str = "k8s-label-";
/// Only in replies.
pub const CREATED: &str = "k8s-created";
const SLEEPING: &str = "k8s-sleeping";

const LONGEST_NAME: usize = 1024;
const LONGEST_VALUE: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// Any text. All callers that give the same get the same sandbox.
    pub name: Option<String>,
    pub idle_timeout: Option<Lifetime>,
    pub keep_paused_for: Option<Lifetime>,
    pub labels: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

impl Metadata {
    pub fn parse(entries: BTreeMap<String, String>) -> Result<Self, Error> {
        let mut metadata = Self::default();
        for (key, value) in entries {
            let invalid = |why: &dyn std::fmt::Display| Error::Invalid(format!("metadata has {key:?}: {why}"));
            match key.as_str() {
                // An unset variable must not put all users into one sandbox.
                NAME if value.trim().is_empty() => {
                    return Err(invalid(&"it is empty, so write a name or leave it out"));
                }
                NAME if value.len() > LONGEST_NAME => {
                    return Err(invalid(&format!("write at most {LONGEST_NAME} bytes")));
                }
                NAME => metadata.name = Some(value),
                IDLE_TIMEOUT => metadata.idle_timeout = Some(value.parse().map_err(|error| invalid(&error))?),
                KEEP_PAUSED_FOR => metadata.keep_paused_for = Some(value.parse().map_err(|error| invalid(&error))?),
                _ if let Some(label) = key.strip_prefix(LABEL_PREFIX) => {
                    if label == "app.kubernetes.io/managed-by" || label.split('/').next() == Some(GROUP) {
                        return Err(invalid(&"that label is the operator's, so choose another"));
                    }
                    metadata.labels.insert(label.to_owned(), value);
                }
                _ if key.starts_with("k8s-") => {
                    return Err(invalid(&format!(
                        "keys that start with k8s- are the operator's. Write {NAME}, {IDLE_TIMEOUT}, {KEEP_PAUSED_FOR} or \
                         {LABEL_PREFIX}KEY, or choose another"
                    )));
                }
                _ if value.chars().count() > LONGEST_VALUE => {
                    return Err(invalid(&format!(
                        "write at most {LONGEST_VALUE} characters, which is all that Lizard takes"
                    )));
                }
                _ => drop(metadata.tags.insert(key, value)),
            }
        }
        let (entries, most) = (metadata.tags.len(), SandboxSpec::MOST_TAGS);
        if entries > most {
            return Err(Error::Invalid(format!(
                "metadata has {entries} entries: write at most {most}. Lizard takes 64, and the operator needs the rest \
                 for its own tags"
            )));
        }
        Ok(metadata)
    }
}

/// What callers are told.
pub fn of(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let mut metadata = sandbox.spec.tags.clone();
    if let Some(name) = sandbox.annotations().get(REQUESTED_NAME_ANNOTATION) {
        metadata.insert(NAME.to_owned(), name.clone());
    }
    if SandboxState::of(sandbox) == SandboxState::Sleeping {
        metadata.insert(SLEEPING.to_owned(), "true".to_owned());
    }
    metadata
}
