//! E2B's official SDKs and the frameworks that use them, unmodified. Their tests are in tests/e2b, and this gives them a
//! sidecar. `PYTEST_ADDOPTS='-k charts' ./dev test e2b::sdks` runs some of those in Python.

use std::process::Command;

use super::*;

/// Has Python compile what a kernel imports. A sandbox gets its Python read-only, and would do that again each time.
const WARM_UP: &str = "import pandas, matplotlib.pyplot, matplotlib.backends.backend_agg, matplotlib_inline.backend_inline, \
                       pip._internal.commands.install";

/// Runs a program with the variables of the manual, and then checks that it has left nothing.
async fn run_with_sidecar(mut program: Command) -> Result<()> {
    let mut f = Fixture::without_operator().await?;
    let directory = f.directory().join("e2b");
    std::fs::create_dir(&directory)?;
    f.lizard = Emulator::with_python(&directory, "e2b").await?;
    f.operator().flag("--max-lifetime", "24h").start().await?;
    let g = GatewayFixture::on(f, &[]).await?;
    g.apply(TEMPLATE, "prepared", json!({"sandbox": {"setup": ["echo yes >/tmp/prepared"]}})).await?;
    let (sidecar, powerless) = (g.sidecar(g.sidecar_command()?).await?, Agent::with_rules(&g, json!([])).await?);
    sidecar.run(programs::toolset("e2b", "python")?.args(["-I", "-c", WARM_UP]).env("HOME", g.directory())).await?;

    program.current_dir(programs::repository("tests/e2b")).env("HOME", g.directory()).env("TMPDIR", g.directory());
    program.envs(["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"].map(|name| (name, &sidecar.url)));
    program.env("E2B_API_KEY", "e2b_00").env("E2B_DOMAIN", "e2b.invalid");
    program.env("TEST_EMULATOR_URL", &g.lizard.url).env("TEST_EMULATOR_KEY", &g.lizard.key);
    program.env("TEST_GATEWAY_URL", &g.door.url).env("TEST_TOKEN", &g.agent.token);
    program.env("TEST_POWERLESS_TOKEN", &powerless.token);
    program.envs(std::env::var_os("PYTEST_ADDOPTS").map(|options| ("PYTEST_ADDOPTS", options)));
    println!("{}", sidecar.run(&mut program).await?);
    assert!(!g.gateway.log().contains(&g.lizard.key));
    g.lizard.ensure_empty().await
}

/// `subjects` name files of tests/e2b.
async fn pytest(toolset: &str, subjects: &[&str]) -> Result<()> {
    let mut python = programs::toolset(toolset, "python")?;
    python.args(["-I", "-m", "pytest"]).args(subjects.iter().map(|subject| format!("test_{subject}.py")));
    run_with_sidecar(python).await
}

#[tokio::test]
async fn the_newest_python_sdks_work() -> Result<()> {
    pytest("e2b", &["lifecycle", "commands", "files", "code", "async", "newest"]).await
}

#[tokio::test]
async fn langchain_and_smolagents_work() -> Result<()> {
    pytest("e2b", &["langchain", "smolagents_e2b"]).await
}

#[tokio::test]
async fn the_openai_agents_sdk_and_the_python_sdk_that_it_pins_work() -> Result<()> {
    pytest("e2b-pinned", &["openai_agents", "commands", "files", "async"]).await
}

#[tokio::test]
async fn the_typescript_sdks_and_mastra_work() -> Result<()> {
    let mut node = programs::toolset("e2b", "node")?;
    node.args(["--test", "--test-concurrency=1", "typescript/sdk.test.ts", "typescript/mastra.test.ts"]);
    run_with_sidecar(node).await
}
