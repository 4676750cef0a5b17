"""Each kind of change is made in each way of writing YAML, and the rest of the text is kept."""

from pathlib import Path

import pytest

from realm.lsp.splices import splice_for
from realm_grammar.diagnostics import AddItem, Place, RemoveKey, RenameKey, ReplaceText, SetValue
from realm_grammar.source import Source

GATE, REFUSALS = Place(("s", "gate")), Place(("s", "gate", "refusals"))
REFUSE = SetValue(REFUSALS, ["stop"])
LOWER = ReplaceText(Place(("s",), offsets=(5, 9)), "true")


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (RenameKey(GATE, "confirm"), "s:\n  gate: Go? # why\n", "s:\n  confirm: Go? # why\n"),
        (RenameKey(GATE, "confirm"), "s: {gate: a, confirm: b}", None),
        (RemoveKey(GATE), "s:\n  gate:\n    a: 1 # one\n  # kept\n  b: 2\n", "s:\n  # kept\n  b: 2\n"),
        (RemoveKey(GATE), "s:\n  b: 2\n  gate: |\n    Go?\n\nt: 1", "s:\n  b: 2\n\nt: 1"),
        (RemoveKey(GATE), "s:\n  gate:\n  b: 2\n", "s:\n  b: 2\n"),
        (RemoveKey(GATE), "s: {gate: [1], b: 2}", "s: {b: 2}"),
        (RemoveKey(GATE), "s: {b: 2, gate: {a: 1}}", "s: {b: 2}"),
        (RemoveKey(GATE), "s:\n  gate: 1\n", "s:\n  {}\n"),
        (RemoveKey(Place((0, "a"))), "- a: 1\n  b: 2\n", "- b: 2\n"),
        (REFUSE, "s:\n  gate:\n    a: 1 # one\nt: 1\n", "s:\n  gate:\n    a: 1 # one\n    refusals: [stop]\nt: 1\n"),
        (REFUSE, "s:\n  gate:\n    a: |\n      Go?\n", "s:\n  gate:\n    a: |\n      Go?\n    refusals: [stop]\n"),
        (REFUSE, "s:\n  gate: {a: 1}\n", "s:\n  gate: {a: 1, refusals: [stop]}\n"),
        (REFUSE, "s:\n  gate: {}\n", "s:\n  gate: {refusals: [stop]}\n"),
        (REFUSE, "s:\n  gate:\n", "s:\n  gate: {refusals: [stop]}\n"),
        (REFUSE, "s:\n  a: 1\n", "s:\n  a: 1\n  gate: {refusals: [stop]}\n"),
        (REFUSE, "s:\n  gate: Go?\n", None),
        (REFUSE, "t: &g {a: 1}\ns:\n  gate: *g\n", None),
        (AddItem(GATE, "b"), "s:\n  gate:\n    - a # one\n", "s:\n  gate:\n    - a # one\n    - b\n"),
        (AddItem(GATE, "7"), "s: {gate: [a]}", 's: {gate: [a, "7"]}'),
        (LOWER, "s: a != True # why", "s: a != true # why"),
        (LOWER, "s: >\n  a !=\n  True\n", "s: >\n  a !=\n  true\n"),
        (LOWER._replace(text="b: c"), "s: a != True", 's: "a != b: c"'),
    ],
)  # fmt: skip
def test_a_change_is_made_exactly_or_not_at_all(change, before, after):
    splice = splice_for(Source(Path("workflow.yaml"), before), change)
    assert (splice and before[: splice.start] + splice.text + before[splice.end :]) == after


def test_a_json_file_stays_json():
    text = '{"s": {"gate": {"a": 1}}}'
    splice = splice_for(Source(Path("workflow.json"), text), REFUSE)
    assert splice.text == ', "refusals": ["stop"]'
