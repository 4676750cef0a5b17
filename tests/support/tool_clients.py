"""Realm's side of a tool server, set up for tests."""

import json
import os
from contextlib import suppress
from pathlib import Path

from realm_compiler.program.settings import ToolServer
from realm_runtime.programs.arguments import Site
from realm_runtime.redaction import Redactor
from realm_runtime.tools import ToolServers

SECRET = "hunter2-hunter2"
SCRIPTED_DRIVE = ("agent", "--workflow", ".", "--provider", "script", "--script", "script.json")


def servers_for(*declarations, folder=Path(), on_stderr=lambda *_: None, token=SECRET, **options):
    environ = {"PATH": os.environ["PATH"], "TOKEN": token, "no_proxy": "localhost"}
    servers = {fields["id"]: ToolServer(**fields) for fields in declarations}
    return ToolServers(
        servers, Site(folder, environ, None), Redactor({"TOKEN": token}), on_stderr, **options
    )


def is_running(pid):
    with suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not (stat.exists() and ") Z " in stat.read_text())
    return False


def write_tool_workflow(folder, server, tools, turns=(), name="workflow"):
    """A workflow of one agent step, and the turns that SCRIPTED_DRIVE plays."""
    step = {"description": "Ask.", "execution": "agent", "tools": tools}
    steps = {"ask": {**step, "input_schema": {"type": "object"}}}
    fields = {"id": name, "name": name, "version": 1, "mcp_servers": [server], "steps": steps}
    (folder / f"{name}.yaml").write_text(json.dumps(fields))
    (folder / "script.json").write_text(json.dumps({"steps": {"ask": [*turns, {"answer": {}}]}}))
