"""What `realm compile` and `realm diff` tell a reviewer."""

import json
import random
from dataclasses import asdict

import pytest

from realm_compiler.program.plan import Plan, Step
from realm_compiler.review.difference import difference
from realm_compiler.review.drawing import dot, mermaid
from realm_compiler.review.reach import waves
from support.workflows import COUNT, agent, auto, write_workflow

SERVERS = [
    {"id": "local", "transport": "stdio", "command": "serve", "env": {"A": "${ONE}-${TWO}"}},
    {
        "id": "far",
        "transport": "http",
        "url": "https://${HOST}/mcp",
        "headers": {"X-Key": "${KEY}"},
    },
]
STEPS = {
    "read": agent(tools=["local:get"], input_schema=COUNT, max_tool_calls=3),
    "search": agent(tools=["far:find"], input_schema=COUNT),
    "ask": auto("read", "search", trust="human_confirmed"),
    "post": auto(
        "ask",
        when="ask.choice == 'approve'",
        uses_service="hub",
        operation="comment",
        retry={"max_attempts": 4, "backoff": "fixed", "base_delay_ms": 1},
    ),
    "tidy": {
        "description": "Tidy.",
        "execution": "finalizer",
        "handler": "sweep",
        "on_outcome": "always",
    },
}


def step(name, *depends_on, **keys):
    return Step(name=name, description="D", execution="auto", depends_on=depends_on, **keys)


def plan(*steps, **keys):
    return Plan(id="p", name="P", version=1, step_list=steps, **keys)


@pytest.fixture
def workflow(tmp_path):
    return write_workflow(
        tmp_path, STEPS, mcp_servers=SERVERS, services={"hub": {"adapter": "github"}}
    )


def test_json_shows_what_a_plan_can_do(cli, workflow):
    shown = cli.json("compile", workflow)
    assert shown == json.loads(cli("compile", workflow, "--format", "json").stdout)
    assert shown["waves"] == [["read", "search"], ["ask"], ["post"]]
    assert shown["finalizers"] == ["tidy"]
    assert shown["gates"] == {"ask": {"choices": ["approve", "reject"], "refusals": ["reject"]}}
    assert shown["worst_case"] == {
        "tool_calls": 23,
        "service_calls": 4,
        "handler_calls": 1,
        "agent_answers": 2,
        "commands": 0,
    }
    variables = [step["variables"] for step in shown["steps"].values()]
    assert variables == [["ONE", "TWO"], ["HOST", "KEY"], [], [], []]
    assert shown["steps"]["post"]["adapter"] == "github"


def test_text_shows_what_a_plan_can_do(cli, workflow):
    lines = [line.strip() for line in cli("compile", workflow).stdout.splitlines()]
    assert set(lines) >= {
        "Wave 3",
        "tools: local:get (at most 3 calls)",
        "variables: HOST, KEY",
        "when: ask.choice == 'approve'",
        "service: hub (adapter github), fetch comment",
        "handler: sweep",
        "ask: approve, reject; refuses on reject",
        "At most 23 tool calls, 4 service calls and 1 handler call.",
    }


def test_a_refusal_is_json_when_json_was_asked_for(cli):
    for flags in (["--json"], ["--format", "json"]):
        refusal = json.loads(cli("compile", "absent.yaml", *flags, status=1).stdout)
        assert refusal["diagnostics"][0]["code"] == "FILE_NOT_FOUND"


def test_names_stay_text_in_drawings():
    drawn = plan(step("end"), step('_a_b "<i>&\\', "end", when=("end.ok",)))
    assert mermaid(drawn).splitlines() == [
        "flowchart TD",
        '  s1["end<br/>auto"]',
        '  s2["#95;a_b#32;#34;#60;i#62;#38;#92;<br/>auto"]',
        "  s1 -.-> s2",
    ]
    assert dot(drawn).splitlines()[1:-1] == [
        r'  "end" [label="end\nauto", shape=box];',
        r'  "_a_b \"<i>&\\" [label="_a_b \"<i>&amp;\\\nauto", shape=box];',
        r'  "end" -> "_a_b \"<i>&\\" [style=dashed];',
    ]


@pytest.mark.parametrize("language", ["mermaid", "dot"])
def test_drawings_are_utf8_in_any_locale(cli, tmp_path, language):
    write_workflow(tmp_path, {"鍵": auto()})
    assert (
        '"鍵' in cli("compile", ".", "--format", language, env={"PYTHONIOENCODING": "ascii"}).stdout
    )


def test_diff_tells_changed_from_affected(cli, tmp_path):
    same = {"b": auto("a"), "c": auto("b"), "apart": auto()}
    old = write_workflow(tmp_path, {"a": agent(), **same, "gone": auto()}).rename(
        tmp_path / "old.yaml"
    )
    new = write_workflow(tmp_path, {"a": agent(prompt="Hi"), **same, "fresh": auto()}, version=2)
    assert cli("diff", old, new).stdout.splitlines() == [
        "workflow  version",
        "added     fresh",
        "removed   gone",
        "changed   a: prompt",
        "affected  b: through a",
        "affected  c: through b",
    ]
    found = cli.json("diff", old, new)
    assert (found["same"], found["changed"]) == (False, {"a": ["prompt"]})
    assert cli("diff", old, old).stdout.startswith("No changes")
    assert "absent.yaml" in cli("diff", old, "absent.yaml", status=1).stderr


def test_diff_sees_what_python_equality_does_not():
    old, new = (plan(step("a", config={"on": value})) for value in (1, True))
    assert difference(old, new).changed == {"a": ["config"]}
    a, b = step("a"), step("b")
    assert difference(plan(a, b), plan(b, a)).workflow == ["step_order"]


def test_a_shared_block_changes_only_the_steps_that_use_it():
    steps = step("a", agent_profile="kind"), step("b")
    found = difference(*(plan(*steps, profiles={"kind": text}) for text in ("One", "Two")))
    assert (found.changed, found.workflow) == ({"a": ["profile"]}, ["profiles"])


@pytest.mark.parametrize("seed", range(25))
def test_waves_and_impact_follow_any_graph(seed):
    rng = random.Random(seed)
    names = [f"s{n}" for n in range(12)]
    steps = [
        step(name, *(d for d in names[:n] if rng.random() < 0.2)) for n, name in enumerate(names)
    ]
    old = plan(*steps)
    wave_of = {name: n for n, wave in enumerate(waves(old)) for name in wave}
    for each in steps:
        assert wave_of[each.name] == max((wave_of[d] + 1 for d in each.depends_on), default=0)

    edited = rng.choice(names)
    new = plan(
        *(step(s.name, *s.depends_on, handler="h") if s.name == edited else s for s in steps)
    )
    found = difference(old, new)
    assert found.changed == {edited: ["handler"]}
    assert list(found.affected) == [name for name in names if old.dag.is_ancestor(edited, name)]
    assert not any(asdict(difference(old, old)).values())
