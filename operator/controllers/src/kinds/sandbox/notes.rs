//! What a Sandbox's actions have found out, for the later plans of the same pass.

use std::collections::BTreeMap;

use lizard_client::SandboxId;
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
    pub report: Option<(SandboxId, Report)>,
    pub secrets: BTreeMap<Purpose, SecretState>,
    /// Whether removing the owner succeeded, if that was tried.
    pub disowned: Option<bool>,
    /// This field and the next two record a write of ours that the cache may not show yet.
    pub has_made_copy: bool,
    pub deleted_copy: Option<String>,
    pub has_deleted_object: bool,
}
