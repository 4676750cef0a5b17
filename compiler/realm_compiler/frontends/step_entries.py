"""Reads the entries of `steps`: plain steps, and those that stand for several."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from realm_compiler.declarations.parts import DeclaredStep, Part, SoundSteps
from realm_compiler.frontends import groups, step_templates
from realm_compiler.frontends.parts import at_key, read_part
from realm_compiler.frontends.short_forms import (
    kind_of,
    unclear_kind,
    with_data_defaults,
    with_forms,
    with_schema,
)
from realm_compiler.program.names import UNDO, join_of, member_of, scopes_of
from realm_compiler.program.plan import Used
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, RemoveKey
from realm_grammar.documents import steps as documents
from realm_grammar.documents.steps import KINDS, STEP_KEYS
from realm_grammar.documents.workflow import WORKFLOW_KEYS, TemplateDocument
from realm_grammar.limits import MAX_FILE_STEPS, MAX_FILE_VALUES, MAX_GROUP_DEPTH
from realm_grammar.models import Block
from realm_grammar.values import Json, JsonObject

FindUsed: TypeAlias = Callable[[Part[documents.UsesDocument], str, list[Diagnostic]], Used | None]
"""Compiles the workflow that the named entry uses, or adds to the list why it cannot."""

_STEP_NAME = re.compile(r"[\w-]+")
_UNUSED_BY = {
    kind: {key for key, use in STEP_KEYS.items() if kind not in use.used_by} for kind in KINDS
}
_STEP = Block(
    unknown_key=Code.UNKNOWN_STEP_KEY,
    other_keys=("use_template", "repeat", "uses"),
    elsewhere=dict.fromkeys(WORKFLOW_KEYS, "at the top level")
    | dict.fromkeys(("type", "properties", "required"), "in 'output_schema'"),
    stand_ins={"description": "?"},
)
_USE = Block(
    unknown_key=Code.UNKNOWN_STEP_KEY,
    elsewhere=dict.fromkeys(STEP_KEYS, "in the template's own steps"),
    stand_ins={"use_template": "", "prefix": "?"},
)
_A_CALL = "An undo is one call, such as {http: ...}, with its settings."
_SAFE_TO_REMOVE = ("retry", "display", "max_tool_calls", "max_fan_out", "allow_redacted")
"""Any other key on the wrong kind of step may show that it is the kind that is wrong."""


class StepReader:
    def __init__(
        self,
        templates: dict[str, Part[TemplateDocument]] | None,
        find_used: FindUsed,
        earlier: SoundSteps,
    ) -> None:
        """`templates` is None if that block could not be read."""
        self.steps: dict[str, DeclaredStep] = {}
        self.diagnostics: list[Diagnostic] = []
        self.template_uses: dict[str, list[str]] = {}
        self.all_known = True
        self._templates, self._find_used = templates, find_used
        self.sound: SoundSteps = {}
        self._earlier = earlier
        self._unrolled = 0
        self._budget = step_templates.Budget()

    def read(self, entries: JsonObject) -> None:
        plain = {name for name, value in entries.items() if not _is_template_use(value)}
        try:
            for name, value in entries.items():
                if name in plain:
                    known = len(self.steps)
                    size = self._add_entry(name, value, ("steps", name))
                    self._unrolled += size - (len(self.steps) - known)
                else:
                    self._expand(name, value, plain)
                if max(len(self.steps) + self._unrolled, len(entries)) > MAX_FILE_STEPS:
                    return self._too_large(f"{MAX_FILE_STEPS:,} steps")
        except step_templates.TooLarge:
            self._too_large(f"{MAX_FILE_VALUES:,} values once its templates are written out")
        return None

    def _too_large(self, limit: str) -> None:
        message = f"The workflow has more than the limit of {limit}"
        hint = "Split it into several workflows."
        self.steps, self.all_known = {}, False
        self.diagnostics = [at_key(Code.LIMIT_EXCEEDED, (), "steps", message, hint)]

    def _expand(self, entry: str, value: JsonObject, plain: set[str]) -> None:
        path, subject = ("steps", entry), f"Step '{entry}'"
        use, faults = read_part(documents.TemplateUseDocument, value, path, _USE, subject)
        template = (self._templates or {}).get(use.fields.use_template)
        unreadable = use.damaged & {*documents.TemplateUseDocument.model_fields}
        if self._templates is not None and not unreadable and not (template and template.damaged):
            faults += step_templates.use_faults(use, self._templates)
        if not faults and not _STEP_NAME.fullmatch(use.fields.prefix):
            faults.append(_bad_name(use.fields.prefix, use.place("prefix")))
        self.diagnostics += faults
        if faults or template is None or template.damaged:
            self.all_known = False
            return
        for name, written_at, substitution in step_templates.substitutions(use.fields, template):
            if name in plain or name in self.steps:
                message = f"{subject}: its template makes the step '{name}', which already exists"
                place, hint = use.place("prefix"), "Choose another prefix."
                self.diagnostics.append(use.fault(Code.DUPLICATE_STEP, place, message, hint))
            elif _is_template_use(substitution.written):
                self.all_known = False
                message, hint = "A template cannot use another", "Write those steps out."
                self.diagnostics.append(
                    at_key(Code.INVALID_TEMPLATE_USE, written_at, "use_template", message, hint)
                )
            elif groups.is_group(substitution.written) or groups.is_use(substitution.written):
                self.all_known = False
                message, hint = (
                    "A template cannot hold a group or 'uses'",
                    "Write it under 'steps'.",
                )
                self.diagnostics.append(
                    at_key(
                        Code.KEY_NOT_ALLOWED,
                        written_at,
                        next(k for k in ("repeat", "steps", "uses") if k in substitution.written),
                        message,
                        hint,
                    )
                )
            else:
                self._add(name, substitution.apply(substitution.written, self._budget), written_at)
                for each, within in ((name, ()), (name + UNDO, ("undo",))):
                    if each in self.steps:
                        self.steps[each] = replace(
                            self.steps[each],
                            template_params=tuple(substitution.values),
                            as_written=partial(_written_offsets, substitution, within),
                        )
                self.template_uses.setdefault(entry, []).append(name)

    def _add_entry(self, name: str, value: Json, path: KeyPath, depth: int = 1) -> int:
        """Returns how many steps of the plan it stands for."""
        if not (groups.is_use(value) or groups.is_group(value)):
            self._add(name, value, path)
            return 1 + (name + UNDO in self.steps)
        if not _STEP_NAME.fullmatch(str(path[-1])):
            self.diagnostics.append(_bad_name(name, Place(path, on_key=True)))
        if depth > MAX_GROUP_DEPTH:
            self.diagnostics.append(_too_deep(name, Place(path, on_key=True)))
            self._add(name, _STEP.stand_ins, path)
            return 1
        return (self._add_use if groups.is_use(value) else self._add_group)(
            name, value, path, depth
        )

    def _add_group(self, name: str, value: JsonObject, path: KeyPath, depth: int) -> int:
        group, faults = groups.read_group(name, value, path)
        self.diagnostics += faults
        repeat = group.fields.repeat
        description = group.fields.description or f"{'Repeat' if repeat else 'Run'} '{name}'."
        self.steps[join_of(name, 0)] = groups.entry_of(name, group, description)
        written = {} if "steps" in group.damaged else group.fields.steps
        at = len(path) + 1
        refused = {
            fault.place.path[at] for fault in faults if fault.place and fault.place.path[at:]
        }
        members, size = [member_of(name, plain) for plain in written], 0
        for member, (plain, step) in zip(members, written.items(), strict=True):
            step = _STEP.stand_ins if plain in refused else step
            size += self._add_entry(member, step, (*path, "steps", plain), depth + 1)
            self.steps[member] = replace(self.steps[member], parent=name)
            if undo := self.steps.get(member + UNDO):
                self.steps[undo.name] = replace(undo, parent=name)
            first = join_of(member, 0) if self.steps[member].role == "end" else member
            self.steps[first] = groups.as_member(self.steps[first], name, written)
        lets = {step.name: step for step in groups.lets_of(name, group)}
        self.steps |= lets
        self.steps[name] = groups.end_of(name, group, description, [*members, *lets])
        self.all_known &= bool(written) and "let" not in group.damaged
        return 1 + (repeat.max if repeat else 1) * (size + len(lets) + 1)

    def _add_use(self, name: str, value: JsonObject, path: KeyPath, depth: int) -> int:
        use, faults = groups.read_use(name, value, path)
        used = None if "uses" in use.damaged else self._find_used(use, name, faults)
        inner = used.workflow.step_list if used else ()
        if any(depth + len(scopes_of(step.name)) > MAX_GROUP_DEPTH for step in inner):
            faults.append(_too_deep(name, use.place("uses")))
        self.diagnostics += faults
        description = use.fields.description or (used.workflow.name if used else "")
        given = groups.with_of(name, use, used)
        self.steps[join_of(name, 0)] = groups.entry_of(name, use, description)
        self.steps[given.name] = given
        self.steps[name] = replace(groups.end_of(name, use, description, [given.name]), used=used)
        return 3 + len(inner)

    def _add(self, name: str, value: Json, path: KeyPath) -> None:
        self._add_step(name, value, path)
        if (undo := self.steps[name].fields.undo) is not None:
            self._add_undo(name, undo, (*path, "undo"))

    def _add_undo(self, of: str, value: Json, path: KeyPath) -> None:
        """It is a finalizer that follows its step, and so sees all that the step does."""
        name, keys = of + UNDO, value.keys() if isinstance(value, dict) else ()
        misfits = [
            at_key(Code.KEY_NOT_ALLOWED, path, key, f"'{key}' is not allowed in 'undo'", _A_CALL)
            for key in keys
            if key in (*_UNUSED_BY["finalizer"], "execution", "on_outcome")
        ]
        part, faults = read_part(
            documents.StepDocument, value, path, _STEP, f"Step '{name}'", misfits
        )
        fields = part.fields.model_copy(update={"execution": "finalizer", "depends_on": [of]})
        step = DeclaredStep(fields, path, part.damaged - {"depends_on"}, name, is_undo=True)
        self.steps[name] = with_data_defaults(step, faults) if step.data_settings else step
        self.diagnostics += (replace(fault, step=name) for fault in faults)

    def _add_step(self, name: str, value: Json, path: KeyPath) -> None:
        if (known := self._earlier.get(name)) and known[0] is value and known[1].path == path:
            self.sound[name], self.steps[name] = known, known[1]
            return
        subject = f"Step '{name}'"
        is_short = isinstance(value, dict) and "execution" not in value
        whole = value | {"execution": kind_of(value) or "agent"} if is_short else value
        misfits = _misfits(whole, path) if isinstance(whole, dict) else []
        part, faults = read_part(documents.StepDocument, whole, path, _STEP, subject, misfits)
        # A misspelt key may be the one that would have told the kind.
        is_in_doubt = is_short and (part.damaged - STEP_KEYS.keys() or not kind_of(value))
        step = DeclaredStep(
            part.fields, path, part.damaged, name, _has_bare_question(value), is_short
        )
        faults += unclear_kind(step, value) if is_short else ()
        step = replace(step, damaged=step.damaged | {"execution"}) if is_in_doubt else step
        step = with_forms(with_schema(step, "output_schema", faults), faults)
        step = with_data_defaults(step, faults) if step.data_settings else step
        if name in STEP_KEYS and not isinstance(value, dict):
            hint = f"'{name}' belongs inside a step: check its indentation."
            faults = [replace(fault, hint=hint) for fault in faults]
        if not _STEP_NAME.fullmatch(str(path[-1])):
            faults.append(_bad_name(name, Place(path, on_key=True)))
        self.diagnostics += (replace(fault, step=name) for fault in faults)
        self.steps[name] = step
        if not faults:
            self.sound[name] = value, self.steps[name]


def _written_offsets(
    substitution: step_templates.Substitution,
    within: KeyPath,
    keys: KeyPath,
    offsets: tuple[int, int],
) -> tuple[int, int]:
    return substitution.written_offsets((*within, *keys), offsets)


def _is_template_use(value: Json) -> bool:
    return isinstance(value, dict) and "use_template" in value


def _has_bare_question(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("confirm", value.get("gate")), str)


def _too_deep(name: str, place: Place) -> Diagnostic:
    message = f"Step '{name}': groups and used workflows pass the limit of {MAX_GROUP_DEPTH} levels"
    return Diagnostic(Code.LIMIT_EXCEEDED, message, "Nest them less deeply.", place=place)


def _bad_name(name: str, place: Place) -> Diagnostic:
    message = f"Step '{name}': its name may hold only letters, digits, '_' and '-'"
    return Diagnostic(Code.INVALID_STEP_NAME, message, "Rename the step.", place=place)


def _misfits(value: JsonObject, path: KeyPath) -> list[Diagnostic]:
    """The keys that this kind of step refuses, or that would have no effect on it."""
    kind = value.get("execution")
    faults = []
    if "repeat" in value:
        message = "'repeat' is not allowed on a single step"
        hint = "Make a group: an entry with 'repeat', and with this step under its own 'steps'."
        faults.append(at_key(Code.KEY_NOT_ALLOWED, path, "repeat", message, hint))
    for key in value if kind in KINDS else ():
        if key not in _UNUSED_BY[str(kind)]:
            continue
        if (kind, key) == ("agent", "timeout_seconds") and "check" in value:
            continue
        use = STEP_KEYS[key]
        hint = f"Remove it: only {' and '.join(use.used_by)} steps use '{key}'."
        if kind not in use.ignored_by:
            code, message = Code.KEY_NOT_ALLOWED, f"'{key}' is not allowed on {kind} steps"
        else:
            code, message = Code.KEY_WITHOUT_EFFECT, f"'{key}' has no effect on {kind} steps"
            hint = f"Write 'execution: {use.used_by[0]}', or remove '{key}'."
        fault = at_key(code, path, key, message, hint)
        is_safe = key in _SAFE_TO_REMOVE
        faults.append(fault.fixed_by(RemoveKey(Place((*path, key)))) if is_safe else fault)
    return faults
