"""Drives a run with a model until it ends or waits, prints how that went, and gives the status."""

import sys
from collections.abc import Sequence

from realm import DriveOptions, Realm, Run
from realm.cli.console.driving import drive, exit_if_signalled, print_result
from realm.cli.console.next_commands import explain
from realm.cli.console.terminal import print_json, say
from realm_grammar.values import JsonObject

_WAITING = 3


def attend(
    store: Realm,
    run_id: str,
    options: DriveOptions,
    code_flags: Sequence[str],
    agent_flags: list[list[str]],
    *,
    is_strict: bool = False,
    as_json: bool = False,
) -> int:
    """The flags are for the commands that it prints."""
    given = {"--no-wait": not options.wait_at_gates, "--strict": is_strict}
    again = agent_flags + [[flag] for flag in given if given[flag]]
    is_scripted = options.agent is not None and options.agent.model.provider == "script"
    before, stream = store.view(run_id), sys.stderr if as_json else sys.stdout
    say(f"Run: {before.run_id} ({before.plan.id})", stream)
    if is_scripted:
        say("The model's turns are scripted: no model is called.", stream)
    say("", stream)
    run = drive(store, run_id, options, stream)
    explain(run, code_flags, again)
    if as_json:
        print_json(_result(Run.of(run)) | {"scripted": is_scripted})
    elif run.phase == "completed":
        print_result(run)
    exit_if_signalled(run)
    if (run.phase == "gate_waiting" or run.waits or run.holds) and not run.stops:
        return _WAITING
    has_failures = any(each.state == "failed" for each in run.settled)
    return int(not run.ending or run.ended_badly or (is_strict and has_failures))


def _result(run: Run) -> JsonObject:
    return {
        "run_id": run.run_id,
        "run_phase": run.phase,
        "outputs": run.outputs,
        "failed_steps": run.failed_steps,
        "refused_steps": run.refused_steps,
        "pending_gates": run.pending_gates,
        "cost": run.cost,
        "diagnostics": [diagnostic.to_json() for diagnostic in (*run.diagnostics, *run.failures)],
        "step_outputs": run.step_outputs,
        "failed_elements": run.failed_elements,
        "reused_steps": run.reused_steps,
        "skipped_steps": run.skipped_steps,
        "terminal_reason": run.reason,
        "next_moves": [move.to_json() for move in run.next_moves],
        "wake_at": run.wake_at,
    }
