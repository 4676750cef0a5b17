"""The words of a message to a person: the run, the cause or question, and the next command."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.views import GateView, RunView

_MOST_CHARS = 500
_MOST_MOVES = 3
# A chat service would make a mention of `@everyone` or `<users/all>`, and a link of `[a](b)`.
_MARKUP = re.compile(r"@(?=\S)|<(?=[@#!]|users/|at\b)|\](?=\()")


class Item(NamedTuple):
    title: str
    """It is Realm's own words, and never holds text from a run."""
    text: str


def about(run: RunView, fields: JsonObject) -> Item | None:
    """Returns None if the notice has been overtaken, as one of an answered gate is."""
    lines: Iterator[str]
    if gate_id := fields.get("gate_id"):
        if (gate := run.gate(gate_id)) is None:
            return None
        title = "a gate is still waiting" if fields.get("reminder") else "a gate is waiting"
        lines = _of_gate(run, gate)
    elif run.revised or not ("text" in fields or run.ending or run.not_undone):
        return None
    else:
        title = "a run has stopped" if "text" in fields else f"a run has {run.phase}"
        title = "an undo was not made" if run.not_undone else title
        is_sound = run.phase == "completed" and "text" not in fields and not run.not_undone
        title = "a finalizer has failed" if is_sound else title
        lines = _of_trouble(run, fields.get("text"))
    return Item(title, "\n".join([f"Run {run.run_id} of '{run.plan.id}': {title}.", *lines]))


def _of_gate(run: RunView, gate: GateView) -> Iterator[str]:
    owner = f", for {_quoted(run, gate.settings.owner)}" if gate.settings.owner else ""
    yield f"At '{_quoted(run, gate.name)}'{owner}: {_quoted(run, gate.message or gate.output)}"
    if gate.message and gate.output and not gate.is_question:
        yield f"About: {_quoted(run, gate.preview or gate.output)}"
    yield from gate.commands[:_MOST_MOVES]


def _of_trouble(run: RunView, text: str | None) -> Iterator[str]:
    causes = [text, run.ending.reason if run.ending and run.phase != "completed" else None]
    causes += (each.reason for each in run.not_undone[:_MOST_MOVES])
    causes += [it.reason for it in run.remarks if it.kind == "failed_in_doubt"][:_MOST_MOVES]
    failed = (each for each in run.settled if run.plan.steps[each.work.step].on_outcome)
    causes += (f"'{each.name}' failed: {each.error.message}" for each in failed if each.error)
    yield from (f"Cause: {_quoted(run, cause)}" for cause in causes if cause)
    if run.undone:
        yield f"Undone: {_quoted(run, ', '.join(run.undone))}"
    moves = [move for move in run.moves if move.kind != "drain" or text][:_MOST_MOVES]
    yield from (f"{move.purpose}: {move.command}" for move in moves)
    yield f"To see it: realm run inspect {run.run_id}"


def _quoted(run: RunView, value: Json) -> str:
    hidden = run.redactor.value(value)
    return flat(hidden if isinstance(hidden, str) else compact(hidden))


def flat(text: str) -> str:
    """Put it on one line, so that no part of it can pass for a command of Realm's."""
    line = "".join(c if c.isprintable() else " " for c in " ".join(text.split())[: _MOST_CHARS + 1])
    return line if len(line) <= _MOST_CHARS else f"{line[:-2]}…"


def _shortened(text: str, most_chars: int) -> str:
    """The longest lines give way first. They are quotations, and the commands stay whole."""
    lines, width = text.split("\n"), len(text)
    while len(text) > most_chars and width > 10:
        width = width * 9 // 10
        text = "\n".join(it if len(it) <= width else f"{it[: width - 1]}…" for it in lines)
    return text


def gathered(items: Sequence[Item], most_chars: int, *, is_chat: bool) -> Item:
    """Make one message of all these, with as many of them as fit."""
    # Trouble comes first, as only a gate is told of again.
    items = sorted(items, key=lambda each: each.title.startswith("a gate"))
    texts = list(dict.fromkeys(each.text for each in items))
    texts = [_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", it) for it in texts] if is_chat else texts
    title = items[0].title
    if texts[1:]:
        are_gates = all(each.title.startswith("a gate") for each in items)
        title = f"{len(texts):,} {'gates are waiting' if are_gates else 'things need attention'}"
    body = _shortened(texts[0], most_chars - (50 if texts[1:] else 0))
    for count, text in enumerate(texts[1:], 1):
        rest = f"\n\nAnd {len(texts) - count:,} more. To see them all: realm ui"
        if len(body) + len(text) + len(rest) + 2 > most_chars:
            body = body[: most_chars - len(rest)] + rest
            break
        body += f"\n\n{text}"
    return Item(f"Realm: {title}", body)
