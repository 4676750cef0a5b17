"""A server that is told to stop finishes the call in flight and begins no other."""

import json
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from support.cli import REALM, eventually
from support.workflows import agent, auto, write_workflow

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}}
HELLO["clientInfo"] = {"name": "test", "version": "1"}


def pay(name):
    """It ends only once the test lets it."""
    return ["sh", "-c", f"echo {name} >> ledger; until [ -e go ]; do sleep 0.05; done"]


def line(method, id=None, **params):
    message = {"jsonrpc": "2.0", "method": method, "params": params}
    return json.dumps(message | ({"id": id} if id else {})).encode() + b"\n"


@pytest.fixture
def begin(cli, tmp_path):
    """Starts a server and one call. Gives the server, and what makes the client give up."""

    def begun(command, tool, **arguments):
        flags = ("--dev", "--port", "0") if command == "serve" else ()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        server = subprocess.Popen(
            [*REALM, command, "--all-runs", *flags], 0, cwd=tmp_path, env=cli.env, **pipes
        )
        stack.enter_context(server)
        stack.callback(server.kill)
        call = line("tools/call", 2, name=tool, arguments=arguments)
        if command == "mcp":
            server.stdin.write(line("initialize", 1, **HELLO))
            server.stdout.readline()
            server.stdin.write(line("notifications/initialized") + call)
            return server, lambda: server.stdin.write(line("notifications/cancelled", requestId=2))
        port = int(re.search(rb":(\d+)/mcp", server.stderr.readline())[1])
        client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        head = (
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
            f"Accept: application/json, text/event-stream\r\nContent-Length: {len(call)}\r\n\r\n"
        )
        client.sendall(head.encode() + call)
        return server, client.close

    with ExitStack() as stack:
        yield begun


def stop(server, folder):
    server.send_signal(signal.SIGTERM)
    time.sleep(1)
    assert server.poll() is None
    (folder / "go").touch()
    assert server.wait(60) == 0


@pytest.mark.parametrize("gives_up", [False, True])
@pytest.mark.parametrize("command", ["mcp", "serve"])
def test_sigterm_ends_a_run_between_two_effects(cli, tmp_path, begin, command, gives_up):
    steps = {"a": auto(command=pay("a")), "b": auto("a", command=pay("b"))}
    cli("workflow", "register", write_workflow(tmp_path, steps))
    server, give_up = begin(command, "start_run", workflow_id="sample")
    eventually((ledger := tmp_path / "ledger").exists)
    if gives_up:
        give_up()
        time.sleep(0.3)
    stop(server, tmp_path)
    assert ledger.read_text() == "a\n"
    [run] = cli.json("run", "list")["runs"]
    cli("run", "advance", run["run_id"])
    assert ledger.read_text() == "a\nb\n"


def test_no_further_check_begins_after_sigterm(cli, tmp_path, begin):
    path = write_workflow(tmp_path, {name: agent(check=pay(name)) for name in "ab"})
    run_id = cli.json("run", "start", path)["run_id"]
    answers = [{"command": name, "params": {}} for name in "ab"]
    server, _ = begin("mcp", "execute_steps", run_id=run_id, answers=answers)
    eventually((ledger := tmp_path / "ledger").exists)
    server.send_signal(signal.SIGTERM)
    time.sleep(1)
    late = {"run_id": run_id, "command": "b"}
    server.stdin.write(line("tools/call", 3, name="execute_step", arguments=late))
    assert b"Realm is stopping" in server.stdout.readline()
    (tmp_path / "go").touch()
    assert (server.wait(60), ledger.read_text()) == (0, "a\n")
    assert cli.json("run", "inspect", run_id)["completed_steps"] == ["a"]


def test_closing_the_input_does_not_cut_an_effect_short(cli, tmp_path, begin):
    steps = {"a": auto(command=pay("a")), "b": auto("a", command=pay("b"))}
    cli("workflow", "register", write_workflow(tmp_path, steps))
    server, _ = begin("mcp", "start_run", workflow_id="sample")
    eventually((ledger := tmp_path / "ledger").exists)
    server.stdin.close()
    time.sleep(6.5)
    (tmp_path / "go").touch()
    assert (server.wait(60), ledger.read_text()) == (0, "a\n")
    [run] = cli.json("run", "list")["runs"]
    assert cli.json("run", "inspect", run["run_id"])["completed_steps"] == ["a"]
