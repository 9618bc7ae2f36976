//! Where an account's current API key comes from.

use std::{path::PathBuf, time::Duration};

use lizard_client::ApiKey;
use parking_lot::Mutex;

use crate::proxy::Reloadable;

/// How long a new key in the key file may go unnoticed.
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

pub enum KeySource {
    /// The gateway's own key, from a file or a variable.
    Environment(Reloadable<ApiKey>),
    /// The key as it was last read from the Secret of a LizardAccount.
    Secret(Mutex<ApiKey>),
}

impl KeySource {
    pub fn from_env(file: Option<PathBuf>) -> anyhow::Result<Self> {
        Reloadable::new("API key", file.into_iter().collect(), parse).map(Self::Environment)
    }

    pub fn current(&self) -> ApiKey {
        match self {
            Self::Environment(key) => key.no_older_than(RELOAD_INTERVAL),
            Self::Secret(key) => key.lock().clone(),
        }
    }
}

/// The key in the file, if there is a file, and otherwise the one in the environment.
fn parse(files: &[Vec<u8>]) -> anyhow::Result<ApiKey> {
    let text = match files.first() {
        Some(file) => String::from_utf8_lossy(file).into_owned(),
        None => std::env::var("LIZARD_API_KEY").unwrap_or_default(),
    };
    Ok(text.parse()?)
}
