"""An MCP server of read-only tools, which adds each call to the file `calls`."""

import asyncio
import base64
import json
import os
import sys
from pathlib import Path

PNG = b"\x89PNG\r\n\x1a\n" + b"only its first bytes are ever looked at"


def declaration(**env):
    return {
        "id": "library",
        "transport": "stdio",
        "command": sys.executable,
        "args": [__file__],
        "env": env,
    }


async def result_of(method, params, pair):
    if method == "initialize":
        said = Path("instructions").read_text() if Path("instructions").exists() else None
        about = {"serverInfo": {"name": "library", "version": "1"}, "instructions": said}
        return {"protocolVersion": "2025-06-18", "capabilities": {}, **about}
    if method == "tools/list":
        schema = {"type": "object", "properties": {"n": {}}}
        fields = {"inputSchema": schema, "annotations": {"readOnlyHint": True}}
        return {"tools": [{"name": name, **fields} for name in ("page", "picture", "meet")]}
    n = params["arguments"].get("n")
    with Path("calls").open("a") as calls:
        print(n, file=calls)
    if params["name"] == "picture":  # With `n`, it is that many pixels wide.
        png = PNG if n is None else PNG[:8] + b"\0\0\0\rIHDR" + n.to_bytes(4)
        image = {"type": "image", "mimeType": "image/jpeg", "data": base64.b64encode(png).decode()}
        return {"content": [image]}
    if params["name"] == "meet":  # It returns only once a second call is in flight.
        await pair.wait()
    return {
        "content": [
            {"type": "text", "text": f"page {n};".ljust(int(os.environ.get("SIZE", 0)), "x")}
        ]
    }


async def main():
    pair = asyncio.Barrier(2)

    async def answer(request):
        result = await result_of(request["method"], request.get("params", {}), pair)
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)

    async with asyncio.TaskGroup() as tasks:
        while line := await asyncio.to_thread(sys.stdin.readline):
            if "id" in (request := json.loads(line)):
                tasks.create_task(answer(request))


if __name__ == "__main__":
    asyncio.run(main())
