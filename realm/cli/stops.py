"""Where a command left a run: why it stopped, and the command that moves it on."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from textwrap import indent
from typing import TYPE_CHECKING

from realm.cli.diagnostics import plain
from realm.cli.terminal import tell
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject

if TYPE_CHECKING:
    from realm import NextMove, Run

_FACTS = {"owner": "For", "expires_at": "Expires"}
_SELF_EXPLAINING = (
    "PRECONDITION_FAILED",
    "GATE_MESSAGE_UNRESOLVABLE",
    "STATE_CLAIM_STALE",
    "BUDGET_EXHAUSTED",
)
_MOST_MOVES = 12


def explain(
    run: "Run", flags: Sequence[str] = (), agent_flags: Sequence[str] | None = None
) -> None:
    """`flags` find the project. With `agent_flags`, it is `realm agent` that goes on."""
    for stop in run.diagnostics:
        tell(_reason(stop, run))
    if any(stop.code == "MCP_TOOL_NOT_FOUND" for stop in run.diagnostics):
        tell("  note: A run keeps its plan. If you correct the workflow file, start a new run.")
    moves = [move for move in run.next_moves if move.kind != "respond"]
    if run.is_open and run.pending_gates and not moves:
        waiting = ", ".join(f"'{gate['step_name']}'" for gate in run.pending_gates)
        tell(f"\nRun {run.run_id} is waiting for a person at {waiting}.")
        if agent_flags is not None:
            again = ["realm", "agent", "--run-id", run.run_id, *agent_flags, *flags]
            tell(f"Once that is answered:\n  {shlex.join(again)}")
    elif run.is_open:
        tell(f"\nRun {run.run_id} is still open.")
    elif run.phase != "completed":
        tell(f"\nRun {run.phase}: {run.run_id}\n  {run.reason}")
        if not moves and run.phase == "failed":
            for hint in dict.fromkeys(failure.hint for failure in run.failures if failure.hint):
                tell(f"  help: {hint}")
            tell("  It would fail the same way if resumed. Mend the cause, and start a new run.")
    for move in moves[:_MOST_MOVES]:
        tell(move_text(_as_called(move, run.run_id, flags, agent_flags).to_json()))
    if len(moves) > _MOST_MOVES:
        tell(f"For the other steps: realm run inspect {run.run_id}")


def explain_with_gates(run: "Run", flags: Sequence[str] = ()) -> None:
    """Where no drive has shown them."""
    for gate in run.pending_gates:
        tell(gate_text(gate))
    explain(run, flags)


def move_text(move: JsonObject) -> str:
    warning = f"\n  ({move['warning']})" if "warning" in move else ""
    return f"{move['purpose']}:\n  {move['command']}{warning}"


def _as_called(
    move: "NextMove", run_id: str, flags: Sequence[str], agent_flags: Sequence[str] | None
) -> "NextMove":
    """With the flags of this command, except those that the move is there to change."""
    if move.kind not in ("drive", "advance", "drain", "settle"):
        return move
    if agent_flags is None or move.kind in ("drain", "settle"):
        return replace(move, words=(*move.words, *flags))
    own = move.words[3:]
    changed = {"--max-cost", "--max-tokens", *own} if "--no-limits" in own else {*own[:1]}
    changed.discard("--model-alias")
    kept = [b for a, b in pairwise(["", *agent_flags]) if not changed & {a, b}]
    return replace(move, words=("agent", "--run-id", run_id, *kept, *flags, *own))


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
    hint = "Check what it did." if stop.code == "STATE_CLAIM_STALE" else stop.hint
    return f"✗ {opening}{stop.message}" + (f"\n  help: {hint}" if hint else "")
