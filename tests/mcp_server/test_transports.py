"""The same walk through a plan, by each real client and transport."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import mcp_types
import pytest
from mcp.client.streamable_http import streamable_http_client

from support.assistant import CHANGELOG, connected, over_stdio, serving, step
from support.cli import REALM
from support.contract import play_the_job
from support.node import node_program

TOKEN = {"REALM_SERVE_TOKEN": "heron-5521"}
BEARER = {"Authorization": "Bearer heron-5521"}
CHANGES = {"changes": ["Add replay page", "Fix copy button"]}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def walk_through(call, cli, channel):
    created = call("create_workflow", **CHANGELOG)
    run_id, workflow_id = created["run_id"], created["data"]["workflow_id"]
    assert created["context_hint"] == (
        f"Run '{run_id}' created for workflow '{workflow_id}'. Ready for the agent: 'collect'."
    )

    def answer(command, params):
        return call("execute_step", run_id=run_id, command=command, params=params)

    blocked = answer("group", {})
    assert (blocked["status"], blocked["blocked_reason"]["eligible_steps"]) == (
        "blocked",
        ["collect"],
    )
    assert blocked["context_hint"] == (
        "Step 'group' cannot be called now: its dependencies are not settled ('collect'). "
        "Ready for the agent: 'collect'."
    )
    refused = answer("collect", {"changes": []})
    assert (refused["error_code"], refused["agent_action"]) == (
        "VALIDATION_INPUT_SCHEMA",
        "provide_input",
    )
    assert refused["errors"] == [
        "Invalid input for step 'collect'",
        "/changes must NOT have fewer than 1 items",
    ]
    answer("collect", CHANGES)
    answer("group", {"whatever": True})
    last = answer("write", {"markdown": "# Notes\n\nTwo things changed."})
    assert (last["run_phase"], last["next_actions"]) == ("completed", [])

    assert (
        f"{workflow_id}  Changelog  1        agent   1 (current)" in cli("workflow", "list").stdout
    )
    record = cli("run", "inspect", run_id).stdout
    assert "hash: 8d7a0354\n     Taken by: " in record
    assert "hash: 3a5f234a" in record
    assert f"(from the OS user, via {channel})" in record


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_stdio(cli, mode):
    with over_stdio(cli, fresh=True, mode=mode) as call:
        walk_through(call, cli, "mcp-stdio")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_http(cli, mode):
    with serving(cli, "serve", env=TOKEN) as url:
        transport = streamable_http_client(url, http_client=httpx2.AsyncClient(headers=BEARER))
        with connected(transport, mode=mode) as call:
            walk_through(call, cli, "mcp-http")


@pytest.fixture
def compiling_once(cli):
    """Variables with which Node keeps a program's compiled code for its next start."""
    return {"NODE_COMPILE_CACHE": str(cli.folder / "compiled")}


def test_the_inspector(cli, compiling_once):
    inspector = node_program("mcp-inspector", needs_node=22)

    def call(tool, **arguments):
        pairs = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in arguments.items()]
        method = ["--method", "tools/call", "--tool-name", tool, "--tool-arg", *pairs]
        done = subprocess.run(
            [inspector, "--cli", url, "--transport", "http", *method],
            env=cli.env | compiling_once,
            capture_output=True,
            check=True,
        )
        return json.loads(json.loads(done.stdout)["content"][0]["text"])

    with serving(cli, "serve", "--dev") as url:
        walk_through(call, cli, "mcp-http")


def test_conformance(cli, compiling_once):
    conformance = node_program("conformance", needs_node=22)
    env = cli.env | compiling_once
    with serving(cli, "serve", "--dev") as url:
        for scenario in (
            *("server-initialize", "ping", "tools-list", "dns-rebinding-protection"),
            *("logging-set-level", "completion-complete", "resources-list", "prompts-list"),
        ):
            command = [conformance, "server", "--url", url, "--scenario", scenario]
            done = subprocess.run(command, cwd=cli.folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr


def test_http_guards(cli):
    assert "REALM_SERVE_TOKEN" in cli("serve", status=1).stderr
    with serving(cli, "serve", env=TOKEN) as url, httpx2.Client(trust_env=False) as http:
        accepted = BEARER | {"Accept": "application/json, text/event-stream"}

        def status(headers=None, **body):
            return http.post(
                url, headers=accepted | (headers or {}), **(body or {"json": PING})
            ).status_code

        refused = http.post(url, json=PING)
        assert (refused.json(), refused.headers["www-authenticate"]) == (
            {"error": "Unauthorized"},
            "Bearer",
        )
        assert status({"Authorization": "Bearer heron-5520"}) == 401
        assert status({"Host": "rebound.example"}) == 421
        assert status({"Origin": "https://other.example"}) == 403
        assert status(content="{oops") == 400
        assert status(content=" " * 2**20 + "{}") == 413
        assert status() == 200
        assert http.get(url.replace("/mcp", "/health")).status_code == 200
        port = url.rpartition(":")[2].removesuffix("/mcp")
        assert "Cannot listen" in cli("serve", "--dev", "--port", port, status=1).stderr


def test_raw_input_that_is_not_sound_json_is_refused_and_the_server_lives_on(cli):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    with subprocess.Popen(
        [*REALM, "mcp"], env=cli.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def ask(method, params):
            print(
                json.dumps(PING | {"method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            return json.loads(server.stdout.readline())

        def call(tool, **arguments):
            reply = ask("tools/call", {"name": tool, "arguments": arguments})
            return reply.get("error") or reply["result"]["structuredContent"]

        assert ask("initialize", hello)["result"]["serverInfo"]["name"] == "realm"
        where = {"run_id": call("create_workflow", steps=[step("a")])["run_id"], "command": "a"}
        assert "NaN" in call("execute_step", **where, params={"x": float("nan")})["errors"][0]
        assert "surrogate" in call("execute_step", **where, params='{"x": "\\ud800"}')["errors"][0]
        assert call("execute_step", **where, params={"x": "\ud800"})["code"] < 0
        assert "4 MiB" in call("execute_step", **where, params={"x": "a" * 2**22})["errors"][0]
        last = {"method": "tools/call", "params": {"name": "execute_step", "arguments": where}}
        reply = json.loads(server.communicate(json.dumps(PING | last) + "\n")[0])
        assert reply["result"]["structuredContent"]["run_phase"] == "completed"
    assert server.returncode == 0


def test_of_racing_answers_from_several_servers_one_is_recorded(cli, store):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        servers = [stack.enter_context(over_stdio(cli)) for _ in range(2)]
        for _ in range(15):
            run_id = servers[0]("create_workflow", steps=[step("a"), step("b")])["run_id"]
            races = [pool.submit(s.answer, run_id, "a", {"by": n}) for n, s in enumerate(servers)]
            statuses = [race.result()["status"] for race in races]
            assert sorted(statuses) == ["blocked", "ok"]
            assert store.state(run_id).step_outputs == {"a": {"by": statuses.index("ok")}}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_job_under_a_required_check(cli, transport, mode):
    play_the_job(cli, transport, mode)


GREETING = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "gemini-cli", "version": "0.72"},
    },
}


def test_the_handshake_needs_no_store_and_offers_only_what_realm_has(cli, home):
    home.mkdir()
    (home / "realm.db").write_bytes(b"not a database" * 1000)
    done = cli("mcp", input=json.dumps(GREETING) + "\n", status=1, fresh=True)
    offered = json.loads(done.stdout)["result"]["capabilities"]
    assert "tools" in offered and not {"prompts", "resources"} & offered.keys()
    assert "realm.db" in done.stderr


def test_an_older_client_over_http_is_recorded_by_its_own_name(cli):
    with (
        serving(cli, "serve", "--dev") as url,
        connected(
            url,
            mode="legacy",
            client_info=mcp_types.Implementation(name="gemini-cli", version="0.72"),
        ) as call,
    ):
        call("create_workflow", **CHANGELOG)
        assert call("list_runs")["runs"][0]["client"] == "gemini-cli 0.72"
