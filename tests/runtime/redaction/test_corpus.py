"""corpus.jsonl holds made-up secrets as real programs print them, inside a few log lines."""

import json
from functools import cache
from pathlib import Path

from realm_runtime.redaction import Redactor

LINES = [
    json.loads(line) for line in Path(__file__).with_name("corpus.jsonl").read_bytes().splitlines()
]


@cache
def redactor_of(*secrets):
    return Redactor({}, {f"S{n}": secret for n, secret in enumerate(secrets)})


def passes(line, redactor):
    hidden = redactor.text(line["text"])
    return (
        not any(piece in hidden for piece in line["must_vanish"])
        and all(piece in hidden for piece in line["must_stay"])
        and redactor.text(hidden) == hidden
    )


def test_every_printed_form_is_hidden_and_its_context_kept():
    assert len(LINES) == 858
    failed = [(x["form"], x["text"]) for x in LINES if not passes(x, redactor_of(x["secret"]))]
    assert failed == []


def test_secrets_do_not_disturb_each_other():
    redactor = redactor_of(*{line["secret"] for line in LINES})
    assert [line["form"] for line in LINES if not passes(line, redactor)] == []


def test_forms_are_found_wherever_they_fall_in_a_long_text():
    redactor = redactor_of(*{line["secret"] for line in LINES})
    texts = [line["text"] for line in LINES]
    assert redactor.text("".join(texts)) == "".join(map(redactor.text, texts))
