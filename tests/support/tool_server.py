"""A real MCP server whose tools misbehave on request. It lists them three to a page.

Modes: `noisy` prints non-JSON on stdout, `stubborn` outlives its input and ignores SIGTERM, and
`never-lists` leaves tools/list unanswered. With `http` it prints its URL and serves there.
"""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

TOOLS = ["echo", "reply", "fail", "hang", "die", "log", "environment", "spawn", "files.read/all"]


def declaration(*modes, id="test", fresh=False, **env):
    """This server as an entry of `mcp_servers`. Only a `fresh` one is the child of its client."""
    from support.forked import relayed  # Not to be found when this file runs as a script.

    if fresh:
        command = {"command": sys.executable, "args": [__file__, *modes]}
    else:
        command = relayed(*modes, module=__name__)
    return {"id": id, "transport": "stdio", **command, "env": env}


async def list_tools(_context, params):
    if "never-lists" in sys.argv:
        await asyncio.Event().wait()
    start = int(params.cursor) if params and params.cursor else 0
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    page = [
        types.Tool(name=name, description=f"The {name} tool.", input_schema=schema)
        for name in TOOLS[start : start + 3]
    ]
    following = str(start + 3) if start + 3 < len(TOOLS) else None
    return types.ListToolsResult(tools=page, next_cursor=following)


async def call_tool(_context, params):
    arguments = params.arguments or {}
    text = arguments.get("text", "")
    match params.name:
        case "reply":
            return types.CallToolResult.model_validate(arguments)
        case "hang":
            await asyncio.Event().wait()
        case "die":
            print(text, file=sys.stderr, flush=True)
            os._exit(7)
        case "log":
            print(text, file=sys.stderr, flush=True)
        case "environment":
            text = json.dumps(dict(os.environ))
        case "spawn":
            child = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 300"])
            text = json.dumps([os.getpid(), child.pid])
    content = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, is_error=params.name == "fail")


def serve_http(server):
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])


async def serve_stdio(server):
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def main():
    modes = sys.argv[1:]
    if "noisy" in modes:
        os.write(1, b'Starting up\n\xff\xfe\n{"level": "info"}\n[]\n')
    if "stubborn" in modes:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)
    if "http" in modes:
        serve_http(server)
    else:
        asyncio.run(serve_stdio(server))
    if "stubborn" in modes:
        time.sleep(300)


if __name__ == "__main__":
    main()
