//! One entry of tests/data/connecting: a home folder and an environment, and what a program does in them.
//!
//! In any text, `<home>` is that folder, `<main>` and the like are the ports of servers, and `<ca.crt>` and the like are
//! the base64 of those files. `<ca.crt lines>` is the same in lines of 64 characters.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use lizard_tests::programs::repository;
use serde::Deserialize;
use serde_json::Map;

use super::certificates::Certificates;
use super::servers::{ID_TOKEN, Servers};
use crate::support::*;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    pub name: String,
    /// These three go into `~/.kube/config`. The first two are added to what is there, and `user` replaces it.
    cluster: Map<String, Value>,
    context: Map<String, Value>,
    user: Option<Value>,
    /// More files in `~/.kube`, where the certificates are too.
    files: BTreeMap<String, String>,
    /// Symbolic links in the home folder, and their targets.
    links: BTreeMap<String, String>,
    /// How `files` are saved.
    encoding: Option<Encoding>,
    env: BTreeMap<String, String>,
    flags: Vec<String>,
    /// Whether the files of a ServiceAccount are mounted.
    pod: bool,
    /// What the servers note. Empty if the set-up has to be refused.
    pub reaches: String,
    /// What our programs then say.
    pub says: Vec<String>,
    /// How often the credential plugin runs.
    pub logins: usize,
}

#[derive(Clone, Copy, Deserialize)]
enum Encoding {
    Notepad,
    PowerShell,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Kubectl,
    Plugin,
    Operator,
}

#[derive(Debug)]
pub struct Outcome {
    pub reached: String,
    /// What the credential plugin was given, each time.
    pub logins: Vec<Value>,
    pub complaint: String,
}

impl Setup {
    pub fn needs_ipv6(&self) -> bool {
        self.reaches.starts_with("ipv6")
    }

    /// The operator has none of kubectl's flags.
    pub fn programs(&self) -> Vec<Program> {
        [Program::Kubectl, Program::Plugin]
            .into_iter()
            .chain(self.flags.is_empty().then_some(Program::Operator))
            .collect()
    }

    pub async fn run(&self, program: Program, certificates: &Certificates) -> Result<Outcome> {
        let (home, servers) = (janitor::directory("home")?, Servers::start(certificates).await?);
        let (home, folder) = (home.path(), home.path().join(".kube"));
        let mut words = vec![("<home>".to_owned(), home.display().to_string())];
        words.push(("<id-token>".to_owned(), ID_TOKEN.to_owned()));
        words.extend(servers.ports.iter().map(|(name, port)| (format!("<{name}>"), port.to_string())));
        for (name, text) in certificates.files()? {
            write(&folder.join(&name), text.as_bytes())?;
            let encoded = BASE64_STANDARD.encode(&text);
            let lines: Vec<_> = encoded.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
            words.push((format!("<{name} lines>"), lines.join("\\n")));
            words.push((format!("<{name} text>"), text.replace('\n', "\\n")));
            words.push((format!("<{name}>"), encoded));
        }
        let fill = |text: &str| words.iter().fold(text.to_owned(), |text, (word, value)| text.replace(word, value));

        write(&folder.join("config"), fill(&self.kubeconfig().to_string()).as_bytes())?;
        for (name, text) in &self.files {
            write(&folder.join(name), &encode(&fill(text), self.encoding))?;
        }
        fs::create_dir(home.join("bin"))?;
        symlink(repository("tests/data/connecting/credential-plugin.sh"), home.join("bin/log-in"))?;
        for (link, target) in &self.links {
            symlink(target, home.join(link))?;
        }

        let mut command = self.command(program, home)?;
        command.args(self.flags.iter().map(|flag| fill(flag)));
        // Without this, a kubectl that finds no server would call whatever listens on localhost:8080.
        command.env("KUBERNETES_MASTER", fill("http://127.0.0.1:<fallback>"));
        command.envs(self.env.iter().map(|(name, value)| (name, fill(value))));
        let ran = Person::finish(command, b"input for the command\n").await?;

        let mut logins = fs::read_to_string(home.join("logins")).unwrap_or_default();
        for (name, port) in &servers.ports {
            logins = logins.replace(&format!(":{port}\""), &format!(":<{name}>\""));
        }
        let reached = Vec::from_iter(servers.notes.lock().iter().cloned()).join("; ");
        let logins = logins.lines().filter(|line| !line.is_empty());
        let logins = logins.map(|line| serde_json::from_str(line).unwrap_or_else(|_| json!(line))).collect();
        Ok(Outcome { reached: reached.replace(ID_TOKEN, "<id-token>"), logins, complaint: ran.stderr })
    }

    fn kubeconfig(&self) -> Value {
        let mut cluster = json!({"server": "https://127.0.0.1:<main>", "certificate-authority": "ca.crt"});
        let mut context = json!({"cluster": "main", "user": "main"});
        for (entry, fields) in [(&mut cluster, &self.cluster), (&mut context, &self.context)] {
            for (name, value) in fields {
                entry[name] = value.clone();
            }
        }
        let other = json!({"server": "https://127.0.0.1:<other>", "certificate-authority": "ca.crt"});
        let user = self.user.clone().unwrap_or_else(|| json!({"token": "alice"}));
        json!({
            "current-context": "main",
            "clusters": [{"name": "main", "cluster": cluster}, {"name": "other", "cluster": other}],
            "users": [{"name": "main", "user": user}, {"name": "other", "user": {"token": "bob"}}],
            "contexts": [
                {"name": "main", "context": context},
                {"name": "other", "context": {"cluster": "other", "user": "other", "namespace": "others"}},
            ],
        })
    }

    /// Each makes a request in its default namespace, and none before that.
    fn command(&self, program: Program, home: &Path) -> Result<Command> {
        let (mut command, args) = match program {
            Program::Kubectl => (programs::tool("kubectl")?, &["create", "configmap", "any", "--validate=false"][..]),
            Program::Plugin => (programs::binary("kubectl-lizard")?, &["status"][..]),
            Program::Operator => (programs::binary("lizard-operator")?, &["smoke-test"][..]),
        };
        if self.pod {
            let account = home.join("account");
            write(&account.join("token"), b"the-pods")?;
            write(&account.join("namespace"), b"its-own\n")?;
            fs::copy(home.join(".kube/ca.crt"), account.join("ca.crt"))?;
            let mut pod = programs::tool("bwrap")?;
            pod.args(["--dev-bind", "/", "/", "--tmpfs", "/run", "--ro-bind"]).arg(account);
            pod.arg("/run/secrets/kubernetes.io/serviceaccount").arg(command.get_program());
            command = pod;
        }
        let path = std::env::join_paths([home.join("bin"), repository(".dev/tools/bin")])?;
        command.args(args).env("HOME", home).env("PATH", path).current_dir(home);
        Ok(command)
    }
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::create_dir_all(path.parent().context("it is in no folder")?)?;
    Ok(fs::write(path, bytes)?)
}

fn encode(text: &str, encoding: Option<Encoding>) -> Vec<u8> {
    let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    match encoding {
        None => text.into(),
        Some(Encoding::Notepad) => as_on_windows.into(),
        Some(Encoding::PowerShell) => as_on_windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    }
}
