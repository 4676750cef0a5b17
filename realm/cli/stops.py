"""Where a command left a run: why it stopped, and the command that moves it on."""

import json
import shlex
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING

from realm.cli.diagnostics import plain
from realm.cli.terminal import tell
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject

if TYPE_CHECKING:
    from realm import Run

_FACTS = {"owner": "For", "expires_at": "Expires"}
_DEAD_ENDS = ("PRECONDITION_FAILED", "GATE_MESSAGE_UNRESOLVABLE", "VALIDATION_INPUT_SCHEMA")
_SELF_EXPLAINING = (
    "PRECONDITION_FAILED",
    "GATE_MESSAGE_UNRESOLVABLE",
    "STATE_CLAIM_STALE",
    "BUDGET_EXHAUSTED",
)


def explain(run: "Run", continuation: str | None = None, flags: Sequence[str] = ()) -> None:
    """`continuation` replaces the usual command that drives the run; `flags` are added to it."""
    for stop in run.diagnostics:
        tell(_reason(stop, run))
    if any(stop.code == "MCP_TOOL_NOT_FOUND" for stop in run.diagnostics):
        tell("  note: A run keeps its plan. If you correct the workflow file, start a new run.")
    if run.is_open:
        tell(f"\nRun {run.run_id} {_way_on(run, continuation, flags)}")
    elif run.phase != "completed":
        tell(f"\nRun {run.phase}: {run.run_id}\n  {run.reason}")
        if command := resume_command(run.run_id, run.reason, run.failed_steps):
            tell(f"  To try again: {command}")
    if run.owed and not run.is_open:
        drain = shlex.join(["realm", "run", "drain", run.run_id, "--force", *flags])
        tell(f"It still owes finalizers. To run them: {drain}")


def resume_command(run_id: str, reason: str | None, failed_steps: Sequence[str]) -> str | None:
    """From the step that failed the run: another may have been made good, and a guard repeats."""
    culprits = (step for step in failed_steps if (reason or "").startswith(f"Step '{step}' failed"))
    return next((f"realm run resume {run_id} --from {step}" for step in culprits), None)


def _way_on(run: "Run", continuation: str | None, flags: Sequence[str]) -> str:
    dead_ends = {stop.step for stop in run.diagnostics if stop.code in _DEAD_ENDS}
    driver = ["agent", "--run-id"] if run.ready else ["run", "advance"]
    command = continuation or shlex.join(["realm", *driver, run.run_id, *flags])
    if run.ready or set(run.owed) - dead_ends:
        return f"is still open. To continue it:\n  {command}"
    if run.pending_gates:
        waiting = ", ".join(f"'{gate['step_name']}'" for gate in run.pending_gates)
        after = f"\nOnce that is answered:\n  {continuation}" if continuation else ""
        return f"is waiting for a person at {waiting}.{after}"
    if any(stop.code == "STATE_CLAIM_STALE" for stop in run.diagnostics):
        return f"is still open. Once the interrupted step is reclaimed:\n  {command}"
    if dead_ends:
        return f"cannot go on. To end it:\n  realm run abandon {run.run_id}"
    return f"is still open. If no other driver finishes it:\n  {command}"


def gate_text(gate: JsonObject) -> str:
    question = gate.get("display") or gate.get("preview_text")
    question = question or json.dumps(gate["preview"], indent=2, ensure_ascii=False)
    lines = [f"⏸ Gate at '{gate['step_name']}': {gate['gate_id']}"]
    lines.append(indent(question.rstrip(), "  | ", lambda _: True))
    lines += [f"  {label}: {gate[key]}" for key, label in _FACTS.items() if key in gate]
    return "\n".join([*lines, "  To answer:", *(f"    {command}" for command in gate["commands"])])


def _reason(stop: Diagnostic, run: "Run") -> str:
    if stop.step is None:
        return plain(stop)
    part = " (tools)" if stop.code.startswith("MCP_") else ""
    opening = "" if stop.code in _SELF_EXPLAINING else f"Step '{stop.step}'{part} failed: "
    if stop.step in run.owed:
        opening = f"Step '{stop.step}' cannot run here ({stop.code}): "
    return f"✗ {opening}{stop.message}" + (f"\n  help: {stop.hint}" if stop.hint else "")
