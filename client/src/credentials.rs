//! The operator's own key, project and URL, from the same variables that Lizard's SDK reads.

use std::{io::Read, path::PathBuf};

use anyhow::{Context as _, bail};

use crate::{ApiKey, BaseUrl, Client, DEFAULT_URL, Deadlines};

/// Far more than any key. It keeps a wrong path from being read whole every second.
const LARGEST_KEY_FILE: u64 = 16 << 10;

/// An account, as the environment gives it.
pub struct Credentials {
    /// With the key.
    pub client: Client,
    /// Where its API is.
    pub url: BaseUrl,
    /// The project's id.
    pub project: String,
    /// Where the key was read, if not from a variable.
    pub key_file: Option<KeyFile>,
}

impl Credentials {
    /// `None` if there is to be no such account. Half of one is a mistake.
    pub fn from_env() -> anyhow::Result<Option<Self>> {
        if !Self::are_given() {
            return Ok(None);
        }
        let (client, url, key_file) = Self::client_from_env()?;
        Ok(Some(Self { client, url, project: Self::project_from_env()?, key_file }))
    }

    /// The account without its key, if all that is wrong with it is that the key's file does not exist.
    pub fn with_missing_key_file() -> Option<Self> {
        let key_file = KeyFile(variable("LIZARD_API_KEY_FILE").ok()??.into());
        if !key_file.is_missing() || variable("LIZARD_API_KEY").ok()?.is_some() {
            return None;
        }
        let url = url_from_env().ok()?;
        let client = Client::new(url.clone(), "never-sent".parse().ok()?, Deadlines::default()).ok()?;
        Some(Self { client, url, project: Self::project_from_env().ok()?, key_file: Some(key_file) })
    }

    /// Whether any variable of an account is set.
    pub fn are_given() -> bool {
        ["LIZARD_API_KEY", "LIZARD_API_KEY_FILE", "LIZARD_PROJECT_ID"]
            .iter()
            .any(|name| !matches!(variable(name), Ok(None)))
    }

    /// The key and the URL alone, for finding out which projects there are.
    pub fn client_from_env() -> anyhow::Result<(Client, BaseUrl, Option<KeyFile>)> {
        let key_file = variable("LIZARD_API_KEY_FILE")?.map(|path| KeyFile(path.into()));
        let key = match (variable("LIZARD_API_KEY")?, &key_file) {
            (Some(key), None) => key.parse().context("LIZARD_API_KEY is not valid")?,
            (None, Some(file)) => file.read()?,
            (Some(_), Some(_)) => bail!("LIZARD_API_KEY and LIZARD_API_KEY_FILE are both set: unset one"),
            (None, None) => {
                bail!("no Lizard API key: set LIZARD_API_KEY, or LIZARD_API_KEY_FILE to a file that holds it")
            }
        };
        let url = url_from_env()?;
        Ok((Client::new(url.clone(), key, Deadlines::default())?, url, key_file))
    }

    /// The project's id alone.
    pub fn project_from_env() -> anyhow::Result<String> {
        let project = variable("LIZARD_PROJECT_ID")?
            .context("no Lizard project: set LIZARD_PROJECT_ID to one of the ids that `lizard-operator check` lists")?;
        if project.len() > 255 || project.starts_with("liz_") || !project.bytes().all(|byte| byte.is_ascii_graphic()) {
            bail!("LIZARD_PROJECT_ID is not a project id: set it to one of those that `lizard-operator check` lists");
        }
        Ok(project)
    }
}

fn url_from_env() -> anyhow::Result<BaseUrl> {
    variable("LIZARD_API_URL")?.as_deref().unwrap_or(DEFAULT_URL).parse().context("LIZARD_API_URL is not valid")
}

/// A variable without the white space around it. An empty one is unset, as templates leave them.
fn variable(name: &str) -> anyhow::Result<Option<String>> {
    let Some(value) = std::env::var_os(name) else { return Ok(None) };
    let value = value.to_str().with_context(|| format!("{name} is not valid UTF-8"))?.trim();
    Ok((!value.is_empty()).then(|| value.to_owned()))
}

/// A file that holds the key, such as a mounted Secret.
#[derive(Clone)]
pub struct KeyFile(PathBuf);

impl KeyFile {
    /// The kubelet removes the file of an optional Secret that has been deleted.
    pub fn is_missing(&self) -> bool {
        !self.0.exists()
    }

    /// The key as the file has it now.
    pub fn read(&self) -> anyhow::Result<ApiKey> {
        if self.0.to_string_lossy().starts_with("liz_") && !self.0.exists() {
            bail!("LIZARD_API_KEY_FILE holds a key, not a path: set LIZARD_API_KEY instead");
        }
        let read = || {
            let mut text = String::new();
            std::fs::File::open(&self.0)?.take(LARGEST_KEY_FILE + 1).read_to_string(&mut text)?;
            anyhow::ensure!(text.len() as u64 <= LARGEST_KEY_FILE, "it is too large to be a key");
            Ok(text.parse::<ApiKey>()?)
        };
        read().with_context(|| {
            format!("LIZARD_API_KEY_FILE must name a UTF-8 file with the key in it, but {:?} does not", self.0)
        })
    }
}
