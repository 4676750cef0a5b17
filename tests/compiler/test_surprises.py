"""What people write from habit works as it reads, or is reported with the right spelling."""

import re

import pytest

import realm
from realm_grammar.spelling import nearest
from support.workflows import agent, auto, write_workflow

HEAD = "id: w\nname: W\nversion: 1\n"
GATE = {"trust": "human_confirmed"}
SERVER = {"id": "s", "transport": "stdio", "command": "c"}


@pytest.fixture
def found(tmp_path):
    return lambda steps, **top: realm.validate(write_workflow(tmp_path, steps, **top)).diagnostics


@pytest.fixture
def found_in(tmp_path):
    def check(text, name="workflow.yaml"):
        (tmp_path / name).write_text(text, "utf-8")
        return realm.validate(tmp_path / name).diagnostics

    return check


def conditional(text):
    return {"a": agent(), "b": auto("a", when=text)}


@pytest.mark.parametrize(
    "written",
    [
        *("a.x is None", "a.x is not None", "a.x is defined", "a.xs | length > 0", "a.xs == []"),
        *("'bug' in a.tags", "a.x in ('p', 'q')", "a.xs[0]['k'] == 1", "a.x.startswith('v')"),
        *("a.x == True", "a.x != None", "a.x in [1, FALSE]", "a.x == a.ys[0]", "a.x == a.y + 1"),
        "a.x == context.resources.a.y",
    ],
)
def test_a_condition_from_jinja_or_python_works_as_it_reads(found, written):
    assert found(conditional(written)) == ()


@pytest.mark.parametrize(
    ("written", "hint", "right"),
    [
        ("a.x === True && !a.y", "'=='", "a.x == true and not a.y"),
        ("a.x !== 'a && b' || a.y", "'!='", "a.x != 'a && b' or a.y"),
        ("${{ a.xs.length > 1 }}", "braces", "len(a.xs) > 1"),
        ("a.x \u2265 5 AND a.y \u2260 \u201cit\u201d", "Write a test", "a.x >= 5 and a.y != 'it'"),
        ("a.x == 'pass\u2019", "quotes", "a.x == 'pass'"),
        ("a.x == \u2018in review\u2019", "quotes", "a.x == 'in review'"),
        ("a.x == not sure", "quotes", "a.x == 'not sure'"),
        ("a.x\u200b == 1", "Write a test", "a.x == 1"),
        ("a.xs[0]['k'] = 1", "'=='", "a.xs.0.k == 1"),
        ("a.x.startsWith('v')", "startswith", "a.x starts_with 'v'"),
        ("contains(a.x, 'v')", "can call", "a.x contains 'v'"),
    ],
)
def test_a_condition_from_elsewhere_is_refused(found, written, hint, right):
    [fault] = found(conditional(written))
    assert fault.code == "CONDITION_SYNTAX"
    assert hint in fault.hint
    assert found(conditional(right)) == ()


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ("a.xs.length > 0", "len(a.xs)"),
        ("a.x == \u2018review\u2019", "straight quotes"),
        ("a.x == \u22125", "plain number"),
        ("a.x == 'in\xa0review'", "Type it again"),
        ("a.x == pass\u200b", "Type it again"),
        ("a.x == 1,000", "plain number"),
        ("a.x == a", "'a' for the text"),
    ],
)
def test_a_misread_condition_is_refused(found, written, hint):
    [fault] = found(conditional(written))
    assert (fault.code, fault.severity) == ("CONDITION_MISREAD", "error")
    assert hint in fault.hint


@pytest.mark.parametrize(
    "right",
    ["== item[0]", "== item | upper", "in [params.y ~ item]", "== a['k']", "== params['k']"],
)
def test_a_name_in_a_longer_expression_is_never_silently_text(tmp_path, right):
    steps = {"a": agent(), "b": auto("a", for_each="params.all", where=f"params.x {right}")}
    plan = realm.validate(write_workflow(tmp_path, steps)).plan
    assert plan is None or not re.search(r"""['"](item|a\[|params)""", plan.steps["b"].where[0])


def test_a_schema_settles_what_a_word_means(found):
    fields = {"ok": {"type": "boolean"}, "risk": {"enum": ["None", "a"]}, "s": {"type": "string"}}
    box = {"type": "object", "properties": fields}

    def check(text):
        return found({"a": agent(output_schema=box), "b": auto("a", when=text)})

    sound = "a.risk == 'None' and a.length > 1 and a.f.size > 1 and a.s in ['True', .7z]"
    assert check(sound) == check("a.ok == True") == check("a.risk == a") == ()
    assert [(d.severity, d.hint[:12]) for d in check("a.risk == None")] == [
        ("error", "Write 'None'")
    ]
    assert [d.hint[:15] for d in check("a.s.length > 1")] == ["Write len(a.s)."]


@pytest.mark.parametrize(
    ("asked", "paid", "warns"),
    [
        ("@n > 50", "@n <= 50 or ask.choice == 'approve'", True),
        ("@n > @limit", "@limit >= @n or ask.choice == 'approve'", True),
        ("@risky", "not (@risky and ask.choice != 'approve')", True),
        ("@n > 50", "ask.choice == null or ask.choice == 'approve'", True),
        ("@n > 50", "ask.choice in [null, 'approve']", True),
        ("@n > 50", "not ask or ask.choice == 'approve'", True),
        ("@n > 50", "@n <= 500 or ask.choice == 'approve'", False),
        ("@n > 50", "@vip or ask.choice == 'approve'", False),
        ("@n > 50 or @odd", "@n <= 50 or ask.choice == 'approve'", False),
        ("@n > 50", "ask.note == null or ask.choice == 'approve'", False),
    ],
)
def test_a_branch_for_a_skipped_dependency(found, asked, paid, warns):
    asked, paid = (text.replace("@", "run.params.") for text in (asked, paid))
    ask = auto(when=asked, **GATE)
    faults = found({"ask": ask, "pay": auto("ask", when=paid)})
    assert [d.code for d in faults] == ["WHEN_BRANCH_SKIPPED"] * warns
    assert all("trigger_rule: none_failed" in d.hint for d in faults)
    assert found({"ask": ask, "pay": auto("ask", when=paid, trigger_rule="none_failed")}) == ()


def test_an_input_map_needs_something_to_take_it(found):
    mapped = {"input_map": {"x": "run.params.x"}}
    assert [(d.code, d.key) for d in found({"a": auto(**mapped)})] == [
        ("KEY_WITHOUT_EFFECT", "input_map")
    ]
    assert found({"a": auto(input_schema={"type": "object"}, **mapped)}) == ()


@pytest.mark.parametrize(
    ("text", "count"),
    [("{{ run.params.x }}", 9), ("{{ params.x }}", 9), ("{{ user.name }} {{.Id}} run.params.x", 0)],
)
def test_braces_outside_templates(found, tmp_path, text, count):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/p.md").write_text(text)
    guard = {"description": "d", "execution": "guard", "abort_unless": "run.params.x"}
    steps = {
        "a": agent(description=text, instructions=text, agent_profile="p"),
        "b": auto(tool="s:t", input_map={"x": {"$literal": [text]}}),
        "c": auto(gate={"resolution_messages": {"approve": text}}, **GATE),
        "d": guard | {"abort_message": text},
        "e": auto(handler="h", config={"k": {"l": text}}),
    }
    files = {"f": {"source": {"path": "profiles/p.md"}}}
    faults = found(
        steps,
        mcp_servers=[
            {"id": "s", "transport": "http", "url": "http://localhost/", "headers": {"X": text}}
        ],
        workflow_context=files,
    )
    assert [d.code for d in faults] == ["NOT_A_TEMPLATE"] * count


def test_a_misused_alias_is_reported_at_its_use(found_in):
    step = "steps:\n  a:\n    description: {}\n    execution: auto\n"
    [fault] = found_in(f"{HEAD}x-a: &x [1]\n{step.format('*x')}")
    assert (fault.span.line, "line 4" in fault.hint) == (7, True)
    [fault] = found_in(f"{HEAD}x-a: &x {{model: m}}\n{step.format('d')}    <<: *x\n")
    assert (fault.span.line, "'*x' on line 9" in fault.hint) == (4, True)


@pytest.mark.parametrize(
    ("top", "own", "ours"),
    [
        ({}, {"if": "x"}, "'when'"),
        ({}, {"needs": []}, "'depends_on'"),
        ({}, {"run": "ls"}, "'command'"),
        ({}, {"name": "A"}, "'description'"),
        ({}, {"loop": []}, "'for_each'"),
        ({}, {"timeout-minutes": 5}, "'timeout_seconds'"),
        ({"env": {}}, {}, "realm.yaml"),
        ({"on": "push"}, {}, "'trigger'"),
        ({"schedule": "daily"}, {}, "cron"),
        ({"retry": {}}, {}, "each step"),
    ],
)
def test_a_key_of_another_tool_gets_our_way(found, top, own, ours):
    [fault] = found({"a": auto(**own)}, **top)
    assert ours in fault.hint
    assert "indent" not in fault.hint


def test_only_related_names_are_suggested():
    names = ["join", "templates", "max_items", "description", "depends_on", "draft"]
    assert {nearest(w, names) for w in ("json", "temperature", "max_tokens", "script")} == {None}
    assert [nearest(w, names) for w in ("jion", "dependsOn", "depends", "darft")] == [
        "join",
        "depends_on",
        "depends_on",
        "draft",
    ]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ('```json\n{"a": 1}\n```', "a Markdown fence", 1),
        ('{"a": "//",\n// note\n"b": 1}', "a comment", 2),
        ('{"a": 1\n/* note */}', "a comment", 2),
        ("{\n\u201ca\u201d: 1}", "curly quotes", 2),
        ('{"a": ",]",\n"b": [1,\n]}', "a trailing comma", 2),
        ("{'a': 1}", "single quotes", 1),
        ('{"a":\nTrue}', "a Python constant", 2),
    ],
)
def test_json_habits_are_named(found_in, text, cause, line):
    from realm.cli.options import Misuse
    from realm.cli.params import read_params

    with pytest.raises(Misuse, match=f"line {line} has {cause}"):
        read_params(text)
    plan = text.replace("{", '{"steps": [{"id": "s", "description": "d"}], ')
    faults = [d for d in found_in(plan, "plan.json") if d.code == "JSON_SYNTAX"]
    is_misread = cause in ("a Markdown fence", "a comment", "curly quotes")
    assert [(cause in d.message, d.span.line) for d in faults] == [(True, line)] * is_misread
