"""The asynchronous SDK, the newest and the pinned one. It shares the synchronous one's routes, but for a watch."""

import asyncio

import pytest
from e2b import AsyncSandbox, CommandExitException, FileNotFoundException, PtySize, SandboxQuery, TimeoutException

pytestmark = pytest.mark.anyio


async def test_a_sandbox_from_its_create_to_its_kill():
    sandbox = await AsyncSandbox.create(metadata={"test": "async"})
    results = await asyncio.gather(*(sandbox.commands.run(f"echo {number}") for number in range(10)))
    assert [result.stdout for result in results] == [f"{number}\n" for number in range(10)]
    with pytest.raises(CommandExitException):
        await sandbox.commands.run("false")
    with pytest.raises(TimeoutException):
        await sandbox.commands.run("sleep 600", timeout=1)
    with pytest.raises(FileNotFoundException):
        await sandbox.files.read("absent")

    changes = asyncio.Queue()
    watch = await sandbox.files.watch_dir("~", changes.put_nowait, include_entry=True)
    await sandbox.files.write("file", b"\0\xff")
    change = await asyncio.wait_for(changes.get(), 60)
    assert (change.type.value, change.name, change.entry.path) == ("create", "file", "/home/user/file")
    await watch.stop()

    outputs = []
    terminal = await sandbox.pty.create(PtySize(rows=24, cols=80), on_data=outputs.append)
    await sandbox.pty.send_stdin(terminal.pid, b"echo $((6 * 7))th; exit\n")
    await terminal.wait()
    assert b"42th" in b"".join(outputs)

    await sandbox.pause()
    [info] = await AsyncSandbox.list(query=SandboxQuery(metadata={"test": "async"})).next_items()
    again = await AsyncSandbox.connect(info.sandbox_id)
    assert await again.files.read("file", format="bytes") == b"\0\xff"
    assert await again.kill() and not await again.is_running()
