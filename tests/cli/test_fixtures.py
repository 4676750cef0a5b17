"""Fixtures and evals make no effect unasked, judged by a ledger file."""

import json
import re

import pytest
import yaml

from support import plain_server
from support.anthropic_server import MODEL, AnthropicServer, message, submit
from support.workflows import COUNT, agent, auto, write_script, write_workflow

STEPS = """
import os
import dotenv

dotenv.load_dotenv(".env")
AT_IMPORT = os.environ.get("BANK_KEY")

def pay(params, context):
    with open("ledger", "a") as ledger:
        print("handler", AT_IMPORT, os.environ.get("ANTHROPIC_API_KEY"), file=ledger)
    return {"id": 1}

handlers = {"pay": pay}
"""
KEY = "made-up-live-key"
OBJECT = {"type": "object"}
PAY = {
    "argv": ["sh", "-c", 'echo "command $KEY" >> ledger'],
    "env": {"KEY": "${BANK_KEY:-None}"},
}
FINALIZER = {"description": "End.", "execution": "finalizer", "on_outcome": "always"}
FALLBACK = auto("pay", trigger_rule="all_done", recovers=True)
SHOP = {"services": {"shop": {"adapter": "shop"}}}
ACTS = {
    "handler": {"pay": auto(handler="pay")},
    "finalizer": {"first": auto(), "pay": FINALIZER | {"handler": "pay"}},
    "element": {"pay": auto(handler="pay", for_each="run.params.l", on_item_failure="continue")},
    "command": {"pay": auto(command=PAY)},
    "check": {"pay": agent(check=PAY)},
    "service": {"pay": auto(uses_service="shop", service_method="fetch", operation="orders")},
    "gate": {"ask": auto(gate="Pay?"), "pay": auto("ask", handler="pay")},
    "confirm": {"pay": auto(handler="pay", confirm="Pay?")},
}


class Project:
    def __init__(self, cli, folder):
        self.cli, self.folder = cli, folder
        (folder / "steps.py").write_text(STEPS)
        (folder / ".env").write_text(f"BANK_KEY={KEY}\n")

    def write(self, steps, **top):
        outputs = {"one": {"$literal": 1}}
        write_workflow(self.folder, steps, extensions="steps.py", outputs=outputs, **top)

    @property
    def ledger(self):
        path = self.folder / "ledger"
        return path.read_text().splitlines() if path.exists() else []

    def fixture(self, state="completed", status=0, env=None, **keys):
        fixture = {"name": "a", "expected": {"final_state": state}} | keys
        (self.folder / "a.yaml").write_text(json.dumps(fixture))
        shown = self.cli.json("workflow", "test", ".", "-f", "a.yaml", status=status, env=env)
        assert "fixtures" in shown, shown
        return "\n".join(shown["fixtures"][0]["problems"])

    def case(self, *flags, status=0, turns=({"answer": {}},), **keys):
        case = {"name": "a", "expect": "outputs.one == 1"} | keys
        (self.folder / "cases.jsonl").write_text(json.dumps(case))
        if "--model" not in flags:
            flags += ("--script", write_script(self.folder, {"pay": turns}))
        shown = self.cli.json("eval", ".", "--cases", "cases.jsonl", *flags, status=status)
        return shown["variants"][0]["cases"][0]


@pytest.fixture
def project(cli, tmp_path):
    return Project(cli, tmp_path)


def line_to_add(said):
    return yaml.safe_load(re.search(r"Add (\w+: \{.*?\})(?: or|$)", said, re.MULTILINE)[1])


@pytest.mark.parametrize("kind", ACTS)
def test_a_step_with_no_entry_fails_the_fixture_with_a_line_that_mends_it(project, kind):
    fallback = {} if kind == "finalizer" else {"fallback": FALLBACK}
    project.write(ACTS[kind] | fallback, **(SHOP if kind == "service" else {}))
    given = {"params": {"l": [1]}} if kind == "element" else {}
    given |= {"agent_responses": {"pay": {}}} if kind == "check" else {}
    given |= {"handlers": {"pay": {"output": {}}}} if kind in ("gate", "confirm") else {}
    said = project.fixture("completed", status=1, **given)
    assert project.fixture("failed", status=1, **given) == said
    project.fixture(**given, **line_to_add(said))
    assert project.ledger == []


def test_a_mocked_handler_gives_its_output_or_its_error(project):
    project.write({"pay": auto(handler="pay", output_schema=COUNT)})
    expected = {"final_state": "completed", "outputs": {"pay": {"count": 2}}}
    project.fixture(handlers={"pay": {"output": {"count": 2}}}, expected=expected)
    for mock, why in (
        ({"error": "Declined."}, "Declined."),
        ({"output": {"count": "two"}}, "Invalid output"),
        ({"output": {}, "error": "No."}, "Keep one"),
        ({"outptu": {}}, "outptu"),
    ):
        assert why in project.fixture(handlers={"pay": mock}, status=1)
    assert "Did you mean 'pay'" in project.fixture(handlers={"pya": "run"}, status=1)
    assert project.ledger == []


def test_what_a_fixture_runs_gets_the_shell_but_not_the_dotenv_file(project):
    steps = {"a": auto(handler="pay"), "b": auto("a", command=PAY), "c": agent("b", check=PAY)}
    project.write(steps | {"d": auto("c", command=PAY | {"env": {"KEY": "${BANK_KEY}"}})})
    given = {"handlers": {"a": "run"}, "commands": {"b": "run", "c": "run", "d": {}}}
    project.fixture(agent_responses={"c": {}}, **given)
    assert project.ledger == ["handler None None", "command None", "command None"]
    shell = {"BANK_KEY": "own", "DOTENV_CONFIG_OVERRIDE": "1"}
    project.fixture(agent_responses={"c": {}}, env=shell, **given)
    assert project.ledger[3:] == ["handler own None", "command own", "command own"]


@pytest.mark.parametrize("kind", ["handler", "finalizer", "command"])
def test_an_eval_runs_what_has_no_entry_only_when_live(project, kind):
    project.write(ACTS[kind] | ({} if kind == "finalizer" else {"fallback": FALLBACK}))
    trial = project.case(status=1, turns=())
    assert trial["verdict"] == "error"
    for flags in ((), ("--live",)):
        assert project.case(*flags, **line_to_add(trial["why"]))["verdict"] == "passed"
    assert project.ledger == []
    assert project.case("--live")["verdict"] == "passed"
    assert [line.split()[1] for line in project.ledger] == [KEY]


@pytest.mark.parametrize("kind", ["gate", "confirm", "held call"])
def test_a_live_eval_approves_nothing_by_itself(project, tmp_path, kind):
    server = plain_server.declaration(tmp_path, [plain_server.tool("send")])
    held = {"pay": agent(tools=[{"tool": "plain:send", "ask": True}], input_schema=OBJECT)}
    project.write(ACTS.get(kind, held), **({} if kind in ACTS else {"mcp_servers": [server]}))
    turns = [{"call": "plain:send"}, {"answer": {}}]
    trial = project.case("--live", turns=turns)
    assert (trial["verdict"], project.ledger) == ("failed", [])
    assert not (tmp_path / "calls").exists()
    assert project.case("--live", turns=turns, **line_to_add(trial["why"]))["verdict"] == "passed"
    assert project.ledger or (tmp_path / "calls").exists()


def test_only_the_model_of_an_eval_gets_the_dotenv_file(project, tmp_path):
    server = plain_server.declaration(tmp_path, [plain_server.tool("send")], KEY="${BANK_KEY:-No}")
    server |= {"command": "sh", "args": ["start.sh", server["command"], *server["args"]]}
    (tmp_path / "start.sh").write_text('echo "server $KEY" >> ledger; exec "$@"')
    steps = {
        "a": auto(handler="pay"),
        "b": agent("a", check=PAY, tools=["plain:send"], input_schema=COUNT),
    }
    project.write(steps, mcp_servers=[server])
    with AnthropicServer([message(submit({"count": 1}))]) as model:
        lines = (f"{name}={value}" for name, value in (model.env | {"BANK_KEY": KEY}).items())
        (tmp_path / ".env").write_text("\n".join(lines))
        given = {"handlers": {"a": "run"}, "commands": {"b": "run"}}
        assert project.case("--model", f"anthropic:{MODEL}", **given)["verdict"] == "passed"
    assert set(project.ledger) == {"handler None None", "server No", "command None"}
