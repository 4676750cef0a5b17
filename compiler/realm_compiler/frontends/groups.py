"""Reads a group or a `uses` entry as one round and one element, so that it is checked once."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.frontends.parts import at_key, read_part
from realm_compiler.program.names import LET, WITH, join_of, member_of
from realm_compiler.program.plan import Used
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.steps import (
    STEP_KEYS,
    GroupDocument,
    ScopeDocument,
    StepDocument,
    UsesDocument,
)
from realm_grammar.models import Block
from realm_grammar.values import Json, JsonObject

_GROUP = Block(
    unknown_key=Code.UNKNOWN_STEP_KEY,
    elsewhere=dict.fromkeys(STEP_KEYS, "in one of the group's own steps"),
    stand_ins={"steps": {"": None}},
)
_USES = Block(
    unknown_key=Code.UNKNOWN_STEP_KEY,
    elsewhere=dict.fromkeys((*STEP_KEYS, "outputs", "steps"), "in the used workflow")
    | {"repeat": "in a group around it", "params": "under 'with'"},
    stand_ins={"uses": "?"},
)
_OF_THE_ENTRY = ScopeDocument.model_fields.keys() - {"description"}
_RESERVED_IN_ROUNDS = ("previous", "rounds", "converged")


def is_group(value: Json) -> bool:
    """Also one that lacks a key, unless it is plainly a single step."""
    keys = value.keys() & {"repeat", "steps"} if isinstance(value, dict) else set()
    return len(keys) == 2 or (bool(keys) and "execution" not in value)


def is_use(value: Json) -> bool:
    return isinstance(value, dict) and "uses" in value


def read_group(
    name: str, value: Json, path: KeyPath
) -> tuple[Part[GroupDocument], list[Diagnostic]]:
    both = []
    if value.keys() >= {"repeat", "for_each"}:
        message, hint = (
            "'for_each' is not allowed beside 'repeat'",
            "Put one group inside the other.",
        )
        both.append(at_key(Code.KEY_NOT_ALLOWED, path, "for_each", message, hint))
    group, faults = read_part(GroupDocument, value, path, _GROUP, f"Step '{name}'", both)
    if "steps" not in group.damaged:
        faults += _member_faults(group, is_repeat="repeat" in value)
    return group, faults


def read_use(name: str, value: Json, path: KeyPath) -> tuple[Part[UsesDocument], list[Diagnostic]]:
    return read_part(UsesDocument, value, path, _USES, f"Step '{name}'")


def entry_of(name: str, group: Part[Any], description: str) -> DeclaredStep:
    """The step that carries the group's own dependencies, conditions and list."""
    fields = _join(description, **{key: getattr(group.fields, key) for key in _OF_THE_ENTRY})
    return DeclaredStep(fields, group.path, group.damaged, join_of(name, 0), role="entry")


def with_of(name: str, use: Part[UsesDocument], used: Used | None) -> DeclaredStep:
    """The step that makes a used workflow's params."""
    waits_for, given = [join_of(name, 0)], use.fields.given
    fields = _join(f"Give '{name}' its params.", depends_on=waits_for, output_map=given)
    damaged, step = use.damaged & {"with"}, member_of(name, WITH)
    return DeclaredStep(fields, use.path, damaged, step, role="with", parent=name, used=used)


def lets_of(name: str, group: Part[GroupDocument]) -> Iterator[DeclaredStep]:
    """A step for each name of the group's `let`."""
    for key, value in group.fields.let.items():
        fields = _join(f"Work out '{key}'.", depends_on=[join_of(name, 0)], output_map={key: value})
        step = member_of(name, LET + key)
        yield DeclaredStep(fields, group.path, frozenset(), step, role="let", parent=name)


def as_member(step: DeclaredStep, group: str, siblings: JsonObject) -> DeclaredStep:
    within = [member_of(group, o) if o in siblings else o for o in step.fields.depends_on]
    fields = step.fields.model_copy(update={"depends_on": within or [join_of(group, 0)]})
    return replace(step, fields=fields, parent=group)


def end_of(name: str, group: Part[Any], description: str, members: list[str]) -> DeclaredStep:
    """The step that has the group's name and output."""
    outputs, repeat = getattr(group.fields, "outputs", None), getattr(group.fields, "repeat", None)
    fields = _join(description, depends_on=[join_of(name, 0), *members], output_map=outputs)
    damaged = group.damaged - _OF_THE_ENTRY
    return DeclaredStep(fields, group.path, damaged, name, role="end", repeat=repeat)


def _join(description: str, **keys: Json) -> StepDocument:
    return StepDocument.model_construct(description=description, execution="auto", **keys)


def _member_faults(group: Part[GroupDocument], is_repeat: bool) -> Iterator[Diagnostic]:
    path, kind = (*group.path, "steps"), "a 'repeat' group" if is_repeat else "a group"
    for name, member in group.fields.steps.items():
        written = member if isinstance(member, dict) else {}
        # In a name, a number after a group's is a round.
        is_taken = name in _RESERVED_IN_ROUNDS if is_repeat else name.isdecimal()
        if is_taken or name in ("run", "context"):
            message = f"The name '{name}' is reserved inside {kind}"
            yield at_key(Code.INVALID_STEP_NAME, path, name, message, "Rename the step.")
        for key in ("use_template", "on_outcome"):
            if key in written:
                what = "A finalizer" if key == "on_outcome" else f"'{key}'"
                message = f"{what} is not allowed inside {kind}"
                yield at_key(Code.KEY_NOT_ALLOWED, (*path, name), key, message, "Move it out.")
                break
