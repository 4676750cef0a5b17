"""Reads the value of a workflow file part by part, keeping all that is sound."""

import re
from collections.abc import Iterable
from dataclasses import replace

from realm_compiler.keys import (
    EXPANDING_KEYS,
    KINDS,
    RUNNABLE_KINDS,
    SERVER_KEYS,
    STEP_KEYS,
    UNSUPPORTED_KEYS,
    WORKFLOW_KEYS,
    Effect,
)
from realm_compiler.workflow import DeclaredStep, Part, Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place
from realm_grammar.documents import ServerDocument, StepDocument, WorkflowDocument
from realm_grammar.limits import MAX_FILE_STEPS
from realm_grammar.models import Block, Model, read_model
from realm_grammar.values import Json, JsonObject

_STEP_NAME = re.compile(r"[\w-]+")
_TOP_LEVEL = dict.fromkeys(WORKFLOW_KEYS, "at the top level")
_WORKFLOW = Block(
    noun="A workflow file",
    unknown_key=Code.UNKNOWN_WORKFLOW_KEY,
    other_keys=WORKFLOW_KEYS,
    elsewhere=dict.fromkeys(STEP_KEYS, "inside a step")
    | dict.fromkeys(SERVER_KEYS, "in an entry of 'mcp_servers'"),
    stand_ins={"id": "", "name": "", "version": 0, "steps": {"": None}},
)
_STEP = Block(
    unknown_key=Code.UNKNOWN_STEP_KEY,
    other_keys=(*STEP_KEYS, *EXPANDING_KEYS),
    elsewhere=_TOP_LEVEL | dict.fromkeys(("type", "properties", "required"), "in 'input_schema'"),
    stand_ins={"description": "", "execution": "agent"},
)
_SERVER = Block(
    other_keys=SERVER_KEYS,
    elsewhere=_TOP_LEVEL | {"tools": "inside a step"},
    stand_ins={"id": "?", "transport": "stdio", "command": "?"},
)


def read_workflow(value: Json) -> tuple[Workflow, list[Diagnostic]]:
    reader = _Reader()
    return reader.workflow(value), reader.diagnostics


class _Reader:
    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._lost_steps: set[str] = set()
        self._all_steps_known = True

    def workflow(self, value: Json) -> Workflow:
        written = value if isinstance(value, dict) else {}
        annotations = {key: item for key, item in written.items() if key.startswith("x-")}
        faults = [_reserved(key) for key in annotations if key.startswith("x-realm-")]
        faults += _unbuilt(written, WORKFLOW_KEYS, WorkflowDocument, ())
        top = self._part(WorkflowDocument, _without(value, annotations), (), _WORKFLOW, "", faults)
        servers = tuple(self._server(*entry) for entry in enumerate(top.fields.mcp_servers))
        steps = {} if "steps" in top.damaged else self._steps(top.fields.steps)
        return Workflow(
            top.fields,
            top.path,
            top.damaged,
            steps,
            servers,
            annotations,
            frozenset(self._lost_steps),
            self._all_steps_known,
        )

    def _server(self, index: int, value: Json) -> Part[ServerDocument]:
        path = ("mcp_servers", index)
        written = value if isinstance(value, dict) else {}
        name = written.get("id")
        subject = f"MCP server '{name}'" if isinstance(name, str) else f"MCP server {index + 1}"
        faults = _unbuilt(written, SERVER_KEYS, ServerDocument, path)
        if written.get("transport") == "http":
            faults = [_not_yet(path, "transport", "'transport: http'", "Use 'transport: stdio'.")]
            value = _SERVER.stand_ins | _without(value, ("url", "headers"))
        return self._part(ServerDocument, value, path, _SERVER, subject, faults)

    def _steps(self, entries: JsonObject) -> dict[str, DeclaredStep]:
        if len(entries) > MAX_FILE_STEPS:
            message = f"The workflow has more than the limit of {MAX_FILE_STEPS:,} steps"
            hint = "Split it into several workflows."
            place = Place(("steps",), on_key=True)
            self.diagnostics.append(Diagnostic(Code.LIMIT_EXCEEDED, message, hint, place=place))
            return {}
        return {name: self._step(name, value, ("steps", name)) for name, value in entries.items()}

    def _step(self, name: str, value: Json, path: KeyPath) -> DeclaredStep:
        first = len(self.diagnostics)
        if not _STEP_NAME.fullmatch(name):
            message = f"Step '{name}': its name may hold only letters, digits, '_' and '-'"
            place = Place(path, on_key=True)
            self.diagnostics.append(
                Diagnostic(Code.INVALID_STEP_NAME, message, "Rename the step.", place=place)
            )
        part = self._step_body(name, value, path)
        self.diagnostics[first:] = [replace(d, step=name) for d in self.diagnostics[first:]]
        return DeclaredStep(part.fields, path, part.damaged, name)

    def _step_body(self, name: str, value: Json, path: KeyPath) -> Part[StepDocument]:
        subject = f"Step '{name}'"
        if not isinstance(value, dict):
            part = self._part(StepDocument, value, path, _STEP, subject, [])
            if name in STEP_KEYS:
                hint = f"'{name}' belongs inside a step: check its indentation."
                self.diagnostics[-1] = replace(self.diagnostics[-1], hint=hint)
            return part
        if fault := _unbuilt_entry(value, path):
            self._all_steps_known &= fault.key != "use_template"
            part = self._part(StepDocument, _STEP.stand_ins, path, _STEP, subject, [fault])
            return replace(part, damaged=frozenset(STEP_KEYS))
        faults = _misfits(value, path)
        faults += _unbuilt(_without(value, (f.key for f in faults)), STEP_KEYS, StepDocument, path)
        return self._part(StepDocument, value, path, _STEP, subject, faults)

    def _part(
        self,
        model: type[Model],
        value: Json,
        path: KeyPath,
        block: Block,
        subject: str,
        faults: list[Diagnostic],
    ) -> Part[Model]:
        """Read a map without the keys that `faults` already speak of."""
        dropped = {fault.key for fault in faults if fault.key}
        kept = _without(value, dropped)
        if dropped:
            kept |= {key: item for key, item in block.stand_ins.items() if key in dropped}
        reading = read_model(model, kept, path, block, subject)
        assert reading.model is not None, "each required key has a stand-in"
        opening = f"{subject}: " if subject else ""
        self.diagnostics += (replace(fault, message=opening + fault.message) for fault in faults)
        self.diagnostics += (self._noting_lost_step(fault, value) for fault in reading.diagnostics)
        return Part(reading.model, path, reading.damaged | dropped)

    def _noting_lost_step(self, fault: Diagnostic, value: Json) -> Diagnostic:
        if fault.code not in (Code.UNKNOWN_STEP_KEY, Code.UNKNOWN_WORKFLOW_KEY):
            return fault
        inner = value[fault.key]
        if not (isinstance(inner, dict) and "execution" in inner):
            return fault
        self._lost_steps.add(str(fault.key))
        hint = f"'{fault.key}' looks like a step: indent it one level under 'steps'."
        return replace(fault, hint=hint, did_you_mean=None)


def _without(value: Json, keys: Iterable[str | None]) -> Json:
    dropped = set(keys)
    if not dropped or not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if key not in dropped}


def _at_key(code: Code, path: KeyPath, key: str, message: str, hint: str) -> Diagnostic:
    return Diagnostic(code, message, hint, place=Place((*path, key), on_key=True), key=key)


def _reserved(key: str) -> Diagnostic:
    message = f"'{key}' is not allowed: keys that start with 'x-realm-' are reserved"
    return _at_key(
        Code.KEY_NOT_ALLOWED, (), key, message, "Use another name that starts with 'x-'."
    )


def _not_yet(path: KeyPath, key: str, what: str, hint: str) -> Diagnostic:
    if key in UNSUPPORTED_KEYS:
        return _at_key(Code.NOT_SUPPORTED, path, key, f"{what} is not supported", hint)
    return _at_key(Code.NOT_SUPPORTED_YET, path, key, f"{what} is not supported yet", hint)


def _unbuilt(
    value: JsonObject, language: Iterable[str], model: type[Model], path: KeyPath
) -> list[Diagnostic]:
    """The keys of the language that cannot run."""
    built = model.model_fields
    keys = (key for key in value if key not in built and key in language)
    return [_not_yet(path, key, f"'{key}'", f"Remove '{key}'.") for key in keys]


def _unbuilt_entry(value: JsonObject, path: KeyPath) -> Diagnostic | None:
    """Why an entry of `steps` cannot run at all."""
    for key in EXPANDING_KEYS:
        if key in value:
            return _not_yet(path, key, f"'{key}'", "Write the steps out.")
    kind = value.get("execution")
    if kind in KINDS and kind not in RUNNABLE_KINDS:
        return _not_yet(path, "execution", f"'execution: {kind}'", "Use 'agent' or 'auto'.")
    return None


def _misfits(value: JsonObject, path: KeyPath) -> list[Diagnostic]:
    """The keys that this kind of step refuses or ignores."""
    kind = value.get("execution")
    faults = []
    for key in value if kind in KINDS else ():
        effect = STEP_KEYS[key][str(kind)] if key in STEP_KEYS else Effect.USED
        if effect is Effect.USED:
            continue
        users = " and ".join(user for user, does in STEP_KEYS[key].items() if does is Effect.USED)
        hint = f"Remove it: only {users} steps use '{key}'."
        if effect is Effect.REFUSED:
            message = f"'{key}' is not allowed on {kind} steps"
            faults.append(_at_key(Code.KEY_NOT_ALLOWED, path, key, message, hint))
        elif key in StepDocument.model_fields:
            message = f"'{key}' has no effect on {kind} steps"
            fault = _at_key(Code.KEY_WITHOUT_EFFECT, path, key, message, hint)
            faults.append(replace(fault, severity="warn"))
    return faults
