//! The folder of a start. Running sandboxes hold its name, so that may not change.

use sha2::{Digest, Sha256};

use crate::names;

const ROOT: &str = "/var/lib/lizard-operator";

/// Where one start's runner, logs and exit codes are. A sandbox from a snapshot has another start's folder too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkFolder(String);

/// Where one attempt to install the work puts its files. Each has its own, so that one which comes late changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload(String);

impl WorkFolder {
    /// The nonce comes from an annotation, and so may be any text.
    pub fn of_start(nonce: &str) -> Self {
        let hash = format!("{:x}", Sha256::digest(nonce));
        Self(format!("{ROOT}/{}", &hash[..16]))
    }

    pub(crate) fn path(&self) -> &str {
        &self.0
    }

    /// A folder inside this one that no other upload has.
    pub fn new_upload(&self) -> Upload {
        Upload(format!("{}/{}{:016x}", self.0, names::UPLOAD, fastrand::u64(..)))
    }
}

impl Upload {
    pub(crate) fn path(&self) -> &str {
        &self.0
    }
}
