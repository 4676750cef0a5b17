import re
from datetime import UTC, datetime

import pytest

from realm_grammar.evaluation.filters import OWN_FILTERS
from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import render
from realm_grammar.values import freeze

MOMENT = "2031-03-19T18:40:00+01:00"
CASES = [
    (None, "default", ""),
    (None, "default: n/a", "n/a"),
    (None, "default: (none)", "(none)"),
    (None, "default: 'a, b | c'", "a, b | c"),
    (None, "default: 0.50", "0.50"),
    (None, "default: 0 | number_format: 1", "0.0"),
    (None, "default: 0 | code", "`0`"),
    (None, "default: false | yesno", "no"),
    ("", "default: x", ""),
    (0, "default: x", "0"),
    (False, "default: x", "false"),
    ("aé", "upper", "AÉ"),
    ("AÉ", "lower", "aé"),
    (" a b\n", "trim", "a b"),
    ("aB c", "capitalize", "AB c"),
    ("aB  c-d\ne", "title", "AB  C-d\nE"),
    ("one two three", "truncate: 9", "one two…"),
    ("one two three", "truncate(7)", "one two…"),
    ("one\ntwo", "truncate: 5", "one…"),
    ("one two", "truncate: 7", "one two"),
    ("unbroken", "truncate: 3", "unb…"),
    ("aAa", "replace: a, ''", "A"),
    ("v1.0", "replace: 1.0, 2", "v2"),
    ("a,,b", "split: ',' | join: +", "a++b"),
    ("a`b", "code", "`a`b`"),
    ("a\n\nb", "indent: 2", "  a\n\n  b"),
    (MOMENT, "date", "Mar 19, 2031"),
    (MOMENT, "date: long", "March 19, 2031"),
    ("2031-03-19T23:30:00-01:00", "date: iso", "2031-03-19"),
    ("2031-03-19T17:40:00.123Z", "date: time", "17:40"),
    (MOMENT, "date: datetime", "Mar 19, 2031, 18:40"),
    ("2031-03-07", "from_now", "12 days ago"),
    ("2031-03-19T00:02:00Z", "from_now", "in 2 minutes"),
    (["a", 1.0, True], "join", "a, 1, true"),
    (["p"], "and_join", "p"),
    (["p", "q"], "and_join", "p and q"),
    (["p", "q", "r"], "and_join", "p, q, and r"),
    (["p", 2], "bullets", "• p\n• 2"),
    ([[1, 2], [3]], "first | last", "2"),
    ([1, 2], "count * 2", "4"),
    ([], "count == 0", "true"),
    ([1, 2, 3], "limit: 2 | join", "1, 2"),
    ([1], "limit: 0", "[]"),
    ([{"k": 1}, {}, 3, {"k": None}], "pluck: k | join", "1, null"),
    ([None, "", 0], "compact | join", ", 0"),
    ([[1, [2]], 3], "flatten | count", "3"),
    ([900, 1200, 85], "sort | join", "85, 900, 1200"),
    (["b", "C", "a"], "sort | join", "a, b, C"),
    ("https://A.com:8443/x", "host", "a.com"),
    ("x", "int(7)", "7"),
    ("1,200.50", "float(0.5)", "0.5"),
    ([1, 1.0, "1", True, [1], [1.0]], "unique | count", "4"),
    ([{"a": 1, "b": 2}, {"b": 2, "a": 1}], "unique | count", "2"),
    ([1.5, 0.5], "sum", "2"),
    ([], "sum", "0"),
    (2.5, "round", "2"),
    (3.5, "round", "4"),
    (2.345678, "round: 2", "2.35"),
    (10**20 + 1, "round", "100000000000000000001"),
    (-1.5, "floor", "-2"),
    ("**a**", "as_markdown", "**a**"),
    ("-a", "as_diff", "-a"),
    ("a", "fence", "<data-ca978112ca1bbdcafac2>\na\n</data-ca978112ca1bbdcafac2>"),
    (-0.5, "ceil", "0"),
    (1.5, "ceil", "2"),
    (-1.5, "abs", "1.5"),
    (48210.5, "number_format: 2", "48,210.50"),
    (-0.2, "number_format", "0"),
    (0.125, "percent: 1", "12.5%"),
    (9999, "duration", "9s"),
    (250_000, "duration", "4m 10s"),
    (3_600_000, "duration", "1h 0m 0s"),
    (93_784_000, "duration", "26h 3m 4s"),
    (True, "yesno: on, off", "on"),
    (False, "yesno: a", "no"),
    *(([], name, "") for name in ("bullets", "and_join", "join", "csv")),
    *(([], f"{name} | default: x", "x") for name in ("first", "last", "min", "max")),
    ([], "bullets | default('none', true)", "none"),
    ([], "count | default('none', boolean=true)", "none"),
    ([1.5, 2], "sum | round * 2 + 1", "9"),
    ([4, 7], "sum > 9", "true"),
    ({"a": 1, "b": 2}, "values | join", "1, 2"),
    ([{"k": 1}, {}], "map(attribute='k') | join", "1, null"),
    (
        ["a,b", 'say "x"', None, True, -1.5, "-1", "a\rb"],
        "csv",
        '"a,b","say ""x""",,true,-1.5,-1,"a\rb"',
    ),
    ([["=1+1", " @a"], ["+x", "\tx"], [-2, "a=b"]], "csv", "'=1+1,' @a\n'+x,'\tx\n-2,a=b"),
]
ILL_TYPED = [
    *(("soon", name) for name in ("date", "from_now", "round", "yesno")),
    *(([1, "2"], "sum"), ([True], "sum"), (True, "abs"), (1, "upper"), (None, "upper")),
    *((-1, "duration"), (1e308, "percent"), (1.5, "round | first")),
    (-8, "abs / 0"),
    (-8, "int ** 0.5"),
    ("%c", "format(1)"),
    ("%*d", "format(9, 1)"),
    (["%9d"], "select('odd')"),
    ("nan", "float"),
    ([1, "a"], "max"),
    ([9, "9"], "sort"),
    (2, "code"),
    ("1,200.50", "float"),
    ("x", "int"),
]


def filtered(value, filters):
    now = datetime(2031, 3, 19, tzinfo=UTC)
    return render("{{ v | " + filters + " }}", freeze({"v": value}), now=now)


@pytest.mark.parametrize(("value", "filters", "expected"), CASES)
def test_filter(value, filters, expected):
    result = filtered(value, filters)
    assert (result.text, result.problems) == (expected, ())


def test_every_filter_has_a_case():
    used = {name for case in CASES for name in re.findall(r"(?:^|\| )(\w+)", case[1])}
    assert used >= set(OWN_FILTERS)


@pytest.mark.parametrize(("value", "filters"), ILL_TYPED)
def test_wrong_input_gives_empty_text_and_a_problem_despite_a_default(value, filters):
    result = filtered(value, filters + " | default: x")
    assert (result.text, len(result.problems)) == ("", 1)


@pytest.mark.parametrize(
    "filters",
    ["truncate", "limit: -1", "indent: x", "split: ''", "replace: '', a", "date: odd", "upper: 1"],
)
def test_wrong_arguments_are_refused(filters):
    with pytest.raises(SyntaxFault, match="Filter"):
        filtered("a", filters)
