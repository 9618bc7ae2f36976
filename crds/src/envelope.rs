//! Encrypts a job's output to the one who asked for it, so that it can pass through the status of a SandboxSession,
//! which viewers, backups and audit logs also get.
//!
//! An envelope is the base64 of the sender's X25519 public key and then the ChaCha20-Poly1305 of the content. The
//! cipher's key is HKDF-SHA256 of the shared secret, salted with both public keys. Each side's key serves one envelope,
//! so the nonce is zero. The sender is not authenticated here: only the operator may write that status.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    agreement::{EphemeralPrivateKey, UnparsedPublicKey, X25519, agree_ephemeral},
    error::Unspecified,
    hkdf::{HKDF_SHA256, Salt},
    rand::SystemRandom,
};

const PUBLIC_KEY_LENGTH: usize = 32;
const PURPOSE: &[u8] = b"sandbox.lizard.build/v1alpha1 SandboxSession output";

/// Why an envelope cannot be made or opened.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No key can be generated.
    #[error("the system has no randomness")]
    NoRandomness,
    /// The recipient's key is not one.
    #[error("outputKey is not an X25519 public key in base64")]
    BadKey,
    /// It was changed, or is for another key.
    #[error("the output is damaged, or was encrypted to another key")]
    Unreadable,
}

/// A key pair for one envelope.
pub struct Key {
    private: EphemeralPrivateKey,
    public: Vec<u8>,
}

impl Key {
    /// A new one.
    pub fn generate() -> Result<Self, Error> {
        let private = EphemeralPrivateKey::generate(&X25519, &SystemRandom::new()).map_err(|_| Error::NoRandomness)?;
        let public = private.compute_public_key().map_err(|_| Error::BadKey)?.as_ref().to_vec();
        Ok(Self { private, public })
    }

    /// What `outputKey` takes.
    pub fn public(&self) -> String {
        BASE64_STANDARD.encode(&self.public)
    }

    /// The content of an envelope that was sealed for this key.
    pub fn open(self, envelope: &str) -> Result<Vec<u8>, Error> {
        let mut bytes = BASE64_STANDARD.decode(envelope).map_err(|_| Error::Unreadable)?;
        let (sender, sealed) = bytes.split_at_mut_checked(PUBLIC_KEY_LENGTH).ok_or(Error::Unreadable)?;
        let cipher =
            cipher(self.private, sender, &[sender, &self.public[..]].concat()).map_err(|_| Error::Unreadable)?;
        Ok(cipher.open_in_place(nonce(), Aad::empty(), sealed).map_err(|_| Error::Unreadable)?.to_vec())
    }
}

/// An envelope with `content`, which only the [`Key`] whose public half is `recipient` opens.
pub fn seal(recipient: &str, content: &[u8]) -> Result<String, Error> {
    let recipient = BASE64_STANDARD.decode(recipient).map_err(|_| Error::BadKey)?;
    let Key { private, public } = Key::generate()?;
    let cipher = cipher(private, &recipient, &[&public[..], &recipient].concat()).map_err(|_| Error::BadKey)?;
    let mut sealed = content.to_vec();
    cipher.seal_in_place_append_tag(nonce(), Aad::empty(), &mut sealed).map_err(|_| Error::BadKey)?;
    Ok(BASE64_STANDARD.encode([public, sealed].concat()))
}

fn cipher(own: EphemeralPrivateKey, peer: &[u8], salt: &[u8]) -> Result<LessSafeKey, Unspecified> {
    let extract = |shared: &[u8]| Salt::new(HKDF_SHA256, salt).extract(shared);
    let secret = agree_ephemeral(own, &UnparsedPublicKey::new(&X25519, peer), extract)?;
    Ok(LessSafeKey::new(UnboundKey::from(secret.expand(&[PURPOSE], &CHACHA20_POLY1305)?)))
}

fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_key_opens_an_envelope() {
        let (key, other) = (Key::generate().unwrap(), Key::generate().unwrap());
        let envelope = seal(&key.public(), b"the result").unwrap();
        assert_eq!(other.open(&envelope), Err(Error::Unreadable));
        assert_eq!(key.open(&envelope).unwrap(), b"the result");
        assert_eq!(Key::generate().unwrap().open("c2hvcnQ="), Err(Error::Unreadable));
    }

    #[test]
    fn a_key_that_would_hide_nothing_is_refused() {
        for recipient in [BASE64_STANDARD.encode([0; PUBLIC_KEY_LENGTH]), "c2hvcnQ=".to_owned(), "?".to_owned()] {
            assert_eq!(seal(&recipient, b"the result"), Err(Error::BadKey), "{recipient}");
        }
    }
}
