"""What must hold for any input to each front end. A target raises if it does not."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from realm_compiler.pipeline import compile_source
from realm_grammar.conditions import compiled, holds, parse_condition
from realm_grammar.evaluation.strict import combined
from realm_grammar.expressions import SyntaxFault
from realm_grammar.source import Source
from realm_grammar.syntax.printing import canonical
from realm_grammar.templates import RenderLimit, parse_template, render, uses

SAMPLE = Path(__file__).parents[1] / "compiler/samples/whole/workflow.yaml"
DATA = {
    "a": {"n": 2.5, "big": 1e308, "s": "one two", "t": True, "z": None, "d": "2031-03-19"},
    "l": [1, "x", None, [1.0], {"k": 1e-7}],
}
NOW = datetime(2031, 3, 19, tzinfo=UTC)


def check_yaml(text: str) -> None:
    result = compile_source(Source(SAMPLE, text.replace("\r", "\n")))
    assert all(fault.span and fault.hint for fault in result.diagnostics)
    assert (result.plan is None) == any(fault.severity == "error" for fault in result.diagnostics)
    if result.plan:
        assert result.plan.digest
        assert result.plan.step_digests


def check_condition(text: str) -> None:
    try:
        tree = parse_condition(text, lambda path: path.segments[0] in DATA)
    except SyntaxFault as fault:
        assert 0 <= fault.start <= fault.end <= len(text)
        return
    again = compiled(canonical(tree))
    assert canonical(again) == canonical(tree)
    assert combined(again, partial(holds, data=DATA)) == combined(tree, partial(holds, data=DATA))


def check_template(text: str) -> None:
    try:
        for use in uses(parse_template(text)):
            assert text[slice(*use.path.spans[0])] == use.path.segments[0]
        rendered = render(text, DATA, now=NOW)
    except SyntaxFault as fault:
        assert 0 <= fault.start <= fault.end <= len(text)
    except RenderLimit:
        return
    else:
        assert "{" in text or rendered.text == text


TARGETS = {"yaml": check_yaml, "condition": check_condition, "template": check_template}
SEEDS = {
    "yaml": [
        SAMPLE.read_text("utf-8"),
        "%TAG ! tag:x%41,\n---\na: &a {b: !!str 1, c: !e%c3%a9 [0x1F, 1e3, ~]}\nd: {<<: *a}\n",
        '{"steps": [{"id": "a", "description": "\\ud83c\\udf4e"}]}',
        "id: a\nname: a\nversion: 1\nsteps:\n  a: {description: a, execution: agent}\n",
    ],
    "condition": [
        "a.n >= -1.5e3 and not (a.s == 'x' or l.0 != a.n)",
        'a.s not in [one two, "it\'s", null, true, a.z] or len(l) > len(a.s)',
    ],
    "template": [
        "{{ a.s | truncate: 4 | replace('o', \"\\n\") | default: 0 }}{{ l | pluck: k | sum }}",
        "{% for k, v in a.items() -%}{{ k ~ loop.index }}{% else %}{% endfor %}",
        "{% if a.z is not none or 1 in [l[0]] %}{% elif l | count > 1 %}{{ l }}{% endif %}",
        "{% raw %}{{{% endraw %}{{ a.d | date: long if a.t else a.big | percent: 2 }}",
        "{{ a.n | round: 1 }}{{ a.big | duration }}{{ l | flatten | sort | unique | bullets }}",
    ],
}
