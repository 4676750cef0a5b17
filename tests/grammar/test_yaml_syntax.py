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


def test_reading_stops_after_many_faults():
    codes = [d.code for d in parsed("a: 1\n" * 2000).diagnostics]
    assert codes == ["DUPLICATE_KEY"] * 1000 + ["LIMIT_EXCEEDED"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("!e%c1%a9 x", "YAML_TAG"),
        ("!!python/name:os.system x", "YAML_TAG"),
        ("\n\tc: 1", "YAML_TAB"),
        ("\n---\nc", "YAML_MULTIPLE_DOCUMENTS"),
        ("\0", "FILE_NOT_TEXT"),
        pytest.param("[" * 101 + "]" * 101, "LIMIT_EXCEEDED", id="deep"),
        pytest.param("[" * 5000, "LIMIT_EXCEEDED", id="too deep for the library"),
    ],
)
def test_bad_input_gets_one_located_fault(text, code):
    [fault] = parsed(f"a: 5%\nb: {text}").diagnostics
    assert (fault.code, fault.span.line) == (code, 2 + text.count("\n", 0, 1))


def test_earlier_maps_win_a_merge_and_own_keys_win_over_all():
    value = parsed("a: &a {x: 1}\nb: &b {x: 2, y: 2}\nc: {<<: [*a, *b], y: 3}").value
    assert value["c"] == {"x": 1, "y": 3}


def test_too_many_plain_values_are_refused(monkeypatch):
    monkeypatch.setattr("realm_grammar.yaml_syntax.parser.MAX_FILE_VALUES", 10)
    assert parsed("- 1\n" * 9).value == [1] * 9
    [fault] = parsed("- 1\n" * 20).diagnostics
    assert (fault.code, fault.span.line) == ("LIMIT_EXCEEDED", 10)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a:\xa01\nb: 2", "U+00A0"), ("a: 1\nb:\u30002\nc: 3", "U+3000"), ("```yaml\na: 1", "fence")],
)
def test_the_traces_of_pasting_are_named(text, cause):
    assert cause in parsed(text).diagnostics[0].hint


def test_aliases_cannot_expand_without_bound():
    lines = ["a0: &a0 [x, x]", *(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(40))]
    assert [d.code for d in parsed("\n".join(lines)).diagnostics] == ["LIMIT_EXCEEDED"]
    assert [d.code for d in parsed("&a [*a, .inf]").diagnostics] == ["YAML_SYNTAX"]
    assert [d.code for d in parsed("[.inf, 1e999]").diagnostics] == ["INVALID_VALUE"] * 2
