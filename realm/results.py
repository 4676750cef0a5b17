"""What the Python API returns: snapshots that share nothing with a live run."""

from dataclasses import dataclass

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime import clock
from realm_runtime.interpreter.events import Phase
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.report.cost import cost_of
from realm_runtime.report.next_actions import next_actions
from realm_runtime.store.logs import Summary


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
    diagnostics: tuple[Diagnostic, ...] = ()
    """What stopped the call that returned this, if anything did. The run stays open."""

    @classmethod
    def of(cls, run: RunState, redactor: Redactor, stops: tuple[Diagnostic, ...] = ()) -> "Run":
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
                str(work): thaw(end.output)
                for work, end in run.settled.items()
                if end.status == "completed"
            },
            failed_steps=tuple(run.steps_that_are("failed")),
            skipped_steps=tuple(run.steps_that_are("skipped")),
            cost=cost_of(run.entries),
            diagnostics=stops,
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

    @classmethod
    def of(cls, row: Summary) -> "RunSummary":
        return cls(
            row.run_id,
            row.workflow_id,
            row.phase,
            clock.to_text(row.created_at),
            clock.to_text(row.updated_at),
            row.settled_steps,
            row.total_steps,
        )
