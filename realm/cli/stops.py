"""Where a command left a run: why it stopped, and the command that moves it on."""

import json
from textwrap import indent
from typing import TYPE_CHECKING

from realm.cli.diagnostics import plain
from realm.cli.terminal import tell
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject

if TYPE_CHECKING:
    from realm import Run

_FACTS = {"owner": "For", "expires_at": "Expires"}
_BLOCKING = ("PRECONDITION_FAILED", "STATE_CLAIM_STALE", "GATE_MESSAGE_UNRESOLVABLE")


def explain(run: "Run", continuation: str | None = None) -> None:
    """`continuation` is the command for a run that a driver can take further."""
    for stop in run.diagnostics:
        tell(_reason(stop))
    if any(stop.code == "MCP_TOOL_NOT_FOUND" for stop in run.diagnostics):
        tell("  note: A run keeps its plan. If you correct the workflow file, start a new run.")
    if run.is_open and (run.ready or run.owed or run.diagnostics or not run.pending_gates):
        usual = (
            f"realm agent --run-id {run.run_id}" if run.ready else f"realm run advance {run.run_id}"
        )
        tell(f"\nRun {run.run_id} is still open. To continue it:\n  {continuation or usual}")
    elif run.is_open:
        waiting = ", ".join(f"'{gate['step_name']}'" for gate in run.pending_gates)
        tell(f"\nRun {run.run_id} is waiting for a person at {waiting}.")
        if continuation:
            tell(f"Once that is answered:\n  {continuation}")
    elif run.phase != "completed":
        tell(f"\nRun {run.phase}: {run.run_id}\n  {run.reason}")
        if run.phase == "failed":
            tell(f"  To try again: realm run resume {run.run_id} --from {run.failed_steps[0]}")
    if run.owed and not run.is_open:
        tell(f"It still owes finalizers. To run them: realm run drain {run.run_id} --force")


def gate_text(gate: JsonObject) -> str:
    question = gate.get("display") or gate.get("preview_text")
    question = question or json.dumps(gate["preview"], indent=2, ensure_ascii=False)
    lines = [f"⏸ Gate at '{gate['step_name']}': {gate['gate_id']}"]
    lines.append(indent(question.rstrip(), "  | ", lambda _: True))
    lines += [f"  {label}: {gate[key]}" for key, label in _FACTS.items() if key in gate]
    return "\n".join([*lines, "  To answer:", *(f"    {command}" for command in gate["commands"])])


def _reason(stop: Diagnostic) -> str:
    if stop.step is None:
        return plain(stop)
    part = " (tools)" if stop.code.startswith("MCP_") else ""
    opening = "" if stop.code in _BLOCKING else f"Step '{stop.step}'{part} failed: "
    if stop.code.endswith("NOT_REGISTERED"):
        opening = f"Step '{stop.step}' cannot run here ({stop.code}): "
    return f"✗ {opening}{stop.message}" + (f"\n  help: {stop.hint}" if stop.hint else "")
