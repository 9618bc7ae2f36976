//! A project's environments: what its new sandboxes are given. Replies hold the variables in clear, so only their number
//! is kept.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{Class, Error, lenient};

/// What a sandbox gets when its create names no environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DefaultEnvironment {
    /// How many variables it has. A named environment takes their place.
    pub variables: usize,
    /// Whether the project has GitHub access. Every sandbox gets that, whatever its environment.
    pub has_github_access: bool,
}

/// A project's named environments.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environments {
    /// The default one is among them.
    pub environments: Vec<Environment>,
    /// `Some(false)` if the account can have no more.
    #[serde(default, deserialize_with = "lenient::value")]
    pub can_create: Option<bool>,
}

/// One named environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Environment {
    /// What a create calls it.
    #[serde(deserialize_with = "lenient::word")]
    pub name: Option<String>,
    /// How many variables it has.
    #[serde(deserialize_with = "lenient::value")]
    pub variable_count: Option<usize>,
}

/// Not lenient: a reply that cannot be read must not pass for an empty environment.
#[derive(Deserialize)]
pub(crate) struct WireDefaultEnvironment {
    variables: Vec<IgnoredAny>,
    #[serde(default)]
    github: Value,
}

impl WireDefaultEnvironment {
    pub(crate) fn read(self) -> Option<DefaultEnvironment> {
        let has_github_access = !self.github.is_null() && self.github["enabled"] != false;
        Some(DefaultEnvironment { variables: self.variables.len(), has_github_access })
    }
}

/// The `environment` of a sandbox's record.
#[derive(Deserialize)]
pub(crate) struct WireEcho {
    #[serde(deserialize_with = "lenient::word")]
    pub(crate) name: Option<String>,
}

/// Whether Lizard says that the account has no environments at all, which it does with a bare 404.
pub(crate) fn is_switched_off(error: &Error) -> bool {
    match (error.status, error.code.as_deref()) {
        (Some(404), None) => !error.message.to_lowercase().starts_with("project"),
        (Some(403 | 404), Some("SANDBOX_ENVIRONMENTS_NOT_ENABLED")) => true,
        _ => false,
    }
}

/// A key that may not touch environments is still good for sandboxes.
pub(crate) fn narrowed(error: Error) -> Error {
    if error.status == Some(403) { Error { class: Class::Refused, ..error } } else { error }
}
