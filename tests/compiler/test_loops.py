"""Fan-out, groups, results and tool steps are typed, and a mistake is reported once."""

import copy
import json
import random

import pytest
import yaml

from realm_compiler.review.difference import difference
from realm_compiler.review.drawing import dot, mermaid
from realm_compiler.review.reach import WorstCase, worst_case
from support.authoring import (
    CLOSED,
    GATE,
    PARAMS,
    PERSON,
    compiled,
    mapped,
    prompt,
    step,
    when,
    workflow,
)
from support.mistakes import cases, only_report

VERDICT = f"{{{CLOSED}, required: [ok], properties: {{ok: {{type: boolean}}}}}}"
SERVER = "mcp_servers: [{id: w, transport: stdio, command: c}]\n"
EACH = f"  e: {{@agent, depends_on: [t], for_each: context.resources.t.people, output_schema: {PERSON}}}\n"
TOLERANT = EACH.replace("for_each", "on_item_failure: continue, for_each")


def each(keys, kind="agent"):
    return step(f"for_each: context.resources.t.people, {keys}", kind)


def group(write="", check="", repeat="max: 3, until: check.ok", more="", keys="depends_on: [t]"):
    return (
        f"  g:\n    {keys}\n    repeat: {{{repeat}}}\n    steps:\n"
        f"      write: {{@agent, output_schema: {PERSON}, {write}}}\n"
        f"      check: {{@agent, depends_on: [write], output_schema: {VERDICT}, {check}}}\n"
        + (f"      {more}\n" if more else "")
    )


def outputs(value):
    return f"outputs: {{x: {value}}}\n".replace("~", "context.resources.")


MISTAKES = {
    "UNKNOWN_FIELD": [
        (each("prompt: '{{ item.»nmae }}'"), "name"),
        each("prompt: '{{ index.»n }}'"),
        (EACH + prompt("{{ ~e.»result }}", "e"), "results"),
        (EACH + prompt("{% for r in ~e.results %}{{ r.»nmae }}{% endfor %}", "e"), "name"),
        (EACH + prompt("{% for f in ~e.failures %}{{ f.»eror }}{% endfor %}", "e"), "error"),
        (group("prompt: '{{ previous.check.»okk | default }}'"), "ok"),
        (group("prompt: '{{ previous.»chek.ok | default }}'"), "check"),
        (group(check="prompt: '{{ context.resources.write.»nmae }}'"), "name"),
        (group() + prompt("{{ ~g.»round }}", "g"), "rounds"),
        (group() + prompt("{{ ~g.write.»nmae }}", "g"), "name"),
        (mapped("{$template: '{{ context.resources.t.»knd }}'}"), "kind"),
        (outputs("{$template: '{{ ~t.»knd }}'}"), "kind"),
    ],
    "UNKNOWN_ROOT": [
        prompt("{{ »item }}"),
        prompt("{{ »previous.t }}"),
        (each("prompt: '{{ »itme.name }}'"), "item"),
        (group("prompt: '{{ »previos.check | default }}'"), "previous"),
        (group(check="prompt: '{{ »wrte.name }}'"), "write"),
    ],
    "UNKNOWN_STEP": [
        (group() + prompt("{{ ~»write.name }}", "g"), "g.write"),
        (group(check="prompt: '{{ context.resources.»wrte.name }}'"), "write"),
    ],
    "STEP_NOT_ANCESTOR": [
        group("prompt: '{{ context.resources.»g.rounds }}'"),
    ],
    "TEMPLATE_PATH_UNCERTAIN": [
        each("prompt: '{{ item.»mail }}'"),
        "  a: {@agent, depends_on: [t], for_each: context.resources.t.people, where: item.mail}\n"
        + step("for_each: context.resources.t.people, prompt: '{{ item.»mail }}'", after="a"),
        group("prompt: '{{ »previous.check.ok }}'"),
        group(check="when: write.mail") + prompt("{{ ~g.»check.ok }}", "g"),
        GATE + step("when: ask.choice == reject, prompt: '{{ context.resources.ask.»note }}'", after="ask"),
        TOLERANT + prompt("{% for r in ~e.results %}{{ r.»name }}{% endfor %}", "e"),
    ],
    "WHEN_PATH_UNRESOLVABLE": [
        (each("where: item.»nmae == x"), "name"),
        each("when: »item.name == x"),
        (group(repeat="max: 9, until: check.»okk"), "ok"),
        (group(repeat="max: 9, until: »chek.ok"), "check"),
        (when("len(t.»tag) > 0"), "tags"),
        (when("t.score > t.»scroe"), "score"),
        (group(keys="depends_on: [t]\n    when: t.»okk"), "ok"),
    ],
    "COMPARISON_NEVER_HOLDS": [
        each("where: index == »first"),
        group(repeat="max: 3, until: check.ok == »yes"),
        group() + step("when: g.converged == »1", after="g"),
        when("len(t.tags) < »0"),
        when("»t.score == t.kind"),
        when("»t.score ends_with '1'"),
        when("»t.tags starts_with ui"),
        when("t.tags contains »iu"),
        when("t.kind ends_with [g, »1]"),
        when("t.kind contains »t.score"),
        when("t.kind starts_with »[]"),
    ],
    "CONDITION_SYNTAX": [when("t.kind »endswith g"), group(repeat="max: 3, until: 'check.ok »= 1'"), each("where: 'item.name »= 1'")],
    "INPUT_MAP_PATH_UNRESOLVABLE": [
        (step("for_each: context.resources.t.»peple, prompt: '{{ item.name }}'"), "people"),
        (step("for_each: t.»peple"), "people"),
        step("for_each: »item.people"),
        (each("handler: h, input_map: {x: item.»nmae}", "auto"), "name"),
        (mapped("{$first: [context.resources.t.note, context.resources.t.»knd]}"), "kind"),
        (outputs("~t.»knd"), "kind"),
        (outputs("~»tt.kind"), "t"),
        (group() + outputs("~g.»wrte"), "write"),
    ],
    "INPUT_MAP_PATH_UNCERTAIN": [outputs("~t.»note"), when("t.ok") + outputs("~»s"), group("for_each: »previous.check.notes").replace(VERDICT, "{}")],
    "INVALID_INPUT_MAP": [mapped("{$first: »[]}"), mapped("{$template: »3}"), (outputs("{»$frist: [a]}"), "$first")],
    "FILTER_WRONG_TYPE": [when("»len(t.score) > 0")],
    "TEMPLATE_SYNTAX": [outputs("{$template: '»{{ a'}")],
    "LOOP_WRONG_TYPE": [step("for_each: »context.resources.t.kind, prompt: '{{ item.name }}'")],
    "KEY_NOT_ALLOWED": [
        each("»trust: human_confirmed"),
        step("»repeat: {max: 2}"),
        step("»model: cheap", "auto"),
        step("»tool: 'w:x'"),
        step("handler: h, »tool: 'w:x'", "auto") + SERVER,
        "  u: {use_template: p, prefix: u}\ntemplates: {p: {steps: {g: {»repeat: {max: 2}, steps: {a: {@agent}}}}}}\n",
    ],
    "KEY_WITHOUT_EFFECT": [step("»where: item.x"), step("»max_items: 3")],
    "MISSING_KEY": ["  »g: {repeat: {max: 2}}\n"],
    "INVALID_VALUE": [group(repeat="max: »21"), group(repeat="max: »0"), each("max_items: »0"), each("on_item_failure: »skip")],
    "INVALID_STEP_NAME": [group(more="»rounds: {@agent}"), "  »run: {repeat: {max: 2}, steps: {a: {@agent}}}\n"],
    "UNKNOWN_STEP_KEY": [group("»promt: x"), (step("»foreach: context.resources.t.people, prompt: '{{ item }}'"), "for_each"), "  g: {»repaet: {max: 2}, steps: {a: {@agent}}}\n"],
    "UNKNOWN_DEPENDENCY": [
        (group("depends_on: [»chek]"), "check"),
        group("depends_on: [»t]"),
        (group() + step("", after="»write"), "g"),
        group() + step("", after="»g.write"),
        group(keys="depends_on: [»nobody]"),
        group(keys="depends_on: [»g.write]"),
        group("depends_on: [»g]"),
    ],
    "DEPENDENCY_CYCLE": [group("depends_on: [»check]"), group(keys="depends_on: [»g]"), group(keys="depends_on: [»s]") + step("", after="g")],
    "UNKNOWN_SERVER": [step("tool: '»v:x'", "auto") + "  o: {@auto, tool: 'w:x'}\n" + SERVER],
    "INVALID_TOOL_NAME": [step("tool: »x", "auto") + SERVER],
}  # fmt: skip

SOUND = [
    group(check="prompt: '{{ write.name }}'"),
    step("for_each: t.people, prompt: '{{ item.name }}'"),
    step("for_each: '{{ context.resources.t.people }}', prompt: '{{ item.name }}'"),
    step("for_each: [a, b], prompt: '{{ item | upper }}'"),
    outputs("3"),
    each("where: [item.mail, index < 5], prompt: '{{ index }} {{ item.mail }}'"),
    each("where: \"item.name != run.params.name and not item.name ends_with ['.lock', x]\"") + PARAMS,
    each("tool: 'w:x', input_map: {n: index, to: {$first: [item.mail, item.name]}}", "auto") + SERVER,
    when("t.kind starts_with b and t.kind ends_with g and t.kind contains u and t.tags contains ui"),
    prompt("{% if ~t.kind ends_with 'g' %}x{% endif %}"),
    when("len(t.tags) > len(t.people) or len(t.tags) == t.score"),
    EACH + prompt("{% for r in ~e.results %}{{ r.name }}{% endfor %}", "e"),
    EACH + step("for_each: context.resources.e.results, prompt: '{{ item.name }}'", after="e"),
    TOLERANT + prompt("{% for r in ~e.results | compact %}{{ r.name }}{% endfor %}", "e"),
    TOLERANT + prompt("{% for r in ~e.results %}{% if r %}{{ r.name }}{% endif %}{% endfor %}", "e"),
    TOLERANT + prompt("{{ ~e.results | pluck: name | join }}", "e"),
    TOLERANT + step("for_each: context.resources.e.results, where: item != null, prompt: '{{ item.name }}'", after="e"),
    group("prompt: '{% if previous %}{{ previous.check.ok }}{% endif %} {{ context.resources.t.ok }}'"),
    group("prompt: '{% if previous.check %}{{ previous.write.name }}{% endif %}'"),
    group(check="when: previous.write.name != write.name, prompt: '{{ previous.write.name }}'"),
    group(check="when: write.mail", more="mend: {@agent, depends_on: [check], prompt: '{{ context.resources.write.mail }}'}"),
    group(check="when: write.mail", more="say: {@agent, depends_on: [check], trigger_rule: all_done, prompt: '{% if context.resources.check %}{{ context.resources.check.ok }}{% endif %}'}"),
    group(check="when: write.mail", more="a: {@agent, depends_on: [check]}\n      b: {@agent, depends_on: [a], trigger_rule: all_done, when: a.x, prompt: '{{ context.resources.check.ok }}'}"),
    group(more="all: {@agent, for_each: context.resources.t.people, prompt: '{{ item.name }}'}") + outputs("~g.all.results"),
    group(repeat="max: 20") + outputs("{a: ~g.write.name, b: ~g.rounds, c: ~g.converged}"),
    group(repeat="max: 2, until: ask.choice == approve", more="ask: {@auto, depends_on: [check], trust: human_confirmed}"),
    GATE + step("when: ask.choice == reject, prompt: '{{ context.resources.ask.note | default }}'", after="ask"),
    when("t.ok") + outputs("{$first: [~s, ~t.note, {$literal: 0}]}"),
]  # fmt: skip


@pytest.mark.parametrize(("code", "text", "guess"), list(cases(MISTAKES)))
def test_a_mistake_is_reported_once_where_it_was_written(tmp_path, code, text, guess):
    report = only_report(tmp_path, code, text)
    assert "g.0" not in report.message + report.hint
    if guess:
        assert report.did_you_mean == guess


@pytest.mark.parametrize("text", SOUND, ids=range(len(SOUND)))
def test_a_sound_file_is_silent(tmp_path, text):
    assert [d.message for d in compiled(tmp_path, workflow(text)).diagnostics] == []


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list) and key != "output_schema":
            yield from slots(node[key])


def test_a_garbled_group_is_refused_or_compiled_and_never_raises(tmp_path):
    inner = (
        "all: {@agent, for_each: context.resources.t.people, where: item.mail, depends_on: [check]}"
    )
    text = group("prompt: '{{ previous.check.ok | default }}'", more=inner)
    sound = yaml.safe_load(
        workflow(text + step("when: g.converged", after="g") + outputs("~g.all"))
    )
    names = [
        "g",
        "g.0",
        "g.write",
        "write",
        "s",
        "previous",
        "",
        "steps",
        "repeat",
        "use_template",
        "0",
    ]
    junk = [None, 0, True, [], {}, "finalizer", "guard", {"max": 2}, *names, *([n] for n in names)]  # fmt: skip
    chance, refused = random.Random(7), 0
    for _ in range(300):
        document = copy.deepcopy(sound)
        for _ in range(chance.randint(1, 3)):
            node, key = chance.choice(
                list(slots(document["steps"])) + list(slots(document["outputs"]))
            )
            if isinstance(node, dict) and chance.random() < 0.4:
                node[chance.choice(names)] = node.pop(key)
            else:
                node[key] = copy.deepcopy(chance.choice(junk))
        found = compiled(tmp_path, json.dumps(document))
        assert found.plan.step_digests if found.plan else found.diagnostics
        refused += found.plan is None
    assert 0 < refused < 300


def plan_of(tmp_path, text):
    return compiled(tmp_path, workflow(text)).plan


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        (group(), group("prompt: Write."), {"g.write": ["prompt"]}),
        (group(), group(check="model: strong"), {"g.check": ["model"]}),
        (group(), group(repeat="max: 1, until: check.ok"), {"g": ["repeat"]}),
        (group(), group(repeat="max: 3"), {"g": ["repeat"]}),
        (group(), group(keys="depends_on: [t]\n    when: t.ok"), {"g": ["when"]}),
        (each(""), each("where: item.mail, max_items: 5"), {"s": ["max_items", "where"]}),
        (EACH, TOLERANT, {"e": ["on_item_failure"]}),
        (step("tool: 'w:x'", "auto") + SERVER, step("tool: 'w:y'", "auto") + SERVER, {"s": ["tool"]}),
    ],
)  # fmt: skip
def test_a_change_alters_the_digest_and_is_named_as_it_was_written(tmp_path, old, new, changed):
    old, new = plan_of(tmp_path, old), plan_of(tmp_path, new)
    found = difference(old, new)
    assert old.digest != new.digest
    assert (found.changed, found.added, found.removed, found.workflow) == (changed, [], [], [])
    assert all(found.affected.values())


def test_a_step_added_to_or_removed_from_a_group_is_named_once(tmp_path):
    short, long = plan_of(tmp_path, group()), plan_of(tmp_path, group(more="more: {@agent}"))
    assert (difference(short, long).added, difference(long, short).removed) == (["g.more"],) * 2
    assert difference(short, long).changed == difference(long, short).changed == {"g": ["steps"]}


def test_outputs_count_in_the_digest_and_spelt_out_defaults_do_not(tmp_path):
    plain = plan_of(tmp_path, each(""))
    assert plan_of(tmp_path, each("max_items: 100, on_item_failure: fail")).digest == plain.digest
    assert difference(plain, plan_of(tmp_path, each("") + outputs("~s"))).workflow == ["outputs"]


def test_the_worst_case_and_the_graph_show_every_round_and_element(tmp_path):
    call = "call: {@auto, tool: 'w:x', for_each: context.resources.t.tags, max_items: 7, retry: {max_attempts: 2}}"
    plan = plan_of(tmp_path, group("model: cheap", more=call) + EACH + SERVER)
    assert worst_case(plan) == WorstCase(3 * 7 * 2, 0, 0, agent_answers=1 + 3 * 2 + 100)
    for fact in (
        "g.3.write",
        "model cheap",
        "w:x",
        "until check.ok",
        "for each of context.resources.t.tags",
    ):
        assert fact in dot(plan)
    assert mermaid(plan).count("-->") == plan.graph.number_of_edges()
