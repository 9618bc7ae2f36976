//! What a Sandbox's actions have found out, for the later plans of the same pass.

use std::collections::BTreeMap;

use lizard_guest::Report;

use super::{
    env::Sources,
    pod::PodState,
    secret::{Purpose, SecretState},
};

#[derive(Default)]
pub struct Notes {
    pub sources: Option<Sources>,
    pub pod: Option<PodState>,
    /// With the id of the sandbox that gave it.
    pub report: Option<(String, Report)>,
    pub secrets: BTreeMap<Purpose, SecretState>,
    /// Whether removing the owner succeeded, if that was tried.
    pub disowned: Option<bool>,
    /// These three bridge the time until the cache shows it.
    pub has_made_copy: bool,
    pub deleted_copy: Option<String>,
    pub has_deleted_object: bool,
}
