"""The OpenAI Agents SDK, with the SDKs that it pins and a scripted model."""

import io
from pathlib import Path

import pytest
from agents import RunConfig, Runner
from agents.extensions.sandbox import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell
from agents.sandbox.entries import File
from agents.testing import ScriptedModel, assistant_message, function_call
from e2b import Sandbox

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("sandbox_type", ["e2b", "e2b_code_interpreter"])
async def test_an_agent_runs_commands_in_its_workspace(sandbox_type):
    call = function_call("exec_command", {"cmd": "python3 main.py", "yield_time_ms": 30_000}, call_id="1")
    agent = SandboxAgent(
        name="worker",
        model=ScriptedModel([[call], [assistant_message("done")]]),
        default_manifest=Manifest(entries={"main.py": File(content=b"print(6 * 7)")}),
        capabilities=[Shell()],
    )
    sandbox = SandboxRunConfig(client=E2BSandboxClient(), options=E2BSandboxClientOptions(sandbox_type=sandbox_type))
    result = await Runner.run(agent, "Multiply.", run_config=RunConfig(sandbox=sandbox, tracing_disabled=True))
    [output] = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    assert "42" in output and "exited with code 0" in output
    assert Sandbox.list().next_items() == []


@pytest.mark.parametrize("persistence", ["tar", "snapshot"])
async def test_a_workspace_is_saved_and_restored_and_survives_a_pause(persistence):
    client = E2BSandboxClient()
    options = E2BSandboxClientOptions(sandbox_type="e2b", pause_on_exit=True, workspace_persistence=persistence)
    session = await client.create(options=options)
    await session.start()
    await session.write(Path("data"), io.BytesIO(bytes(range(256))))
    saved = await session.persist_workspace()
    await session.exec("rm data")
    await session.hydrate_workspace(saved)
    await session.shutdown()

    resumed = await client.resume(session.state)
    assert resumed.state.sandbox_id == session.state.sandbox_id
    assert (await resumed.read(Path("data"))).read() == bytes(range(256))
    for snapshot in Sandbox.list_snapshots().next_items():
        Sandbox.delete_snapshot(snapshot.snapshot_id)
