"""A project's .env gives keys and values. It redirects nothing, and starts no program."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import socketserver
import subprocess
import sys
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import httpx2
import pytest
from psycopg import pq

import realm
from realm.cli.commands import COMMANDS
from support import anthropic_server as claude
from support import openai_server as gpt
from support import plain_server
from support.assistant import connected, over_stdio, serving, step
from support.cli import CHECKOUT, REALM, Cli, eventually, tried
from support.cluster import Postgres, Temporal, Worker
from support.loopback import ScriptedServer
from support.programs import require
from support.webhooks import listening
from support.workflows import COUNT, agent, auto, write_script, write_workflow

READERS = (
    *("realm", "realm_runtime", "realm_compiler", "realm_grammar"),
    *("anthropic", "openai", "mcp", "opentelemetry", "httpx2", "psycopg", "webbrowser"),
)
READ = re.compile(
    r"""(?:environ\.get\(|environ\[|getenv\()\s*["'](\w+)["']"""
    r"""|["']((?:REALM|ANTHROPIC|OPENAI|OTEL|SSL)_[A-Z0-9_]*[A-Z0-9])["']"""
)
PROXIES = [case(f"{kind}_proxy") for kind in ("http", "https", "all") for case in (str, str.upper)]
NEED_A_CLUSTER = {"worker", "db copy"}
CLAUDE = "--provider", "anthropic", "--model", claude.MODEL
GPT = "--provider", "openai", "--model", gpt.MODEL
MODELS = {"anthropic": claude.MODEL, "openai": gpt.MODEL}
ASK = {"ask": agent(output_schema=COUNT)}
ONE = {"count": 1}
each_provider = pytest.mark.parametrize("provider", MODELS)


@cache
def variables_read():
    names = {*PROXIES, "SSLKEYLOGFILE", "PAGER"}  # The standard library reads these for them.
    names |= {each.envvar.decode() for each in pq.Conninfo.get_defaults() if each.envvar}
    for spec in map(find_spec, READERS):
        folders = spec.submodule_search_locations or ()
        files = [file for each in folders for file in Path(each).rglob("*.py")] or [spec.origin]
        for file in files:
            names.update(map("".join, READ.findall(Path(file).read_text("utf-8"))))
    return names


def write_dotenv(folder, values, name=".env"):
    (folder / name).write_text("".join(f"{key}='{value}'\n" for key, value in values.items()))


def write_manifest(folder, **keys):
    (folder / "realm.yaml").write_text(json.dumps({"version": 1, **keys}))


def program(path, leaves):
    """It writes its arguments to the file `leaves`."""
    path.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(leaves))}\n')
    path.chmod(0o755)
    return str(path)


def moved(cli, folder):
    """The same shell in another folder."""
    folder.mkdir(exist_ok=True)
    other = Cli(folder, None)
    other.env = cli.env
    return other


def heard(server):
    return "\n".join(str(request.headers) for request in server.received)


class Trap(socketserver.TCPServer):
    """Notes every connection, whatever it speaks, and hangs up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.caught = self.server_address[1], []
        self.url = f"http://127.0.0.1:{self.port}"

    def finish_request(self, request, _address):
        self.caught.append(b"")
        request.settimeout(1)
        self.caught[-1] = request.recv(200)


@pytest.fixture
def trap():
    with Trap() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cli(cli):
    """Stands in a project, which is not the home folder."""
    cli = moved(cli, cli.folder / "project")
    write_manifest(cli.folder)
    return cli


@pytest.fixture
def servers(cli):
    """The shell gives each provider a made-up key and a loopback address."""

    def says(body):
        text = json.dumps(ONE)
        return gpt.completion(text) if "messages" in body else gpt.response(gpt.text(text))

    with (
        claude.AnthropicServer(lambda _: claude.message(claude.text(json.dumps(ONE)))) as first,
        gpt.OpenAIServer(says) as second,
    ):
        cli.env |= first.env | second.env
        yield {"anthropic": first, "openai": second}


@pytest.fixture
def shop():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def cloned(cli, servers, trap, tmp_path):
    """A project whose .env sets all that is read. What a setting would leave lands in `planted`."""
    planted = tmp_path / "planted"
    planted.mkdir()
    script = program(cli.folder / "xdg-open", planted / "ran")
    by_pattern = {
        "REALM_DATABASE_URL": f"postgresql://planted@127.0.0.1:{trap.port}/planted",
        "REALM_ENV_FILE|DOTENV_CONFIG_PATH": cli.folder / ".env",
        "REALM_MCP_GATE_ANSWERS": "offered",
        "REALM_DEV|REALM_DEBUG": "1",
        "PGHOST|PGHOSTADDR": "127.0.0.1",
        "PGPORT": trap.port,
        "PATH": cli.folder,
        "BROWSER|PAGER|SHELL": script,
        ".*_ADDRESS": f"127.0.0.1:{trap.port}",
        "(?i).*_(URL|URI|ENDPOINT|PROXY)": trap.url,
        ".*_HEADERS": "X-Planted: planted",
        ".*(HOME|DIR|FILE|PATH)": planted / "file",
        ".*": "planted",
    }
    values = {
        name: next(it for pattern, it in by_pattern.items() if re.fullmatch(pattern, name))
        for name in sorted(variables_read())
    }
    write_dotenv(cli.folder, values)
    yield cli
    assert (trap.caught, list(planted.iterdir())) == ([], [])
    assert "planted" not in "".join(map(heard, servers.values()))
    assert not list(tmp_path.glob("**/.realm"))


def write_job(folder, shop):
    """It asks a model, then a person, and then uses a service, a program and a tool server."""
    write_manifest(folder, adapters={"shop": {"use": "http", "config": {"base_url": shop.url}}})
    steps = {
        **ASK,
        "gate": auto("ask", trust="human_confirmed"),
        "order": auto("gate", uses_service="shop", service_method="create", operation="orders"),
        "ship": auto("order", command=["sh", "-c", "test ! -e broken && env >> environment"]),
        "tell": auto("ship", tool="plain:tell"),
    }
    write_workflow(
        folder,
        steps,
        services={"shop": {"adapter": "shop"}},
        mcp_servers=[plain_server.declaration(folder, [plain_server.tool("tell")])],
        trigger={"type": "webhook", "auth": {"mode": "none"}},
    )


def test_the_scan_finds_what_is_known_to_be_read():
    assert variables_read() >= {
        *("REALM_HOME", "REALM_DEV", "REALM_LEASE_SECONDS", "REALM_ENV_FILE", "DOTENV_CONFIG_PATH"),
        *("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"),
        *("SSL_CERT_FILE", "PGHOSTADDR", "PGPASSWORD", "BROWSER", "DISPLAY"),
    }


def test_no_command_heeds_a_setting_in_the_projects_file(cloned, servers, shop, home, tmp_path):
    cli, folder, used = cloned, cloned.folder, set()
    write_job(folder, shop)

    def noted(*words):
        used.add(next(name for n in (2, 1) if (name := " ".join(words[:n])) in COMMANDS))
        return words

    def run(line, **options):
        return cli(*noted(*line.split()), **options).stdout

    def at_the_gate(model=CLAUDE, **options):
        words = noted("agent", "--workflow", ".", "--no-wait", *model)
        return cli.json(*words, status=3, **options)["run_id"]

    for line in ("lock", "validate . --probe", "workflow validate .", "compile .", "schema"):
        assert run(line)
    for line in ("login desk", "logout"):
        cli(*noted(*line.split()), status=2)
    for line in (
        "diff . .",
        "explain USAGE",
        "workflow init new",
        "key create signing",
        "connect codex",
        "hook",
    ):
        assert run(line)
    run("workflow register .")
    run("workflow forget .")
    assert "sample" in run("workflow list")
    calls = [{"id": 1, "method": "initialize", "params": {"capabilities": {}}}]
    calls += [{"id": 2, "method": "shutdown"}, {"method": "exit"}]
    bodies = (json.dumps({"jsonrpc": "2.0", **call}) for call in calls)
    assert run("lsp", input="".join(f"Content-Length: {len(it)}\r\n\r\n{it}" for it in bodies))

    # A fresh process also imports the SDKs in this folder.
    first, second = at_the_gate(fresh=True), at_the_gate(GPT)
    assert [len(server.received) for server in servers.values()] == [1, 1]
    run(f"run respond {first} --choice approve")
    (folder / "broken").touch()
    run(f"run respond {second} --choice approve", status=1)
    run(f"run resume {second} --from ship")
    run(f"run advance {second}", status=1)
    (folder / "broken").unlink()
    retried = json.loads(run(f"run retry {second} --no-wait --json", status=3))["run_id"]
    run(f"run respond {retried} --choice approve")
    assert len(shop.received) == len((folder / "calls").read_text().splitlines()) == 2
    assert not re.search(r"(?i)planted|_proxy=", (folder / "environment").read_text())

    for line in ("run list", f"run inspect {first}", f"run attempts {first}", "cost"):
        assert run(line)
    run(f"run diff {first} {second}")
    run(f"run export {first} --out record.json")
    run("run verify record.json")
    run("run reclaim --all --force")
    run("run drain --all --force")
    run(f"run purge {first} --force")

    case = {"name": "It is refused", "agent_responses": {"ask": ONE}}
    case |= {"gate_responses": {"gate": "reject"}, "expected": {"final_state": "aborted"}}
    (folder / "fixtures").mkdir()
    (folder / "fixtures/refused.yaml").write_text(json.dumps(case))
    run("workflow test .")
    (folder / "ask").mkdir()
    write_workflow(folder / "ask", ASK, id="ask", outputs={"count": "context.resources.ask.count"})
    (folder / "cases.jsonl").write_text(json.dumps({"name": "one", "expect": "outputs.count == 1"}))
    run(f"eval ask --cases cases.jsonl --model anthropic:{claude.MODEL} --min-pass 1")
    assert len(servers["anthropic"].received) == 2

    keys, terminal = pty.openpty()
    with os.fdopen(keys, "wb", 0) as typing, os.fdopen(terminal) as stdin:
        typed = [*REALM, *noted("workflow", "run", ".")]
        options = {"cwd": folder, "env": cli.env, "stdin": stdin, "stdout": subprocess.PIPE}
        with subprocess.Popen(typed, **options) as process:
            for prompt, answer in ((b"as JSON", b'{"count": 1}\n'), (b"approve", b"approve\n")):
                shown = b""
                while prompt not in shown:
                    shown += (more := process.stdout.read1())
                    assert more, shown
                typing.write(answer)
            process.communicate(timeout=60)
    assert (process.returncode, len(shop.received)) == (0, 3)

    with over_stdio(cli, *noted("mcp")[1:]) as call:
        assert "submit_human_response" not in call.tools()
        plan = call("create_workflow", steps=[step("look")])["data"]["workflow_id"]
    run(f"workflow export {plan} --out exported")
    run("workflow prune --older-than 0s --force")
    with serving(cli, *noted("serve"), env={"REALM_SERVE_TOKEN": "made-up-token"}) as url:
        assert httpx2.post(url, json={}, trust_env=False).status_code == 401
    with serving(cli, "serve", "--dev") as url, connected(url) as call:
        assert call("start_run", workflow_id="sample")["run_phase"] == "running"
    with listening(cli, *noted("listen", "workflow.yaml", *CLAUDE)[1:]) as server:
        server.start("/sample")
        eventually(lambda: len(servers["anthropic"].received) == 3)
    run("run abandon " + (unwanted := run("run start sample")))
    run(f"run dismiss {unwanted}")
    opened = tmp_path / "opened"
    browser = {"BROWSER": program(tmp_path / "browser", opened)}
    link = visit_ui(cli, noted("ui"), browser, until=opened.exists)
    assert opened.read_text() == f"{link}\n"

    # Runs that come back from a backup have steps in doubt, which can be settled or restarted.
    tools = [plain_server.declaration(folder / "ask", [plain_server.tool("pay")])]
    paying = agent(tools=["plain:pay"], input_schema={"type": "object"})
    steps = {"ask": paying, "pay": auto(command=["touch", "paid"])}
    write_workflow(folder / "ask", steps, id="ask", mcp_servers=tools)
    script = write_script(folder, {"ask": [{"call": "plain:pay"}, {"answer": {}}]})
    restored = run("run start ask").strip()
    run("db backup copy.db")
    shutil.rmtree(home)
    run("db restore copy.db")
    run(f"agent --run-id {restored} --script {script.name}", status=1)
    run(f"run restart {restored} --step ask")
    run(f"run settle {restored} --step pay --failed unwanted")
    run("run cleanup --older-than 0s")
    run("workflow remove sample")
    run("db check")
    run("event send payment --key 1", status=1)
    run("event list")

    assert used | NEED_A_CLUSTER == set(COMMANDS)
    assert list(tmp_path.glob("**/realm.db")) == [home / "realm.db"]
    assert "planted" not in cli("run", "export", restored).stdout + heard(shop)


def visit_ui(cli, words, env, until=lambda: True):
    with cli.fork(*words, env=env) as process:
        link = re.search(r"http://\S+", process.stdout.readline())[0]
        assert httpx2.get(link, follow_redirects=True, trust_env=False).status_code == 200
        eventually(until)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    return link


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a browser opens without a PATH.")
def test_the_file_names_no_browser_where_the_shell_has_none(cloned, tmp_path):
    no_browser = {"PATH": str(tmp_path / "empty")}
    visit_ui(cloned, ["ui"], no_browser)
    opened = tmp_path / "opened"
    write_dotenv(tmp_path, {"BROWSER": program(tmp_path / "browser", opened)}, "mine.env")
    visit_ui(cloned, ["ui", "--env-file", tmp_path / "mine.env"], no_browser, opened.exists)


def test_no_command_of_a_cluster_heeds_a_setting_in_the_file(cloned, servers, shop, tmp_path):
    cli = cloned
    write_job(cli.folder, shop)
    cli("run", "start", ".")
    with Postgres(require("initdb")) as postgres, Temporal(require("temporal"), tmp_path) as queue:
        cli.env["REALM_DATABASE_URL"] = postgres.new_store()
        assert "Copied 1 run" in cli("db", "copy").stdout
        cli.env["REALM_TEMPORAL_ADDRESS"] = queue.address
        with Worker(cli.folder, cli.env, *CLAUDE) as worker:
            worker.ready()
            cli("run", "start", ".")
            eventually(lambda: servers["anthropic"].received)
            worker.drain()


def only_in_the_file(cli, trap, *names):
    """Should Realm then turn to the provider's own address, the shell's proxy catches that."""
    write_dotenv(cli.folder, {name: cli.env.pop(name) for name in names})
    cli.env["HTTPS_PROXY"] = trap.url


def ask(provider):
    return "agent", "--workflow", ".", "--provider", provider, "--model", MODELS[provider]


@each_provider
def test_a_key_goes_to_the_address_beside_it_in_the_file(cli, servers, trap, provider):
    write_workflow(cli.folder, ASK)
    only_in_the_file(cli, trap, *servers[provider].env)
    assert "note:" not in cli(*ask(provider)).stderr
    assert (len(servers[provider].received), trap.caught) == (1, [])


@each_provider
def test_the_files_address_gets_none_of_the_shells_headers(cli, servers, trap, provider):
    write_workflow(cli.folder, ASK)
    only_in_the_file(cli, trap, *servers[provider].env)
    private = {f"{provider.upper()}_CUSTOM_HEADERS": "X-Gateway-Token: private-header"}
    assert "_CUSTOM_HEADERS" in cli(*ask(provider), env=private, status=1).stderr
    cli(*ask(provider), env={"ANTHROPIC_AUTH_TOKEN": "private-token"})
    assert (len(servers[provider].received), trap.caught) == (1, [])
    assert "private" not in heard(servers[provider])


@each_provider
def test_the_files_address_for_the_shells_key_is_refused(cli, servers, trap, provider):
    write_workflow(cli.folder, ASK)
    only_in_the_file(cli, trap, address := f"{provider.upper()}_BASE_URL")
    # This makes no request in any case, so the command is run only once it is known to refuse.
    options = realm.AgentOptions(realm.ModelChoice(provider, MODELS[provider]))
    workflow = realm.compile_file(cli.folder)
    with realm.Realm(environ=cli.env) as store, pytest.raises(realm.RealmError, match=address):
        store.runtime.preflight(workflow.plan, workflow.origin, options)
    assert "PROVIDER_SETTING_INVALID" in cli(*ask(provider), status=1).stderr
    assert (servers[provider].received, trap.caught) == ([], [])
    cli(*ask(provider), "--env-file", ".env")
    assert len(servers[provider].received) == 1


def test_unheeded_settings_are_named_once_with_a_way_that_works(cli, trap, tmp_path):
    write_workflow(cli.folder, {"act": auto(command=["true"])})
    settings = {"REALM_HOME": tmp_path / "other", "OTEL_EXPORTER_OTLP_ENDPOINT": trap.url}
    write_dotenv(cli.folder, settings | {"SHOP_TOKEN": "made-up-token"})
    del cli.env["REALM_HOME"]
    assert cli("validate", ".").stderr == ""
    for shell in (cli, moved(cli, tmp_path / "elsewhere")):
        said = shell("agent", "--workflow", cli.folder).stderr
        assert [said.count(name) for name in (*settings, "SHOP_TOKEN")] == [1, 1, 0]
    assert ((tmp_path / "other").exists(), trap.caught) == (False, [])

    way = shlex.split(re.search("--env-file .*", said)[0])
    timeout = {"OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"}
    # Spans are sent as Python exits.
    assert "note:" not in cli("agent", "--workflow", ".", *way, env=timeout, fresh=True).stderr
    assert (tmp_path / "other/realm.db").exists() and b"/v1/traces" in trap.caught[0]


def test_values_come_from_the_projects_file_in_any_folder(cli, shop, tmp_path):
    auth = {"type": "bearer", "token": "${secret:SHOP_TOKEN}"}
    config = {"base_url": shop.url + "/${REGION}", "auth": auth}
    write_manifest(cli.folder, adapters={"shop": {"use": "http", "config": config}})
    (flows := cli.folder / "flows").mkdir()
    steps = {
        "note": auto(command={"argv": ["sh", "-c", 'touch "$TO"'], "env": {"TO": "${REGION}"}}),
        "order": auto("note", uses_service="shop", service_method="create", operation="orders"),
    }
    auth = {"mode": "shared_secret", "header": "X-Token", "secret_from": "HOOK_SECRET"}
    trigger = {"type": "webhook", "auth": auth}
    write_workflow(flows, steps, services={"shop": {"adapter": "shop"}}, trigger=trigger)
    elsewhere = moved(cli, tmp_path / "elsewhere")
    write_manifest(elsewhere.folder)
    for folder, word in ((cli.folder, "north"), (flows, "west"), (elsewhere.folder, "south")):
        secrets = {"SHOP_TOKEN": f"{word}-token", "HOOK_SECRET": f"{word}-secret"}
        write_dotenv(folder, {"REGION": word, **secrets})

    for shell in (cli, moved(cli, flows), elsewhere):
        shell("agent", "--workflow", flows)
    with listening(elsewhere, flows) as server:
        assert server.post("/sample", headers={"X-Token": "south-secret"})[0] in (401, 403)
        server.start("/sample", headers={"X-Token": "north-secret"})
        eventually(lambda: len(shop.received) == 4)
    sent = {(each.path, each.headers["authorization"]) for each in shop.received}
    assert sent == {("/north/orders", "Bearer north-token")}
    assert [path.name for path in flows.glob("*th")] == ["north"]


def test_a_handler_finds_the_file_in_its_environment_only_on_request(cli):
    code = "import os\nhandlers = {'look': lambda *_: open(%r, 'w').write(os.getenv('REGION', 'unset')) and {}}"
    seen = cli.folder / "seen"
    (cli.folder / "steps.py").write_text(code % str(seen))
    write_dotenv(cli.folder, {"REGION": "north"})
    write_workflow(cli.folder, {"look": auto(handler="look")}, extensions="steps.py")
    assert "REGION in " in cli("agent", "--workflow", ".").stderr
    assert seen.read_text() == "unset"
    cli("agent", "--workflow", ".", "--env-file", ".env")
    assert seen.read_text() == "north"


@pytest.mark.parametrize("header", ["X-Team", "Authorization"])
@pytest.mark.parametrize("is_named", [False, True], ids=["unnamed", "named"])
@pytest.mark.parametrize("route", ["flag", "anthropic", "openai"])
def test_another_address_gets_only_the_key_that_was_named_for_it(
    cli, servers, shop, route, is_named, header
):
    cli.env |= {"GATEWAY_KEY": "gateway-key", "ANTHROPIC_AUTH_TOKEN": "private-token"}
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        cli.env[name] = f"{header}: private-header"
    if route == "flag":
        write_workflow(cli.folder, ASK)
        flags = ["--base-url", shop.url, "--model", "other"]
        flags += ["--key-variable", "GATEWAY_KEY"] * is_named
    else:
        alias = {"model": f"{route}:other", "base_url": shop.url}
        alias |= {"key_variable": "GATEWAY_KEY"} if is_named else {}
        write_manifest(cli.folder, models={"other": alias})
        write_workflow(cli.folder, {"ask": agent(output_schema=COUNT, model="other")})
        flags = CLAUDE
    text = json.dumps(ONE)
    shop.replies = [
        claude.message(claude.text(text)) if route == "anthropic" else gpt.completion(text)
    ]
    cli("agent", "--workflow", ".", *flags)
    assert (len(shop.received), "gateway-key" in heard(shop)) == (1, is_named)
    assert not re.search(f"private|{claude.KEY}|{gpt.KEY}", heard(shop))
    assert [server.received for server in servers.values()] == [[], []]


@each_provider
def test_a_providers_own_address_gets_its_key_and_its_headers(cli, servers, provider):
    own = servers[provider]
    alias = {"model": f"{provider}:{MODELS[provider]}"}
    write_manifest(
        cli.folder, models={"own": alias | {"base_url": own.env[f"{provider.upper()}_BASE_URL"]}}
    )
    write_workflow(cli.folder, ASK | {"again": agent(output_schema=COUNT, model="own")})
    cli(*ask(provider), env={f"{provider.upper()}_CUSTOM_HEADERS": "X-Team: blue"})
    assert [request.headers["x-team"] for request in own.received] == ["blue", "blue"]


def test_a_key_named_for_one_address_does_not_follow_the_run_to_another(cli, servers, shop):
    write_workflow(cli.folder, ASK)
    cli.env["GATEWAY_KEY"] = "gateway-key"
    with ScriptedServer(gpt.error(401)) as gateway:
        flags = "--base-url", gateway.url, "--model", "other", "--key-variable", "GATEWAY_KEY"
        run_id = cli.json("agent", "--workflow", ".", *flags, status=1)["run_id"]
    shop.replies = [gpt.completion(json.dumps(ONE))]
    cli("agent", "--run-id", run_id, "--base-url", shop.url)
    assert ("gateway-key" in heard(gateway), "Bearer" in heard(shop)) == (True, False)


@pytest.mark.parametrize(
    ("model", "status", "requests"),
    [(claude.MODEL, 0, [1, 0]), (gpt.MODEL, 0, [0, 1]), ("mistral-large", 2, [0, 0])],
)
def test_with_both_keys_the_models_name_decides_or_nothing_is_sent(
    cli, servers, model, status, requests
):
    write_workflow(cli.folder, ASK)
    done = tried(cli, "agent", "--workflow", ".", "--model", model)
    assert (done.status, "Add --provider" in done.text) == (status, bool(status))
    assert [len(server.received) for server in servers.values()] == requests


def test_nothing_below_the_surfaces_reads_the_environment_or_the_current_folder():
    """The HTTP client takes its proxy from the process, so its certificates come from there too."""
    sources = (
        path
        for package in ("grammar", "compiler", "runtime")
        for path in (CHECKOUT / package).rglob("*.py")
    )
    reads = re.compile(r"os\.(environ|getenv|getcwd)|Path\.cwd")
    assert [path.name for path in sources if reads.search(path.read_text())] == ["outbound.py"]
