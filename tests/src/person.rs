//! Someone at a terminal with `kubectl lizard`: a client certificate, the rules of `lizard-edit`, and nothing else.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use crate::cluster::USER;
use crate::poll::DEADLINE;
use crate::process::Process;
use crate::{GatewayFixture, Kubectl, programs};

#[derive(Clone)]
pub struct Person {
    pub kubeconfig: PathBuf,
    /// The control plane has no pods, so its proxy leads nowhere.
    pub gateway_url: String,
    /// Their home and working directory.
    pub home: PathBuf,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

impl Person {
    /// The chart's ClusterRoles for people.
    pub async fn roles() -> Result<Vec<Value>> {
        let chart = programs::repository("charts/lizard-operator").display().to_string();
        let args = ["template", &chart, "--set=emulator.enabled=true", "--show-only=templates/user-roles.yaml"];
        Ok(serde_saphyr::from_multiple(&programs::run("helm", args).await?)?)
    }

    /// The rules are the chart's. They go into a Role, since the ClusterRole's name is for the test of Helm to take.
    pub async fn join(g: &GatewayFixture) -> Result<Self> {
        let roles = Self::roles().await?;
        let mut role =
            roles.into_iter().find(|role| role["metadata"]["name"] == "lizard-edit").context("no lizard-edit")?;
        role["kind"] = "Role".into();
        g.kubectl.apply(&role.to_string()).await?;
        g.kubectl.run(["create", "rolebinding", USER, "--role=lizard-edit", "--user", USER]).await?;

        let (kubeconfig, home) = (g.directory().join("person.kubeconfig"), g.directory().join(USER));
        fs::create_dir_all(&home)?;
        let person = Self { kubeconfig, gateway_url: g.door.url.clone(), home };
        g.cluster.write_kubeconfig(&person.kubeconfig, "", &g.name)?;
        let [certificate, key] = ["person.crt", "person.key"].map(|name| g.cluster.file(name));
        person.log_in_with(json!({"client-certificate": certificate, "client-key": key}))?;

        let kubectl = Kubectl::new(&person.kubeconfig, &g.name);
        let may = async || Ok(kubectl.output(["auth", "can-i", "create", "sandboxsessions"], "").await?.stdout);
        g.until("the binding to take effect", may, |answer| answer == b"yes\n").await?;
        Ok(person)
    }

    /// Replaces the kubeconfig's user, and returns the one that it had.
    pub fn log_in_with(&self, user: Value) -> Result<Value> {
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(&self.kubeconfig)?)?;
        let before = std::mem::replace(&mut kubeconfig["users"][0]["user"], user);
        fs::write(&self.kubeconfig, kubeconfig.to_string())?;
        Ok(before)
    }

    /// The plugin itself, with these arguments.
    pub fn command(&self, args: &[&str]) -> Result<Command> {
        let mut command = self.set_up(programs::binary("kubectl-lizard")?)?;
        command.args(args);
        Ok(command)
    }

    /// The real kubectl, which finds the plugin and its completion on `PATH`.
    pub async fn kubectl(&self, args: &[&str]) -> Result<Ran> {
        let mut command = self.set_up(programs::tool("kubectl")?)?;
        command.args(args);
        Self::finish(command, b"").await
    }

    /// The folders that have kubectl, the plugin and its completion.
    pub fn path() -> Result<OsString> {
        let binaries = PathBuf::from(programs::binary("kubectl-lizard")?.get_program()).with_file_name("");
        Ok(std::env::join_paths([programs::repository(".dev/tools/bin"), binaries, programs::repository("cli")])?)
    }

    fn set_up(&self, mut command: Command) -> Result<Command> {
        command.env("PATH", Self::path()?).env("HOME", &self.home).env("TMPDIR", &self.home);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("LIZARD_GATEWAY_URL", &self.gateway_url)
            .current_dir(&self.home);
        Ok(command)
    }

    pub async fn finish(command: Command, input: &[u8]) -> Result<Ran> {
        let mut command = tokio::process::Command::from(command);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut stdin = child.stdin.take().context("it has no input")?;
        let ran = async { tokio::join!(async move { stdin.write_all(input).await }, child.wait_with_output()).1 };
        let output = timeout(DEADLINE, ran)
            .await
            .with_context(|| format!("{:?} did not end", command.as_std().get_args()))??;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(Ran {
            code: output.status.code().with_context(|| format!("it was killed: {stderr}"))?,
            stdout: output.stdout,
            stderr,
        })
    }

    /// Runs a line of words. What follows ` -- ` is a shell script.
    pub async fn run(&self, line: &str) -> Result<Ran> {
        Self::finish(self.command(&words(line))?, b"").await
    }

    /// What a line that must succeed printed.
    pub async fn ok(&self, line: &str) -> Result<String> {
        let ran = self.run(line).await?;
        ensure!(ran.code == 0, "`{line}` exited with {}: {}{}", ran.code, ran.text(), ran.stderr);
        Ok(ran.text())
    }

    /// The complaint of a line that must fail.
    pub async fn fails(&self, line: &str) -> Result<String> {
        let ran = self.run(line).await?;
        ensure!(ran.code != 0, "`{line}` succeeded: {}", ran.text());
        Ok(ran.stderr)
    }

    /// Starts a line, and waits until it has printed `sign`.
    pub async fn start(&self, line: &str, sign: &str) -> Result<Process> {
        let log = self.kubeconfig.with_file_name(format!("plugin-{}.log", crate::random_word(8)));
        let process = Process::spawn(&mut self.command(&words(line))?, &log)?;
        process.find_in_log(sign, |line| line.contains(sign).then_some(())).await?;
        Ok(process)
    }
}

fn words(line: &str) -> Vec<&str> {
    match line.split_once(" -- ") {
        Some((flags, script)) => flags.split(' ').chain(["--", "sh", "-c", script]).collect(),
        None => line.split(' ').collect(),
    }
}
