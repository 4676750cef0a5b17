"""An MCP server whose one tool does what its arguments say, in ways that no SDK would allow.

It gives `result` or `error` as it is, after `ticks` reports of progress a tenth of a second apart.
With `describe`, the tool has that description from then on, and the server says so.
"""

import json
import sys
import time
from pathlib import Path

DECLARATION = {"id": "giving", "command": sys.executable, "args": [__file__]}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def main():
    tools = [{"name": "give"}, {"name": "job", "execution": {"taskSupport": "required"}}]
    for request in map(json.loads, sys.stdin):
        params = request.get("params", {})
        given = params.get("arguments", {})
        if request["method"] == "initialize":
            Path("client").write_text(params["clientInfo"]["name"])
            about = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "g", "version": "1"}}
            given = {"result": about | {"capabilities": {"tools": {"listChanged": True}}}}
        elif request["method"] == "tools/list":
            given = {"result": {"tools": tools}}
        elif request["method"] == "tools/call":
            with Path("calls").open("a") as calls:
                print("call", file=calls)
        for tick in range(given.get("ticks", 0)):
            token = params["_meta"]["progressToken"]
            send(method="notifications/progress", params={"progressToken": token, "progress": tick})
            time.sleep(0.1)
        if "describe" in given:
            tools[0]["description"] = given["describe"]
            send(method="notifications/tools/list_changed")
        if "id" in request and not given.get("mute"):
            kind = "error" if "error" in given else "result"
            send(id=request["id"], **{kind: given.get(kind, {})})


if __name__ == "__main__":
    main()
