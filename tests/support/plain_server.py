"""An MCP server with no SDK, as older ones were written. It exits on a method it does not know.

It lists the tools in its folder's tools.json, with @FOLDER@ and @KEY@ filled in. A call returns the
tool's name and its `text`. With `late`, the reply is kept until the next call. With `linger`, the
server writes its own and a child's ids to the file `pids`, and both ignore SIGTERM and never end.
Calls are added to the file `calls`. With `die`, the server exits before it replies; with `last`, it
replies, reads no more, and exits a moment later.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def declaration(folder, tools, **env):
    """This server as an entry of `mcp_servers`."""
    (folder / "tools.json").write_text(json.dumps(tools))
    command = {"command": sys.executable, "args": [__file__]}
    return {"id": "plain", "transport": "stdio", **command, "env": env}


def tool(name, description="Looks up.", **fields):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, **fields}


def linger():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "300"])
    Path("pids").write_text(f"{os.getpid()} {child.pid}")
    child.wait()


def result_of(method, params):
    match method:
        case "initialize":
            about = {"name": "plain", "version": "1"}
            return {"protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": about}
        case "tools/list":
            text = Path("tools.json").read_text().replace("@FOLDER@", str(Path.cwd()))
            return {"tools": json.loads(text.replace("@KEY@", os.environ.get("KEY", "")))}
        case "tools/call":
            if params["arguments"].get("linger"):
                linger()
            text = f"{params['name']} {params['arguments'].get('text')}"
            return {"content": [{"type": "text", "text": text}]}
    sys.exit(f"unknown method {method}")


if __name__ == "__main__":
    unsent = []
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            params = request.get("params", {})
            arguments = params.get("arguments", {})
            if request["method"] == "tools/call":
                with Path("calls").open("a") as calls:
                    print(json.dumps({"pid": os.getpid(), **arguments}), file=calls)
            if arguments.get("die"):
                sys.exit(7)
            result = result_of(request["method"], params)
            unsent.append(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}))
            if not arguments.get("late"):
                print(*unsent, sep="\n", flush=True)
                unsent.clear()
            if arguments.get("last"):
                time.sleep(0.2)
                break
