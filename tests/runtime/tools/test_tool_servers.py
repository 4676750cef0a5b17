"""Tool servers, as real processes behind the real MCP client."""

import asyncio
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from realm_grammar.diagnostics import RealmError
from realm_runtime.tools import connection, stdio
from support import plain_server
from support.cli import eventually
from support.node import node_program
from support.tool_clients import (
    SCRIPTED_DRIVE,
    SECRET,
    is_running,
    servers_for,
    write_tool_workflow,
)
from support.tool_server import declaration

pytestmark = pytest.mark.anyio

EXAMPLE = Path(__file__).parents[3] / "examples" / "notes"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_importing_does_not_import_the_sdk():
    code = "import sys, realm_runtime.tools; assert 'mcp' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_many_tasks_share_one_noisy_server(caplog):
    async with servers_for(declaration("noisy")) as servers:
        outcomes = await asyncio.gather(
            *(servers.call("test:echo", {"text": str(n)}, 30) for n in range(20))
        )
        specs = await servers.specs("answer", ["test:files.read/all", "test:echo"])
        with pytest.raises(RealmError) as refusal:
            await servers.specs("answer", ["test:ecoh"])
    assert [outcome.text for outcome in outcomes] == [str(n) for n in range(20)]
    assert [spec.label for spec in specs] == ["test:files.read/all", "test:echo"]
    assert "declares tool 'test:ecoh' which is not exposed" in str(refusal.value)
    assert refusal.value.diagnostic.did_you_mean == "test:echo"
    assert not caplog.records


async def test_failed_calls_leave_the_server_usable():
    async with servers_for(declaration()) as servers:
        assert "timed out" in (await servers.call("test:hang", {}, 0.1)).error
        assert (await servers.call("test:fail", {"text": SECRET}, 30)).error == "[REDACTED]"
        assert "not an object" in (await servers.call("test:echo", "{", 30)).error
        reply = {"content": [], "structuredContent": {"a": None}}
        assert (await servers.call("test:reply", reply, 30)).result == reply


async def test_a_server_gets_only_its_own_variables_and_its_stderr_is_redacted():
    lines = []
    server = declaration(fresh=True, KEY="Bearer ${TOKEN}")
    async with servers_for(server, on_stderr=lambda *line: lines.append(line)) as servers:
        seen = json.loads((await servers.call("test:environment", {}, 30)).text)
        with pytest.raises(RealmError, match="'test' exited with status 7\n  bye"):
            await servers.call("test:die", {"text": f"bye {SECRET}"}, 30)
    assert (seen["KEY"], seen["no_proxy"]) == ("Bearer [REDACTED]", "localhost")
    assert "TOKEN" not in seen
    assert lines == [("test", "bye [REDACTED]")]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": "true", "env": {"A": "${UNSET}"}}, "'s': env var UNSET is not set"),
        ({"command": "./absent"}, "command './absent' was not found"),
        ({"command": "./workflow.yaml"}, "Permission denied"),
        ({"command": "sh", "args": ["-c", "printf oops >&2; exit 3"]}, "status 3\n  oops"),
        ({"command": "sh", "args": ["-c", "sleep 300 & exit 4"]}, "status 4"),
    ],
)
async def test_a_server_that_cannot_start_says_why(fields, message):
    async with servers_for({"id": "s", **fields}, folder=EXAMPLE) as servers:
        with pytest.raises(RealmError, match=message):
            await servers.specs("answer", ["s:echo"])


@pytest.mark.parametrize(
    ("deadline", "fields", "message"),
    [
        ("START_SECONDS", {"command": "sleep", "args": ["300"]}, "did not answer"),
        ("LIST_SECONDS", {}, "did not list"),
    ],
)
async def test_starting_and_listing_have_deadlines(monkeypatch, deadline, fields, message):
    monkeypatch.setattr(connection, deadline, 0.1)
    async with servers_for(declaration("never-lists") | fields) as servers:
        with pytest.raises(RealmError, match=message):
            await servers.specs("answer", ["test:echo"])


@pytest.mark.parametrize("way_out", ["echo", "die", "hang"])
async def test_no_process_is_left_behind(monkeypatch, way_out):
    monkeypatch.setattr(stdio, "_GRACE_SECONDS", 0.3)  # This server uses all that it is given.
    pids = asyncio.get_running_loop().create_future()

    async def drive():
        async with servers_for(declaration("stubborn", fresh=True)) as servers:
            spawned = json.loads((await servers.call("test:spawn", {}, 30)).text)
            pids.set_result(list(filter(is_running, spawned)))
            await servers.call(f"test:{way_out}", {}, 30)

    task = asyncio.create_task(drive())
    assert len(await pids) == 2
    while way_out == "hang" and task.cancel():
        await asyncio.sleep(0.05)
    await asyncio.gather(task, return_exceptions=True)
    assert not any(map(is_running, pids.result()))


async def test_the_example_server_reads_only_its_notes():
    server = {"id": "notes", "command": sys.executable, "args": ["server.py"]}
    async with servers_for(server, folder=EXAMPLE) as servers:
        assert "returns.md" in (await servers.call("notes:list_notes", {}, 30)).text
        assert "30 days" in (await servers.call("notes:read_note", {"name": "returns.md"}, 30)).text
        outside = await servers.call("notes:read_note", {"name": "../server.py"}, 30)
    assert "no note named" in outside.error


async def test_the_public_filesystem_server(tmp_path):
    (tmp_path / "a.md").write_text("Thirty days.")
    (tmp_path / "a.png").write_bytes(b"\x89PNG" * 300)
    server = {"id": "fs", "command": node_program("mcp-server-filesystem"), "args": ["."]}
    async with servers_for(server, folder=tmp_path) as servers:
        (spec,) = await servers.specs("answer", ["fs:read_text_file"])
        note = await servers.call(spec.label, {"path": "a.md"}, 30)
        absent = await servers.call(spec.label, {"path": "b.md"}, 30)
        image = await servers.call("fs:read_media_file", {"path": "a.png"}, 30)
    assert spec.name == "fs__read_text_file"
    assert note.text == "Thirty days."
    assert note.result["content"] == [{"type": "text", "text": "Thirty days."}]
    assert "ENOENT" in absent.error
    assert image.text == "[image not shown: image/png, 1200 bytes]"


async def test_an_older_server_is_greeted_at_once_and_its_late_reply_is_dropped(tmp_path):
    server = plain_server.declaration(tmp_path, [plain_server.tool("a.b/c")])
    async with servers_for(server, folder=tmp_path) as servers:
        late = await servers.call("plain:a.b/c", {"text": "first", "late": True}, 0.05)
        following = await servers.call("plain:a.b/c", {"text": "second"}, 30)
    assert "timed out" in late.error
    assert following.text == "a.b/c second"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_realm_ends_a_stubborn_server_and_its_child(cli, tmp_path, number):
    server = plain_server.declaration(tmp_path, [plain_server.tool("find")])
    turns = [{"call": "plain:find", "arguments": {"linger": True}}]
    write_tool_workflow(tmp_path, server, ["plain:find"], turns)
    written = tmp_path / "pids"
    with cli.spawn(*SCRIPTED_DRIVE, env={"REALM_GRACE_SECONDS": "0.2"}) as realm:
        pids = eventually(lambda: written.exists() and written.read_text().split())
        assert all(is_running(int(pid)) for pid in pids)
        realm.send_signal(number)
        realm.communicate()
    eventually(lambda: not any(is_running(int(pid)) for pid in pids))
