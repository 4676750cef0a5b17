"""What passes through a run arrives unchanged, or its effect is refused by name.

The tools are the real filesystem server's, and the models copy exactly what they are shown.
"""

import json
import random
import re
from base64 import b64encode
from itertools import cycle, product
from urllib.parse import quote

import pytest

import realm
from support.anthropic_server import MODEL, AnthropicServer, message, submit, tool_use
from support.cli import Cli, tried
from support.environments import NAMES, environment
from support.loopback import LoopbackServer, Reply
from support.node import node_program
from support.workflows import agent, auto, compiled, write_workflow

AWKWARD = [
    *(" ", "\n", "\r\n", "\t", "\0", "\x1b[31m", "\u2028", "\ufeff", "e\u0301", "𝒳🙂", "\ufffd"),
    *("\\", "\\n", "\\u0041", '"', "'", "%2F", "&amp;", "$HOME", "${PATH}", "{{ index }}", "{%"),
    *("istrator", "1.0", "null", '{"a": 1}', "```", "REDACTED"),
]
LOOK_ALIKES = ["[REDACTED]", "\n[The result was cut: 7 more characters.]"]
FORMS = [str, json.dumps, quote, lambda text: b64encode(text.encode()).decode()]
READ, WRITE = "files:read_text_file", "files:write_file"
ROUTES = ("by_steps", "from_result", "from_prompt", "from_answer")


@pytest.fixture(params=NAMES)
def machine(request, tmp_path):
    return environment(request.param, tmp_path).with_dotenv()


def servers():
    command = node_program("mcp-server-filesystem")
    return [{"id": "files", "transport": "stdio", "command": command, "args": ["."]}]


def with_tools(*tools, **keys):
    return agent(tools=tools, input_schema={"type": "object"}, **keys)


def heard(request):
    """The prompt, and the text of each tool result."""
    first, *rest = (m["content"] for m in request["messages"] if m["role"] == "user")
    return first[0]["text"], [block["content"] for blocks in rest for block in blocks]


def call(label, **arguments):
    return message(tool_use(label.replace(":", "__"), arguments))


def copier(request):
    prompt, results = heard(request)
    route, number, given = prompt.split(" ", 2)
    if route == "from_answer":
        return message(submit({"content": given}))
    if route == "from_result":
        if not results:
            return call(READ, path=f"source/{number}")
        given = results.pop(0)
    if not results:
        return call(WRITE, path=f"{route}/{number}", content=given)
    return message(submit({"told": results[0]}))


def copying_steps():
    """An answer brings the texts in, since it is kept as given and makes no value a setting."""
    each = {"for_each": "context.resources.load.texts", "on_item_failure": "continue"}

    def path(folder):
        return {"$template": folder + "/{{ index }}"}

    def write(route, source):
        over = {"for_each": f"context.resources.{source}.results", "on_item_failure": "continue"}
        inputs = {"path": path(route), "content": "item.content"}
        return auto(source, tool=WRITE, input_map=inputs, **over)

    each["depends_on"] = ["load"]
    return {
        "load": agent(),
        "read": auto(tool=READ, input_map={"path": path("source")}, **each),
        "by_steps": write("by_steps", "read"),
        "from_result": with_tools(READ, WRITE, prompt="from_result {{ index }} ", **each),
        "from_prompt": with_tools(WRITE, prompt="from_prompt {{ index }} {{ item }}", **each),
        "answer": agent(prompt="from_answer {{ index }} {{ item }}", **each),
        "from_answer": write("from_answer", "answer"),
    }


def copy(machine, home, texts, routes=ROUTES, **more):
    """The run, and each route's copies, with None for one that was not made."""
    folder = machine.folder
    for name in ("source", *ROUTES):
        (folder / name).mkdir()
    for number, text in enumerate(texts):
        (folder / "source" / str(number)).write_bytes(text.encode())
    steps = copying_steps()
    wanted = {*routes, *(name for route in routes for name in steps[route]["depends_on"])}
    steps = {name: step | more for name, step in steps.items() if name in {"load", *wanted}}
    workflow = compiled(folder, steps, mcp_servers=servers())
    with (
        AnthropicServer(copier) as model,
        realm.Realm(home, environ=machine.variables | model.env) as store,
    ):
        run_id = store.start(workflow, advance=False).run_id
        store.submit(run_id, "load", {"texts": texts}, advance=False)
        run = store.drive(run_id, realm.AgentOptions(realm.ModelChoice("anthropic", MODEL)))
        assert (run.phase, store.check()) == ("completed", []), run.diagnostics
    sent = json.dumps(model.requests)
    assert not any(json.dumps(value)[1:-1] in sent for value in machine.secrets.values())

    def written(path):
        return path.read_bytes().decode() if path.exists() else None

    numbers = range(len(texts))
    return run, {route: [written(folder / route / str(n)) for n in numbers] for route in routes}


def told(run, route, number):
    """What was said about one copy, to the model or in the step's failure."""
    output = run.step_outputs[route]
    if route in ("from_result", "from_prompt"):
        return output["results"][number]["told"]
    return json.dumps([failure for failure in output["failures"] if failure["index"] == number])


def random_text(chance, machine, extras=()):
    paths = [f"{machine.folder}/src/app.py", *map(str, machine.folder.parents)]
    kinds = [
        lambda: chance.choice(AWKWARD),
        lambda: chance.choice(FORMS)(chance.choice([*machine.settings.values(), *paths])),
        lambda: chance.choice([*machine.settings.values(), *paths]),
        lambda: str(chance.randrange(10 ** chance.randint(1, 4))),
        lambda: "".join(chr(chance.randrange(chance.choice([128, 0xD800]))) for _ in range(8)),
    ]
    pieces = [*extras, *(chance.choice(kinds)() for _ in range(chance.randint(1, 120)))]
    chance.shuffle(pieces)
    return "".join(pieces)


def test_text_without_secrets_arrives_unchanged_and_in_silence(machine, home, request):
    chance = random.Random(request.node.name)
    texts = [random_text(chance, machine, chance.sample(LOOK_ALIKES, n % 3)) for n in range(8)]
    run, copies = copy(machine, home, texts)
    assert copies == dict.fromkeys(ROUTES, texts)
    assert run.warnings == ()


def test_only_text_with_a_secret_is_refused_and_its_variable_is_named(machine, home, request):
    chance = random.Random(request.node.name)
    names = [*machine.secrets, None] * 2
    chance.shuffle(names)
    texts = [
        random_text(
            chance, machine, [f" {chance.choice(FORMS)(machine.secrets[name])} "] if name else []
        )
        for name in names
    ]
    run, copies = copy(machine, home, texts)
    expected = [None if name else text for name, text in zip(names, texts, strict=True)]
    assert copies == dict.fromkeys(ROUTES, expected)
    for number, name in enumerate(names):
        for route in ROUTES if name else ():
            assert re.search(rf"\[REDACTED\], which Realm wrote.*{name}", told(run, route, number))


def test_a_long_text_is_copied_whole_unless_a_model_saw_it_cut(machine, home):
    chance = random.Random(14)
    text = "".join(random_text(chance, machine) for _ in range(400))[:150_000]
    run, copies = copy(machine, home, [text])
    assert len(text) == 150_000
    assert copies == {route: [text] for route in ROUTES} | {"from_result": [None]}
    assert "The result was cut: 50000 more characters" in told(run, "from_result", 0)


def test_a_step_can_allow_the_mark(tmp_path, home):
    routes = ("by_steps", "from_result")
    _, copies = copy(environment("ci", tmp_path), home, ["pin 73419"], routes, allow_redacted=True)
    assert copies == {route: ["pin [REDACTED]"] for route in routes}


def test_settings_that_are_hidden_on_request_are_guarded_too(tmp_path, home):
    machine = environment("laptop", tmp_path)
    machine.settings["REALM_REDACT"] = "all"
    run, copies = copy(machine, home, ["in eu-west-1", "in Lisbon"])
    assert copies == {route: [None, "in Lisbon"] for route in ROUTES}
    assert all("AWS_REGION" in told(run, route, 0) for route in ROUTES)


def editor(request):
    """It searches, reads what it found and rewrites it. If refused, it edits one line."""
    match heard(request)[1]:
        case []:
            return call("files:search_files", path=".", pattern="**/*.py")
        case [found]:
            return call(READ, path=found)
        case [found, text]:
            return call(WRITE, path=found, content=text.replace("RETRIES = 1", "RETRIES = 3"))
        case [found, _, refusal] if "was not made" in refusal:
            edit = {"oldText": "RETRIES = 1", "newText": "RETRIES = 3"}
            return call("files:edit_file", path=found, edits=[edit])
        case [_, _, _, _]:
            return call("files:list_directory", path="notes/notes")
        case results:
            return message(submit({"calls": len(results), "last": results[-1]}))


@pytest.mark.parametrize("has_secret", [False, True])
def test_a_file_is_found_read_and_edited(machine, home, has_secret):
    values = machine.settings | (machine.secrets if has_secret else {})
    before = "RETRIES = 1\nROLE = 'administrator'\n"
    before += "".join(f"{name} = {value!r}\n" for name, value in values.items())
    for name in ("src", "notes"):
        (machine.folder / name).mkdir()
    (source := machine.folder / "src" / "config.py").write_text(before)
    tools = [READ, WRITE, "files:search_files", "files:edit_file", "files:list_directory"]
    write_workflow(machine.folder, {"edit": with_tools(*tools)}, mcp_servers=servers())
    cli, flags = Cli(machine.folder, home), ("--provider", "anthropic", "--model", MODEL)
    with AnthropicServer(editor) as model:
        env = machine.variables | model.env  # Python's own variables are only values here.
        shown = cli("agent", "--workflow", ".", *flags, env=env, fresh=False).stdout

    assert source.read_text() == before.replace("RETRIES = 1", "RETRIES = 3")
    assert f'"calls": {5 if has_secret else 3}' in shown
    if has_secret:
        # Of a working folder under the home folder, only that part is hidden.
        rest = str(machine.folder).partition(machine.settings["HOME"])[2]
        assert f"no such file or directory, scandir '[REDACTED]{rest}/notes/notes'" in shown
        record = cli("run", "inspect", re.search(r"Run complete: (\S+)", shown)[1]).stdout
        assert all(name in record for name in (*machine.secrets, "HOME" if rest else "PWD"))


CODE = """
import contextlib
from pathlib import Path

import realm

HERE = Path(__file__).parent


def load(params, context):
    return {"content": (HERE / "source").read_bytes().decode()}


def listed(params, context):
    return {"texts": [load(params, context)["content"]]}


def save(params, context):
    (HERE / "copy").write_bytes(params["text"].encode())
    return {}


def from_resources(params, context):
    return save({"text": context.resources["read"]["content"]}, context)


def from_params(params, context):
    return save({"text": context.run_params["text"]}, context)


def careless(params, context):
    with contextlib.suppress(Exception):
        return from_resources(params, context)
    return {}


def fail(params, context):
    raise realm.StepError("Cannot use " + load(params, context)["content"])


class Own:
    def fetch(self, operation, params):
        return load(params, None)

    def update(self, operation, params):
        return save(params, None)


functions = (load, listed, save, from_resources, from_params, careless, fail)
handlers = {function.__name__: function for function in functions}
adapters = {"own": Own()}
"""
WAY_OUT = "name it in REALM_NOT_SECRET"


class Pages(LoopbackServer):
    """Serves the file `source`, and keeps what it is sent as the file `copy`."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def serve(self, request):
        if request.method == "GET":
            return Reply({"content": (self.folder / "source").read_bytes().decode()})
        (self.folder / "copy").write_bytes(request.body["text"].encode())
        return Reply({})


class Job:
    """A step reads a text from one of the sources, and other steps use it."""

    def __init__(self, machine, store):
        self.folder, self.store = machine.folder, store

    def __call__(self, source, text, steps, params=None, **top):
        """The run, and what reached the file `copy`, if anything did."""
        (self.folder / "source").write_bytes(text.encode())
        (copy := self.folder / "copy").unlink(missing_ok=True)
        path = {"path": {"$literal": str(self.folder / "source")}}
        read = {
            "handler": auto(handler="load"),
            "http": auto(uses_service="http", service_method="fetch"),
            "filesystem": auto(uses_service="filesystem", operation="read", input_map=path),
            "own": auto(uses_service="own"),
        }[source]
        services = {name: {"adapter": name} for name in ("http", "filesystem", "own")}
        top |= {"extensions": "code.py", "services": services}
        workflow = compiled(self.folder, {"read": read, **steps}, **top)
        run = self.store.start(workflow, params)
        return run, copy.read_bytes().decode() if copy.exists() else None


@pytest.fixture
def job(machine, home):
    (machine.folder / "code.py").write_text(CODE)
    with Pages(machine.folder) as pages, realm.Realm(home, environ=machine.variables) as store:
        adapters = {"http": {"use": "http", "config": {"base_url": pages.url}}}
        (machine.folder / "realm.yaml").write_text(json.dumps({"version": 1, "adapters": adapters}))
        yield Job(machine, store)
        assert store.check() == []


SOURCES = ("handler", "http", "filesystem", "own")
TEXT = "context.resources.read.content"
SENT = {"input_map": {"text": TEXT}}
SINKS = {
    "input_map": auto("read", handler="save", **SENT),
    "resources": auto("read", handler="from_resources"),
    "caught": auto("read", handler="careless"),
    "http": auto("read", uses_service="http", service_method="update", **SENT),
    "own": auto("read", uses_service="own", service_method="update", **SENT),
}
CONDITIONS = ("when", "abort_unless", "where", "until")


def file_text(chance, machine, secret=None, extras=()):
    """The filesystem adapter refuses a NUL, drops a byte order mark and ends lines with LF."""
    held = [f" {chance.choice(FORMS)(machine.secrets[secret])} "] if secret else []
    return "." + re.sub("[\0\r]", "", random_text(chance, machine, [*held, *extras]))


def deciding(kind, test, **more):
    """Steps that write the file `copy` just if the text passes the test."""
    act = {"handler": "save", "input_map": {"text": {"$literal": "acted"}}}
    condition = f"read.content {test}"
    if kind == "when":
        return {"act": auto("read", when=condition, **act, **more)}
    if kind == "abort_unless":
        guard = auto("read", execution="guard", abort_unless=condition, **more)
        return {"safe": guard, "act": auto("safe", **act)}
    if kind == "where":
        each = {"for_each": "context.resources.list.texts", "where": f"item {test}"}
        return {"list": auto(handler="listed"), "act": auto("list", **each, **act, **more)}
    loop = {"repeat": {"max": 2, "until": f"look.content {test}"}, "depends_on": ["read"]}
    loop["steps"] = {"look": auto(handler="load")}
    return {"loop": loop | more, "act": auto("loop", when="loop.converged == true", **act)}


def assert_refused(run, variable):
    said = " ".join(f"{each.message} {each.hint}" for each in (*run.failures, *run.diagnostics))
    said += run.reason or ""
    assert run.phase == "failed", run
    assert re.search(rf"\[REDACTED\], which Realm wrote.*{variable}.*{WAY_OUT}", said), said


def test_code_services_and_outputs_get_text_without_secrets_unchanged(job, machine, request):
    chance = random.Random(request.node.name)
    for source, sink in product(SOURCES, SINKS):
        extras = [*machine.settings.values(), *chance.sample(LOOK_ALIKES, chance.randrange(3))]
        text = file_text(chance, machine, extras=extras)
        run, copy = job(source, text, {"use": SINKS[sink]}, outputs={"text": TEXT})
        assert (copy, run.outputs, run.warnings) == (text, {"text": text}, ()), (source, sink)


def test_code_and_services_get_no_text_that_lost_a_secret(job, machine, request):
    chance = random.Random(request.node.name)
    for (source, sink), name in zip(product(SOURCES, SINKS), cycle(machine.secrets)):
        run, copy = job(source, file_text(chance, machine, name), {"use": SINKS[sink]})
        assert copy is None, (source, sink, name)
        assert_refused(run, name)
        assert "allow_redacted" in run.failures[0].message + run.failures[0].hint


def test_a_run_fails_if_its_outputs_lost_a_secret(job, machine, request):
    chance = random.Random(request.node.name)
    forms = cycle([TEXT, {"$template": f"Got {{{{ {TEXT} }}}}"}, "context.resources.read"])
    for source, name in zip(cycle(SOURCES), machine.secrets):
        text = file_text(chance, machine, name)
        run, _ = job(source, text, {}, outputs={"text": next(forms)})
        assert_refused(run, name)


@pytest.mark.parametrize("kind", CONDITIONS)
def test_a_condition_is_decided_as_the_true_text_would_decide_it(job, machine, kind, request):
    chance = random.Random(request.node.name)
    for source, place in zip(cycle(SOURCES), machine.places):
        # Were the whole value in the workflow file, it would be a setting for that reason alone.
        text, part = f"See {chance.choice([place, place, 'nothing'])}.", place[1:]
        run, copy = job(source, text, deciding(kind, f"contains '{part}'"))
        assert (copy, run.warnings) == ("acted" if part in text else None, ()), text
        assert "REDACTED" not in str(run.failures)


@pytest.mark.parametrize("kind", CONDITIONS)
def test_no_condition_is_decided_on_text_that_lost_a_secret(job, machine, kind):
    tests = cycle(["!= 'other'", "contains 'RED'", "== 'other'"])
    for source, name in zip(cycle(SOURCES), machine.secrets):
        run, copy = job(source, machine.secrets[name], deciding(kind, next(tests)))
        assert copy is None
        assert_refused(run, name)


one_machine = pytest.mark.parametrize("machine", ["ci"], indirect=True)


@one_machine
@pytest.mark.parametrize("sink", SINKS)
def test_code_or_a_service_gets_the_mark_if_its_step_allows_it(job, sink):
    run, copy = job("handler", "pin 73419", {"use": SINKS[sink] | {"allow_redacted": True}})
    assert (run.phase, copy) == ("completed", "pin [REDACTED]")


@one_machine
@pytest.mark.parametrize("kind", CONDITIONS)
def test_a_condition_tests_the_mark_if_its_step_allows_it(job, kind):
    steps = deciding(kind, "starts_with 'pin'", allow_redacted=True)
    run, copy = job("handler", "pin 73419", steps)
    assert (run.phase, copy) == ("completed", "acted"), run.failures


@one_machine
def test_no_list_is_filtered_by_text_that_lost_a_secret(job):
    kept = "list.texts | reject('eq', params.banned) | list"
    act = auto("list", for_each=kept, handler="save", input_map={"text": {"$literal": "acted"}})
    steps = {"list": auto(handler="listed"), "act": act}
    assert job("handler", "plain", steps, {"banned": "pin"})[1] == "acted"
    run, copy = job("handler", "pin 73419", steps, {"banned": "pin"})
    assert (run.phase, copy) == ("failed", None)


@one_machine
def test_a_refused_output_is_not_handed_to_the_caller(job):
    run, _ = job("handler", "pin 73419", {}, outputs={"text": TEXT})
    assert (run.phase, run.outputs) == ("failed", {})


@one_machine
def test_the_way_out_that_a_refusal_names_works(job, machine):
    manifest, text = machine.folder / "realm.yaml", machine.secrets["INVOCATION_ID"]
    exempt = {"disclosure": {"not_secret": ["INVOCATION_ID"]}}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | exempt))
    run, copy = job("http", text, {"use": SINKS["input_map"]}, outputs={"text": TEXT})
    assert (copy, run.outputs) == (text, {"text": text})


@pytest.mark.parametrize("read", [auto(handler="load"), auto(command=["cat", "source"])])
def test_a_refused_run_is_mended_by_exempting_the_variable_and_reusing_it(cli, tmp_path, read):
    (tmp_path / "code.py").write_text(CODE)
    (tmp_path / "source").write_text("build 3f2a9c1b7d4e")
    text = TEXT if "handler" in read else "context.resources.read.stdout"
    use = auto("read", handler="save", input_map={"text": text})
    write_workflow(tmp_path, {"read": read, "use": use}, extensions="code.py")
    cli.env["BUILD"] = "3f2a9c1b7d4e"
    [again] = [it for it in tried(cli, "agent", "--workflow", ".").commands if "--reuse" in it]
    cli.env["REALM_NOT_SECRET"] = "BUILD"
    [redo] = [it for it in tried(cli, *again).commands if "--redo" in it]
    cli(*redo)
    assert (tmp_path / "copy").read_text() == "build 3f2a9c1b7d4e"


def test_a_handler_gets_the_params_as_they_were_given(job, machine, request):
    text = file_text(random.Random(request.node.name), machine, extras=machine.secrets.values())
    steps = {"use": auto("read", handler="from_params")}
    run, copy = job("handler", machine.secrets["STRIPE_KEY"], steps, {"text": text})
    assert (run.phase, copy) == ("completed", text)


@one_machine
def test_a_handler_gets_no_mark_through_the_params_of_a_used_workflow(job, machine):
    (inner := machine.folder / "inner").mkdir()
    write_workflow(inner, {"use": auto(handler="from_params")}, id="inner", extensions="../code.py")
    steps = {
        "call": {"uses": "inner/workflow.yaml", "depends_on": ["read"], "with": {"text": TEXT}}
    }
    assert job("handler", "help@example.com", steps)[1] == "help@example.com"
    run, copy = job("handler", "pin 73419", steps)
    assert copy is None
    assert_refused(run, "SIGNING_PIN")


def test_a_value_in_the_params_is_a_setting_unless_it_is_known_for_a_credential(job, machine):
    doubtful = {"INVOCATION_ID", "HOSTNAME", "ALERTS"}
    for name, value in machine.secrets.items():
        _, copy = job("handler", value, {"use": SINKS["input_map"]}, {"given": value})
        assert copy == (value if name in doubtful else None), name


@one_machine
@pytest.mark.parametrize("sink", ["input_map", "http", "own"])
@pytest.mark.parametrize("is_framed", [False, True])
def test_an_alert_sends_an_error_in_which_something_was_hidden(job, sink, is_framed):
    error = "context.resources.$settlement.work.error.message"
    text = {"$template": f"Failed: {{{{ {error} }}}}"} if is_framed else error
    alert = {"depends_on": ["work"], "trigger_rule": "one_failed", "input_map": {"text": text}}
    steps = {"work": auto("read", handler="fail"), "alert": SINKS[sink] | alert}
    _, copy = job("handler", "73419 for help@example.com", steps)
    assert copy == "Failed: " * is_framed + "Cannot use [REDACTED] for [REDACTED]"
