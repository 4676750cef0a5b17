"""What a model and the record are given of a tool's name and result."""

import asyncio
import random
import re
from itertools import pairwise

import pytest

from realm_grammar.limits import MAX_TOOL_RESULT_CHARS
from realm_grammar.values import why_unstorable
from realm_runtime.models.conversation import ANSWER_TOOL
from realm_runtime.redaction import Redactor
from realm_runtime.tools import stderr
from realm_runtime.tools.aliases import alias_of
from realm_runtime.tools.results import outcome_of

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


def test_structured_content_beside_an_image_keeps_its_other_fields():
    data = "QUJD" * 100
    reply = {
        "content": [{"type": "image", "data": data, "mimeType": "image/png"}],
        "structuredContent": {"width": 640, "png": data, "url": f"data:image/png;base64,{data}"},
    }
    shown = outcome_of(reply, Redactor({}))
    assert '"width":640' in shown.text
    assert shown.result["structuredContent"]["png"] == "[image not shown: image/png, 300 bytes]"
    assert "QUJD" not in shown.text + repr(shown.result)


def logged(secret, chunks, pause=0):
    lines = []

    async def write():
        log = stderr.StderrLog(Redactor({"KEY": secret}).text, [secret], lines.append)
        for chunk in chunks:
            log.feed(chunk)
            await asyncio.sleep(pause)
        log.close()

    asyncio.run(write())
    return lines


def test_stderr_hides_a_secret_of_several_lines_however_it_arrives(monkeypatch):
    monkeypatch.setattr(stderr, "_QUIET_SECONDS", 0)
    secret, rng = "user = zoë\npass = a b c\nend of key", random.Random(2)
    data = f"one\nkey: {secret}!\nuser = zoë\nlast".encode()
    for _ in range(20):
        cuts = [0, *sorted(rng.sample(range(len(data)), 8)), len(data)]
        chunks = [data[start:end] for start, end in pairwise(cuts)]
        assert logged(secret, chunks, 0.001) == ["one", "key: [REDACTED]!", "user = zoë", "last"]


def test_a_huge_stderr_line_is_redacted_before_it_is_cut():
    data = ("x" * 1990 + f"{SECRET} " * 150_000 + "\nnext\n").encode()
    chunks = [data[start : start + 65_521] for start in range(0, len(data), 65_521)]
    assert logged(SECRET, chunks) == ["x" * 1990 + "[REDACTED] [The line was cut.]", "next"]
