//! Finds the programs that tests run, and gives each an empty environment.
//!
//! Nothing is inherited, so a child cannot see the user's `KUBECONFIG`, Lizard key or proxy.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;

use crate::janitor;
use crate::poll::DEADLINE;

/// A path inside the checkout.
pub fn repository(path: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().unwrap_or(tests).join(path)
}

/// A pinned tool, such as `kubectl`.
pub fn tool(name: &str) -> Result<Command> {
    isolated(&repository(".dev/tools/bin").join(name))
}

/// A program of one toolset of scripts/tools.py, such as its `python`.
pub fn toolset(toolset: &str, name: &str) -> Result<Command> {
    isolated(&repository(&format!(".dev/tools/{toolset}/bin/{name}")))
}

/// A server of one version of Kubernetes, such as `kube-apiserver`.
pub fn kubernetes_server(version: &str, name: &str) -> Result<Command> {
    // The demo and the benchmarks install only the newest, which is among the pinned tools.
    if version == crate::versions::newest() {
        return tool(name);
    }
    isolated(&repository(&format!(".dev/tools/kubernetes-{version}/bin/{name}")))
}

/// The Python that has the official SDK.
pub fn sdk_python() -> Result<Command> {
    isolated(&repository(".dev/tools/sdk/bin/python"))
}

/// The Python that has Lizard's adapters, their frameworks, and the older SDK that they pin.
pub fn adapters_python() -> Result<Command> {
    isolated(&repository(".dev/tools/adapters/bin/python"))
}

/// The Python that has the official MCP client.
pub fn mcp_python() -> Result<Command> {
    isolated(&repository(".dev/tools/mcp/bin/python"))
}

/// The Python that has Kopf, for the benchmark.
pub fn peer_python() -> Result<Command> {
    isolated(&repository(".dev/tools/peer/bin/python")).context("`./dev bench speed` installs Kopf")
}

/// A binary of this workspace, from the same profile as the running one.
pub fn binary(name: &str) -> Result<Command> {
    let running = std::env::current_exe()?;
    let profile = running.ancestors().skip(1).find(|directory| !directory.ends_with("deps"));
    isolated(&profile.context("the running binary is in no directory")?.join(name))
}

/// Runs a pinned tool that must succeed, and returns its standard output.
pub async fn run(name: &str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
    let mut command = tokio::process::Command::from(tool(name)?);
    let output = timeout(DEADLINE, command.args(args).stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let Output { status, stdout, stderr } = output.with_context(|| format!("{name} did not end"))??;
    let stdout = String::from_utf8(stdout)?;
    ensure!(status.success(), "{name} ended with {status}\n{stdout}{}", String::from_utf8_lossy(&stderr));
    Ok(stdout)
}

/// The machine's shell, with the pinned tools ahead of its own.
pub fn shell() -> Result<Command> {
    let mut command = isolated(Path::new("/bin/sh"))?;
    let folders =
        [repository(".dev/tools/bin"), repository(".dev/tools/callers/bin"), "/usr/bin".into(), "/bin".into()];
    command.env("PATH", std::env::join_paths(folders)?);
    Ok(command)
}

/// The running binary, for a test of how tests are selected.
pub fn this_binary() -> Result<Command> {
    isolated(&std::env::current_exe()?)
}

fn isolated(program: &Path) -> Result<Command> {
    ensure!(program.exists(), "{} is missing: `./dev test` installs and builds what tests need", program.display());
    let mut command = Command::new(program);
    command.env_clear();
    janitor::adopt(&mut command)?;
    Ok(command)
}
