"""What the Python API returns: snapshots that share nothing with a live run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.interpreter.events import Phase, StepFailed, Work
from realm_runtime.interpreter.scope import outputs_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.store.logs import Summary
from realm_runtime.system import clock
from realm_runtime.views.cost import cost_of
from realm_runtime.views.gates import pending_gates
from realm_runtime.views.moves import NextMove, next_moves
from realm_runtime.views.next_actions import next_actions, owed_by_engine
from realm_runtime.views.state import failed_elements


@dataclass(frozen=True, slots=True)
class ReadyStep:
    """An agent step that is waiting for its answer."""

    name: str
    prompt: str
    answer_schema: Json


@dataclass(frozen=True, slots=True)
class Run:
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

    @property
    def is_open(self) -> bool:
        return self.phase in ("running", "gate_waiting")

    @classmethod
    def of(
        cls,
        run: RunState,
        redactor: Redactor,
        stops: Sequence[Diagnostic],
        live_fences: Collection[int],
    ) -> "Run":
        return cls(
            run_id=run.run_id,
            workflow_id=run.plan.id,
            phase=run.phase,
            ready=tuple(
                ReadyStep(call["command"], action.get("prompt", ""), action.get("input_schema"))
                for action in next_actions(run, redactor)
                if "command" in (call := action["instruction"]["params"])
            ),
            step_outputs={
                name: thaw(run.settled[Work(name)].output)
                for name in run.steps_that_are("completed")
            },
            outputs=outputs_of(run),
            failed_elements=tuple(failed_elements(run)),
            failed_steps=tuple(run.steps_that_are("failed")),
            skipped_steps=tuple(run.steps_that_are("skipped")),
            cost=cost_of(run.entries),
            pending_gates=tuple(thaw(pending_gates(run))),
            owed=tuple(map(str, owed_by_engine(run))),
            reason=run.ending.reason if run.ending else None,
            failures=tuple(
                replace(Diagnostic.from_json(end.event.error), step=str(work))
                for work, end in run.settled.items()
                if isinstance(end.event, StepFailed)
                and not run.plan.steps[work.step].is_scaffolding
            ),
            diagnostics=tuple(stops),
            next_moves=tuple(next_moves(run, live_fences)),
        )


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

    @classmethod
    def of(cls, row: Summary, findings: Sequence[JsonObject] = ()) -> "RunSummary":
        return cls(
            row.run_id,
            row.workflow_id,
            row.phase,
            clock.to_text(row.created_at),
            clock.to_text(row.updated_at),
            row.settled_steps,
            row.total_steps,
            row.open_gate or None,
            tuple(findings),
        )
