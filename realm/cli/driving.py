"""A drive from the command line: its progress, its signals, and what is printed at its end."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from typing import TextIO

from realm import Diagnostic, DriveOptions, Plan, Realm, RealmError, Run
from realm.cli.gate_prompt import GatePrompt
from realm.cli.progress import Progress
from realm.cli.record import describe_cost
from realm.cli.signals import Signals
from realm.cli.terminal import say, tell
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Entry
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import settings
from realm_runtime.views.gates import displayed, pending_gates
from realm_runtime.workers.ledger import Observer


def drive(store: Realm, run_id: str, options: DriveOptions, stream: TextIO) -> Run:
    """An interruption or a store's failure comes back in the run's diagnostics."""
    before = store.state(run_id)
    progress, prompt = Progress(), GatePrompt(store, before.run_id, stream)

    def observe(run: RunState, entries: Sequence[Entry]) -> None:
        progress(run, entries)
        if live:
            live(run, entries)
        if options.wait_at_gates:
            prompt.attend(pending_gates(run))

    signals = Signals(settings.grace_seconds(os.environ))
    watched = replace(
        options,
        observer=observe,
        on_server_stderr=_print_server_line,
        is_draining=lambda: signals.received is not None,
    )
    try:
        # What project code prints goes with the progress, and never into a JSON result.
        with redirect_stdout(stream), _live_steps() as live:
            outcome = signals.run(store.drive_async(before.run_id, watched))
    except RealmError as error:
        with suppress(RealmError):
            before = store.state(run_id)
        return replace(before, diagnostics=error.diagnostics)
    after, number = outcome or store.state(run_id), signals.received
    if number is None or (outcome and not (outcome.is_open or outcome.owed)):
        return after
    message, details = f"Interrupted by {number.name}.", {"signal": int(number)}
    interrupted = Diagnostic(Code.INTERRUPTED, message, details=details)
    return replace(after, diagnostics=(interrupted, *after.diagnostics))


@contextmanager
def _live_steps() -> Iterator[Observer | None]:
    if not sys.stdout.isatty():
        yield None
        return
    from realm.cli.live import LiveSteps

    live = LiveSteps()
    try:
        yield live
    finally:
        live.stop()


def exit_if_signalled(run: Run) -> None:
    for stop in run.diagnostics:
        if stop.code == Code.INTERRUPTED:
            sys.exit(128 + stop.details["signal"])


def print_result(run: Run, plan: Plan) -> None:
    say(f"\nRun complete: {run.run_id}")
    if run.cost["input_tokens"]:
        tell(f"Cost: {describe_cost(run.cost)}")
    if failed := (*run.failed_steps, *run.failed_elements):
        say(f"It went on after these failed: {', '.join(failed)}")
    if plan.outputs is not None:
        say(f"\nOutputs:\n{json.dumps(run.outputs, indent=2, ensure_ascii=False)}")
        return
    answered = [
        name
        for name in plan.dag.order
        if name in run.step_outputs and plan.steps[name].execution == "agent"
    ]
    if answered:
        name, answer = answered[-1], run.step_outputs[answered[-1]]
        shown = displayed(plan.steps[name].display, answer)
        say(f"\nResult ({name}):\n{shown or json.dumps(answer, indent=2, ensure_ascii=False)}")


def _print_server_line(server_id: str, line: str) -> None:
    tell(f"[{server_id}] {line}")
