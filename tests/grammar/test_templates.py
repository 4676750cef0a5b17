from datetime import UTC, datetime

import pytest

from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import RenderLimit, parse_template, render, uses

NOW = datetime(2031, 3, 19, tzinfo=UTC)
DATA = {"a-b": {"items": [1, 2]}, "s": "one two", "e": [], "m": {"k": "{{ s }}"}, "z": None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{# {{ s | truncate: 5 }} {{ s | truncate(5) | upper }}\n", "{# one… ONE…\n"),
        ("a{# {{ s }}\n{% if %} #}b ${#s} ${#e[@]} #}", "ab ${#s} ${#e[@]} #}"),
        ("{{ len(s) }} {{ host('https://A.com/x') }}", "7 a.com"),
        ("{% for x in a-b.items -%} {{ loop.index ~ x }}{% endfor %}", "1122"),
        ("{% if no is defined %}a{% elif 3 not in [1] and s %}b{% else %}c{% endif %}", "b"),
        ("{% raw %}{{ s }}{% endraw %}{{ no | default: x }}{{ no }}", "{{ s }}x"),
        ("{{ 48210.5 | number_format: 2 if s else 1 }}", "48,210.50"),
        ("{{ a-b.items.1 }}{{ a-b['items'][0] }} {{ z }} {{ m.k }}", "21 null {{ s }}"),
        ("{{ s.upper }}{{ s.__class__ }}{{ m.items }}{{ range }}", ""),
        ("{% if e %}a{% elif e | count %}b{% elif not e %}c{% endif %}", "c"),
        ("{{ 'a' if e else 'b' }}{{ e or 'c' }}{{ 'd' if no }}", "bc"),
        ("{% if s and e | count %}a{% else %}b{% endif %}", "b"),
        ("{% if no | default: false %}a{% elif no | default: 2 > 1 %}b{% endif %}", "b"),
        ("{{ z is none }} {{ z is not defined }} {{ [1] == [true] }}", "true false false"),
        ("{% for x in e %}a{% else %}b{% endfor %}", "b"),
        ("{% for k, v in m.items() %}{{ k }}={{ loop.last }}{% endfor %}", "k=true"),
        ("{% for s in [1] %}{% for s in [2] %}{{ s }}{% endfor %}{{ s }}{% endfor %}", "21"),
        ("a \n{{- 1 -}}\n b {%- raw -%} {% x %} {%- endraw %}", "a1b{% x %}"),
        ("{{ no | default: it's }} isn't {{ no | default: '}}' }}", "it's isn't }}"),
        ("{{no|default:5%}} {{a-b.items|join:-}} }} %}", "5% 1-2 }} %}"),
    ],
)
def test_renders(text, expected):
    assert render(text, DATA, now=NOW).text == expected


@pytest.mark.parametrize("text", ["{{ s", "{{ }}", "{{ s() }}", "{% if s %}", "{{ s | uper }}"])
def test_refuses_bad_syntax(text):
    with pytest.raises(SyntaxFault):
        render(text, DATA, now=NOW)


def test_output_is_bounded():
    with pytest.raises(RenderLimit, match="4 MiB"):
        render("{{ s | indent: 99999999 }}", DATA, now=NOW)


def test_nesting_is_bounded():
    def nested(depth):
        return "{% for x in [1] %}" * depth + "{{ x }}" + "{% endfor %}" * depth

    assert render(nested(100), DATA, now=NOW).text == "1"
    with pytest.raises(SyntaxFault, match="100 levels"):
        render(nested(101), DATA, now=NOW)


def test_hides_before_filters_and_reports_problems():
    text = "{{ s | upper }}{{ s | abs | default: x }}"
    result = render(text, DATA, now=NOW, hide=lambda value: value.replace("two", "\udc00"))
    assert result.text == "ONE \udc00"
    assert len(result.problems) == 1


def test_data_prints_as_in_javascript():
    value = {"é": [1.0, 1e-7, 1e21, -0.0, 0.00001], "b": {}, "c": []}
    expected = '{\n  "é": [\n    1,\n    1e-7,\n    1e+21,\n    0,\n    0.00001\n  ],\n  "b": {},\n  "c": []\n}'
    assert render("{{ v }}", {"v": value}, now=NOW).text == expected


@pytest.mark.parametrize(
    ("tag", "culprit"),
    [
        ("{{ s s2 }}", "s2"),
        ("{{ s + * 1 }}", "*"),
        ("{{ s | | x }}", "|"),
        ("{{ s | upper @ }}", "@"),
        ("{% if s %}{{ '", "{{"),
        ("{% set x %}", "{% set x %}"),
        ("{{ 2 ** 10**9 }}", "**"),
    ],
)
def test_mistakes_are_located_in_the_whole_text(tag, culprit):
    text = "{{ s }} and\n" + tag
    with pytest.raises(SyntaxFault) as caught:
        render(text, DATA, now=NOW)
    assert text[caught.value.start : caught.value.end] == culprit


def test_a_long_run_of_branches_renders():
    text = "{% if no %}" + "{% elif no %}" * 1200 + "{% else %}last{% endif %}"
    assert render(text, DATA, now=NOW).text == "last"


@pytest.mark.parametrize("body", ["{{ l | sort | count }}", "{% if x in l %}{% endif %}"])
def test_work_is_bounded(body):
    with pytest.raises(RenderLimit, match="operations"):
        render("{% for x in l %}" + body + "{% endfor %}", {"l": ["x" * 1000] * 1000}, now=NOW)


def test_loops_that_write_nothing_are_bounded():
    with pytest.raises(RenderLimit, match="operations"):
        render("{% for x in l %}" * 6 + "{% endfor %}" * 6, {"l": list(range(20))}, now=NOW)


def test_a_value_is_counted_once_between_two_filters():
    text = "{{ s | upper | lower | upper | lower | upper | lower }}"
    assert render(text, {"s": "x" * 4_000_000}, now=NOW).text == "x" * 4_000_000


def test_only_what_is_shown_is_searched_for_secrets():
    searched = []

    def hide(value):
        searched.append(value)
        return value

    text = "{{ l | count }} {{ l | first }}{% if 'c' in l %}!{% endif %}"
    assert render(text, {"l": ["a", "b", "c"]}, now=NOW, hide=hide).text == "3 a!"
    assert searched == [3, "a"]


def test_values_that_loops_nest_are_bounded():
    loop = "{% for s in " + "[" * 50 + "s" + "]" * 50 + " %}"
    with pytest.raises(RenderLimit):
        render(loop * 100 + "{{ s }}" + "{% endfor %}" * 100, DATA, now=NOW)


@pytest.mark.parametrize(
    "text",
    [
        *("{{ 'x' * 10**9 }}", "{{ [s] * 10**9 }}", "{{ 2 ** (10**9) }}", "{{ range(10**9) }}"),
        *("{{ range(10**30) }}", "{{ s | indent(10**9, true) }}", "{{ s | center(10**9) }}"),
        *("{{ '%999999999d' | format(1) }}", "{{ '%.999999999f' | format(1) }}"),
        "{{ ('%(a)s' * 9999) | format(a=s * 9999) }}",
        "{{ [1] | batch(10**6, s * 9999) }}",
        "{{ range(999) | map('string') | map('center', 10**6) | length }}",
        "{{ range(10**5) | select('in', range(10**5)) | length }}",
        *(
            f"{{% set x = {first} %}}" + f"{{% set x = {doubled} %}}" * 64
            for first, doubled in [
                *(("s", "x ~ x"), ("s", "x + x"), ("3", "x * x"), ("[s * 999]", "x + x")),
                *(("s * 999", "[x, x]"), ("s * 999", "{'a': x, 'b': x}")),
            ]
        ),
        "{% set s %}{{ s }}{{ s }}{% endset %}" * 64,
    ],
    ids=lambda text: text[:60],
)
def test_nothing_grows_past_the_limits(text):
    with pytest.raises(RenderLimit, match="limit of"):
        render(text, DATA, now=NOW)


@pytest.mark.parametrize(
    "expression",
    [
        *("[s] | map(attribute='__class__')", "[m] | selectattr('keys')", "s['__class__']"),
        *("[s] | groupby('__class__')", "[s] | join(attribute='upper')", "(m).__class__"),
        *("[s, s] | max(attribute='__class__.__name__')", "[1, 2] | sum(attribute='real')"),
        *("'%(__class__)s' | format(a=s)", "'%r' | format(m)", "(e | count).number"),
    ],
)
def test_no_attribute_of_a_python_object_is_reached(expression):
    text = render("{{ " + expression + " }}", DATA, now=NOW).text
    assert "".join(text.split()) in ("", "[]", "[null]")


@pytest.mark.parametrize(
    ("text", "message", "guess"),
    [
        ("{{ s | json }}", "Unknown filter", "tojson"),
        ("{{ s | zip }}", "Unknown filter", None),
        ("{{ e | map('uper') }}", "Unknown filter", "upper"),
        ("{{ e | select('od') }}", "Unknown test", "odd"),
        ("{{ s is null }}", "Unknown test", "none"),
        ("{{ e | sort(revers=true) }}", "no argument 'revers'", None),
        ("{{ e | random }}", "Jinja's filter 'random' is not supported", None),
        ("{% macro a() %}", "Jinja's 'macro' tag is not supported", None),
        ("{% set n = namespace(a=1) %}", "'namespace' is not supported", None),
        ("{% set n.a = 1 %}", "'namespace', is not supported", None),
        ("{{ e.append(1) }}", "'append' is not supported", None),
    ],
)
def test_what_is_lacking_is_named(text, message, guess):
    with pytest.raises(SyntaxFault, match=message) as caught:
        render(text, DATA, now=NOW)
    assert caught.value.did_you_mean == guess


@pytest.mark.parametrize(
    ("text", "needed", "optional"),
    [
        ("{{ a[b] + c[d:] | batch(n, fill_with=e) }}{{ {f: g} }}", "abcdnefg", ""),
        ("{% set a = a.x %}{{ a }}{% set b %}{{ c }}{% endset %}{{ b }}", "c", "a"),
        ("{% if t %}{% set a = 1 %}{% endif %}{{ a }}", "", "ta"),
        ("{% if t %}{% set a = 1 %}{% else %}{% set a = 2 %}{% endif %}{{ a }}", "", "t"),
        ("{% for x in l if x is in m %}{% set a = x %}{% endfor %}{{ a }}", "a", "lm"),
    ],
)
def test_uses_cover_all_that_can_be_read(text, needed, optional):
    found = list(uses(parse_template(text)))
    assert "".join(use.path.segments[0] for use in found if use.always_needed) == needed
    assert "".join(use.path.segments[0] for use in found if not use.always_needed) == optional
