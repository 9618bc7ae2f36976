//! An authenticated caller.

use std::sync::Arc;

use k8s_openapi::{api::authentication::v1::UserInfo, apimachinery::pkg::apis::meta::v1::OwnerReference};
use lizard_crds::SandboxSession;
use sha2::{Digest, Sha256};

use crate::upstream::Sessions;

/// The SHA-256 of a token. Caches are keyed by it, so that they hold no token.
pub type TokenHash = [u8; 32];

pub struct Caller {
    pub username: String,
    /// The namespace of its ServiceAccount or its session, and the only one that it reaches.
    pub namespace: String,
    /// The pod that its token is bound to.
    pub pod: Option<OwnerReference>,
    /// The session whose token it came with, in place of a ServiceAccount's.
    pub session: Option<SandboxSession>,
    /// Set if the service runs on this caller's own machine.
    pub login: Option<Login>,
    pub(super) user: UserInfo,
    pub(super) token_hash: TokenHash,
}

/// A person with whose own login the service runs, so that the API server checks each of their rights itself.
pub struct Login {
    /// The value of [`lizard_crds::names::PROXY_LABEL`] on what is made for them.
    pub proxy_id: String,
    /// What their program may call a project, besides the namespace.
    pub projects: Vec<String>,
    pub sessions: Arc<Sessions>,
}

impl Caller {
    /// The person whose programs come with `key`.
    pub fn person(username: String, namespace: String, key: &str, login: Login) -> Self {
        let (user, token_hash) = (UserInfo::default(), Sha256::digest(key).into());
        Self { username, namespace, pod: None, session: None, login: Some(login), user, token_hash }
    }
}
