"""What a model and the record are given of a tool's name and result."""

import random
import re

import pytest

from realm_grammar.limits import MAX_TOOL_RESULT_CHARS
from realm_grammar.values import why_unstorable
from realm_runtime.agent.conversation import ANSWER_TOOL
from realm_runtime.agent.tools.aliases import alias_of
from realm_runtime.agent.tools.results import outcome_of
from realm_runtime.redaction import Redactor

SECRET = "hunter2-hunter2"


def outcome(text, structured=None):
    reply = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
    return outcome_of(reply, Redactor({"TOKEN": SECRET}))


def test_aliases_are_valid_and_distinct():
    rng = random.Random(1)

    def name():
        return "".join(rng.choices(["a", "_", "__", "-", ".", "é", "x" * 30], k=rng.randint(1, 4)))

    labels = {f"{name()}:{name()}" for _ in range(5000)} | {"_:realm_submit__"}
    aliases = set(map(alias_of, labels)) - {ANSWER_TOOL}
    assert len(aliases) == len(labels)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", alias) for alias in aliases)


@pytest.mark.parametrize(
    ("text", "structured", "shown"),
    [
        ('{"a": 1}', {"a": 1}, '{"a": 1}'),
        ("hello", {"result": "hello"}, "hello"),
        ("Found one.", {"ids": [4]}, 'Found one.\n{"ids":[4]}'),
    ],
)
def test_neither_form_is_lost_or_repeated(text, structured, shown):
    assert outcome(text, structured).text == shown


def test_a_secret_across_the_cut_is_hidden():
    cut = outcome("x" * (MAX_TOOL_RESULT_CHARS - 7) + SECRET + "y" * 97)
    assert "hunter" not in repr(cut)
    assert cut.cut_chars == 100
    assert "cut: 100 more characters" in cut.result["content"][0]["text"]


def test_any_result_can_be_stored():
    deep = []
    for _ in range(500):
        deep = [deep]
    assert why_unstorable(outcome("\ud800", {"\udc00": float("nan"), "deep": deep}).result) is None
