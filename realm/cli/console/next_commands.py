"""Where a command left a run: why it stopped, and the command that moves it on."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path

from realm.cli.console.diagnostics import plain
from realm.cli.console.terminal import tell
from realm.cli.env_files import own_flags
from realm.text import dead_ends
from realm.text.plain import some_of
from realm.text.runs import gate_text, move_text
from realm_compiler.program.names import unnumbered
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.views import NextMove, RunView
from realm_runtime.views.moves import env_file_flags

_OF_ALL_ELEMENTS = (
    Code.BUDGET_EXHAUSTED,
    Code.MODEL_REQUEST_FAILED,
    Code.API_KEY_MISSING,
    Code.SECRET_UNRESOLVED,
)
_MOST_MOVES = 12


def explain(
    run: RunView,
    flags: Sequence[str] = (),
    agent_flags: Sequence[Sequence[str]] | None = None,
    workflow: Path | None = None,
) -> None:
    """`flags` find the project. With `agent_flags`, it is `realm agent` that goes on."""
    # Each element in flight meets a spent budget or an outage, and one line says it for all.
    alike: dict[object, Diagnostic] = {}
    for stop in run.stops:
        is_shared = stop.step and stop.code in _OF_ALL_ELEMENTS
        alike.setdefault((stop.code, unnumbered(str(stop.step))) if is_shared else id(stop), stop)
    for stop in alike.values():
        tell(_reason(stop, run))
    for hold in run.holds[:_MOST_MOVES]:
        tell(f"⏸ {hold.message}")
    moves = [move for move in run.moves if move.kind != "respond"]
    if (count := len(run.gate_ids)) > len(run.first_gates):
        tell(f"\n{count:,} gates are open. To see them all: realm run inspect {run.run_id}")
    if count and not moves:
        waiting = ", ".join(f"'{gate.name}'" for gate in run.first_gates)
        if count > len(run.first_gates):
            waiting += ", …"
        tell(f"\nRun {run.run_id} is waiting for a person at {waiting}.")
        if agent_flags is not None:
            again = ["realm", "agent", "--run-id", run.run_id, *chain(*agent_flags), *flags]
            again += env_file_flags(run.start)
            tell(f"Once that is answered:\n  {shlex.join(again)}")
    elif run.waits and not run.stops:
        first = next(iter(run.waits.values()))
        where = f"at '{first.name}'" if first.batch is None else first.text
        tell(f"\nRun {run.run_id} is waiting {where}.")
    elif not run.ending:
        tell(f"\nRun {run.run_id} is still open.")
    elif run.phase != "completed":
        tell(f"\nRun {run.phase}: {run.run_id}\n  {run.ending.reason}")
        if run.revised and not run.revised.is_reuse:
            tell(f"  Its plan was revised as run {run.revised.run_id}.")
        elif dead_ends.is_dead_end(run):
            for hint in dead_ends.hints_of_failures(run):
                tell(f"  help: {hint}")
            tell(f"  {dead_ends.WOULD_FAIL_AGAIN}")
    if run.revised and run.revised.is_reuse:
        tell(f"Go on with run {run.revised.run_id}.")
    if in_doubt := [each.name for each in run.settled if each.may_have_acted and run.ending]:
        names = some_of(in_doubt, 100)
        tell(f"warning: Check what these did, as they may have taken effect: {names}")
    for each in (it for it in run.remarks if it.kind == "failed_in_doubt" and not it.work):
        tell(f"warning: {each.reason}")
    if run.undone:
        tell(f"Undone: {some_of(run.undone)}")
    for each in run.not_undone[:_MOST_MOVES]:
        tell(f"✗ {each.reason}")
    if failed := run.failed_finalizers:
        tell(f"\nThese finalizers failed: {', '.join(failed)}")
    for move in moves[:_MOST_MOVES]:
        tell(move_text(_as_called(move, run.run_id, flags, agent_flags)))
    if len(moves) > _MOST_MOVES:
        tell(f"For the other steps: realm run inspect {run.run_id}")
    if start := dead_ends.rerun(run, workflow):
        command = shlex.join([*start, *chain(*agent_flags or ()), *flags])
        tell(f"{dead_ends.ONCE_MENDED}:\n  {command}")


def explain_with_gates(run: RunView, flags: Sequence[str] = ()) -> None:
    """Where no drive has shown them."""
    for gate in run.first_gates:
        tell(gate_text(gate))
    explain(run, flags)


def _as_called(
    move: NextMove, run_id: str, flags: Sequence[str], agent_flags: Sequence[Sequence[str]] | None
) -> NextMove:
    """With the flags of this command, except those that the move is there to change."""
    if "--accept-changes" in move.words and (files := own_flags()):
        rest = takewhile(lambda word: word not in ("--env-file", "--accept-changes"), move.words)
        move = replace(move, words=(*rest, "--accept-changes", *files))
    if move.kind not in ("drive", "advance", "drain", "settle") or "--void" in move.words:
        return move
    if agent_flags is None or move.kind in ("drain", "settle"):
        return replace(move, words=(*move.words, *flags))
    own = move.words[3:]
    changed = {"--max-cost", "--max-tokens", *own} if "--no-limits" in own else {*own[:1]}
    kept = (flag for flag in agent_flags if flag[0] not in changed - {"--model-alias"})
    return replace(move, words=("agent", "--run-id", run_id, *chain(*kept), *flags, *own))


def _reason(stop: Diagnostic, run: RunView) -> str:
    if stop.step is None:
        return plain(stop)
    part = " (tools)" if Is.OF_TOOLS in classes_of(stop.code) else ""
    opening = "" if Is.OBSTACLE in classes_of(stop.code) else f"Step '{stop.step}'{part} failed: "
    if stop.step in map(str, run.owed):
        opening = f"Step '{stop.step}' cannot run here ({stop.code}): "
    hint = "Check what it did." if stop.code == Code.STATE_CLAIM_STALE else stop.hint
    return f"✗ {opening}{stop.message}" + (f"\n  help: {hint}" if hint else "")
