"""What a step is said to read, held against what the interpreter gives it."""

import copy
import json
import random
from collections import Counter

import pytest
import yaml

from realm_compiler.pipeline import compile_path
from realm_compiler.program.names import Work
from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.reads import Read, reads
from realm_compiler.review.difference import difference
from realm_grammar.expressions import MISSING, lookup
from realm_grammar.values import thaw
from realm_runtime.interpreter import commands as do
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import maps, scope
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.prompts import prompt_for
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from support.workflows import ACTOR


def plan_of(folder, steps, notes="N", **top):
    (folder / "notes.md").write_text(notes)
    (folder / "other.md").write_text("O")
    files = {name: {"source": {"path": f"{name}.md"}} for name in ("notes", "other")}
    document = {"id": "w", "name": "W", "version": 1, "workflow_context": files, "steps": steps}
    (folder / "workflow.yaml").write_text(yaml.safe_dump(document | top, sort_keys=False))
    compilation = compile_path(folder)
    assert compilation.plan, compilation.diagnostics
    return compilation.plan


def agent(**keys):
    return {"description": "D.", "execution": "agent", **keys}


@pytest.mark.parametrize(
    "prompt",
    [
        "{{ workflow['context'].notes }}",
        "{{ workflow.context['notes'].raw }}",
        "{% for text in [workflow['context'].notes] %}{{ text }}{% endfor %}",
    ],
)
def test_a_diff_names_the_readers_of_a_context_file(tmp_path, prompt):
    steps = {"a": agent(prompt=prompt), "b": agent(prompt="{{ workflow.context.other }}")}
    old, new = (plan_of(tmp_path, steps, notes) for notes in "12")
    assert difference(old, new).changed == {"a": ["context"]}


def test_the_whole_context_is_every_file():
    step = Step(name="a", description="", execution="agent", prompt="{{ workflow.context }}")
    old, new = (Plan(id="w", name="W", version=1, step_list=[step], context={"n": n}) for n in "12")
    assert difference(old, new).changed == {"a": ["context"]}


def test_a_default_prompt_reads_the_task(tmp_path):
    steps = {"a": agent(), "b": agent(prompt="P"), "c": agent(prompt="P", depends_on=["a"])}
    old, new = (plan_of(tmp_path, steps, description=n, protocol={"quick_start": n}) for n in "12")
    assert difference(old, new).changed == {"a": ["quick_start", "workflow_description"]}
    assert difference(old, new).affected == {"c": ["a"]}


def test_reads_are_typed_and_placed(tmp_path):
    write = agent(prompt="{{ previous.write.x | default }} {{ run.params.at | from_now }}")
    group = {"repeat": {"max": 2, "until": "write.x == 1"}, "steps": {"write": write}}
    plan = plan_of(tmp_path, {"g": group})
    assert set(reads(plan, plan.steps["g.2.write"])) == {
        Read("prompt", "previous", "g.1", ("write", "x")),
        Read("prompt", "params", None, ("at",)),
        Read("prompt", "clock"),
        Read("trigger_rule", "settlement", "g.1"),
        Read("round", "previous", "g.1", ("converged",)),
    }
    assert Read("until", "output", "g.1.write", ("x",)) in reads(plan, plan.steps["g.1"])


def random_step(rng, needs, seen, in_group):
    outputs = [f"{name}{field}" for name in seen for field in ("", ".x", ".y")]
    paths = [
        "run.params",
        "run.params.x",
        "run.params.y",
        *(f"context.resources.{o}" for o in outputs),
    ]
    paths += [f"context.resources.$settlement.{name}.failed" for name in seen]
    paths += ["context.resources"] * (rng.random() < 0.2) + ["previous", "previous.m"] * in_group
    tests = ["run.params.x > 0", *(f"{name}.x != 1" for name in seen)]
    keys = {"depends_on": needs, "trigger_rule": "all_done"} if needs else {}
    if rng.random() < 0.3:
        keys["when"] = rng.choice(tests)
    if rng.random() < 0.25:
        lists = ["run.params.list", *(f"context.resources.{name}.list" for name in seen)]
        keys |= {"for_each": rng.choice(lists), "where": rng.choice(["item.x != 1", *tests])}
        paths += ["item", "item.y", "index"] * 2
    a, b = rng.choices([*paths, "workflow['context'].notes", "workflow.context.other.raw"], k=2)
    text = rng.choice(["{{ A }} {{ B }}", "{% for v in [A] %}{{ v }}{% endfor %}", "{{ A or B }}"])
    text = text.replace("A", a).replace("B", b)
    mapped = {"a": {"$first": rng.choices(paths, k=2)}, "b": {"$template": text}}
    auto = {"execution": "auto"}
    checked = auto | {"input_map": mapped, "input_schema": {"type": "object"}}
    kinds = [{}, {"prompt": text}, auto, checked, auto | {"handler": "h"}]
    return agent(**keys) | rng.choice(kinds)


def random_plan(rng, folder):
    """Only `s0` and `m` are read by field, as the compiler knows the others' types."""
    steps = {"s0": agent(), "s1": agent()}
    for name in ("a", "b"):
        needs = rng.sample(list(steps), rng.randint(0, 2))
        steps[name] = random_step(rng, needs, [n for n in needs if n[0] == "s"], False)
    members = {"m": agent(), "n": random_step(rng, ["m"], ["m", "s0"], True)}
    members["o"] = random_step(rng, [], ["s0"], True)
    repeat = {"max": 2, "until": "m.x == 2"}
    steps["g"] = {"depends_on": ["s0"], "repeat": repeat, "steps": members}
    return plan_of(folder, steps)


def random_value(rng):
    items = [{"x": rng.randint(0, 2), "y": rng.randint(0, 2)} for _ in range(2)]
    return {"x": rng.randint(0, 2), "y": rng.randint(0, 2), "list": items}


def played(plan, world):
    """The run, and all that the interpreter made for each step or element."""
    texts = {"description": world["description"], "quick_start": world["quick_start"]}
    fields = json.loads(json.dumps(plan.to_json())) | texts | {"context": world["context"]}
    plan = Plan.from_json(fields)
    start = ev.RunStarted(
        format_version=1,
        semantics_version=2,
        run_id="r",
        workflow_id="w",
        plan_digest=plan.digest,
        params=world["params"],
        origin={},
        actor=ACTOR,
    )
    run, made = RunState(plan, ev.Entry(0, 0, 0, start)), {}
    edit = Edit(run, 1, 0, live_fences=set)
    edit.follow_consequences()
    while work := next(iter(run.ready), None):
        step, output = plan.steps[work.step], world["outputs"][work.step]
        if step.execution == "agent":
            made[work] = prompt_for(run, work, 0, Redactor({})).text
        elif step.handler:
            seen = thaw(scope.resources(run, work))
            made[work] = maps.input_of(run, work, "omit"), seen, world["params"]
        else:
            output = maps.passed_through(run, work, "omit")
            made[work] = maps.input_of(run, work, "omit"), output
        edit.do(do.Take(work, ACTOR))
        edit.do(do.Finish(work, run.claims[work].fence, ACTOR, thaw(output)))
    return run, made


def value_read(run, work, read):
    """Found from the run's record, and not by the interpreter's scope."""
    plan = run.plan
    ends = {name: run.settled[Work(name)] for name in plan.dag.ancestors(work.step)}
    outputs = {name: end.output for name, end in ends.items()}
    whole = {
        "params": run.start.params,
        "output": outputs,
        "previous": outputs,
        "settlement": {n: {"failed": e.status, "status": e.status} for n, e in ends.items()},
        "context_file": {name: {"raw": text} for name, text in plan.context.items()},
        "description": plan.description,
        "quick_start": plan.quick_start,
        **scope.element_of(run, work),
    }.get(read.source, MISSING)
    name = None if read.source in ("item", "index") else read.name
    return lookup(whole, [*filter(None, [name]), *read.path])


def changed(rng, world):
    other = copy.deepcopy(world)
    outputs = [other["outputs"][name] for name in ("s0", "s1", "a", "g.1.m", "g.2.m")]
    value = rng.choice([other, other["context"], other["params"], other["params"], *outputs])
    holder = rng.choice([value, *value.get("list", ())[:1]])
    key = rng.choice([key for key, item in holder.items() if isinstance(item, int | str)])
    holder[key] += 1 if isinstance(holder[key], int) else "!"
    return other


def test_what_a_step_is_given_changes_only_with_what_it_reads(tmp_path):
    counts = Counter()
    for seed in range(40):
        rng = random.Random(seed)
        plan = random_plan(rng, tmp_path)
        world = {"description": "D", "quick_start": "Q", "context": {"notes": "N", "other": "O"}}
        world["params"] = random_value(rng)
        world["outputs"] = {name: random_value(rng) for name in plan.steps}
        run, made = played(plan, world)
        for _ in range(12):
            other, made_again = played(plan, changed(rng, world))
            for work in {*made, *made_again}:
                said = reads(plan, plan.steps[work.step])
                lists = [scope.list_of(each, work.step).value for each in (run, other)]
                if work.element is not None and not all(isinstance(x, list) for x in lists):
                    continue
                is_same = work in made and work in made_again and made[work] == made_again[work]
                # A list decides what an element is given only through its item.
                said = [read for read in said if read.where != "for_each"]
                if all(value_read(run, work, r) == value_read(other, work, r) for r in said):
                    assert is_same, (seed, work)
                counts[is_same] += 1
    assert min(counts[True], counts[False]) > 300
