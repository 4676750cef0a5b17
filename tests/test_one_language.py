"""An expression and a name mean the same in a condition, a map and a template."""

import json
import random
import re
import sys
from collections import Counter
from datetime import UTC, datetime

import jinja2
import pytest

import realm
from realm_compiler.program.reads import reads
from realm_grammar.conditions import compiled as stored
from realm_grammar.conditions import holds, parse_condition
from realm_grammar.evaluation.truth import Undecidable
from realm_grammar.expressions import MISSING
from realm_grammar.input_maps import as_json, parse_map, parse_value
from realm_grammar.syntax.printing import canonical
from realm_grammar.templates import render
from realm_grammar.templates.rendering import compute
from realm_grammar.values import freeze, thaw
from realm_runtime.interpreter.scope import Visible
from support import plain_server
from support.workflows import agent, auto, compiled, scripted, write_workflow

NOW = datetime(2031, 3, 19, tzinfo=UTC)
DATA = {"d": {"n": 7, "f": 2.5, "s": "one two", "digit": "7", "z": None, "yes": True}}
DATA["d"] |= {"ns": [900, 1200, 85], "ss": ["b", "A", "a"], "e": [], "m": {"k": 3}}
# `<kind>` is any form of that kind.
FORMS = {
    "number": """d.n ;; d.f ;; 0 ;; 2 ;; -3 ;; d.ns[0] ;; d.ns.2 ;; d.m['k'] ;; d.ns[-1]
        <number> + <number> ;; <number> - <number> ;; <number> * <number> ;; (<number>) / 4
        <number> - (<number>) ;; (<number>) // 2 ;; (<number>) % 3 ;; -(<number>) ;; d.f ** 2
        (<number>) | abs ;; (<number>) | round ;; (<number>) | int ;; d.digit | float
        (<list>) | count ;; (<list>) | sum ;; (<text>) | length ;; d.ns | sort | last
        d.gone | default(<number>) ;; (<number> if <test> else <number>)""",
    "text": """d.s ;; d.digit ;; 'one' ;; "it's" ;; '' ;; d.ss[1] ;; (<text>) | upper
        (<text>) ~ (<text>) ;; (<text>)[1:] ;; d.ss | sort | join('') ;; (<text> or <text>)""",
    "list": """d.ns ;; d.e ;; [7, 2] ;; [(<number>), (<number>)] ;; (<list>) | sort ;; (<list>)[:1]
        (<list>) + (<list>) ;; (<list>) | select('gt', 100) | list""",
    "odd": "d.gone ;; d.z ;; d.digit ;; d.yes ;; d.ns",
    "sign": "== ;; != ;; < ;; <= ;; > ;; >=",
    "test": """d.yes ;; False ;; d.z == None ;; d.yes == True ;; d.gone is defined ;; d.e
        <number> <sign> <number> ;; <number> <sign> <number> ;; <text> == <text> ;; <text> in <text>
        <number> in <list> ;; <number> not in <list> ;; <list> == <list> ;; (<number>) is number
        <odd> <sign> <number> ;; <odd> + 1 > <number> ;; <odd> | length > 1 ;; <number> in <odd>
        <test> and <test> ;; <test> or <test> ;; not <test> ;; (<test> or <test>) and <test>
        not (<test> and <test>) ;; <list> contains <number> ;; <text> starts_with <text>""",
}
CHOICES = {kind: re.split(r" ;; |\n +", forms) for kind, forms in FORMS.items()}
HOLE = re.compile(r"<([a-z]+)>")


def made(kind, depth, chance):
    forms = [each for each in CHOICES[kind] if depth > 0 or not HOLE.search(each)]
    return HOLE.sub(lambda hole: made(hole[1], depth - 1, chance), chance.choice(forms))


def as_condition(tree):
    try:
        return holds(tree, freeze(DATA))
    except Undecidable:
        return None


def in_a_map(text):
    """The value of a map, by way of the form that a plan stores."""
    written = parse_map(text, ("v",), is_stored=False)
    leaf = parse_value(as_json(written, lambda leaf: leaf.text))
    return thaw(compute(leaf.text, leaf.tree, freeze(DATA), NOW, None).value)


def in_a_template(text):
    found = render(f"{{% if {text} %}}yes{{% endif %}}", freeze(DATA), now=NOW)
    assert found.is_undecided == bool(found.problems), text
    return None if found.is_undecided else found.text == "yes"


def test_an_expression_has_one_verdict_wherever_it_stands():
    chance, counts, jinja = random.Random(5), Counter(), jinja2.Environment(optimized=False)
    for _ in range(600):
        text = made("test", 3, chance)
        tree = parse_condition(text, lambda path: path.segments[0] in DATA)
        verdict, plain = as_condition(tree), canonical(tree)
        assert canonical(stored(plain)) == plain, text
        assert as_condition(stored(plain)) is verdict, text
        assert in_a_template(text) is verdict, text
        for written in (f"true if ({text}) else false", f"{{{{ true if {text} else false }}}}"):
            assert in_a_map(written) is (MISSING if verdict is None else verdict), written
        counts[verdict] += 1
        try:
            theirs = jinja.compile_expression(text)(DATA)
        except (jinja2.TemplateError, TypeError):
            continue
        if verdict is not None:
            assert bool(theirs) is verdict, text
            counts["as in Jinja"] += 1
    assert min(counts[True], counts[False], counts[None]) > 60, counts
    assert counts["as in Jinja"] > 300, counts


def test_a_map_gives_the_value_that_jinja_gives():
    chance, compared, jinja = random.Random(6), 0, jinja2.Environment(optimized=False)
    for _ in range(400):
        text = made(chance.choice(["number", "text", "list"]), 2, chance)
        ours = in_a_map(text)
        assert in_a_map(f"{{{{ {text} }}}}") == ours, text
        try:
            theirs = jinja.compile_expression(text)(DATA)
        except (jinja2.TemplateError, TypeError):
            continue
        if ours is not MISSING:
            assert ours == theirs, text
            compared += 1
    assert compared > 350


VALUE = {"x": 1, "y": 2, "list": [{"x": 0, "y": 1}, {"x": 1, "y": 2}]}


def random_steps(chance, records, depth, prefix=""):
    """`records` are the names in sight whose values are like VALUE."""
    first = f"{prefix}a"
    steps = {first: auto(output_map={"x": "params.x + 1", "y": 2, "list": "params.list"})}
    records = [*records, first, f"context.resources.{first}"]

    def number(names):
        return f"{chance.choice(names)}{chance.choice(['.x', '.y', '''['x']'''])}"

    def formula(names):
        forms = ["@", "@ + @", "[@, @] | max", "@ if @ > 1 else @", "params.list[@ % 2].x"]
        forms += ["(run.id | length) + @", "params.gone | default(@)"]
        return re.sub("@", lambda _: number(names), chance.choice(forms))

    def loop(alias):
        listed = f"{chance.choice([n for n in records if 'item' not in n])}.list"
        filtered = f"{listed} | selectattr('y', 'ge', {number(records)} - 1) | list"
        return {"for_each": chance.choice([listed, filtered, VALUE["list"][:1]]), "as": alias}

    for name in (f"{prefix}b", f"{prefix}c"):
        keys, names = {"depends_on": [first]}, list(records)
        if chance.random() < 0.3:
            keys["when"] = f"({formula([n for n in names if 'context' not in n])}) >= 0"
        if is_loop := chance.random() < 0.4:
            keys |= loop(f"{name}_item")
            names += [f"{name}_item", "item"] * 2
        if depth and chance.random() < 0.6:
            inner = random_steps(chance, [n for n in names if n != "item"], depth - 1, name)
            if not is_loop and chance.random() < 0.6:
                keys["repeat"] = {"max": 2, "until": f"{name}a.old * 2 > params.x"}
                inner[f"{name}a"]["output_map"]["old"] = f"previous.{name}a.x | default(0)"
            if chance.random() < 0.5:
                keys["outputs"] = {"v": f"{name}a.x + {number(records)}"}
            steps[name] = keys | {"steps": inner}
            continue
        if is_loop and chance.random() < 0.5:
            keys["where"] = "item.x + index < params.y"
        a, b = formula(names), formula(names)
        values = [
            a,
            f"{{{{ {a} }}}}",
            f"Is {{{{ {a} }}}}",
            [1, f"{{{{ {a} }}}}"],
            {"$first": [a, b]},
        ]
        kinds = [auto(output_map={"v": chance.choice(values), "w": b}), auto(), agent()]
        steps[name] = chance.choice([*kinds, kinds[0], agent(prompt=f"{{{{ {a} }}}}")]) | keys
    return steps


def covers(step, read, reference):
    """A group's `outputs` are listed once, and evaluated in each of its elements."""
    names = (
        None,
        reference.name,
        re.sub(rf"^{re.escape(step)}\[\d+\]", step, reference.name or ""),
    )
    is_within = reference.path[: len(read.path)] == read.path
    return read.source == reference.source and read.name in names and is_within


def test_all_that_a_run_evaluates_is_listed_as_read(store, tmp_path, monkeypatch):
    evaluated, value, counts = set(), Visible.value, Counter()

    def recorded(self, reference):
        evaluated.add((self.names.step, reference))
        return value(self, reference)

    monkeypatch.setattr(Visible, "value", recorded)
    # The worker fetches the params for every auto step, but only a handler is shown them.
    monkeypatch.setattr("realm_runtime.workers.auto.worker.params_of", lambda run, work: {})
    for seed in range(20):
        steps = random_steps(random.Random(seed), ["params", "run.params"], 2)
        workflow = compiled(tmp_path, steps)
        plan = workflow.plan
        evaluated.clear()
        run = store.start(workflow, VALUE)
        while run.ready:
            run = store.submit(run.run_id, run.ready[0].name, VALUE)
        assert run.phase == "completed", (seed, run.failures)
        for name, reference in evaluated:
            said = reads(plan, plan.steps[name])
            assert any(covers(name, read, reference) for read in said), (
                seed,
                name,
                reference,
                said,
            )
            counts[reference.source] += 1
            counts["nested"] += len(plan.scopes(name)) > 1
    kinds = ("params", "run", "output", "previous", "item", "index", "nested")
    assert min(counts[kind] for kind in kinds) > 3, counts


def finished(store, folder, steps, params=None, **top):
    run = store.run(compiled(folder, steps, **top), params)
    assert run.phase == "completed", run.failures
    return run


def refusals(folder, steps):
    found = realm.validate(write_workflow(folder, steps))
    return [each.code for each in found.diagnostics if each.severity == "error"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("params.bids | sort | last", 1200),
        ("params.bids | max", 1200),
        ("params.bids | count", 3),
        ("{{ params.bids | sum }}", 2185),
        ("Total: {{ params.bids | sum }}", "Total: 2185"),
        ("[2.5 | round, 2.5 | floor, 2.5 | ceil, -2 | abs]", [2.0, 2, 3, 2]),
        ("len(params.bids)", 3),
        ("params.bids | count | code", "`3`"),
        ("host(params.url)", "example.com"),
        ("params.at | date('time')", "23:30"),
        ("params.row.First Name", "Ann"),
        ("params.row.@odata.next", "more"),
        ("params.row['odd[index]']", "named"),
        *((fixed, fixed) for fixed in (5, True, None, ["bids", {"k": "example.com"}])),
        (["{{ params.bids[0] }}", {"k": "of {{ params.bids[2] }}"}], [900, {"k": "of 85"}]),
    ],
    ids=str,
)
def test_the_value_of_a_map(store, tmp_path, written, expected):
    row = {"First Name": "Ann", "@odata": {"next": "more"}, "odd[index]": "named"}
    params = {"bids": [900, 1200, 85], "url": "https://Example.com/a", "row": row}
    params["at"] = "2031-03-19T23:30:00-01:00"
    run = finished(store, tmp_path, {"a": auto(output_map={"v": written})}, params)
    assert json.dumps(run.step_outputs["a"]) == json.dumps({"v": expected})


def test_a_comment_does_not_reach_a_prompt(store, tmp_path):
    prompt = "Rate {# never {{ params.floor }} #}{{ params.x }}, and ${#list[@]}."
    run = store.start(compiled(tmp_path, {"a": agent(prompt=prompt)}), {"x": "it"})
    shown = store.prompts_of(run.run_id)["a"]
    assert "Rate it, and ${#list[@]}." in shown and "never" not in shown


def test_a_computed_number_is_tested_as_a_number(store, tmp_path):
    steps = {
        "a": auto(output_map={"total": "params.bids | sum * 2"}),
        "high": auto("a", when="a.total > 1000"),
        "low": auto("a", when="a.total / 2 <= params.bids[0]"),
    }
    assert finished(store, tmp_path, steps, {"bids": [900, 85]}).skipped_steps == ("low",)
    assert finished(store, tmp_path, steps, {"bids": [9]}).skipped_steps == ("high",)


SERVER = {"id": "t", "transport": "stdio", "command": "t"}
ANY = {"type": "object"}
SPELT = {
    "prompt": agent("a", prompt="{{ P.x }} {% for v in A.list %}{{ v }}{% endfor %}"),
    "input_map": auto("a", handler="h", input_map={"v": "A.x + P.x", "w": ["{{ P.x }}"]}),
    "output_map": auto("a", output_map={"v": {"$first": ["A.x", "P.x"]}, "w": "of {{ A.x }}"}),
    "when": auto("a", when="P.x > 1 and a.x == P.y"),
    "for_each": auto("a", for_each="A.list[:P.x]"),
    "command": auto("a", command=["echo", "--", "{{ P.x }}", "{{ A.x }}"]),
    "gate": auto("a", gate={"message": "Is {{ A.x }} like {{ P.x }}?"}),
    "bind": agent(
        "a", output_schema=ANY, tools=[{"tool": "t:send", "bind": {"to": "P.x", "n": "A.x"}}]
    ),
    "allow": agent("a", output_schema=ANY, tools=[{"tool": "t:send", "allow": "args.n < P.x"}]),
    "outputs": {"depends_on": ["a"], "steps": {"m": auto()}, "outputs": {"v": "A.x + P.x"}},
    "args": agent("a", output_schema=ANY, tools=["t:send"]),
}


@pytest.mark.parametrize("place", SPELT)
def test_both_spellings_have_one_digest(tmp_path, place):
    def digests(params, output):
        server = SERVER | {"args": ["--for={{ P.x }}"] if place == "args" else []}
        text = json.dumps([{"a": agent(), "b": SPELT[place]}, server])
        steps, server = json.loads(text.replace("P.", params).replace("A.", output))
        plan = compiled(tmp_path, steps, mcp_servers=[server]).plan
        return plan.digest, dict(plan.step_digests)

    short = digests("params.", "a.")
    assert short == digests("run.params.", "context.resources.a.")
    assert short != digests("params.other.", "a.")


def test_short_names_reach_a_command(store, tmp_path):
    argv = [sys.executable, "-c", "print(input())"]
    steps = {
        "a": auto(output_map={"n": "params.n + 1"}),
        "b": auto("a", command={"argv": argv, "stdin": "{{ params.n }} and {{ a.n }}"}),
    }
    assert (
        finished(store, tmp_path, steps, {"n": 1}).step_outputs["b"]["stdout"].strip() == "1 and 2"
    )


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("params.bids | select('gt', 100) | list", [1800, 2400]),
        ("{{ params.bids[1:] }}", [2400, 170]),
        ([3, 4], [6, 8]),
        (["x.txt"], ["x.txtx.txt"]),
    ],
    ids=str,
)
def test_for_each_takes_an_expression_or_a_fixed_list(store, tmp_path, listed, expected):
    steps = {"a": auto(for_each=listed, output_map={"v": "item * 2"})}
    run = finished(store, tmp_path, steps, {"bids": [900, 1200, 85]})
    assert [each["v"] for each in run.step_outputs["a"]["results"]] == expected


def test_a_run_knows_its_id_and_its_start(store, tmp_path):
    values = {"id": "run.id", "file": "{{ run.id }}.txt", "at": "run.started_at"}
    steps = {"a": auto(output_map=values), "b": auto("a", when="a.id == run.id")}
    before = datetime.now(UTC).replace(microsecond=0)
    run = finished(store, tmp_path, steps)
    found = run.step_outputs["b"]
    assert (found["id"], found["file"]) == (run.run_id, f"{run.run_id}.txt")
    assert before <= datetime.fromisoformat(found["at"]) <= datetime.now(UTC)


@pytest.mark.parametrize(
    ("keys", "sound"),
    [
        ({"when": "a.x ora.y"}, {"when": "a.x or a.y"}),
        ({"when": "a.x == two words"}, {"when": "a.x == 'two words'"}),
        ({"when": "a.x == a"}, {"when": "a.x == 'a'"}),
        ({"when": "a.x | from_now == 'now'"}, {"when": "a.x | date == 'now'"}),
        ({"for_each": "[a.x | from_now]"}, {"for_each": "[a.x | date]"}),
        ({"prompt": "{{ a.x ora.y }}"}, {"prompt": "{{ a.x or a.y }}"}),
        ({"prompt": "Go {# on"}, {"prompt": "Go {# on #}"}),
        ({"when": "a.x != parms.author"}, {"when": "a.x != params.author"}),
        ({"when": r"a.x == 'C:\temp'"}, {"when": r"a.x == 'C:\\temp'"}),
        ({"for_each": ["params.who"]}, {"for_each": "[params.who]"}),
    ],
    ids=str,
)
def test_what_could_be_misread_is_refused(tmp_path, keys, sound):
    assert len(refusals(tmp_path, {"a": agent(), "b": agent("a", **keys)})) == 1
    assert refusals(tmp_path, {"a": agent(), "b": agent("a", **sound)}) == []


@pytest.mark.parametrize(
    ("written", "sound"),
    [
        ("007", {"$literal": "007"}),
        (["params.who"], ["{{ params.who }}"]),
        ("params.rate * n", "params.rate * params.n"),
        ("params.total / 3 | round", "(params.total / 3) | round"),
    ],
    ids=str,
)
def test_a_value_that_could_be_misread_is_reported(tmp_path, written, sound):
    def reported(value):
        steps = {"a": auto(output_map={"v": value})}
        return realm.validate(write_workflow(tmp_path, steps)).diagnostics

    assert [each.severity for each in reported(written)] == ["error"]
    assert not reported(sound)


def test_text_alone_is_no_test(tmp_path):
    steps = {"a": agent(), "b": agent("a", when="a.state == 'sent' or 'paid'")}
    [found] = realm.validate(write_workflow(tmp_path, steps)).diagnostics
    assert (found.code, found.severity) == ("COMPARISON_ALWAYS_HOLDS", "error")


@pytest.mark.parametrize("own", ["context", "run"])
def test_a_template_s_own_name_does_not_capture_a_short_name(store, tmp_path, own):
    prompt = (
        f"{{% for {own} in params.list %}}{{{{ {own} }}}}-{{{{ a.x + params.x }}}} {{% endfor %}}"
    )
    steps = {"a": auto(output_map={"x": 5}), "b": agent("a", prompt=prompt)}
    run = store.start(compiled(tmp_path, steps), {"list": [1, 2], "x": 2})
    assert "1-7 2-7" in store.prompts_of(run.run_id)["b"]


@pytest.mark.parametrize(
    "written", ["params.a * 2", "params.a + params.b", "[params.a, params.b] | max"]
)
def test_numbers_that_came_as_text_are_not_treated_as_text(store, tmp_path, written):
    workflow = compiled(tmp_path, {"a": auto(output_map={"v": written})})
    assert store.run(workflow, {"a": "900", "b": "1200"}).failed_steps == ("a",)
    assert store.run(workflow, {"a": 900, "b": 1200}).phase == "completed"


@pytest.mark.parametrize("written", ["params.price | float", "EUR {{ params.price | int }}"])
def test_text_that_is_no_number_fails_the_step(store, tmp_path, written):
    workflow = compiled(tmp_path, {"a": auto(output_map={"v": written})})
    run = store.run(workflow, {"price": "1,200.50"})
    assert (run.failed_steps, run.failures[0].code) == (("a",), "VALUE_MISSING")
    assert store.run(workflow, {"price": "1200"}).phase == "completed"


@pytest.mark.parametrize(
    "written",
    [
        *("params.@ | upper ~ '!'", "{{ params.@ }}", "Dear {{ params.@ }}", "[params.@] | first"),
        *("'a' if params.own == 'b' else params.@", "params.own | replace('a', params.@)"),
        ["fixed", "{{ params.@ }}"],
        [{"k": "Dear {{ params.@ }}"}],
        {"$first": ["params.own", "params.@ | trim"]},
    ],
    ids=str,
)
def test_the_audit_follows_text_through_a_map(tmp_path, written):
    def flows(param):
        properties = {"text": {"type": "string"}, "own": {"type": "string", "x-trusted": True}}
        schema = {"type": "object", "required": [*properties], "properties": properties}
        steps = {
            "m": auto(output_map={"v": json.loads(json.dumps(written).replace("@", param))}),
            "e": auto("m", command=["post", "--", "{{ m.v | tojson }}"]),
        }
        found = realm.validate(write_workflow(tmp_path, steps, params_schema=schema), audit=True)
        assert found.plan, found.diagnostics
        return [each.step for each in found.diagnostics if each.code == "UNTRUSTED_FLOW"]

    assert (flows("text"), flows("own")) == (["e"], [])


@pytest.mark.parametrize(
    ("allow", "passed"),
    [
        ("args.price * args.n <= params.most", [{"price": 50, "n": 2}]),
        ("args.n is ne 3 and args.price is ne 9", [{"price": 50, "n": 2}]),
        (
            "args.price * (args.n | default(1)) <= params.most",
            [{"price": 50, "n": 2}, {"price": 9}],
        ),
    ],
)
def test_a_tool_rule_computes(store, tmp_path, allow, passed):
    tool = plain_server.tool("buy", inputSchema={"type": "object"})
    rule = {"tool": "plain:buy", "allow": allow, "bind": {"limit": "params.most + 1"}}
    steps = {"s": agent(tools=[rule], output_schema={"type": "object"})}
    workflow = compiled(tmp_path, steps, mcp_servers=[plain_server.declaration(tmp_path, [tool])])
    sent = [{"price": 50, "n": 3}, {"price": "1", "n": 2}, {"n": 1}, {"price": 101}]
    sent += [{"price": 50, "n": 2}, {"price": 9}]
    turns = [{"calls": [{"call": "plain:buy", "arguments": each}]} for each in sent]
    run = store.run(workflow, {"most": 100}, scripted(tmp_path, {"s": [*turns, {"answer": {}}]}))
    calls = map(json.loads, (tmp_path / "calls").read_text().splitlines())
    received = [{key: value for key, value in call.items() if key != "pid"} for call in calls]
    assert (run.phase, received) == ("completed", [each | {"limit": 101} for each in passed])
