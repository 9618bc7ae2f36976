//! The route's part of an ExposedPort's Secret.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::ResourceExt;
use lizard_crds::{
    ExposedPort,
    names::ROTATE_ANNOTATION,
    route::{self, TOKEN_KEY, URL_KEY},
};

use crate::{object::Object, ownership::owned};

/// Tells the token that the operator made from an edit.
const HASH_ANNOTATION: &str = "sandbox.lizard.build/route-token-sha256";

/// What the planner may know of it. None of it is secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RouteSecret {
    #[default]
    Missing,
    /// Its token was edited, or is that of a deleted object of the same name, whose visitors must not get in again.
    Outdated,
    Intact {
        token_sha256: String,
        /// Without the token. `None` if it has to be written again.
        url: Option<String>,
        /// The value of the rotate annotation that the token answers.
        rotate: Option<String>,
    },
}

impl RouteSecret {
    pub fn of(secret: Option<&Secret>, port: &Object<ExposedPort>) -> Self {
        let Some(secret) = secret else { return Self::Missing };
        let Some(token) = value(secret, TOKEN_KEY) else { return Self::Missing };
        let is_controlled = owned::is_controlled_by(&secret.metadata, port);
        // One that a backup has brought back has no owner.
        let is_anothers =
            !is_controlled && secret.owner_references().iter().any(|owner| owner.controller == Some(true));
        let token_sha256 = route::token_hash(token);
        if is_anothers || secret.annotations().get(HASH_ANNOTATION) != Some(&token_sha256) {
            return Self::Outdated;
        }
        let written = if is_controlled { value(secret, URL_KEY) } else { None };
        let url = written.and_then(|url| url.strip_suffix(&route::token_suffix(token))).map(str::to_owned);
        Self::Intact { token_sha256, url, rotate: secret.annotations().get(ROTATE_ANNOTATION).cloned() }
    }
}

fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()
}

pub fn token(secret: &Secret) -> Option<String> {
    value(secret, TOKEN_KEY).map(str::to_owned)
}

pub fn insert(secret: &mut Secret, url: &str, token: &str, rotate: Option<&str>) {
    remove(secret);
    let data = [(URL_KEY, format!("{url}{}", route::token_suffix(token))), (TOKEN_KEY, token.to_owned())];
    secret.data.get_or_insert_default().extend(data.map(|(key, value)| (key.to_owned(), ByteString(value.into()))));
    secret.annotations_mut().insert(HASH_ANNOTATION.to_owned(), route::token_hash(token));
    secret.annotations_mut().extend(rotate.map(|value| (ROTATE_ANNOTATION.to_owned(), value.to_owned())));
}

pub fn remove(secret: &mut Secret) {
    secret.data.get_or_insert_default().retain(|key, _| key != URL_KEY && key != TOKEN_KEY);
    secret.annotations_mut().retain(|key, _| key != HASH_ANNOTATION && key != ROTATE_ANNOTATION);
}
