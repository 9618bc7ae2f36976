//! An authenticated caller.

use k8s_openapi::{api::authentication::v1::UserInfo, apimachinery::pkg::apis::meta::v1::OwnerReference};
use lizard_crds::SandboxSession;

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
    pub(super) user: UserInfo,
    pub(super) token_hash: TokenHash,
}
