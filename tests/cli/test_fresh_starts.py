"""Each command does its work once through the installed `realm`, in a fresh process.

Most tests fork from a process that has imported every module and built every model. That hides a
missing import, a circle of imports, and a fault in whatever is loaded late.
"""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin

import httpx2
import pytest
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

import realm
from realm.cli.commands import COMMANDS
from realm_runtime.engine.operations import decline
from support import webhooks
from support.assistant import connected, over_stdio, step
from support.cli import CHECKOUT
from support.workflows import agent, auto, write_script, write_workflow

REALM = str(Path(sys.executable).with_name("realm"))
STEPS = {"think": agent(), "ask": auto("think", gate="Go?")}
SCRIPT = "--script script.yaml"
UNREACHED = "postgresql://127.0.0.1:port/realm"

# The arguments, the exit status, and a part of what is printed. See `placeholders` for the capitals.
CALLS = {
    "validate": (". --audit --probe", 0, "Valid:"),
    "compile": (". --format svg", 0, "<svg"),
    "diff": (". EXAMPLES/triage", 0, "think"),
    "schema": ("", 0, "$schema"),
    "explain": ("UNKNOWN_KEY", 0, "UNKNOWN_KEY"),
    "lock": ("EXAMPLES/support --check", 0, "up to date"),
    "login": ("desk", 2, "auth: oauth"),
    "logout": ("", 2, "auth: oauth"),
    "agent": (f"--workflow . {SCRIPT} --no-wait", 3, "Gate at 'ask'"),
    "eval": (
        "EXAMPLES/compare-prompts --cases EXAMPLES/compare-prompts/cases.jsonl"
        " --script EXAMPLES/compare-prompts/script.yaml",
        0,
        "script",
    ),
    "connect": ("opencode --write", 0, "Created: .opencode/plugins/realm.js"),
    "hook": ("", 0, "not a JSON object"),
    "cost": ("", 0, "No model requests"),
    "worker": ("", 1, "REALM_TEMPORAL_ADDRESS is not set"),
    "workflow init": ("new", 0, "new"),
    "workflow validate": (".", 0, "Valid:"),
    "workflow register": (".", 0, "sample"),
    "workflow list": ("", 0, "sample"),
    "workflow remove": ("sample", 0, "sample"),
    "workflow forget": (".", 0, "Forgot 0 keys"),
    "workflow export": ("PLANNED --out exported", 0, "exported"),
    "workflow prune": ("--older-than 1d", 0, "No agent-made plan"),
    "workflow run": (".", 1, "needs a terminal"),
    "workflow test": ("EXAMPLES/triage", 0, "PASS"),
    "run start": ("sample --json", 0, "run_id"),
    "run list": ("", 0, "RUN"),
    "run inspect": ("GATED", 0, "Gate at 'ask'"),
    "run attempts": ("OPEN", 0, "No answer was refused"),
    "run diff": ("OPEN GATED", 0, "DIFFERS"),
    "run respond": ("GATED --choice approve", 0, "Phase: completed"),
    "run advance": ("OPEN", 0, "Phase: running"),
    "run resume": ("FAILED --from think", 0, "Resumed"),
    "run retry": (f"FAILED {SCRIPT} --no-wait", 3, "Gate at 'ask'"),
    "run abandon": ("OPEN", 0, "Abandoned"),
    "run dismiss": ("FAILED", 0, "Dismissed"),
    "run reclaim": ("OPEN", 0, "No claim was freed"),
    "run drain": ("--all", 0, "Nothing is pending"),
    "run cleanup": ("--older-than 0s", 0, "Abandoned"),
    "run purge": ("FAILED --force", 0, "Deleted"),
    "run settle": ("OPEN --step think --failed No", 1, "'think'"),
    "run restart": ("OPEN --step think", 1, "'think'"),
    "run export": ("GATED --format html", 0, "Exported"),
    "run verify": ("GATED", 0, "Verified"),
    "event send": ("payment --key 1", 1, "No workflow waits"),
    "event list": ("", 0, "No event"),
    "key create": ("signer", 0, "signer"),
    "db backup": ("copy.db", 0, "Backed up"),
    "db restore": ("BACKUP", 0, "Would restore"),
    "db check": ("", 0, "ok"),
    "db copy": ("--env-file cluster.env", 1, "not a PostgreSQL address"),
}
# The arguments, the path that is posted to if there is one, and the status of the reply.
SERVERS = {
    "serve": ("--dev", "/mcp", 400),
    "ui": ("--no-open", None, 200),
    "listen": ("hook.yaml", "/hook", 202),
}


@pytest.fixture
def placeholders(cli, store, tmp_path):
    """Prepares a folder and a store. Each entry makes what its word stands for in the arguments."""
    store.register(realm.compile_file(write_workflow(tmp_path, STEPS)))
    write_script(tmp_path, {"think": [{"answer": {}}]})
    (tmp_path / "cluster.env").write_text(f"REALM_DATABASE_URL={UNREACHED}")
    open_run = store.start("sample").run_id

    def failed():
        run_id = store.start("sample").run_id
        return decline(store.runtime, run_id, store.actor, "think", "No.").run_id

    def planned():
        with over_stdio(cli) as call:
            return call("create_workflow", steps=[step("a")])["data"]["workflow_id"]

    def backup():
        cli("db", "backup", "backup.db")
        return "backup.db"

    return {
        "EXAMPLES": lambda: shlex.quote(str(CHECKOUT / "examples")),
        "OPEN": lambda: open_run,
        "GATED": lambda: store.submit(store.start("sample").run_id, "think", {}).run_id,
        "FAILED": failed,
        "PLANNED": planned,
        "BACKUP": backup,
    }


def started(cli, command, arguments):
    return subprocess.Popen(
        [REALM, *command.split(), *shlex.split(arguments)],
        cwd=cli.folder,
        env=cli.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def test_every_command_has_a_case():
    assert {*CALLS, *SERVERS, "mcp", "lsp"} == COMMANDS.keys()


@pytest.mark.parametrize("command", CALLS)
def test_a_command_works(cli, placeholders, command):
    arguments, status, says = CALLS[command]
    arguments = re.sub("|".join(placeholders), lambda word: placeholders[word[0]](), arguments)
    with started(cli, command, arguments) as process:
        printed, _ = process.communicate()
    assert (process.returncode, says in printed) == (status, True), printed
    assert "Traceback" not in printed and "ENGINE_INTERNAL" not in printed


@pytest.mark.parametrize("command", SERVERS)
def test_a_server_answers_and_stops(cli, command):
    arguments, path, status = SERVERS[command]
    webhooks.write_workflow(cli.folder, "hook")
    with started(cli, command, f"{arguments} --port 0") as server:
        try:
            url = next(filter(None, (re.search(r"http://\S+", line) for line in server.stdout)))[0]
            with httpx2.Client(trust_env=False, timeout=60) as client:
                reply = client.post(urljoin(url, path), json={}) if path else client.get(url)
        finally:
            server.send_signal(signal.SIGTERM)
        printed = server.stdout.read()
    assert (reply.status_code, server.returncode, "Traceback" in printed) == (status, 0, False)


def test_mcp_takes_a_plan_to_its_end(cli):
    server = StdioServerParameters(command=REALM, args=["mcp"], env=cli.env, cwd=cli.folder)
    with connected(stdio_client(server)) as call:
        run_id = call("create_workflow", steps=[step("a")])["run_id"]
        assert call.answer(run_id, "a")["run_phase"] == "completed"


def test_lsp_begins_and_ends(cli):
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = (json.dumps({"jsonrpc": "2.0"} | message) for message in messages)
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    with started(cli, "lsp", "") as server:
        printed, _ = server.communicate(sent)
    assert (server.returncode, "completionProvider" in printed) == (0, True), printed
