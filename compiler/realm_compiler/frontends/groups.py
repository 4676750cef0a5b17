"""Reads a `repeat` group as one round, so that it is checked once. Lowering unrolls it."""

from collections.abc import Iterator
from dataclasses import replace

from realm_compiler.frontends.parts import at_key, read_part
from realm_compiler.names import join_of, member_of
from realm_compiler.workflow import DeclaredStep, Part
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.documents.steps import STEP_KEYS, GroupDocument, StepDocument
from realm_grammar.models import Block
from realm_grammar.values import Json

_GROUP = Block(
    unknown_key=Code.UNKNOWN_STEP_KEY,
    elsewhere=dict.fromkeys(STEP_KEYS, "in one of the group's own steps"),
    stand_ins={"repeat": {"max": 1}, "steps": {"": None}},
)
_OF_THE_ENTRY = frozenset({"depends_on", "trigger_rule", "when"})
_RESERVED = ("previous", "rounds", "converged", "run", "context")


def is_group(value: Json) -> bool:
    """Also one that lacks a key, unless it is plainly a single step."""
    keys = value.keys() & {"repeat", "steps"} if isinstance(value, dict) else set()
    return len(keys) == 2 or (bool(keys) and "execution" not in value)


def read_group(name: str, value: Json) -> tuple[Part[GroupDocument], list[Diagnostic]]:
    group, faults = read_part(GroupDocument, value, ("steps", name), _GROUP, f"Step '{name}'")
    if "steps" not in group.damaged:
        faults += _member_faults(group)
    return group, faults


def entry_of(name: str, group: Part[GroupDocument]) -> DeclaredStep:
    """The step that carries the group's own dependencies and conditions."""
    own = {key: getattr(group.fields, key) for key in _OF_THE_ENTRY}
    fields = _join(name, group, **own)
    return DeclaredStep(fields, group.path, group.damaged, join_of(name, 0), role="entry")


def _join(name: str, group: Part[GroupDocument], **keys: Json) -> StepDocument:
    description = group.fields.description or f"Repeat '{name}'."
    return StepDocument.model_construct(description=description, execution="auto", **keys)


def as_member(step: DeclaredStep, name: str, group: Part[GroupDocument]) -> DeclaredStep:
    written = step.fields.depends_on
    within = [member_of(name, other) if other in group.fields.steps else other for other in written]
    fields = step.fields.model_copy(update={"depends_on": within or [join_of(name, 0)]})
    return replace(step, fields=fields, group=name)


def end_of(name: str, group: Part[GroupDocument], members: list[str]) -> DeclaredStep:
    """The step that has the group's name and output."""
    fields = _join(name, group, depends_on=[join_of(name, 0), *members])
    damaged, repeat = group.damaged - _OF_THE_ENTRY, group.fields.repeat
    return DeclaredStep(fields, group.path, damaged, name, group=name, role="end", repeat=repeat)


def _member_faults(group: Part[GroupDocument]) -> Iterator[Diagnostic]:
    path = (*group.path, "steps")
    for name, member in group.fields.steps.items():
        written = member if isinstance(member, dict) else {}
        if name in _RESERVED:
            message = f"The name '{name}' is reserved inside a 'repeat' group"
            yield at_key(Code.INVALID_STEP_NAME, path, name, message, "Rename the step.")
        for key in ("repeat", "use_template", "on_outcome"):
            if key in written:
                what = "A finalizer" if key == "on_outcome" else f"'{key}'"
                message = f"{what} is not allowed inside a 'repeat' group"
                yield at_key(Code.KEY_NOT_ALLOWED, (*path, name), key, message, "Move it out.")
                break
