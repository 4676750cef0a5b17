"""A step has one action, and the rest of Realm asks that action what the step does."""

import ast
import re
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest

from realm_compiler.program import actions
from realm_compiler.program.plan import Step
from realm_compiler.program.settings import Command, Round
from realm_grammar.documents.steps import CALL_KEYS, DATA_KEYS

ROOT = Path(__file__).parents[2]
KIND_KEYS = {*CALL_KEYS, "wait", "output_map"}
COMPILER = "compiler/realm_compiler/"
FRONT_ENDS = (
    "frontends/",
    "checks/",
    "analysis/",
    "declarations/",
    "lowering/",
    "rechecking/documents.py",
)
EXEMPT = tuple(COMPILER + path for path in (*FRONT_ENDS, "program/actions.py"))
STEP = re.compile(r"(\bsteps\[.*\]|\b(\w*step|s|each|end|entry|opener|join|group|planned|other))$")
"""Tool calls, servers and moves have a `tool` or a `command` too, so steps are told by name."""


def sources(pattern):
    for package in ("compiler", "runtime", "realm"):
        for path in sorted((ROOT / package).rglob(pattern)):
            yield path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")


def kind_tests(text):
    """Yield the number of each line that reads a key which decides the kind of a plan's step."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute) and node.attr in KIND_KEYS:
            owner = ast.unparse(node.value)
            is_shared = node.attr in ("tool", "command", "wait", *DATA_KEYS)
            if STEP.search(owner) if is_shared else not owner.endswith("fields"):
                yield node.lineno
        elif isinstance(node, ast.Compare) and re.search(r"execution .*'join'", ast.unparse(node)):
            yield node.lineno


def test_only_the_front_ends_read_the_keys_that_decide_a_kind():
    found = [
        f"{path}:{line}"
        for path, text in sources("*.py")
        if not path.startswith(EXEMPT)
        for line in kind_tests(text)
    ]
    in_a_page = rf"\b(step|planned)\.({'|'.join(KIND_KEYS)})\b|execution [!=]= .join"
    found += (path for path, text in sources("*.html") if re.search(in_a_page, text))
    assert not found, "Ask `step.action` instead."


@pytest.mark.parametrize(
    "line",
    ["x.handler", "job.step.tool", "plan.steps[a.b].wait", "s.execution in ('join', 'guard')"],
)
def test_such_a_read_is_found(line):
    assert list(kind_tests(line)) == [1]


def test_every_match_on_an_action_ends_in_assert_never():
    classes = "|".join(name for name, each in vars(actions).items() if isinstance(each, type))
    matches = [
        (f"{path}:{node.lineno}", ast.unparse(node.cases[-1].body[0]))
        for path, text in sources("*.py")
        if "realm_compiler.program" in text
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Match)
        and re.match(rf"(actions\.)?({classes})\(", ast.unparse(node.cases[0].pattern))
    ]
    assert matches
    assert [place for place, last in matches if not last.startswith("assert_never(")] == []


def step(name="a", execution="auto", **keys):
    return Step(name=name, description="", execution=execution, **keys)


@pytest.mark.parametrize(
    ("planned", "action"),
    [
        (step(execution="agent"), actions.Agent()),
        (step(execution="finalizer", handler="h"), actions.Handler("h")),
        (step(uses_service="s", operation="get"), actions.Service("s", "fetch", "get", True)),
        (
            step(uses_service="s", operation="put", config={"method": "post"}),
            actions.Service("s", "fetch", "put", False),
        ),
        (step(tool="files:read"), actions.Tool("files:read")),
        (step(command=Command(argv=("ls",))), actions.Command("ls", Command(argv=("ls",)))),
        (step(), actions.Map(None)),
        (step(output_map={"x": "run.id"}), actions.Map({"x": "run.id"})),
        (step(f"g.{actions.WITH}", output_map={}), actions.With({})),
        (step(wait=2), actions.Wait(2)),
        (step(execution="guard", abort_unless=("a.ok",)), actions.Guard(("a.ok",), None)),
        (step("g.0", "join", round=Round(group="g", number=0)), actions.OpenGroup()),
        (step("g.1", "join", round=Round(group="g", number=1)), actions.CloseRound()),
        (step("g", "join", round=Round(group="g", number=2)), actions.CloseGroup()),
        (step("g", "join"), actions.CloseGroup()),
    ],
)
def test_a_step_has_one_frozen_action_which_is_not_stored(planned, action):
    stored = planned.to_json()
    assert planned.action == action
    assert planned.to_json() == stored and planned == Step.model_validate(stored)
    with pytest.raises(FrozenInstanceError):
        planned.action.only_reads = True


def test_a_changed_copy_of_a_step_has_its_own_action():
    assert (original := step()).action == actions.Map(None)
    assert original.model_copy(update={"execution": "join"}).action == actions.CloseGroup()
