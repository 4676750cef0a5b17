"""The files that a gate is about: those attached to its step, or to the steps that it reads."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from realm_compiler.program.reads import reads
from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Entry, Prompted, Reused, Work
from realm_runtime.interpreter.scope import element_of
from realm_runtime.interpreter.state import RunState


class Attached(NamedTuple):
    work: Work
    name: str
    type: str
    sha256: str
    """This is the digest of what the model was shown."""


def attached_in(entries: Sequence[Entry]) -> dict[Work, list[Attached]]:
    def of(work: Work, facts: JsonObject) -> Attached:
        return Attached(work, facts["name"], facts["type"], facts["sha256"])

    return {
        event.work: [of(event.work, each) for each in event.attachments]
        for event in (entry.event for entry in entries)
        if isinstance(event, Prompted | Reused) and event.attachments
    }


def attached_before(
    run: RunState, gated: Work, files: Mapping[Work, Sequence[Attached]]
) -> list[Attached]:
    """The search goes back along what each step reads, and ends at a step that has files."""
    found, seen, pending = dict[str, Attached](), {gated}, [gated] if files else []
    for work in pending:
        for each in files.get(work, ()):
            found.setdefault(each.sha256, each)
        for source in () if work in files else _sources(run, work):
            if source not in seen:
                seen.add(source)
                pending.append(source)
    return list(found.values())


def _sources(run: RunState, work: Work) -> Iterator[Work]:
    """Of a list's results, an element is about only the one that is its own item."""
    element: JsonObject = {}
    with suppress(LookupError, TypeError):  # A resume has reopened the step that gave its list.
        element = element_of(run, work)
    plan, read = run.plan, list(reads(run.plan, run.plan.steps[work.step]))
    if any(each.source == "item" for each in read):
        groups = (plan.steps[scope.group] for scope in plan.scopes(work.step))
        read += (it for group in groups for it in reads(plan, group) if it.where == "for_each")
    names = dict.fromkeys(each.name for each in read if each.source == "output" and each.name)
    for name in names:
        if not (fan_out := run.fan_outs.get(name)):
            yield Work(name)
        elif not plan.steps[name].is_join:
            parts = [Work(name, index) for index in fan_out.indexes]
            yield from _own(run, parts, element) if element else parts


def _own(run: RunState, parts: list[Work], element: JsonObject) -> list[Work]:
    """Where several gave the same result, the item's place in the list decides."""

    def gave_item(part: Work) -> bool:
        item, output = element["item"], run.settled[part].output if part in run.settled else None
        return (
            isinstance(item, dict) and isinstance(output, dict) and output.items() <= item.items()
        )

    in_place = parts[element["index"] : element["index"] + 1]
    return list(filter(gave_item, in_place)) or list(filter(gave_item, parts))
