//! A sandbox's access token, and the signatures that the SDKs make with it.
//!
//! The SDKs send their key only to the control plane, and this token with every call into a sandbox. So the token names the
//! sandbox, and gives the caller's own key back to it, if it came with one. It grants nothing that the key does not.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use crate::service::sandboxes::SandboxInfo;

/// No name and no UID has it.
const SEPARATOR: char = '~';

pub fn access_token(sandbox: &SandboxInfo, key: Option<&str>) -> String {
    let token = format!("{}{SEPARATOR}{}", sandbox.name, sandbox.uid);
    match key {
        Some(key) => format!("{token}{SEPARATOR}{key}"),
        None => token,
    }
}

pub fn sandbox_in(token: &str) -> Option<&str> {
    token.split(SEPARATOR).next()
}

pub fn key_in(token: &str) -> Option<&str> {
    token.splitn(3, SEPARATOR).nth(2)
}

/// What the query of a signed URL asks for.
pub struct SignedUrl {
    pub path: String,
    /// `read` or `write`.
    pub operation: &'static str,
    pub user: String,
    pub expiration: Option<String>,
    pub signature: String,
}

impl SignedUrl {
    /// Such a URL names no sandbox. Its signature rests on the UID, which only a caller that may read the Sandbox knows.
    pub fn is_for(&self, sandbox: &SandboxInfo) -> bool {
        let token = access_token(sandbox, None);
        let parts = [self.path.as_str(), self.operation, &self.user, &token].into_iter();
        let signed = parts.chain(self.expiration.as_deref()).collect::<Vec<_>>().join(":");
        let expected = format!("v1_{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(signed)));
        // Hashed, so that the time which the comparison takes says nothing of the signature.
        Sha256::digest(expected) == Sha256::digest(&self.signature)
    }
}
