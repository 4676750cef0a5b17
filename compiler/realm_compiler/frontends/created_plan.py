"""Reads the plan that an assistant sends to `create_workflow`.

Only the keys named here are carried over, so it cannot name code, a server, a gate or a file.
A check is only named: its command is the operator's.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.frontends.created_id import DEFAULT_NAME, created_id
from realm_compiler.program.named_checks import NamedCheck
from realm_compiler.program.names import Work
from realm_compiler.program.plan import Plan
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place
from realm_grammar.documents.steps import StepDocument
from realm_grammar.documents.workflow import CreatedMetadata, ProtocolDocument, WorkflowDocument
from realm_grammar.limits import MAX_CREATED_BYTES, MAX_CREATED_ITEMS, MAX_CREATED_STEPS
from realm_grammar.models import Block, describe, read_model
from realm_grammar.spelling import nearest, suggest, within_few_edits
from realm_grammar.values import Json, JsonObject, PastLimit, why_unstorable

_TOP_KEYS = ("steps", "metadata")
_METADATA_KEYS = ("name", "description", "task_description", "model", "agent")
_OPTIONAL_STEP_KEYS = ("depends_on", "input_schema", "structured_output", "llm_timeout_seconds")
_STEP_KEYS = ("id", "description", *_OPTIONAL_STEP_KEYS, "for_each")
_OUTPUTS = "context.resources."
_STEP = Block(stand_ins={"description": "?", "execution": "agent"})
_LONGEST_STEP_ID = 200

_REFUSED = {
    "extensions": (
        "extensions is not supported on dynamically-created workflows. Project extensions are "
        "register-time and operator-only: they belong in a workflow file."
    ),
    "agent_profile": "agent_profile is not supported on dynamically-created workflows.",
}
_EXPLAINED_AT_TOP = {
    "workflow_id": "'workflow_id' is ignored — create_workflow mints its own workflow id and "
    "returns it as data.workflow_id; use that one in later calls."
} | {
    key: f"'{key}' belongs under metadata — submitted at the top level it is ignored; "
    f"use metadata.{key}."
    for key in _METADATA_KEYS
}
_EXPLAINED_IN_STEP = {
    "timeout_seconds": "'timeout_seconds' was removed — nothing enforces it on agent steps; "
    "the model-request bound is 'llm_timeout_seconds'.",
    "validation_exhaustion": "'validation_exhaustion' is ignored — a created step fails at the "
    "default of 6 refused answers.",
}


def read_created_plan(
    value: JsonObject, checks: Mapping[str, NamedCheck] | None = None
) -> tuple[Workflow, list[Diagnostic]]:
    reader = _Reader(checks or {})
    if why := why_unstorable(value, MAX_CREATED_BYTES):
        code = Code.LIMIT_EXCEEDED if isinstance(why, PastLimit) else Code.INVALID_VALUE
        reader.refuse(code, (), f"The plan cannot be used: {why}", "Send less, as plain JSON.")
        return _workflow({}, {}), reader.diagnostics
    reader.leave_out_unknown(value, _TOP_KEYS, (), "create_workflow")
    metadata = reader.metadata(value.get("metadata"))
    workflow = _workflow(metadata, reader.steps(value.get("steps")))
    named = {"id": workflow.fields.id}
    return workflow, [d if d.step else replace(d, details=named) for d in reader.diagnostics]


def metadata_of(plan: Plan) -> JsonObject:
    """What a created plan was sent with."""
    metadata = {
        "name": None if plan.name == DEFAULT_NAME else plan.name,
        "description": plan.description,
        "task_description": plan.quick_start,
    } | {key.removeprefix("x-"): text for key, text in plan.annotations.items()}
    return _given(metadata, _METADATA_KEYS)


def _workflow(metadata: dict[str, str], steps: dict[str, DeclaredStep]) -> Workflow:
    fields = WorkflowDocument.model_construct(
        id=created_id(metadata, steps),
        name=metadata.get("name", DEFAULT_NAME),
        version=1,
        description=metadata.get("description"),
        protocol=ProtocolDocument(quick_start=metadata.get("task_description")),
        steps={},
    )
    annotations = {f"x-{key}": metadata[key] for key in ("model", "agent") if key in metadata}
    return Workflow(fields, (), frozenset(), steps, (), annotations, origin="agent")


def _given(value: JsonObject, keys: Collection[str]) -> JsonObject:
    """An optional value that is null or empty text counts as absent."""
    return {key: value[key] for key in keys if value.get(key) not in (None, "")}


def _for_each(path: Json) -> JsonObject:
    """`STEP.field` is short for the path that a file has."""
    if path in (None, ""):
        return {}
    whole = _OUTPUTS + path.removeprefix(_OUTPUTS) if isinstance(path, str) else path
    return {"for_each": whole, "max_items": MAX_CREATED_ITEMS}


class _Reader:
    def __init__(self, checks: Mapping[str, NamedCheck]) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._checks = checks

    def refuse(
        self, code: Code, path: KeyPath, message: str, hint: str, step: str | None = None
    ) -> None:
        self.diagnostics.append(Diagnostic(code, message, hint, place=Place(path), step=step))

    def leave_out_unknown(
        self, value: JsonObject, known: Collection[str], path: KeyPath, noun: str, step: str = ""
    ) -> None:
        explained = _EXPLAINED_IN_STEP if step else {} if path else _EXPLAINED_AT_TOP
        for key in (key for key in value if key not in known):
            guess = within_few_edits(key, known)
            message = explained.get(key) or (
                f"unknown key '{key}' — ignored (not a recognized {noun} field)."
                + (f" Did you mean '{guess}'?" if guess else "")
            )
            fault = Diagnostic(
                Code.UNKNOWN_CREATE_WORKFLOW_KEY,
                f"step '{step}': {message}" if step else message,
                f"The {noun} fields are {', '.join(known)}.",
                "warn",
                Place((*path, key), on_key=True),
                step=step or None,
                key=key,
                did_you_mean=guess,
            )
            if key in _REFUSED and (step or key == "extensions"):
                message = f"Step '{step}': {_REFUSED[key]}" if step else _REFUSED[key]
                code, hint = Code.KEY_NOT_ALLOWED, f"Remove '{key}'."
                fault = replace(fault, code=code, message=message, hint=hint, severity="error")
            self.diagnostics.append(fault)

    def metadata(self, value: Json) -> dict[str, str]:
        if value in (None, ""):
            return {}
        if isinstance(value, dict):
            self.leave_out_unknown(value, _METADATA_KEYS, ("metadata",), "metadata")
            value = _given(value, _METADATA_KEYS)
        reading = read_model(CreatedMetadata, value, ("metadata",), subject="metadata")
        self.diagnostics += reading.diagnostics
        return {key: text for key, text in reading.model or () if text and text.strip()}

    def steps(self, entries: Json) -> dict[str, DeclaredStep]:
        hint = "Send a list of steps, each with an 'id' and a 'description'."
        if not isinstance(entries, list):
            message = f"'steps' must be a list, but found {describe(entries)}"
            self.refuse(Code.WRONG_TYPE, ("steps",), message, hint)
            return {}
        if not entries:
            message = "Array must contain at least 1 element(s) at steps"
            self.refuse(Code.NO_STEPS, ("steps",), message, hint)
        if len(entries) > MAX_CREATED_STEPS:
            message = f"The plan has more than the limit of {MAX_CREATED_STEPS:,} steps"
            self.refuse(Code.LIMIT_EXCEEDED, ("steps",), message, "Use fewer, larger steps.")
            return {}
        steps: dict[str, DeclaredStep] = {}
        for index, entry in enumerate(entries):
            if not isinstance(entry, dict):
                message = f"Step {index + 1} must be an object, but found {describe(entry)}"
                self.refuse(Code.WRONG_TYPE, ("steps", index), message, hint)
                continue
            step = self._step(entry, index, steps)
            # A step with a faulty id is kept under another, so that its other faults are found.
            name = f"{step.name} #{index + 1}" if step.name in steps else step.name
            steps[name] = replace(step, name=name)
        for position, key in enumerate(list(steps)):
            self._refuse_later_dependencies(steps, key, position)
            self._refuse_name_of_element(steps, key)
        return steps

    def _step(
        self, entry: JsonObject, index: int, earlier: dict[str, DeclaredStep]
    ) -> DeclaredStep:
        path = ("steps", index)
        name = self._name(entry, index, earlier)
        known = (*_STEP_KEYS, "check") if self._checks else _STEP_KEYS
        self.leave_out_unknown(entry, known, path, "step", name)
        fields = {"execution": "agent", "depends_on": [next(reversed(earlier))] if earlier else []}
        fields |= {"description": entry["description"]} if "description" in entry else {}
        fields |= _given(entry, _OPTIONAL_STEP_KEYS) | _for_each(entry.get("for_each"))
        if self._checks and entry.get("check") not in (None, ""):
            fields |= self._check(entry["check"], (*path, "check"), name)
        reading = read_model(StepDocument, fields, path, _STEP, f"Step '{name}'")
        assert reading.model is not None, "each required key has a stand-in"
        self.diagnostics += (replace(fault, step=name) for fault in reading.diagnostics)
        if not reading.model.description.strip():
            message = f"Step '{name}': description must not be empty"
            hint = "Say what the step is for."
            self.refuse(Code.INVALID_VALUE, (*path, "description"), message, hint, name)
        return DeclaredStep(reading.model, path, reading.damaged, name)

    def _check(self, given: Json, path: KeyPath, step: str) -> JsonObject:
        if isinstance(given, str) and given in self._checks:
            return self._checks[given].step_keys()
        guess = nearest(given[:200], self._checks) if isinstance(given, str) else None
        message = (
            f"Step '{step}': 'check' must be the name of one of this project's checks "
            f"({', '.join(self._checks)}), but found {describe(given)}"
        )
        hint = suggest(guess, "A plan cannot supply a command. Name a check, or leave the key out.")
        self.refuse(Code.INVALID_VALUE, path, message, hint, step)
        return {}

    def _refuse_name_of_element(self, steps: Mapping[str, DeclaredStep], name: str) -> None:
        owner, element = Work.parse(name)
        if element is not None and owner in steps and steps[owner].fields.for_each:
            message = f"Step id '{name}' is also the name of an element of step '{owner}'"
            path = (*steps[name].path, "id")
            self.refuse(Code.INVALID_STEP_NAME, path, message, "Rename the step.", name)

    def _name(self, entry: JsonObject, index: int, earlier: Collection[str]) -> str:
        name, path = entry.get("id"), ("steps", index, "id")
        hint = "Give each step its own short id, such as 'collect_changes'."
        if not isinstance(name, str):
            message = f"Step {index + 1}: 'id' must be text, but found {describe(name)}"
            self.refuse(Code.WRONG_TYPE if "id" in entry else Code.MISSING_KEY, path, message, hint)
            return f"#{index + 1}"
        if not name or " " in name or not name.isprintable() or len(name) > _LONGEST_STEP_ID:
            message = (
                f"Step id {describe(name).removeprefix('the text ')} is invalid: it must have "
                f"1 to {_LONGEST_STEP_ID} characters, and no spaces"
            )
            self.refuse(Code.INVALID_STEP_NAME, path, message, hint)
        elif name in earlier:
            self.refuse(Code.DUPLICATE_STEP, path, f"Duplicate step id: '{name}'", hint, name)
        return name or f"#{index + 1}"

    def _refuse_later_dependencies(
        self, steps: dict[str, DeclaredStep], key: str, position: int
    ) -> None:
        step, later = steps[key], set(list(steps)[position:])
        for index, dependency in enumerate(step.fields.depends_on):
            if dependency in later:
                self.refuse(
                    Code.DEPENDENCY_NOT_EARLIER,
                    (*step.path, "depends_on", index),
                    f"Step '{step.name}': depends_on must reference a step that appears earlier "
                    "in the list",
                    f"Move '{dependency}' up, or remove it from 'depends_on'.",
                    step.name,
                )
                steps[key] = replace(step, damaged=step.damaged | {"depends_on"})
