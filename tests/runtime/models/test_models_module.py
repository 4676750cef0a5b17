import pytest

import realm
from realm_runtime.models import check_choice
from support.tool_server import declaration
from support.workflows import COUNT, agent, compiled

FULL = """
from realm_runtime.models.conversation import ModelTurn, ToolCall

class Provider:
    async def complete(self, request):
        if len(request.turns) == 1:
            return ModelTurn(tool_calls=[ToolCall("1", request.tools[0].name, {"text": "four"})])
        return ModelTurn('{"count": %d}' % len(request.turns[-1].results[0].text))

provider = Provider()
"""


def choose(folder, source):
    (folder / "mine.py").write_text(source)
    return realm.ModelChoice("module", module=str(folder / "mine.py"))


@pytest.fixture
def drive(tmp_path, home):
    def drive(source, **keys):
        servers = {"mcp_servers": [declaration()]} if "tools" in keys else {}
        workflow = compiled(tmp_path, {"a": agent(input_schema=COUNT, **keys)}, **servers)
        options = realm.AgentOptions(choose(tmp_path, source))
        with realm.Realm(home, environ={}) as store:
            return store.drive(store.start(workflow).run_id, options)

    return drive


@pytest.mark.parametrize("define", ["def", "async def"])
def test_the_simple_form_is_told_why_its_answer_was_refused(drive, define):
    source = f"""
{define} complete(prompt, schema, profile):
    assert prompt.startswith("Count.") and "JSON" in profile
    return {{schema["required"].pop(): 1 if "must be integer" in prompt else "one"}}
"""
    assert drive(source, prompt="Count.").step_outputs == {"a": {"count": 1}}


def test_the_full_form_uses_tools(drive):
    assert drive(FULL, tools=["test:echo"]).step_outputs == {"a": {"count": 4}}


def test_the_simple_form_cannot_use_tools(drive):
    run = drive("def complete(*_): return {'count': 1}", tools=["test:echo"])
    assert run.phase == "running"
    assert "cannot use tools" in run.diagnostics[0].message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def complete(*_):\n raise TimeoutError('slow')", "mine.py:2: TimeoutError: slow"),
        ("def complete(*_): raise SystemExit(3)", "SystemExit"),
        ("def complete(*_): return 'words'", "it is a str"),
        ("def complete(*_): return {'count': {1}}", "no JSON object"),
        ("class provider:\n def complete(request): return {}", "it is a dict"),
        (FULL.replace("if len", "return ModelTurn(text=1)\n        if len"), "text: "),
    ],
)
def test_a_faulty_module_leaves_the_run_open(drive, source, words):
    run = drive(source)
    assert run.phase == "running"
    assert words in run.diagnostics[0].message


@pytest.mark.parametrize(("source", "words"), [("x = 1", "nothing to call"), ("def", "Syntax")])
def test_an_unusable_module_is_refused_at_once(tmp_path, source, words):
    with pytest.raises(realm.RealmError, match=words):
        check_choice(choose(tmp_path, source), {})
