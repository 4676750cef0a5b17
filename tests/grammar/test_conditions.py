import contextlib
import random
from datetime import UTC, datetime

import pytest

from realm_grammar.conditions import compiled, conjuncts, holds, parse_condition
from realm_grammar.evaluation.truth import Undecidable
from realm_grammar.expressions import SyntaxFault
from realm_grammar.syntax.printing import canonical
from realm_grammar.templates import render
from realm_grammar.values import freeze

DATA = freeze(
    {
        "s": {
            **{"one": 1, "real": 1.0, "zero": 0, "yes": True, "no": False, "nil": None},
            **{"text": "a b", "digit": "1", "blank": "", "sign": "a >= b", "file": "a.txt"},
            **{"list": [], "map": {}, "ones": [1], "trues": [True], "reals": [1.0]},
            **{"deep": [{"k": [1]}], "deep_true": [{"k": [True]}], "a-b": 2},
            **{"false": "False", "nought": "0"},
        },
        "run": {"params": {"least": 1}},
        "$settlement": {"s": {"failed": False}},
        "notes": {"in": 1},
    }
)


def parsed(text):
    return parse_condition(text, lambda path: path.segments[0] in DATA)


HOLDING = [
    *("s.one == 1", "s.real==1", "s.gone != 1", "s.gone not in [1]", "s.gone != s.lost"),
    *("s.text != a", 's.text == "a b"', "s.sign == 'a >= b'", "s.file == a.txt", "s.a-b == 2"),
    *("s.one > -0.5", "s.one >= 1", "s.one < 1e3", "s.one <= 1.0", "s.deep.0.k.0 == 1"),
    *("s.nil == null", "s.gone == null", "s.zero != null", "s.ones.1 == null"),
    *("s", "s.ones", "s.text", "notes.in", "not s.gone", "not s.gone == 1", "s.ones != 'a'"),
    *("s.yes or s.no and s.no", "not s.no and s.yes", "not (s.yes and s.no)"),
    *("s.one in [2, 1]", "s.text in [x, 'a b']", "s.one not in [x, 2]", "s.gone in [null, 1]"),
    *("s.one in s.ones", "s.ones == s.reals", "s.one == run.params.least", "len(s.ones) == 1"),
    *("$settlement.s.failed == false", "s.text == 'a b'\n  and s.yes", "s.gone > 1 or s.yes"),
    *("s.ones[0] == 1", "s['a-b'] * 2 - 1 == 3", "s.yes == True", "s.nil == None", "s.nil is none"),
    *("s.ones | count == 1", "s.list == []", "'a' in s.text", "s.one in (1, 2)"),
]
FAILING = [
    *("s.text == 'A B'", "s.no == null", "s.nil != null", "s.gone == 1", "s.gone != null"),
    *("s.no", "s.zero", "s.blank", "s.nil", "s.gone", "s.text.upper", "s.ones.-1"),
    *("s.list", "s.map", "s.one in []", "s.gone != null and s.gone > 1", "s.gone > 1 and s.no"),
    *("s.ones == s.trues", "s.deep == s.deep_true", "s.gone == s.lost"),
    "(s.yes or s.no) and s.no",
]
UNDECIDABLE = [
    *("s.digit == 1", "s.one != '1'", "s.yes == 'true'", "s.one != true", "s.zero == false"),
    *("s.text > 'a'", "s.digit >= 1", "s.yes > 0", "s.nil < 1", "s.gone < 1", "s.list > 0"),
    *("s.digit in [1]", "s.yes not in [1]", "s.yes in s.ones", "s.ones contains '1'"),
    *("len(s.one) >= 0", "len(s.gone) == 0", "s.one contains 'a'", "s.one starts_with 'a'"),
    *("s.false", "s.nought", "s.gone > 1 and s.yes", "s.no or s.gone > 1"),
]


@pytest.mark.parametrize("text", HOLDING + FAILING)
def test_meaning_as_written_and_in_a_plan(text):
    for tree in (parsed(text), compiled(canonical(parsed(text)))):
        assert holds(tree, DATA) is (text in HOLDING)


@pytest.mark.parametrize("text", UNDECIDABLE)
def test_what_cannot_be_decided_cannot_be_under_not_either(text):
    for written in (text, f"not ({text})"):
        with pytest.raises(Undecidable):
            holds(parsed(written), DATA)


@pytest.mark.parametrize("text", ["s.gone contains 'a'", "s.text in s.gone", "s.nil ends_with 'a'"])
def test_a_search_in_a_missing_value_finds_nothing_and_rules_nothing_out(text):
    assert not holds(parsed(text), DATA)
    for negated in (f"not ({text})", "s.text not in s.gone"):
        with pytest.raises(Undecidable):
            holds(parsed(negated), DATA)


@pytest.mark.parametrize(
    ("test", "outcome"),
    [
        ("s.gone != 'paid'", True), ("s.list", False), ("s.ones | count == 1", True),
        ("s.ones | count in [1, 2]", True), ("s.list | sum", False), ("s.gone and s.gone > 1", False),
        ("s.digit > 0", None), ("not s.gone > 0", None), ("s.digit == 1", None), ("s.false", None),
        ("s.gone + 1 == 2", None), ("s.gone | length != 0", None), ("s.gone is gt 1", None),
        ("not ('a' in s.gone)", None), ("'a' in s.gone", False),
    ],
)  # fmt: skip
def test_a_template_tests_as_a_condition_does(test, outcome):
    found = render(f"{{% if {test} %}}yes{{% endif %}}", DATA, now=datetime.now(UTC))
    assert (found.text == "yes", found.is_undecided) == (bool(outcome), outcome is None)


@pytest.mark.parametrize(
    ("text", "culprit", "hint"),
    [
        ("a == 1 && b", "&&", "'and'"),
        ("a || b", "||", "'or'"),
        ("!a", "!", "'not'"),
        ("a = 1", "=", "'=='"),
        ("a == 1 AND b", "AND", "lower case"),
        ("{{ a }}", "{{", "braces"),
        ("a == b c", "c", "quotes"),
        ("a.x ora.y", "ora.y", "Write a test"),
        ("a.x | from_now", "a.x | from_now", "output_map"),
        ("a == 'b", "'", "quotes"),
        ("a >", "a >", "Write a test"),
        ("", "", "Write a test"),
        ("a > 1e999", "1e999", "quotes"),
    ],
)
def test_mistakes_are_located(text, culprit, hint):
    with pytest.raises(SyntaxFault) as caught:
        parsed(text)
    assert text[caught.value.start : caught.value.end] == culprit
    assert hint in caught.value.hint


@pytest.mark.parametrize(
    "text",
    ["s.one in [2, s.ones | count]", "s.one in [s.ones | sum, 2]", "s.ones == [s.one | abs]"],
)
def test_an_item_of_a_list_may_end_with_a_filter(text):
    assert holds(parsed(text), DATA)


def test_several_words_in_a_list_are_refused_as_they_were_written():
    with pytest.raises(SyntaxFault, match="unexpected 'b'"):
        parsed("s.text in [x, a b]")


@pytest.mark.parametrize("number", ["99999e99", "0." + "0" * 120 + "1", "-0.0", "9" * 200])
def test_any_number_stays_a_number_in_a_plan(number):
    assert holds(compiled(canonical(parsed(f"s.one != {number}"))), DATA)
    assert not isinstance(compiled(canonical(parsed(f"a == {number}"))).right.value, str)


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ("not ", "")])
def test_nesting_is_bounded(opening, closing):
    assert holds(parsed(opening * 98 + "s" + closing * 98), DATA)
    with pytest.raises(SyntaxFault, match="100 levels"):
        parsed(opening * 101 + "s" + closing * 101)


def test_parentheses_alone_add_no_level():
    assert holds(parsed("(" * 101 + "s" + ")" * 101), DATA)
    with contextlib.suppress(SyntaxFault):
        assert holds(parsed("(" * 20_000 + "s" + ")" * 20_000), DATA)


def test_length_is_bounded_as_written_but_not_in_a_plan():
    assert not holds(compiled(canonical(parsed("a in [" + "1e300," * 1000 + "1]"))), DATA)
    with pytest.raises(SyntaxFault, match="250,000 characters"):
        parsed("a" * 250_001)


def test_a_long_chain_is_not_a_deep_one():
    tree = parsed(" and ".join(f"s.one < {n}" for n in range(2, 502)))
    assert len(list(conjuncts(tree))) == 500
    assert holds(compiled(canonical(tree)), DATA)


def test_logic_agrees_with_python_and_has_one_spelling():
    rng = random.Random(4)

    def logic(depth):
        if depth == 0:
            return "{}"
        shape = rng.choice(["%s and %s", "%s or %s", "(%s or %s)", "(%s and %s)", "not %s"])
        return shape % tuple(logic(rng.randrange(depth)) for _ in range(shape.count("%")))

    for _ in range(300):
        shape = logic(5)
        leaves = rng.choices([t for t in HOLDING + FAILING if " or " not in t], k=shape.count("{}"))
        plain = canonical(parsed(shape.format(*(f"({leaf})" for leaf in leaves))))
        assert canonical(compiled(plain)) == plain
        expected = eval(shape.format(*(leaf in HOLDING for leaf in leaves)))
        assert holds(compiled(plain), DATA) is expected
