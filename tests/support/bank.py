"""A bank that fails on request: a handler and an MCP server, which both pay by adding to a file.

`faults.json` in the current folder lists, for each payment's name, what goes wrong in its next tries.
"""

import fcntl
import json
import os
import signal
import sys
import time
from pathlib import Path

HANDLER_FAULTS = [
    "busy",
    "lost_before",
    "lost_after",
    "killed_before",
    "killed_after",
    "ctrl_c",
    "term",
]
SERVER_FAULTS = ["dies_before", "dies_after", "killed_after", "leaves"]
SERVER = {"id": "bank", "transport": "stdio", "command": sys.executable, "args": ["-S", __file__]}


def open_bank(folder, faults):
    """Returns the keys that make a workflow use it."""
    (folder / "faults.json").write_text(json.dumps(faults))
    (folder / "paid").write_text("")
    (folder / "bank.py").write_text(Path(__file__).read_text())
    return {"extensions": "bank.py", "mcp_servers": [SERVER]}


def paid(folder):
    return (folder / "paid").read_text().split()


def next_fault(name, folder=Path()):
    with (folder / "faults.json").open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        faults = json.load(file)
        fault = faults[name].pop(0) if faults.get(name) else ""
        # Never shorter than before, so that no kill can leave half a file.
        size = file.tell()
        file.seek(0)
        file.write(json.dumps(faults).ljust(size))
    return fault


def _transfer(name):
    with Path("paid").open("a") as file:
        print(name, file=file)


def pay(params, context):
    import realm

    name = context.idempotency_key.partition(":")[2]
    fault = next_fault(name)
    if fault == "busy":
        raise realm.StepError("The bank is busy.", retryable=True)
    if fault == "term":
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.3)
    if not fault.endswith("_before") and not (params.get("once") and name in paid(Path())):
        _transfer(name)
    if fault == "dropped":
        raise realm.StepError("The line broke.", code="NETWORK_UNREACHABLE", may_have_acted=True)
    if fault.startswith("lost"):
        raise realm.StepError("The reply was lost.", retryable=True, may_have_acted=True)
    if fault.startswith("killed"):
        os.kill(os.getpid(), signal.SIGKILL)
    if fault in ("ctrl_c", "term_and_hang"):
        os.kill(os.getpid(), signal.SIGINT if fault == "ctrl_c" else signal.SIGTERM)
        context.cancelled.wait()
    return {"id": name}


handlers = {"pay": pay}


def _serve():
    # Unbuffered, so that a server that dies has read no call but the one that killed it.
    for request in map(json.loads, os.fdopen(0, "rb", 0)):
        fault = ""
        match request.get("method") if "id" in request else None:
            case None:
                continue
            case "initialize":
                about = {"name": "bank", "version": "1"}
                result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}
            case "tools/list":
                result = {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}
            case "tools/call":
                name = request["params"]["arguments"]["name"]
                if (fault := next_fault(name)) != "dies_before":
                    _transfer(name)
                if fault == "killed_after":
                    os.kill(os.getppid(), signal.SIGKILL)
                if fault.endswith(("_before", "_after")):
                    return
                result = {"content": [], "structuredContent": {"id": name}}
            case _:
                result = None
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        reply = {"result": result} if result else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
        if fault == "leaves":
            return


if __name__ == "__main__":
    _serve()
