"""An accented value in `.env` reaches code and servers as it was written, whatever the locale."""

import json
import sys

import pytest
import yaml

SECRET = "clé-très-secrète-42"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
HANDLER = """
from pathlib import Path

def create(entry):
    def handle(params, context):
        Path("handler.bin").write_bytes(entry["config"]["key"].encode())
        raise ValueError("refused " + entry["config"]["key"])
    return handle
"""
SERVER = """
import json, os, sys

key = os.environb[b"KEY"]
open("server.bin", "wb").write(key)
for line in sys.stdin:
    asked = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "show", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "shown " + key.decode()}]},
    }
    if "id" in asked:
        found = results.get(asked["method"])
        reply = {"result": found} if found else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"""


@pytest.mark.parametrize("source", ["dotenv", "env"])
def test_an_accented_secret_under_an_ascii_locale(cli, tmp_path, source):
    server = {"id": "s", "transport": "stdio", "command": sys.executable, "args": ["server.py"]}
    auto = {"description": "D.", "execution": "auto"}
    workflow = {
        "id": "w",
        "name": "W",
        "version": 1,
        "mcp_servers": [server | {"env": {"KEY": "${SHOP_KEY}"}}],
        "steps": {
            "a": auto | {"tool": "s:show"},
            "b": auto | {"handler": "h", "depends_on": ["a"]},
        },
    }
    manifest = {
        "version": 1,
        "secrets": {"sources": [source]},
        "handlers": {"h": {"use": "lib.py", "config": {"key": "${secret:SHOP_KEY}"}}},
    }
    files = {
        ".env": f"SHOP_KEY={SECRET}\n",
        "pyproject.toml": "",
        "lib.py": HANDLER,
        "server.py": SERVER,
        "workflow.yaml": yaml.safe_dump(workflow),
        "realm.yaml": yaml.safe_dump(manifest),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    env = ASCII | ({"SHOP_KEY": SECRET} if source == "env" else {})
    run = cli.json("agent", "--workflow", ".", env=env, status=1)
    for name in ("handler.bin", "server.bin"):
        assert (tmp_path / name).read_bytes() == SECRET.encode()
    record = json.dumps([run, cli.json("run", "inspect", run["run_id"])])
    assert "shown [REDACTED]" in record
    assert "refused [REDACTED]" in record
    assert "te-42" not in record
