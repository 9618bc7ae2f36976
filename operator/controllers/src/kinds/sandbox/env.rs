//! A sandbox's variables and the content of its files, put together from its spec and from the Secrets and ConfigMaps that it names.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, ResourceExt};
use lizard_client::EnvValue;
use lizard_crds::{EnvFrom, EnvSource, EnvValueFrom, File, KeySelector, Reason, SandboxSpec, names::SHARE_LABEL};
use lizard_daemon::cluster;
use lizard_runtime::Key;
use secrecy::ExposeSecret;

use crate::{
    kinds::common::Obstacle,
    object::{AsFailure, Cause, Failure, State},
    topic::Topic,
};

/// Lizard's limit.
const MOST_VARIABLES: usize = 256;

/// Linux starts no program that has an argument or a `NAME=value` of this many bytes.
pub(super) const LONGEST_STRING: usize = 128 << 10;
/// Linux passes 2 MiB to a program, and its arguments need their share.
const MOST_VARIABLE_MIB: usize = 1;

/// What one pass may hold, so that no tenant can exhaust the operator's memory by naming a large key over and over.
const MOST_MIB: usize = 4;

pub type Variables = BTreeMap<String, EnvValue>;

/// What the sources held, by source.
#[derive(Default)]
pub struct Sources(BTreeMap<Source, Content>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Source {
    #[strum(to_string = "Secret \"{0}\"")]
    Secret(String),
    #[strum(to_string = "ConfigMap \"{0}\"")]
    ConfigMap(String),
}

enum Content {
    Missing,
    /// It was not read, since those before it hold too much.
    PastLimit,
    /// Not even its keys are kept, so that no message can name them.
    NotShared,
    Data(Keys),
}

#[derive(Default)]
struct Keys {
    data: BTreeMap<String, Vec<u8>>,
    /// A ConfigMap's `binaryData`. As in a Pod, it gives files and no variables.
    binary_data: BTreeMap<String, Vec<u8>>,
}

impl Content {
    fn of(data: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        Self::Data(Keys { data: data.into_iter().collect(), ..Keys::default() })
    }
}

impl Source {
    /// All that `spec` names.
    pub fn all_of(spec: &SandboxSpec) -> BTreeSet<Self> {
        let whole = spec.env_from.iter().filter_map(Self::whole).map(|(source, _)| source);
        whole.chain(Self::keys_of(spec).map(|(source, _)| source)).collect()
    }

    /// The single keys that its variables and files name.
    fn keys_of(spec: &SandboxSpec) -> impl Iterator<Item = (Self, &KeySelector)> {
        let keys =
            spec.env.iter().map(|variable| &variable.value_from).chain(spec.files.iter().map(|file| &file.value_from));
        keys.flatten().filter_map(Self::single)
    }

    fn whole(from: &EnvFrom) -> Option<(Self, &EnvSource)> {
        let secret = from.secret_ref.as_ref().map(|reference| (Self::Secret(reference.name.clone()), reference));
        secret.or_else(|| {
            from.config_map_ref.as_ref().map(|reference| (Self::ConfigMap(reference.name.clone()), reference))
        })
    }

    fn single(from: &EnvValueFrom) -> Option<(Self, &KeySelector)> {
        let secret = from.secret_key_ref.as_ref().map(|selector| (Self::Secret(selector.name.clone()), selector));
        secret.or_else(|| {
            from.config_map_key_ref.as_ref().map(|selector| (Self::ConfigMap(selector.name.clone()), selector))
        })
    }

    pub fn topic(&self, namespace: &str) -> Topic {
        match self {
            Self::Secret(name) => Topic::Secret(Key::new(namespace, name)),
            Self::ConfigMap(name) => Topic::ConfigMap(Key::new(namespace, name)),
        }
    }

    async fn read(&self, kube: &kube::Client, namespace: &str) -> Result<Option<Content>, cluster::Error> {
        Ok(match self {
            Self::Secret(name) => {
                let secret = cluster::request(Api::<Secret>::namespaced(kube.clone(), namespace).get_opt(name)).await?;
                secret.map(|secret| match secret.labels().get(SHARE_LABEL).map(String::as_str) {
                    Some("true") => Content::of(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0))),
                    _ => Content::NotShared,
                })
            }
            Self::ConfigMap(name) => {
                let map = cluster::request(Api::<ConfigMap>::namespaced(kube.clone(), namespace).get_opt(name)).await?;
                map.map(|map| {
                    let text = map.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
                    let binary = map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0));
                    Content::Data(Keys { data: text.collect(), binary_data: binary.collect() })
                })
            }
        })
    }

    fn waiting_for(&self, what: &str) -> Obstacle {
        let reason =
            if matches!(self, Self::Secret(_)) { Reason::WaitingForSecret } else { Reason::WaitingForConfigMap };
        (State::Progressing, Cause::new(reason, format!("Waiting for {what}")))
    }

    fn value(&self, key: &str, bytes: &[u8]) -> Result<EnvValue, Obstacle> {
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text =
            text.ok_or_else(|| invalid(format!("Key {key:?} of {self} is not text: store it encoded, as base64")))?;
        Ok(if matches!(self, Self::Secret(_)) { EnvValue::Secret(text.into()) } else { EnvValue::Plain(text.into()) })
    }
}

impl Sources {
    pub const NONE: &Self = &Self(BTreeMap::new());

    /// Whether they were read for a spec that names just these.
    pub fn are(&self, wanted: &BTreeSet<Source>) -> bool {
        self.0.keys().eq(wanted)
    }

    /// Reads from the API server and not from a cache, so that no Secret stays in memory beyond one pass.
    pub async fn read(kube: &kube::Client, namespace: &str, wanted: &BTreeSet<Source>) -> Result<Self, Failure> {
        let mut sources = Self::default();
        let mut bytes = 0;
        for source in wanted {
            if bytes > MOST_MIB << 20 {
                sources.0.insert(source.clone(), Content::PastLimit);
                continue;
            }
            let content =
                source.read(kube, namespace).await.map_err(|error| error.failure(&format!("read {source}")))?;
            if let Some(Content::Data(keys)) = &content {
                bytes += keys.data.values().chain(keys.binary_data.values()).map(Vec::len).sum::<usize>();
            }
            sources.0.insert(source.clone(), content.unwrap_or(Content::Missing));
        }
        Ok(sources)
    }

    /// Sources that each have one key, with this value.
    #[cfg(any(test, feature = "testing"))]
    pub fn holding(sources: &BTreeSet<Source>, value: &str) -> Self {
        Self(sources.iter().map(|source| (source.clone(), Content::of([("KEY".into(), value.into())]))).collect())
    }

    /// Sources that are Secrets without the label that shares them.
    #[cfg(test)]
    pub fn not_shared(sources: &BTreeSet<Source>) -> Self {
        Self(sources.iter().map(|source| (source.clone(), Content::NotShared)).collect())
    }

    /// The variables, or what the Sandbox waits for or stalls on.
    pub fn resolve(&self, spec: &SandboxSpec) -> Result<Variables, Obstacle> {
        self.check_size(spec)?;
        // A value that cannot be passed on is no obstacle if a later one overrides it.
        let mut values = BTreeMap::new();
        for from in &spec.env_from {
            let Some((source, reference)) = Source::whole(from) else { continue };
            for (key, bytes) in self.keys(&source, reference.optional)?.into_iter().flat_map(|keys| &keys.data) {
                values.insert(format!("{}{key}", from.prefix.as_deref().unwrap_or_default()), source.value(key, bytes));
            }
        }
        for variable in &spec.env {
            let value = match variable.value_from.as_ref().and_then(Source::single) {
                Some((source, selector)) => self.select_variable(&source, selector)?,
                None => match variable.value.clone().unwrap_or_default() {
                    text if text.contains('\0') => {
                        return Err(invalid(format!("The value of {} has a NUL character: remove it", variable.name)));
                    }
                    text => Some(EnvValue::Plain(text)),
                },
            };
            values.extend(value.map(|value| (variable.name.clone(), Ok(value))));
        }
        let variables: Variables =
            values.into_iter().map(|(name, value)| Ok((name, value?))).collect::<Result<_, Obstacle>>()?;
        check_lengths(&variables)?;
        match variables.len() {
            count if count > MOST_VARIABLES => Err(invalid(format!(
                "env and envFrom set {count} variables, and Lizard takes {MOST_VARIABLES}: remove some"
            ))),
            _ => Ok(variables),
        }
    }

    /// Refuses variables and files that would be too large together, before any of them is copied.
    pub fn check_size(&self, spec: &SandboxSpec) -> Result<(), Obstacle> {
        let mut bytes = 0;
        for (source, reference) in spec.env_from.iter().filter_map(Source::whole) {
            bytes += self
                .keys(&source, reference.optional)?
                .iter()
                .flat_map(|keys| keys.data.values())
                .map(Vec::len)
                .sum::<usize>();
        }
        for (source, selector) in Source::keys_of(spec) {
            bytes += self.select(&source, selector)?.map_or(0, <[u8]>::len);
        }
        if bytes > MOST_MIB << 20 { Err(too_large()) } else { Ok(()) }
    }

    /// A file's bytes, or `None` if it is optional and missing.
    pub fn content(&self, file: &File) -> Result<Option<Vec<u8>>, Obstacle> {
        Ok(match file.value_from.as_ref().and_then(Source::single) {
            Some((source, selector)) => self.select(&source, selector)?.map(<[u8]>::to_vec),
            None => Some(file.content.clone().unwrap_or_default().into_bytes()),
        })
    }

    fn select_variable(&self, source: &Source, selector: &KeySelector) -> Result<Option<EnvValue>, Obstacle> {
        let key = &selector.key;
        match self.keys(source, selector.optional)? {
            Some(keys) if keys.binary_data.contains_key(key) && selector.optional == Some(true) => Ok(None),
            Some(keys) if keys.binary_data.contains_key(key) => Err(invalid(format!(
                "Key {key:?} of {source} is in binaryData, which gives no variables: pass it as one of files instead"
            ))),
            _ => self.select(source, selector)?.map(|bytes| source.value(key, bytes)).transpose(),
        }
    }

    fn select(&self, source: &Source, selector: &KeySelector) -> Result<Option<&[u8]>, Obstacle> {
        let key = &selector.key;
        match self.keys(source, selector.optional)?.and_then(|keys| keys.data.get(key).or(keys.binary_data.get(key))) {
            Some(bytes) => Ok(Some(bytes)),
            None if selector.optional == Some(true) => Ok(None),
            None => Err(source.waiting_for(&format!("{source} to have the key {:?}", selector.key))),
        }
    }

    fn keys(&self, source: &Source, optional: Option<bool>) -> Result<Option<&Keys>, Obstacle> {
        match self.0.get(source) {
            Some(Content::Data(keys)) => Ok(Some(keys)),
            Some(Content::NotShared) => {
                let message = format!("{source} is not shared with Sandboxes: label it {SHARE_LABEL}=true");
                Err((State::Stalled, Cause::new(Reason::SecretNotShared, message)))
            }
            Some(Content::PastLimit) => Err(too_large()),
            _ if optional == Some(true) => Ok(None),
            _ => Err(source.waiting_for(&format!("{source}, which does not exist"))),
        }
    }
}

/// Past these limits no program in the sandbox would start, and each would fail with an error that names no variable.
fn check_lengths(variables: &Variables) -> Result<(), Obstacle> {
    let mut total = 0;
    for (name, value) in variables {
        let value = match value {
            EnvValue::Plain(text) => text,
            EnvValue::Secret(secret) => secret.expose_secret(),
        };
        let bytes = name.len() + "=".len() + value.len();
        if bytes >= LONGEST_STRING {
            return Err(invalid(format!(
                "The variable {name} is over Linux's limit of 128 KiB: pass it as one of files instead"
            )));
        }
        total += bytes;
    }
    if total > MOST_VARIABLE_MIB << 20 {
        return Err(invalid(format!(
            "The variables of env and envFrom hold more than {MOST_VARIABLE_MIB} MiB in all: pass the largest as files instead"
        )));
    }
    Ok(())
}

fn too_large() -> Obstacle {
    invalid(format!(
        "The Secrets and ConfigMaps that env and files name give more than {MOST_MIB} MiB: put large data on a Volume, \
         or fetch it in setup"
    ))
}

fn invalid(message: String) -> Obstacle {
    (State::Stalled, Cause::new(Reason::InvalidEnv, message))
}

#[cfg(test)]
mod tests;
