//! The random key that keeps the machine's other users away from a listener on loopback.

use anyhow::Context as _;
use http::{HeaderMap, header};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use crate::secret_word::secret_word;

#[derive(Clone)]
pub struct Key(SecretString);

impl Key {
    /// Some of E2B's SDKs take only a key that is `e2b_` and lower-case hex.
    pub fn generate() -> anyhow::Result<Self> {
        Ok(Self(format!("e2b_{}", secret_word().context("this machine has no randomness")?).into()))
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Hashes are compared, so the time that this takes tells nothing of the key.
    pub fn is(&self, text: &[u8]) -> bool {
        Sha256::digest(text) == Sha256::digest(self.expose())
    }

    pub fn is_in(&self, headers: &HeaderMap) -> bool {
        let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        let api_key = headers.get("x-api-key").map(|value| value.as_bytes());
        [api_key, bearer].into_iter().flatten().any(|text| self.is(text))
    }
}
