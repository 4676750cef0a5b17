"""An echo tool on the MCP SDK's low-level server, which is the one that Realm uses."""

import asyncio
import json

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp_types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, Tool


async def list_tools(_context: object, _params: object) -> ListToolsResult:
    return ListToolsResult(tools=[Tool(name="echo", input_schema={"type": "object"})])


async def call_tool(_context: object, params: CallToolRequestParams) -> CallToolResult:
    text = TextContent(type="text", text=json.dumps(params.arguments))
    return CallToolResult(content=[text], structured_content=params.arguments)


async def serve() -> None:
    server = Server("echo", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(serve())
