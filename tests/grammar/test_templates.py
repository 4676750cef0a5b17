from datetime import UTC, datetime

import pytest

from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import RenderLimit, render

NOW = datetime(2031, 3, 19, tzinfo=UTC)
DATA = {"a-b": {"items": [1, 2]}, "s": "one two"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{# {{ s | truncate: 5 }} {{ s | truncate(5) | upper }}\n", "{# one… ONE…\n"),
        ("{% for x in a-b.items -%} {{ loop.index ~ x }}{% endfor %}", "1122"),
        ("{% if no is defined %}a{% elif 3 not in [1] and s %}b{% else %}c{% endif %}", "b"),
        ("{% raw %}{{ s }}{% endraw %}{{ no | default: x }}{{ no }}", "{{ s }}x"),
        ("{{ 48210.5 | number_format: 2 if s else 1 }}", "48,210.50"),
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
    result = render("{{ s | upper }}{{ s | abs | default: x }}", DATA, now=NOW, hide=lambda _: "h")
    assert result.text == "H"
    assert len(result.problems) == 1
