//! The official Python client, and the official conformance suite.

use std::process::Command;

use super::*;

/// `program`, with the person's environment.
fn as_person(person: &Person, mut program: Command) -> Result<Command> {
    let plugin = person.command(&[])?;
    program.envs(plugin.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Ok(program)
}

#[tokio::test]
async fn the_official_client_uses_every_tool_through_the_sidecar_and_the_plugin() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let (person, sidecar) = tokio::try_join!(Person::join(&g), g.sidecar(g.sidecar_command()?))?;
    let mut python = as_person(&person, programs::mcp_python()?)?;
    python.args(["-I", "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", "tests/mcp/test_tools.py"]);
    python.current_dir(programs::repository("")).env("TEST_SIDECAR_URL", &sidecar.url);
    println!("{}", sidecar.run(&mut python).await?);
    assert_eq!(g.list(SESSION).await?, []);
    await_nothing_left(&g).await
}

/// The suite can send no header, so it goes through the plugin's proxy, which takes its key in the path too.
#[tokio::test]
async fn the_conformance_suite_passes_in_both_eras_but_for_its_own_fixtures() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let person = Person::join(&g).await?;
    let (node, suite) =
        (programs::repository(".dev/tools/callers/bin/node"), programs::repository("tests/mcp/conformance"));
    let script = r#"exec "$0" "$1/node_modules/.bin/conformance" server --url "$LIZARD_API_URL/$LIZARD_API_KEY/mcp" \
        --requirements "$2" --expected-failures "$1/$2.yaml" --timeout 90000"#;
    for revision in [MODERN, "2025-11-25"] {
        let mut proxy = person.command(&["proxy", "--", "/bin/sh", "-c", script])?;
        println!("{}", g.door.run(proxy.args([&node, &suite]).arg(revision)).await?);
    }
    await_nothing_left(&g).await
}
