"""Steps name tools that are pinned, and give them arguments that fit their schemas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.maps import argument_type
from realm_compiler.files.lock import EVERY_TOOL, LOCK_NAME
from realm_compiler.schemas.types import ANY, Type
from realm_grammar import input_maps as maps
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Severity
from realm_grammar.expressions import json_type
from realm_grammar.input_maps import MapFault
from realm_grammar.models import describe
from realm_grammar.spelling import nearest
from realm_grammar.values import Json, JsonObject, compact

_TEXT = Type.of({"type": "string"})
_MOST_ITEMS = 100
"""Of a literal list. Later ones are left to the server."""


def check_tools_are_pinned(workflow: Analysed) -> Iterator[Diagnostic]:
    pins, servers = workflow.pins, {server.fields.id for server in workflow.servers}
    if pins.damage:
        message = f"The file {LOCK_NAME} cannot be read, so no tool can be called: {pins.damage}"
        hint = "Restore it from version control, or run 'realm lock'."
        yield workflow.warning(Code.LOCK_UNREADABLE, ("mcp_servers",), message, hint)
    for step in workflow.steps.values() if pins.is_locked else ():
        for index, label in enumerate(step.tool_labels):
            server, _, name = label.partition(":")
            if label in pins.tools or server not in servers or not name or EVERY_TOOL in name:
                continue
            names = [each.partition(":")[2] for each in pins.tools if each.startswith(f"{server}:")]
            guess = workflow.speller.nearest(name, names)
            yield step.fault(
                Code.TOOL_NOT_IN_LOCK,
                step.place("tools", index) if step.fields.tools else step.place("tool"),
                f"the tool '{label}' is not in {LOCK_NAME}, so a run stops here",
                "Correct the name, or run 'realm lock' and review what it adds.",
                guess and f"{server}:{guess}",
                "warn",
            )


def check_tool_arguments(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in (step for step in workflow.steps.values() if step.fields.tool):
        tool = workflow.pinned(step.fields.tool or "")
        is_faulty = any(isinstance(leaf, MapFault) for leaf in step.map_leaves)
        if not (tool and tool.input_schema) or is_faulty or "input_map" in step.damaged:
            continue
        type_of = partial(argument_type, workflow, step)
        for misfit in misfits(tool.input_schema, step.fields.input_map or {}, type_of):
            hint = misfit.hint
            if misfit.severity == "warn":
                if _is_declared(step.sound_schema("input_schema"), misfit.keys):
                    continue
                hint += " If it also takes this one, declare that in the step's 'input_schema'."
            if workflow.pins.is_locked:
                hint += " If the tool has changed, run 'realm lock'."
            keys = ("input_map", *misfit.keys) if step.fields.input_map else ("tool",)
            yield step.fault(
                Code.TOOL_ARGUMENT_MISFIT,
                step.place(*keys, on_key=misfit.on_key),
                f"the tool '{step.fields.tool}' {misfit.message}",
                hint,
                misfit.guess,
            )


def _is_declared(schema: Json, keys: KeyPath) -> bool:
    """Whether the author's own schema names the argument at these keys of an input map."""
    type = Type.of(schema)
    for name in _name(keys).split("."):
        if name in type.names and (member := type.member(name)):
            type = member.type
        elif name.isdecimal():
            type = type.element
        else:
            return False
    return True


@dataclass(frozen=True)
class Misfit:
    keys: KeyPath
    message: str
    """It follows the tool's name."""
    hint: str
    on_key: bool = False
    guess: str | None = None
    severity: Severity = "error"


def misfits(
    schema: JsonObject,
    input_map: JsonObject,
    type_of: Callable[[maps.Mapped], Type] = lambda _: ANY,
) -> Iterator[Misfit]:
    """Where a sound input map cannot fit a sound schema. `type_of` types an expression."""
    given = maps.parse_map(input_map, is_stored=False)
    assert isinstance(given, maps.Record)
    return _Arguments(type_of).members(Type.of(schema), given.fields, ())


@dataclass(frozen=True)
class _Arguments:
    type_of: Callable[[maps.Mapped], Type]

    def members(
        self, wanted: Type, given: dict[str, maps.Mapped], keys: KeyPath
    ) -> Iterator[Misfit]:
        names, meant = wanted.names, set()
        absent = [name for name in names if name not in given]
        for name, value in given.items():
            at, member = (*keys, name), wanted.member(name)
            if member and (name in names or not names or wanted.admits_others):
                yield from self._mapped(member.type, value)
                continue
            meant.add(guess := nearest(name, absent))
            hint = f"It takes {', '.join(names[:20])}." if names else "Remove it."
            # A server whose schema is open may take what it does not declare.
            severity: Severity = "warn" if member and not guess else "error"
            yield Misfit(at, f"has no argument '{_name(at)}'", hint, True, guess, severity)
        for name in wanted.required:
            if name not in given and name not in meant:
                message = f"needs the argument '{_name((*keys, name))}'"
                yield Misfit(keys, message, f"Add '{name}' to the step's 'input_map'.", True)

    def _mapped(self, wanted: Type, node: maps.Mapped) -> Iterator[Misfit]:
        match node:
            case maps.Formula(keys, text) if why := _never_fits(wanted, self.type_of(node)):
                yield _wrong(keys, why[0], f"'{text}' is {why[1]}")
            case maps.Text(keys) if _never_fits(wanted, _TEXT):
                yield _wrong(keys, str(wanted), "a template gives text")
            case maps.Fixed(keys, value):
                yield from self._literal(wanted, value, keys)
            case maps.First(_, parts):
                yield from (each for part in parts for each in self._mapped(wanted, part))
            case maps.Items(_, parts) if "array" in wanted.kinds:
                yield from (each for part in parts for each in self._mapped(wanted.element, part))
            case maps.Record(keys, fields) if "object" in wanted.kinds:
                yield from self.members(wanted, fields, keys)
            case maps.Items(keys) | maps.Record(keys):
                found = "a list" if isinstance(node, maps.Items) else "a map"
                yield _wrong(keys, str(wanted), f"it is given {found}")

    def _literal(self, wanted: Type, value: Json, keys: KeyPath) -> Iterator[Misfit]:
        if json_type(value) not in wanted.kinds:
            found = "null" if value is None else describe(value)
            yield _wrong(keys, str(wanted), f"it is given {found}")
        elif isinstance(value, dict):
            fields: dict[str, maps.Mapped] = {
                k: maps.Fixed((*keys, k), v) for k, v in value.items()
            }
            yield from self.members(wanted, fields, keys)
        elif isinstance(value, list):
            for index, item in enumerate(value[:_MOST_ITEMS]):
                yield from self._literal(wanted.element, item, (*keys, index))
        elif not wanted.may_satisfy("==", value) and not _has_placeholder(wanted):
            allowed = _one_of(wanted) if wanted.values else "another number"
            yield _wrong(keys, allowed, f"it is given {describe(value)}")


def _never_fits(wanted: Type, given: Type) -> tuple[str, str] | None:
    """What is wanted and what is given, in words, if no value is both."""
    if wanted.kinds.isdisjoint(given.kinds - {"null"} or given.kinds):
        return str(wanted), str(given)
    if wanted.values and given.values and not _has_placeholder(wanted):
        fits = any(wanted.may_satisfy("==", value) for value in given.values)
        return None if fits else (_one_of(wanted), _one_of(given))
    is_list = wanted.kinds & given.kinds == {"array"}
    if is_list and wanted.element.kinds.isdisjoint(given.element.kinds):
        return f"a list whose items are {wanted.element}", f"one whose items are {given.element}"
    return None


def _has_placeholder(wanted: Type) -> bool:
    """A pin holds one in place of a secret, or of a path of one machine."""
    return any(mark in compact(wanted.values) for mark in ("${", "[REDACTED"))


def _one_of(type: Type) -> str:
    return f"one of {', '.join(map(compact, (type.values or [])[:20]))}"


def _wrong(keys: KeyPath, wanted: str, found: str) -> Misfit:
    message = f"takes {wanted} as '{_name(keys)}', but {found}"
    return Misfit(keys, message, "Give it a value that fits the tool's schema.")


def _name(keys: KeyPath) -> str:
    forms = {at + 1 for at, key in enumerate(keys) if key == "$first"}
    kept = (
        k
        for at, k in enumerate(keys)
        if at not in forms and k not in ("$first", "$literal", "$template")
    )
    return ".".join(map(str, kept))
