//! Finding, reading and merging kubeconfig files.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::options::DuplicateKeyPolicy;

use crate::{
    overrides::is_set,
    schema::{Cluster, Context, User},
};

/// What all the files say together. The first file that has a name, or a current context, wins.
#[derive(Default)]
pub struct Kubeconfig {
    pub(crate) current_context: String,
    pub(crate) contexts: BTreeMap<String, Context>,
    pub(crate) clusters: BTreeMap<String, Cluster>,
    pub(crate) users: BTreeMap<String, User>,
    pub(crate) found: Vec<PathBuf>,
    pub(crate) missing: Vec<PathBuf>,
}

impl Kubeconfig {
    /// Reads the file of `--kubeconfig`, or else those of `KUBECONFIG` that exist, or else `~/.kube/config`.
    pub fn read(flag: &Path) -> Result<Self> {
        let mut merged = Self::default();
        for path in if is_set(flag) { vec![flag.to_owned()] } else { default_paths() } {
            match fs::read(&path) {
                Ok(bytes) => {
                    let added = merged.add(&bytes, &lexically_absolute(&path.with_file_name(".")));
                    added.map_err(|error| anyhow!("the kubeconfig {} is not valid: {error}", path.display()))?;
                    merged.found.push(path);
                }
                Err(error) if error.kind() == ErrorKind::NotFound && !is_set(flag) => merged.missing.push(path),
                Err(error) => {
                    let source = if is_set(flag) { "--kubeconfig" } else { "KUBECONFIG" };
                    bail!("cannot read the kubeconfig {} ({error}): check {source}", path.display())
                }
            }
        }
        Ok(merged)
    }

    pub fn context_names(self) -> Vec<String> {
        self.contexts.into_keys().collect()
    }

    pub fn cluster_names(self) -> Vec<String> {
        self.clusters.into_keys().collect()
    }

    pub fn user_names(self) -> Vec<String> {
        self.users.into_keys().collect()
    }

    /// Adds one file. Its relative paths start at `folder`.
    fn add(&mut self, bytes: &[u8], folder: &Path) -> Result<()> {
        let document = first_document(bytes)?;
        ensure!(document.is_object() || document.is_null(), "it has no clusters, users or contexts");
        let resolve = |path: &mut PathBuf| {
            if path.is_relative() && !path.as_os_str().is_empty() {
                *path = lexically_absolute(&folder.join(&path));
            }
        };
        if self.current_context.is_empty() {
            self.current_context = field(&document, "current-context")?;
        }
        for (name, context) in entries(&document, "context")? {
            self.contexts.entry(name).or_insert(context);
        }
        for (name, mut cluster) in entries::<Cluster>(&document, "cluster")? {
            resolve(&mut cluster.certificate_authority);
            self.clusters.entry(name).or_insert(cluster);
        }
        for (name, mut user) in entries::<User>(&document, "user")? {
            [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().for_each(resolve);
            // A bare name is looked for in PATH.
            if let Some(exec) = &mut user.exec
                && exec.command.to_string_lossy().contains('/')
            {
                resolve(&mut exec.command);
            }
            self.users.entry(name).or_insert(user);
        }
        Ok(())
    }
}

fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => {
            std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
        }
        _ => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    }
}

/// Go takes `..` out of a path without following links, which matters where `~/.kube` is one.
fn lexically_absolute(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if component == Component::ParentDir {
            cleaned.pop();
        } else {
            cleaned.push(component);
        }
    }
    cleaned
}

/// The first document of YAML or JSON in UTF-8 or UTF-16, without the fields that are null.
pub fn first_document(mut bytes: &[u8]) -> Result<Value> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let first = serde_saphyr::read_with_options::<_, Value>(&mut bytes, options).next().transpose();
    // The parser's own message would quote the text, and its credentials.
    let first = first.map_err(|error| match error.location() {
        Some(location) => anyhow!("line {} is neither YAML nor JSON", location.line()),
        None => anyhow!("it is neither YAML nor JSON"),
    })?;
    let mut document = first.unwrap_or_default();
    drop_nulls(&mut document);
    Ok(document)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// A field of an object, or the default. The error names the place, and not what stands there.
pub fn field<T: DeserializeOwned + Default>(object: &Value, name: &str) -> Result<T> {
    let Some(value) = object.get(name) else { return Ok(T::default()) };
    serde_path_to_error::deserialize(value).map_err(|error| {
        let place = format!("{name}.{}", error.path());
        anyhow!("{} has a value of the wrong type", place.trim_end_matches('.'))
    })
}

/// The named entries of one kind, such as `user`.
fn entries<T: DeserializeOwned + Default>(document: &Value, kind: &str) -> Result<BTreeMap<String, T>> {
    let mut entries = BTreeMap::new();
    for item in field::<Vec<Value>>(document, &format!("{kind}s"))? {
        let name: String = field(&item, "name").map_err(|_| anyhow!("the name of a {kind} needs quotes"))?;
        let entry = field(&item, kind).map_err(|error| anyhow!("under the name {name:?}, {error}"))?;
        ensure!(!entries.contains_key(&name), "two {kind}s are named {name:?}, so remove one");
        entries.insert(name, entry);
    }
    Ok(entries)
}
