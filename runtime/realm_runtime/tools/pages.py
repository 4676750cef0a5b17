"""Fetches a server's list of tools, page by page."""

from dataclasses import replace

from mcp import ClientSession
from mcp.client import MCPMessage, SendNext
from mcp_types import PaginatedRequestParams

from realm_grammar.values import JsonObject, well_formed
from realm_runtime.tools.listing import Tool, tools_in


class Listing:
    """Reads each page of tools before the SDK does, which refuses a whole page for one entry."""

    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}

    async def mend(self, request: MCPMessage, call_next: SendNext) -> JsonObject:
        result = await call_next(request)
        if request.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        page = tools_in(result["tools"])
        self._tools |= page
        plain = [{"name": name, "inputSchema": tool.input_schema} for name, tool in page.items()]
        return result | {"tools": plain}

    async def read(self, client: ClientSession) -> dict[str, Tool]:
        kept: set[str] = set()
        self._tools = {}
        seen: set[str | None] = set()
        cursor = None
        while cursor not in seen:
            seen.add(cursor)
            page = await client.list_tools(params=PaginatedRequestParams(cursor=cursor))
            kept |= {tool.name for tool in page.tools}
            cursor = page.next_cursor or None
        dropped = "its inputSchema has an x-mcp-header that MCP does not allow"
        said = well_formed(client.instructions or "").strip()
        return {
            name: replace(tool, instructions=said, fault=tool.fault if name in kept else dropped)
            for name, tool in self._tools.items()
        }
