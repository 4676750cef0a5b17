"""The format of a text is what a template or a schema says that it is. It is never guessed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from realm_compiler.schemas.types import Type
from realm_grammar.values import Json, compact
from realm_runtime.interpreter.events import GateAnswered, Produced
from realm_runtime.interpreter.state import RunState

_FORMATS = {
    **dict.fromkeys(("text/markdown", "text/x-markdown"), "markdown"),
    **dict.fromkeys(("text/x-diff", "text/x-patch", "text/diff"), "diff"),
}


class Passage(NamedTuple):
    text: str
    format: str | None = None
    """It is `markdown` or `diff`, or None for plain text."""


def passages(text: str, formats: Sequence[Json] | None) -> Iterator[Passage]:
    """Split a rendered template at the tags that name a format."""
    at = 0
    for start, end, format in formats or ():
        yield from (Passage(text[at:start]), Passage(text[start:end], format))
        at = end
    yield Passage(text[at:])


def with_declared(given: Iterable[Passage], formats: Mapping[str, str]) -> Iterator[Passage]:
    """A text of several lines keeps its schema's format where a template has quoted it whole."""
    texts = [text for text in formats if "\n" in text.strip()]
    for passage in given:
        yield from [passage] if passage.format else _split(passage.text, texts, formats)


def _split(whole: str, texts: Sequence[str], formats: Mapping[str, str]) -> Iterator[Passage]:
    found = []
    for text in texts:
        at = whole.find(text)
        while at >= 0:
            found.append((at, -len(text), formats[text]))
            at = whole.find(text, at + len(text))
    spans, end = [], 0
    for start, minus_length, format in sorted(found):  # Of two at one place, the longer wins.
        if start >= end:
            spans.append((start, end := start - minus_length, format))
    return passages(whole, spans)


def declared_formats(run: RunState) -> dict[str, str]:
    """Map each text that a schema gave a format to that format, wherever the text goes later."""
    found = dict(_declared(_typed(run.plan.params_schema), run.start.params))
    types = {step.name: _typed(step.answer_schema) for step in run.plan.step_list}
    for event in (entry.event for entry in run.entries):
        if isinstance(event, Produced):
            found |= _declared(types[run.plan.as_planned(event.step)], event.output)
        elif isinstance(event, GateAnswered) and event.data:
            form = run.gates[event.gate_id].settings.data_schemas[event.choice]
            found |= _declared(_typed(form), event.data)
    return found


def _typed(schema: Json) -> Type | None:
    return Type.of(schema) if "contentMediaType" in compact(schema) else None


def _declared(type: Type | None, value: Json) -> Iterator[tuple[str, str]]:
    if type is None:
        return
    if isinstance(value, str):
        named = (each.partition(";")[0].strip() for each in type.keyword("contentMediaType"))
        yield from ((value, _FORMATS[each]) for each in named if each in _FORMATS)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _declared(member.type if (member := type.member(key)) else None, each)
    elif isinstance(value, list | tuple):
        element = type.element
        yield from (found for each in value for found in _declared(element, each))
