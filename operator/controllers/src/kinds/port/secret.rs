//! The Secret of an ExposedPort, and Lizard's URL and token in it.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::ResourceExt;
use lizard_client::Exposure;
use lizard_crds::{ExposedPort, naming::digest, route};
use secrecy::ExposeSecret;

use crate::{object::Object, ownership::owned};

/// Says which ExposedPort the Secret was written for.
pub const PORT_ANNOTATION: &str = "sandbox.lizard.build/exposed-port";
const SANDBOX_ANNOTATION: &str = "sandbox.lizard.build/sandbox-id";
const URL_ANNOTATION: &str = "sandbox.lizard.build/url";
const CHECKSUM_ANNOTATION: &str = "sandbox.lizard.build/checksum";
const KEYS: [&str; 3] = ["url", "hostname", "token"];

/// What the planner may know of the Secret. None of it is secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecretState {
    Missing,
    Foreign,
    /// Written for an earlier object of the same name, as before a restore.
    Unowned,
    /// Ours, but edited.
    Outdated,
    /// Ours, with a route and nothing of Lizard's in it.
    Unpublished,
    Intact {
        sandbox_id: String,
        url: String,
        hostname: String,
    },
}

impl SecretState {
    pub fn of(secret: Option<&Secret>, port: &Object<ExposedPort>) -> Self {
        let Some(secret) = secret else { return Self::Missing };
        let annotation = |key| secret.annotations().get(key).cloned();
        let is_ours = owned::is_for(&secret.metadata, port, PORT_ANNOTATION);
        if is_ours && !owned::is_controlled_by(&secret.metadata, port) {
            return Self::Unowned;
        }
        let intact = || {
            let sandbox_id = annotation(SANDBOX_ANNOTATION)?;
            let url = annotation(URL_ANNOTATION)?;
            let values = KEYS.map(|key| secret.data.as_ref()?.get(key).and_then(|value| str::from_utf8(&value.0).ok()));
            let values = [values[0]?, values[1]?, values[2]?];
            let is_intact = annotation(CHECKSUM_ANNOTATION)? == checksum(&sandbox_id, &url, values);
            is_intact.then(|| Self::Intact { sandbox_id, url, hostname: values[1].to_owned() })
        };
        let has_key = |key: &str| secret.data.as_ref().is_some_and(|data| data.contains_key(key));
        match intact() {
            _ if !is_ours => Self::Foreign,
            Some(intact) => intact,
            None if has_key(route::TOKEN_KEY) && !KEYS.into_iter().any(has_key) => Self::Unpublished,
            None => Self::Outdated,
        }
    }
}

/// Short, so that it tells an edit from none and says nothing of the token.
fn checksum(sandbox_id: &str, url: &str, values: [&str; 3]) -> String {
    digest(&[&[sandbox_id, url][..], &values].concat(), 8)
}

pub fn insert(secret: &mut Secret, sandbox_id: &str, exposure: &Exposure) {
    let values = [exposure.url_with_token.expose_secret(), &exposure.hostname, exposure.token.expose_secret()];
    let data = KEYS.iter().zip(values).map(|(key, value)| ((*key).to_owned(), ByteString(value.into())));
    secret.data.get_or_insert_with(BTreeMap::new).extend(data);
    let annotations = [
        (SANDBOX_ANNOTATION, sandbox_id),
        (URL_ANNOTATION, &exposure.url),
        (CHECKSUM_ANNOTATION, &checksum(sandbox_id, &exposure.url, values)),
    ];
    secret.annotations_mut().extend(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())));
}

pub fn remove(secret: &mut Secret) {
    secret.data.get_or_insert_default().retain(|key, _| !KEYS.contains(&key.as_str()));
    for key in [SANDBOX_ANNOTATION, URL_ANNOTATION, CHECKSUM_ANNOTATION] {
        secret.annotations_mut().remove(key);
    }
}
