//! The official SDKs and Lizard's adapters, unmodified. Their tests are in Python and TypeScript; this gives them a
//! gateway. `PYTEST_ADDOPTS='-k inspect' ./dev test external_clients` runs some of them.
//!
//! Tests start in the order of their names. This is the longest, and under `gateway` it would end minutes after the rest.

use std::process::Command;

use crate::support::*;

const SDK_SUITE: [&str; 2] = ["tests/sdk/test_features.py", "tests/sdk/gateway"];
const TYPESCRIPT_SUITE: [&str; 1] = ["tests/sdk/test_typescript.py"];
/// The longest has a run of its own, since each run has a deadline.
const PYDANTIC_AI_SUITE: [&str; 1] = ["tests/adapters/test_pydantic_ai.py"];
const ADAPTER_SUITE: [&str; 2] = ["tests/adapters", "--ignore=tests/adapters/test_pydantic_ai.py"];

/// Has a Python run these tests. tests/conftest.py reads the variables.
fn pytest(g: &GatewayFixture, mut python: Command, powerless: &Agent, paths: &[&str]) -> Command {
    python.args(["-I", "-m", "pytest", "--gateway", "-p", "no:cacheprovider"]).args(paths);
    python.current_dir(programs::repository("")).env("HOME", g.directory()).env("TMPDIR", g.directory());
    python.env("TEST_EMULATOR_URL", &g.lizard.url).env("TEST_EMULATOR_KEY", &g.lizard.key);
    python.env("TEST_GATEWAY_URL", &g.door.url).env("TEST_POWERLESS_TOKEN", &powerless.token);
    python.envs(std::env::var_os("PYTEST_ADDOPTS").map(|options| ("PYTEST_ADDOPTS", options)));
    python
}

/// One suite after another: each keeps a core busy, and some steer the emulator that all share.
#[tokio::test]
async fn the_sdks_and_the_adapters_work_unmodified() -> Result<()> {
    let g = GatewayFixture::on(start_with(&[crate::forks::CREATE_WINDOW]).await?, &[]).await?;
    let (sidecar, powerless) = (g.https_sidecar().await?, Agent::with_rules(&g, json!([])).await?);
    let mut failures = Vec::new();
    for (door, python, paths) in [
        (&sidecar, programs::adapters_python()?, &ADAPTER_SUITE[..]),
        (&sidecar, programs::adapters_python()?, &PYDANTIC_AI_SUITE),
        (&sidecar, programs::adapters_python()?, &SDK_SUITE),
        (&g.door, programs::sdk_python()?, &SDK_SUITE),
        (&sidecar, programs::sdk_python()?, &TYPESCRIPT_SUITE),
    ] {
        match door.run(&mut pytest(&g, python, &powerless, paths)).await {
            Ok(report) => println!("{report}"),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(!g.gateway.log().contains(&g.lizard.key));
    g.lizard.ensure_empty().await
}
