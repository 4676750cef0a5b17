"""Tables of faulty workflows, in which » marks where the report belongs."""

import pytest

from support.authoring import compiled, workflow


def cases(table):
    for code, rows in table.items():
        for index, row in enumerate(rows):
            text, guess = row if isinstance(row, tuple) else (row, None)
            yield pytest.param(code, workflow(text), guess, id=f"{code}-{index}")


def only_report(folder, code, text):
    """The one diagnostic, which must have this code and stand at the mark."""
    before = text[: text.index("»")].split("\n")
    found = compiled(folder, text).diagnostics
    reported = [(d.code, d.span.line, d.span.column) for d in found]
    assert reported == [(code, len(before), len(before[-1]) + 1)], [d.message for d in found]
    return found[0]
