from datetime import UTC, datetime

import pytest

from realm_grammar.templates import render


@pytest.mark.parametrize(
    ("value", "filters", "expected"),
    [
        ("2031-03-19T18:40:00+01:00", "date: datetime", "Mar 19, 2031, 17:40"),
        ("2031-03-07", "from_now", "12 days ago"),
        ([9, 10, 9, None], "compact | unique | sort | and_join", "10 and 9"),
        ([{"k": [1.5]}, {"k": 0.5}, 3], "pluck: k | flatten | sum", "2"),
        ("aB c", "title | replace: C, d | indent: 1", " AB d"),
        (2.5, "round", "3"),
        (0.125, "percent: 1", "12.5%"),
        (250000, "duration", "4m 10s"),
        (False, "yesno: a", "no"),
        ([], "count == 0", "true"),
    ],
)
def test_filter(value, filters, expected):
    result = render(
        "{{ v | " + filters + " }}", {"v": value}, now=datetime(2031, 3, 19, tzinfo=UTC)
    )
    assert (result.text, result.problems) == (expected, ())
