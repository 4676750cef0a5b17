from pathlib import Path

import pytest

from realm_grammar.diagnostics import Diagnostic, Place
from realm_grammar.source import Source
from realm_grammar.yaml_syntax import parse_yaml


def parsed(text):
    return parse_yaml(Source(Path("a.yaml"), text))


def test_scalars_follow_the_core_rules():
    value = parsed("on: [no, 010, 12:30, 1e3, 2026-13-45, 0x1F, ~, '1']").value
    assert value == {"on": ["no", 10, "12:30", 1000, "2026-13-45", 31, None, "1"]}


@pytest.mark.parametrize(
    "scalar",
    ["é😀\n  b HERE", "&x 'it''s\n\n  HERE'", '"\\u00e9\\n\\"\\\n  HERE"', ">- # c\n  a\n   HERE"],
)
def test_offsets_inside_a_scalar_get_exact_columns(scalar):
    document = parsed(f"é😀: 1\nkey: {scalar}\n")
    start = document.value["key"].index("HERE")
    span = document.locate(
        Diagnostic("X", "", place=Place(("key",), False, (start, start + 4)))
    ).span
    assert document.source.line(span.line)[span.column - 1 : span.end_column - 1] == "HERE"


def test_aliases_cannot_expand_without_bound():
    lines = ["a0: &a0 [x, x]", *(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(40))]
    assert [d.code for d in parsed("\n".join(lines)).diagnostics] == ["LIMIT_EXCEEDED"]
    assert [d.code for d in parsed("&a [*a, .inf]").diagnostics] == ["YAML_SYNTAX"]
    assert [d.code for d in parsed("[.inf, 1e999]").diagnostics] == ["INVALID_VALUE"] * 2
