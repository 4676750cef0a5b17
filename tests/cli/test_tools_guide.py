"""The main job as a user types it: real SDK, real MCP client, real filesystem server."""

import json
import os
import re
import shlex
import signal
from pathlib import Path

import pytest
import yaml

from support.anthropic_server import MODEL, AnthropicServer, message, submit, thinking, tool_use
from support.cli import CHECKOUT, eventually
from support.manual import blocks, read
from support.node import node_program
from support.programs import require
from support.tool_server import declaration
from support.workflows import agent, write_script, write_workflow

ANSWER = {"answer": "Thirty days.", "source_file": "returns.md"}
ANTHROPIC = ("--provider", "anthropic", "--model", MODEL)


def write_notes_workflow(folder, tools=("list_directory", "read_text_file"), env=None):
    (folder / "notes").mkdir()
    (folder / "notes" / "returns.md").write_text("Returns are taken for thirty days. plum-7341\n")
    command = node_program("mcp-server-filesystem")
    server = {"id": "notes", "transport": "stdio", "command": command, "args": ["./notes"]}
    step = agent(
        tools=[f"notes:{tool}" for tool in tools],
        prompt="Question: {{ run.params.question }}",
        input_schema={"type": "object", "required": ["answer", "source_file"]},
    )
    write_workflow(folder, {"answer": step}, mcp_servers=[server | {"env": env or {}}])


def start(cli, model, *more, **options):
    params = ("--params", '{"question": "How long?"}')
    return cli("agent", "--workflow", "./", *params, *ANTHROPIC, *more, env=model.env, **options)


def test_a_step_reads_files_and_the_record_shows_it(cli, tmp_path):
    write_notes_workflow(tmp_path)
    replies = [
        message(thinking(), tool_use("notes__list_directory", {"path": "."})),
        message(thinking(), tool_use("notes__read_text_file", {"path": "returns.md"})),
        message(submit(ANSWER)),
    ]
    cli.env["SHOP_TOKEN"] = "plum-7341"
    assert "Valid: sample" in cli("workflow", "validate", "./").stdout
    with AnthropicServer(replies) as model:
        shown = start(cli, model).stdout

    assert "→ [agent] answer\n  Think.\n  ✓ → completed\n" in shown
    assert shown.endswith(f"Result (answer):\n{json.dumps(ANSWER, indent=2)}\n")
    offered = [tool["name"] for tool in model.requests[0]["tools"]]
    assert offered == [
        "notes__list_directory",
        "notes__read_text_file",
        "__realm_decline__",
        "__realm_submit__",
    ]
    assert "thirty days. [REDACTED]" in json.dumps(model.requests[-1])

    run_id = re.search(r"Run complete: (\S+)", shown)[1]
    brief, verbose = (cli("run", "inspect", run_id[:6], *v).stdout for v in ([], ["--verbose"]))
    assert "Tool calls (2):\n       [notes:list_directory]" in brief
    assert "args:" not in brief
    assert 'args:   {"path":"returns.md"}' in verbose
    assert 'result: {"content":[{"type":"text","text":"[FILE] returns.md"}]' in verbose
    assert "plum-7341" not in verbose
    [listed] = cli.json("run", "list")["runs"]
    assert (listed["run_id"], listed["run_phase"]) == (run_id, "completed")


def test_the_guides_server_reads_the_handbook_and_its_sandbox_allows_no_more(cli, tmp_path):
    require("bwrap")
    modules = str(Path(node_program("mcp-server-filesystem")).parents[1])
    guide = yaml.safe_load(
        blocks(read("docs/guides/tools.md"), "yaml")[0].replace("node_modules", modules)
    )
    # The server itself would now allow both of the later calls.
    guide["mcp_servers"][0]["args"].append(".")
    guide["steps"]["reply"]["tools"].append("files:write_file")
    (tmp_path / "workflow.yaml").write_text(json.dumps(guide))
    (tmp_path / "handbook").mkdir()
    (pay := tmp_path / "handbook/pay.md").write_text("On Friday.")
    (private := tmp_path / "private.md").write_text("plum-7341")
    turns = [
        {"call": "files:read_text_file", "arguments": {"path": str(pay)}},
        {"call": "files:read_text_file", "arguments": {"path": str(private)}},
        {"call": "files:write_file", "arguments": {"path": str(pay), "content": "Never."}},
        {"answer": {"reply": "On Friday."}},
    ]
    script = write_script(tmp_path, {"reply": turns})
    run = cli.json("agent", ".", "-p", "question=When?", "--script", script)
    [attempt] = cli.json("run", "inspect", run["run_id"])["evidence"]
    listed, unlisted, written = map(json.dumps, attempt["tool_calls"])
    assert "On Friday." in listed and "ENOENT" in unlisted and "EROFS" in written
    assert pay.read_text() == "On Friday."


def test_a_tool_that_the_server_lacks_stops_before_any_request(cli, tmp_path):
    write_notes_workflow(tmp_path, tools=["read_pdf"])
    with AnthropicServer() as model:
        stopped = start(cli, model, "--json", status=1)
    assert (
        "✗ Step 'answer' (tools) failed: Step 'answer' declares tool 'notes:read_pdf' which is "
        "not exposed by MCP server 'notes'." in stopped.stderr
    )
    assert model.requests == []
    result = json.loads(stopped.stdout)
    assert (result["run_phase"], result["diagnostics"][0]["code"]) == (
        "running",
        "MCP_TOOL_NOT_FOUND",
    )


def test_the_printed_command_continues_a_run_once_its_variable_is_set(cli, tmp_path):
    write_notes_workflow(tmp_path, env={"TOKEN": "${NOTES_TOKEN}"})
    with AnthropicServer([message(submit(ANSWER))]) as model:
        stopped = start(cli, model, status=1).stderr
        assert "MCP server 'notes': env var NOTES_TOKEN is not set" in stopped
        assert model.requests == []
        (tmp_path / "workflow.yaml").unlink()
        cli.folder = tmp_path / "notes"
        _, *command = shlex.split(stopped.splitlines()[-1])
        result = cli.json(*command, env=model.env | {"NOTES_TOKEN": "heron-5521"})
    assert result["run_phase"] == "completed"
    assert result["cost"]["output_tokens"] == 5


def test_the_demo_calls_its_tool_server_and_says_that_it_is_scripted(cli):
    example = CHECKOUT / "examples" / "notes"
    params = ("-p", "question=How long do customers have to return an item?")
    script = ("--provider", "script", "--script", example / "script.yaml")
    shown = cli("agent", "--workflow", example, *params, *script).stdout
    record = cli.json("run", "inspect", re.search(r"Run complete: (\S+)", shown)[1])
    [attempt] = record["evidence"]
    assert "scripted" in shown
    assert attempt["scripted"]
    assert "30 days" in json.dumps(attempt["tool_calls"][-1]["result"])


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_run_open_and_no_server_behind(cli, tmp_path, store, number):
    step = agent(tools=["test:spawn", "test:hang"], input_schema={"type": "object"})
    write_workflow(tmp_path, {"a": step}, mcp_servers=[declaration(fresh=True)])
    turns = [{"call": "test:spawn"}, {"call": "test:hang"}, {"answer": {}}]
    script, hasty = write_script(tmp_path, {"a": turns}), {"REALM_GRACE_SECONDS": "0.2"}
    driver = cli.fork("agent", "--workflow", ".", "--script", script, env=hasty)

    def both_calls():
        records = [store.inspect(run.run_id)["unfinished"] for run in store.runs()]
        calls = records[0][0].get("tool_calls", []) if records and records[0] else []
        return calls if len(calls) == 2 else None

    pids = json.loads(eventually(both_calls)[0]["result"]["content"][0]["text"])
    os.kill(driver.pid, number)
    _, errors = driver.communicate()

    assert driver.returncode == 128 + number
    assert "Traceback" not in errors
    assert "realm agent --run-id" in errors
    eventually(lambda: not any(map(is_alive, pids)), seconds=5)
    run_id = store.runs()[0].run_id
    assert cli.json("agent", "--run-id", run_id)["run_phase"] == "completed"
    calls = store.inspect(run_id)["evidence"][0]["tool_calls"]
    assert [call["tool"] for call in calls] == ["spawn", "hang"]
    assert "interrupted" in calls[1]["error"]
