"""Where a command left a run: why it stopped, and the command that moves it on."""

import shlex
from collections.abc import Sequence
from itertools import chain

from realm.cli.console.diagnostics import plain
from realm.cli.console.terminal import tell
from realm.cli.env_files import own_flags
from realm.text import advice
from realm.text.plain import one_line, some_of
from realm.text.runs import describe_failure, gate_text, move_text
from realm_compiler.program.names import unnumbered
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import compact
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.views import RunView, Work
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
) -> None:
    """`flags` find the project. With `agent_flags`, it is `realm agent` that goes on."""
    # Each element in flight meets a spent budget or an outage, and one line says it for all.
    alike: dict[object, Diagnostic] = {}
    for stop in run.stops:
        is_shared = stop.step and stop.code in _OF_ALL_ELEMENTS
        alike.setdefault((stop.code, unnumbered(str(stop.step))) if is_shared else id(stop), stop)
    for stop in alike.values():
        tell(_reason(stop, run))
        if stop.code == Code.STATE_CLAIM_STALE:
            given = compact(run.given_to(Work.parse(str(stop.step))))
            tell(f"  It was given: {one_line(given, 2000)}")
    for hold in run.holds[:_MOST_MOVES]:
        tell(f"⏸ {hold.message}")
    moves = advice.next_commands(run, advice.Flags(flags, agent_flags, own_flags()))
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
        for other in run.other_failures[:_MOST_MOVES]:
            tell(f"  {one_line(describe_failure(other), 500)}")
        if run.revised and not run.revised.is_reuse:
            tell(f"  Its plan was revised as run {run.revised.run_id}.")
        elif advice.is_dead_end(run):
            hints = (each.error.hint for each in run.settled if each.error and each.error.hint)
            for hint in dict.fromkeys(hints):
                tell(f"  help: {hint}")
            tell(f"  {advice.WOULD_FAIL_AGAIN}")
    if run.revised and run.revised.is_reuse:
        tell(f"Go on with run {run.revised.run_id}.")
    if in_doubt := [each.name for each in run.settled if each.may_have_acted and run.ending]:
        names = some_of(in_doubt, 100)
        tell(f"warning: Check what these did, as they may have taken effect: {names}")
    doubts = (it for it in run.remarks if it.kind in ("failed_in_doubt", "call_in_doubt"))
    named = set(in_doubt)
    for each in [it for it in doubts if run.ending and str(it.work) not in named][:_MOST_MOVES]:
        tell(f"warning: {each.reason}")
    if run.undone:
        tell(f"Undone: {some_of(run.undone)}")
    for each in run.not_undone[:_MOST_MOVES]:
        tell(f"✗ {each.reason}")
    if failed := run.failed_finalizers:
        tell(f"\nThese finalizers failed: {', '.join(failed)}")
    for move in moves[:_MOST_MOVES]:
        tell(move_text(move))
    if len(moves) > _MOST_MOVES:
        tell(f"For the other steps: realm run inspect {run.run_id}")


def explain_with_gates(run: RunView, flags: Sequence[str] = ()) -> None:
    """Where no drive has shown them."""
    for gate in run.first_gates:
        tell(gate_text(gate))
    explain(run, flags)


def _reason(stop: Diagnostic, run: RunView) -> str:
    if stop.step is None:
        return plain(stop)
    part = " (tools)" if Is.OF_TOOLS in classes_of(stop.code) else ""
    opening = "" if Is.OBSTACLE in classes_of(stop.code) else f"Step '{stop.step}'{part} failed: "
    if stop.step in map(str, run.owed):
        opening = f"Step '{stop.step}' cannot run here ({stop.code}): "
    hint = "Check what it did." if stop.code == Code.STATE_CLAIM_STALE else stop.hint
    return f"✗ {opening}{stop.message}" + (f"\n  help: {hint}" if hint else "")
