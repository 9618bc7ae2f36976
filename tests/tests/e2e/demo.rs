//! The demo, and the clean-up that it shares with the tests.

use std::fs;
use std::path::Path;

use lizard_tests::poll::{Probe, poll};
use lizard_tests::process::{Process, Signal};
use rustix::process::{Pid, kill_process};
use tempfile::TempDir;

use crate::support::*;

/// Runs the demo with its temporary files under `home`, for a user whose own settings must not be used.
fn spawn(home: &TempDir, args: &[&str]) -> Result<Process> {
    let scratch = home.path().join("scratch files");
    fs::create_dir(&scratch)?;
    let mut command = programs::binary("demo")?;
    command.args(args).env("TMPDIR", scratch).env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("KUBECONFIG", home.path().join("absent")).env("LIZARD_API_KEY", "the user's own");
    Process::spawn(&mut command, &home.path().join("demo.log"))
}

/// The processes whose output goes to a file of the demo's: the control plane, the emulator, the operator and
/// the gateway.
fn processes(home: &TempDir) -> Result<Vec<String>> {
    let scratch = home.path().canonicalize()?.join("scratch files");
    let all = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    let ours = all.filter(|process| process.join("fd/1").read_link().is_ok_and(|log| log.starts_with(&scratch)));
    Ok(ours.filter_map(|process| fs::read_to_string(process.join("comm")).ok()).collect())
}

async fn cleaned_up(home: &TempDir) -> Result<()> {
    poll("the demo's processes and files to go", async || {
        let left = (processes(home)?, fs::read_dir(home.path().join("scratch files"))?.count());
        Ok(Probe::when(left, |(processes, files)| processes.is_empty() && *files == 0))
    })
    .await
    .map(drop)
}

async fn assert_succeeds(demo: &Process) -> Result<String> {
    // Two waits, since a busy machine may need more than one deadline for the whole walk.
    demo.find_in_log("the demo to be half way", |line| line.contains("examples/expiry.yaml").then_some(())).await?;
    assert!(demo.exit().await?.success(), "{}", demo.log());
    Ok(demo.log())
}

#[tokio::test]
async fn the_demo_walks_through_the_examples_and_cleans_up() -> Result<()> {
    let home = janitor::directory("demo")?;
    let output = assert_succeeds(&spawn(&home, &[])?).await?;
    assert_mentions(&output, &["Running", ".localhost:", "Attached", "Expired", "sandboxes 0, volumes 0"]);
    assert_mentions(&output, &["Succeeded", &(1u128 << 100).to_string(), "<h1>Hello from a sandbox</h1>"]);
    assert_mentions(&output, &["42 from a sandbox of its own", "TIME LEFT", "└─ ExposedPort"]);
    cleaned_up(&home).await
}

#[tokio::test]
async fn nothing_outlives_a_demo_that_is_killed() -> Result<()> {
    let home = janitor::directory("demo")?;
    let demo = spawn(&home, &[])?;
    demo.find_in_log("the first example", |line| line.contains("$ kubectl apply").then_some(())).await?;
    assert_eq!(processes(&home)?.len(), 6);
    demo.signal(Signal::KILL)?;
    cleaned_up(&home).await
}

/// The process that keeps a demo running. It is stopped even if the test fails.
struct KeptDemo(Pid);

impl Drop for KeptDemo {
    fn drop(&mut self) {
        kill_process(self.0, Signal::TERM).ok();
    }
}

/// The block of code on a page of the manual that has these words.
fn block(page: &str, words: &str) -> Result<String> {
    let text = fs::read_to_string(programs::repository(page))?;
    let found = text.split("```").skip(1).step_by(2).find(|block| block.contains(words));
    Ok(found.and_then(|block| block.split_once('\n')).with_context(|| format!("{page} lacks {words}"))?.1.to_owned())
}

#[tokio::test]
async fn a_demo_that_is_kept_serves_the_guides_for_teams_and_agents_until_it_is_stopped_as_it_says() -> Result<()> {
    let home = janitor::directory("demo")?;
    let output = assert_succeeds(&spawn(&home, &["--keep"])?).await?;
    let printed = |prefix| output.lines().find_map(|line| line.trim().strip_prefix(prefix)).context(prefix);
    let kept_demo = KeptDemo(Pid::from_raw(printed("kill ")?.parse()?).context("not a process id")?);

    let kubeconfig = Path::new(printed("export KUBECONFIG=")?.trim_matches('\''));
    let (teams, agents) = ("docs/guides/teams.md", "docs/guides/agents.md");
    let exports: Vec<_> = output.lines().filter(|line| line.trim().starts_with("export ")).collect();
    let succeeds = async |commands: &str| {
        let mut shell = programs::shell()?;
        shell.args(["-ec", &format!("{}\n{commands}", exports.join("\n"))]);
        shell.env("HOME", home.path()).current_dir(programs::repository(""));
        let ran = Person::finish(shell, b"").await?;
        anyhow::ensure!(ran.code == 0, "{commands}\n{}", ran.stderr);
        Ok(ran.text())
    };

    let kubectl = Kubectl::new(kubeconfig, "search");
    succeeds(&block(teams, "create namespace")?).await?;
    kubectl.apply(&block(teams, "kind: SandboxPolicy")?).await?;
    succeeds(&block(teams, "create quota")?).await?;
    kubectl.apply(&block(agents, "kind: Job")?).await?;
    kubectl.run(["wait", "--for=jsonpath={.status.used}", "--timeout=80s", "quota/sandboxes"]).await?;
    kubectl.run(["wait", "--for=create", "--timeout=80s", "configmap/lizard-gateway-ca"]).await?;
    succeeds("kubectl config set-context --current --namespace search").await?;
    assert_mentions(&succeeds(&block(agents, "create token")?).await?, &["The sum is 500500"]);
    let program = fs::read_to_string(programs::repository("examples/agents/e2b_agent.py"))?;
    assert!(program.ends_with(&block("README.md", "e2b_code_interpreter")?), "the README has another program");
    succeeds("kubectl config set-context --current --namespace default").await?;
    assert_mentions(&succeeds(&block("docs/guides/e2b.md", "create token")?).await?, &["The sum is 500500"]);
    succeeds("kubectl config set-context --current --namespace search").await?;
    assert_mentions(&kubectl.run(["get", "sandboxpolicy"]).await?, &["Enforced"]);
    assert_mentions(&succeeds("kubectl lizard run --rm -- echo inside").await?, &["inside"]);
    let from_a_laptop = succeeds(&block("README.md", "mcp_client.py")?).await?;
    assert_mentions(&from_a_laptop, &["The sum is 500500", "Exit code: 0", &(1u128 << 100).to_string()]);

    drop(kept_demo);
    cleaned_up(&home).await
}
