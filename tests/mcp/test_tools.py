"""The tools, through the official client. tests/tests/e2e/gateway/mcp/clients.rs starts what they talk to."""

import base64
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import anyio
import httpx2
import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

pytestmark = pytest.mark.anyio

PATIENCE_S = 90
ERAS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connect(way: str, mode: str) -> AsyncIterator[Client]:
    if way == "stdio":
        plugin = StdioServerParameters(command="kubectl", args=["lizard", "mcp"], env=dict(os.environ))
        async with Client(plugin, mode=mode) as client:
            yield client
        return
    url = os.environ["TEST_SIDECAR_URL"]
    assert urlsplit(url).hostname == "127.0.0.1"
    async with (
        httpx2.AsyncClient(headers={"Authorization": "Bearer sidecar"}, timeout=PATIENCE_S, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


class Box:
    """The tools, for one sandbox."""

    def __init__(self, client: Client, sandbox: str):
        self.client, self.id = client, sandbox

    async def call(self, tool, **arguments):
        return await self.client.call_tool(tool, {"sandbox": self.id, **arguments})

    async def ok(self, tool, **arguments):
        result = await self.call(tool, **arguments)
        assert not result.is_error, result
        return result.content[0].text

    async def fails(self, tool, **arguments):
        result = await self.call(tool, **arguments)
        assert result.is_error, result
        return result.content[0].text

    async def run(self, command, **arguments):
        return await self.ok("run_command", command=command, **arguments)

    async def until(self, condition):
        with anyio.fail_after(PATIENCE_S):
            while not (await self.run(condition)).startswith("Exit code: 0"):
                await anyio.sleep(0.1)

    async def read_all(self, path, offset=0, **arguments):
        parts = []
        while True:
            result = await self.call("read_file", path=path, offset=offset, **arguments)
            assert not result.is_error, result
            parts.append(result.content[0].text)
            if len(result.content) == 1:
                return parts
            offset = int(re.search(r"with offset (\d+)", result.content[1].text)[1])


async def create(client: Client, **arguments) -> Box:
    created = await client.call_tool("create_sandbox", arguments)
    assert not created.is_error, created
    return Box(client, created.structured_content["sandbox"])


@pytest.fixture(scope="module")
async def box():
    async with connect("sidecar", "auto") as client:
        box = await create(client)
        yield box
        await box.ok("delete_sandbox")


@pytest.fixture(scope="module")
async def alpine(box):
    alpine = await create(box.client, template="base")
    yield alpine
    await alpine.ok("delete_sandbox")


@pytest.mark.parametrize("mode", ERAS)
@pytest.mark.parametrize("way", ["sidecar", "stdio"])
async def test_a_client_of_either_era_works_in_a_sandbox_and_cancels_a_command(way, mode):
    async with connect(way, mode) as client:
        assert client.protocol_version == ERAS[mode]
        box = await create(client, env={"WORD": "sesame"}, lifetime="10m")
        await box.ok("write_file", path="notes/a.txt", content="två")
        assert await box.run("cat notes/a.txt; echo $WORD >&2; exit 3") == (
            "Exit code: 3\n--- stdout ---\ntvå\n--- stderr ---\nsesame\n"
        )
        assert await box.ok("run_code", code="open('notes/a.txt').read()") == "It ran to its end\n--- output ---\ntvå\n"
        assert "lizard_token=" in (await box.call("expose_port", port=8000)).structured_content["url"]

        async with anyio.create_task_group() as calls:
            calls.start_soon(box.run, "sleep 1000 & echo $! >child; wait")
            await box.until("test -s child && kill -0 $(cat child)")
            calls.cancel_scope.cancel()
        await box.until("! kill -0 $(cat child)")

        listed = (await client.call_tool("list_sandboxes")).structured_content["sandboxes"]
        assert [row["state"] for row in listed if row["sandbox"] == box.id] == ["running"]
        # Over stdio, the client's exit has to delete it.
        if way == "sidecar":
            await box.ok("delete_sandbox")
            assert box.id in await box.fails("run_command", command="true")


async def test_each_tool_says_what_it_can_do(box):
    tools = (await box.client.list_tools()).tools
    hints = ("read_only", "destructive", "idempotent", "open_world")
    assert {tool.name: [hint for hint in hints if getattr(tool.annotations, f"{hint}_hint")] for tool in tools} == {
        "create_sandbox": [],
        "list_sandboxes": ["read_only", "idempotent"],
        "set_lifetime": ["destructive"],
        "delete_sandbox": ["destructive", "idempotent"],
        "run_command": ["destructive", "open_world"],
        "run_code": ["destructive", "open_world"],
        "read_file": ["read_only", "idempotent"],
        "write_file": ["destructive", "idempotent"],
        "expose_port": ["idempotent", "open_world"],
    }
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        for name, argument in tool.input_schema["properties"].items():
            assert argument["description"] and isinstance(argument["type"], str), (tool.name, name, argument)


@pytest.mark.parametrize("template", ["interpreter", "base"])
async def test_long_output_is_cut_and_the_rest_can_be_read(box, alpine, template):
    box = alpine if template == "base" else box
    whole = "".join(f"{number} é€\n" for number in range(1, 9001))
    shown = await box.run("seq 9000 | sed 's/$/ é€/'")
    cut = r"Exit code: 0\n--- stdout ---\n(.*)\n\[\d+ bytes are left out.*? path (\S+) and offset (\d+),.*?\]\n(.*)"
    head, path, offset, tail = re.fullmatch(cut, shown, re.DOTALL).groups()
    assert len(shown) < 17_000 and len(tail) > 5000 and whole.endswith(tail)
    parts = await box.read_all(path, int(offset))
    assert len(parts) > 2 and head + "".join(parts) == whole


@pytest.mark.parametrize("template", ["interpreter", "base"])
async def test_a_command_is_stopped_at_its_timeout_unless_it_is_in_the_background(box, alpine, template):
    box = alpine if template == "base" else box
    stopped = await box.fails("run_command", command="echo $$ >slow; echo so far; exec sleep 1000", timeout_seconds=2)
    assert "stopped after 2 s" in stopped and "so far" in stopped
    assert (await box.run("kill -0 $(cat slow)")).startswith("Exit code: 1")

    started = await box.run(
        "until test -e go; do sleep 0.1; done; echo on; sleep 1000", background=True, timeout_seconds=1
    )
    stdout, exit_code, kill = re.search(r"goes to (\S+) .* be in (\S+)\. .*run: (.*)", started).groups()
    await box.until(f"touch go; grep on {stdout}")
    await box.run(kill)
    await box.until(f"test -e {exit_code}")
    assert await box.ok("read_file", path=exit_code) == "143\n"


async def test_code_keeps_its_variables_and_shows_images_and_exceptions(box):
    await box.ok("run_code", code="from PIL import Image\nside = 7")
    text, image = (await box.call("run_code", code="print(side)\nImage.new('RGB', (side, side))")).content
    assert text.text == "It ran to its end\n--- output ---\n7\n"
    assert image.mime_type == "image/png" and base64.b64decode(image.data)[16:24] == (7).to_bytes(4) * 2

    many = await box.call("run_code", code="for _ in range(6): display(Image.new('RGB', (1, 1)))")
    assert len(many.content) == 5 and "2 images are left out" in many.content[0].text
    raised = await box.ok("run_code", code="1 / 0")
    assert raised.startswith("It raised an exception\n--- errors ---") and "ZeroDivisionError" in raised
    assert "unknown variant" in await box.fails("run_code", code="", language="cobol")

    shown = await box.ok("run_code", code="print(*range(20000))")
    path = re.search(r"path (\S+) and offset 4000,", shown)[1]
    assert len(shown) < 17_000 and "".join(await box.read_all(path)) == " ".join(map(str, range(20000))) + "\n"


async def test_code_is_interrupted_by_its_timeout_and_by_a_cancel_and_its_variables_stay(box):
    await box.ok("run_code", code="import time\nkept = 'kept'")
    assert "interrupted after 1 s" in await box.fails("run_code", code="time.sleep(1000)", timeout_seconds=1)
    async with anyio.create_task_group() as calls:
        calls.start_soon(lambda: box.ok("run_code", code="open('begun', 'w').close()\ntime.sleep(1000)"))
        await box.until("test -e begun")
        calls.cancel_scope.cancel()
    assert (await box.ok("run_code", code="kept")).endswith("--- output ---\nkept\n")


async def test_a_command_leaves_no_files_behind(box):
    fresh = await create(box.client)
    await fresh.run("echo short")
    # The command that looks has a folder of its own.
    await fresh.until("test $(ls /var/tmp | wc -l) = 1")
    await fresh.ok("delete_sandbox")


async def test_images_are_images_and_other_bytes_survive(box):
    large = PIXEL + os.urandom(1_500_000)
    await box.ok("write_file", path="chart", content=base64.b64encode(large).decode(), base64=True)
    [image] = (await box.call("read_file", path="chart")).content
    assert (image.type, image.mime_type, base64.b64decode(image.data)) == ("image", "image/png", large)
    await box.run("head -c 3000000 /dev/zero >>chart")
    assert "smaller copy" in await box.fails("read_file", path="chart")

    binary = b"\0" + os.urandom(40_000)
    await box.ok("write_file", path="fake.png", content=base64.encodebytes(binary).decode(), base64=True)
    assert "is binary" in await box.fails("read_file", path="fake.png")
    assert b"".join(map(base64.b64decode, await box.read_all("fake.png", base64=True))) == binary


async def test_paths_and_text_stay_text(box):
    folder, text = "-a b/$(touch pwned) 'é' \"&?#%20\\", "\ufeffone\r\n\r\n$HOME `id`"
    await box.ok("write_file", path=f"{folder}/-n", content=text)
    assert await box.ok("read_file", path=f"/workspace/{folder}/-n") == text
    assert (await box.ok("read_file", path=folder)).endswith(" -n\n")
    assert (await box.run("pwd; ls /workspace/pwned", cwd=folder)).count(f"/workspace/{folder}\n\n--- stderr") == 1
    await box.ok("write_file", path="~/empty", content="")
    assert await box.ok("read_file", path="/root/empty") == "[The file is empty]"
    assert "Name:" in await box.ok("read_file", path="/proc/self/status")


async def test_a_wrong_call_says_what_to_change(box):
    for tool, arguments, words in [
        ("run_command", {}, "missing field `command`"),
        ("run_command", {"command": "true", "timeout": 1}, "timeout_seconds"),
        ("run_command", {"command": "true", "timeout_seconds": 601}, "from 1 to 600"),
        ("run_command", {"command": "x" * 200_000}, "write_file"),
        ("run_command", {"command": "a\0b"}, "NUL"),
        ("run_command", {"command": "true", "sandbox": "../other"}, "must be a name"),
        ("read_file", {"path": "absent"}, "nothing at /workspace/absent"),
        ("read_file", {"path": "/dev/zero"}, "device"),
        ("read_file", {"path": "a", "offset": -1}, "offset"),
        ("write_file", {"path": "", "content": ""}, "path is no path"),
        ("write_file", {"path": "a", "content": "?", "base64": True}, "not base64"),
        ("set_lifetime", {"lifetime": "soon"}, "lifetime is not valid"),
        ("set_lifetime", {"lifetime": "unlimited"}, "has to end"),
        ("expose_port", {"port": 0}, "from 1 to 65535"),
    ]:
        assert words in await box.fails(tool, **arguments), (tool, words)
    with pytest.raises(MCPError, match="run_command"):
        await box.client.call_tool("exec", {})
