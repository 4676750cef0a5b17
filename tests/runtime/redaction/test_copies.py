"""What passes through a run arrives unchanged, or its effect is refused by name.

The tools are the real filesystem server's, and the models copy exactly what they are shown.
"""

import json
import random
import re
from base64 import b64encode
from urllib.parse import quote

import pytest

import realm
from support.anthropic_server import MODEL, AnthropicServer, message, submit, tool_use
from support.cli import Cli
from support.environments import NAMES, environment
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
    return environment(request.param, tmp_path)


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
    each = {"for_each": "run.params.texts", "on_item_failure": "continue"}

    def path(folder):
        return {"$template": folder + "/{{ index }}"}

    def write(route, source):
        over = each | {"for_each": f"context.resources.{source}.results"}
        inputs = {"path": path(route), "content": "item.content"}
        return auto(source, tool=WRITE, input_map=inputs, **over)

    return {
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
    steps = {name: step | more for name, step in steps.items() if name in wanted}
    workflow = compiled(folder, steps, mcp_servers=servers())
    with (
        AnthropicServer(copier) as model,
        realm.Realm(home, environ=machine.variables | model.env) as store,
    ):
        run_id = store.start(workflow, {"texts": texts}, advance=False).run_id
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
    values = machine.variables if has_secret else machine.settings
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
