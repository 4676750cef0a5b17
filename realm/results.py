"""What the Python API returns: snapshots that share nothing with a live run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from realm.records.state import finding_json, gate_json
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, compact, thaw
from realm_runtime.codes import Code
from realm_runtime.engine import Label, Summary
from realm_runtime.system import clock
from realm_runtime.views import Finding, NextMove, Phase, RunView, Work

Typed = TypeVar("Typed")

OPEN_PHASES = ("gate_waiting", "running")
FINAL_PHASES = ("completed", "failed", "aborted", "abandoned")


class _Lazy:
    """Works a field out when it is first read, so a call costs the same however long the run is."""

    __slots__ = ("_work_out",)

    @classmethod
    def _with(cls, work_out: Callable[[str], Any], **known: object) -> Self:
        value = object.__new__(cls)
        for name, each in (("_work_out", work_out), *known.items()):
            object.__setattr__(value, name, each)
        return value

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
            object.__setattr__(self, name, value := self._work_out(name))
            return value


@dataclass(frozen=True, slots=True)
class ReadyStep(_Lazy):
    """An agent step that is waiting for its answer."""

    name: str
    prompt: str
    answer_schema: Json


@dataclass(frozen=True, slots=True)
class Run(_Lazy):
    run_id: str
    workflow_id: str
    phase: Phase
    ready: tuple[ReadyStep, ...]
    step_outputs: JsonObject
    """Each completed step's output, in the order in which they completed."""
    failed_steps: tuple[str, ...]
    skipped_steps: tuple[str, ...]
    cost: JsonObject
    outputs: JsonObject
    """The workflow's `outputs`, as far as they exist."""
    failed_elements: tuple[str, ...]
    pending_gates: tuple[JsonObject, ...] = ()
    owed: tuple[str, ...] = ()
    """Auto steps and finalizers that are ready."""
    reason: str | None = None
    """Why it ended."""
    failures: tuple[Diagnostic, ...] = ()
    warnings: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    """What stopped the call that returned this, and what is in the run's way."""
    next_moves: tuple[NextMove, ...] = ()
    deduped: bool = False
    """The start that returned this found its idempotency key, and created no run."""
    wake_at: str | None = None
    """When a `wait` is over or a gate expires, so that the run should be driven again."""
    reused_steps: tuple[str, ...] = ()
    refused_steps: tuple[str, ...] = ()
    """The steps and elements whose gate was answered with a refusal."""

    def outputs_as(self, model: type[Typed]) -> Typed:
        """As a pydantic model, a dataclass or a TypedDict. Raises RealmError unless they fit."""
        try:
            return TypeAdapter(model).validate_json(compact(self.outputs))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            message = f"The outputs of the {self.phase} run do not fit: {'; '.join(faults)}."
            hint = "Make the type and the workflow's 'outputs' agree."
            raise RealmError(Diagnostic(Code.VALIDATION_OUTPUT_SCHEMA, message, hint)) from None

    @property
    def is_open(self) -> bool:
        return self.phase in OPEN_PHASES

    @classmethod
    def of(cls, view: RunView, warnings: tuple[str, ...] = (), deduped: bool = False) -> "Run":
        return cls._with(lambda name: _PARTS[name](view), warnings=warnings, deduped=deduped)


_PARTS: dict[str, Callable[[RunView], object]] = {
    "run_id": lambda view: view.run_id,
    "workflow_id": lambda view: view.plan.id,
    "phase": lambda view: view.phase,
    "ready": lambda view: tuple(
        ReadyStep._with(partial(_of_ready, view, work), name=str(work)) for work in view.ready
    ),
    "step_outputs": lambda view: {
        each.name: thaw(each.output)
        for each in view.settled
        if each.state == "completed" and not each.is_element
    },
    "failed_steps": lambda view: tuple(view.names_of("failed")),
    "skipped_steps": lambda view: tuple(view.names_of("skipped")),
    "cost": lambda view: view.cost.to_json(),
    "outputs": lambda view: thaw(view.outputs),
    "failed_elements": lambda view: tuple(view.failed_elements),
    "pending_gates": lambda view: tuple(thaw(gate_json(gate)) for gate in view.gates),
    "owed": lambda view: tuple(map(str, view.owed)),
    "reason": lambda view: view.ending.reason if view.ending else None,
    "failures": lambda view: tuple(each.error for each in view.settled if each.error),
    "diagnostics": lambda view: (*view.stops, *view.holds),
    "next_moves": lambda view: tuple(view.moves),
    "reused_steps": lambda view: tuple(str(note.work) for note in view.reused),
    "refused_steps": lambda view: tuple(each.name for each in view.refused),
    "wake_at": lambda view: view.wake_at and clock.to_text(view.wake_at),
}


def _of_ready(view: RunView, work: Work, field: str) -> Json:
    if field == "answer_schema":
        return view.plan.steps[work.step].answer_schema
    return "" if isinstance(prompt := view.prompt(work), Diagnostic) else prompt.text


@dataclass(frozen=True, slots=True)
class RunSummary:
    run_id: str
    workflow_id: str
    run_phase: str
    created_at: str
    updated_at: str
    settled_steps: int
    total_steps: int
    open_gate: str | None
    findings: tuple[JsonObject, ...] = ()
    """Of a stuck run: what is wrong, and the command that moves it on."""
    key: str = ""
    params_summary: str = ""
    outputs_summary: str = ""
    """These three are abridged, for a list. The outputs are there once the run has ended."""

    @classmethod
    def of(cls, row: Summary, label: Label, findings: Sequence[Finding] = ()) -> "RunSummary":
        return cls(
            row.run_id,
            row.workflow_id,
            row.phase,
            clock.to_text(row.created_at),
            clock.to_text(row.updated_at),
            row.settled_steps,
            row.total_steps,
            row.open_gate or None,
            tuple(map(finding_json, findings)),
            *label,
        )
