"""What the pinned SDK does not have, or cannot be pointed at the sidecar for."""

import pytest
from e2b_code_interpreter import AsyncSandbox


def test_input_is_streamed(sandbox):
    handle = sandbox.commands.run("cat", background=True, stdin=True, shell=["/bin/sh", "-c"])
    sandbox.commands.stream_input(handle.pid, (f"{number}\n" for number in range(500)))
    handle.close_stdin()
    assert handle.wait().stdout.split() == [str(number) for number in range(500)]


def test_git_works_through_commands(sandbox):
    sandbox.git.init("/home/user/repository")
    sandbox.files.write("repository/file", "")
    assert sandbox.git.status("/home/user/repository").untracked_count == 1


@pytest.mark.anyio
async def test_code_runs_asynchronously():
    async with await AsyncSandbox.create() as sandbox:
        context, lines = await sandbox.create_code_context(), []
        execution = await sandbox.run_code("print(1); 6 * 7", context=context, on_stdout=lines.append)
        assert (execution.text, [line.line for line in lines]) == ("42", ["1\n"])
