"""An MCP client. It starts `kubectl lizard mcp`, as Claude Code would, and calls the tools in a model's place."""

import asyncio
import os

from mcp import Client, StdioServerParameters


async def main() -> None:
    server = StdioServerParameters(command="kubectl", args=["lizard", "mcp"], env=dict(os.environ))
    async with Client(server) as client:
        created = await client.call_tool("create_sandbox", {})
        sandbox = created.structured_content["sandbox"]
        ran = await client.call_tool("run_command", {"sandbox": sandbox, "command": "python3 -c 'print(2**100)'"})
        print(ran.content[0].text)
    # The sandbox has no name, so it was deleted when the client left.


asyncio.run(main())
