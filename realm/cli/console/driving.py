"""A drive from the command line: its progress, its signals, and what is printed at its end."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from typing import TextIO

from realm import Diagnostic, DriveOptions, Realm, RealmError
from realm.cli.console.gate_prompt import GatePrompt
from realm.cli.console.next_commands import explain
from realm.cli.console.progress import Progress
from realm.cli.console.signals import Signals
from realm.cli.console.terminal import say, tell
from realm.text.runs import describe_cost
from realm_runtime.codes import Code
from realm_runtime.system import settings
from realm_runtime.views import RunView
from realm_runtime.views.gates import displayed


def drive(store: Realm, run_id: str, options: DriveOptions, stream: TextIO) -> RunView:
    """An interruption or a store's failure comes back in the view's reasons."""
    runtime, before = store.runtime, store.view(run_id)
    run_id = before.run_id
    progress, prompt = Progress(), GatePrompt(store, run_id, stream)

    def watch(run: RunView) -> None:
        progress(run)
        if live:
            live(run)
        if options.wait_at_gates:
            prompt.attend_soon(list(progress.gates.values()))

    signals = Signals(settings.grace_seconds(os.environ))
    watched = replace(
        options,
        observer=runtime.observer(before, watch),
        on_server_stderr=_print_server_line,
        is_draining=lambda: signals.received is not None,
    )
    try:
        # What project code prints goes with the progress, and never into a JSON result.
        with redirect_stdout(stream), _live_steps() as live:
            after = signals.run(prompt.beside(runtime.drive(run_id, store.actor, watched)))
    except RealmError as error:
        with suppress(RealmError):
            before = store.view(run_id)
        return before.stopped_by(*error.diagnostics)
    if (number := signals.received) is None or (after and after.ending and not after.owed):
        return after or store.view(run_id)
    message, details = f"Interrupted by {number.name}.", {"signal": int(number)}
    interrupted = Diagnostic(Code.INTERRUPTED, message, details=details)
    return (after or store.view(run_id)).stopped_by(interrupted)


def advance_and_explain(
    store: Realm, run_id: str, flags: Sequence[str], concurrency: int = 4
) -> RunView:
    run = drive(store, run_id, DriveOptions(concurrency=concurrency), sys.stdout)
    say(f"Phase: {run.phase}")
    explain(run, flags)
    exit_if_signalled(run)
    return run


@contextmanager
def _live_steps() -> Iterator[Callable[[RunView], None] | None]:
    if not sys.stdout.isatty():
        yield None
        return
    from realm.cli.console.live import LiveSteps

    with closing(LiveSteps()) as live:
        yield live


def exit_if_signalled(run: RunView) -> None:
    for stop in run.reasons:
        if stop.code == Code.INTERRUPTED:
            sys.exit(128 + stop.details["signal"])


def print_result(run: RunView) -> None:
    say(f"\nRun complete: {run.run_id}")
    if run.cost.input_tokens:
        tell(f"Cost: {describe_cost(run.cost)}")
    failed = [*run.names_of("failed"), *run.failed_elements]
    if failed := [name for name in failed if name not in run.failed_finalizers]:
        say(f"It went on after these failed: {', '.join(failed)}")
    if run.failed_elements:
        tell(f"To try the failed elements again, use: realm run retry {run.run_id}")
    if run.refused:
        say(f"It went on after these were refused: {', '.join(each.name for each in run.refused)}")
    if run.plan.outputs is not None:
        say(f"\nOutputs:\n{json.dumps(run.outputs, indent=2, ensure_ascii=False)}")
        return
    outputs = {each.name: each.output for each in run.settled if each.state == "completed"}
    steps = (run.plan.steps[name] for name in reversed(run.plan.dag.order) if name in outputs)
    if last := next((step for step in steps if step.execution == "agent"), None):
        answer = outputs[last.name]
        shown = displayed(last.display, answer) or json.dumps(answer, indent=2, ensure_ascii=False)
        say(f"\nResult ({last.name}):\n{shown}")


def _print_server_line(server_id: str, line: str) -> None:
    tell(f"[{server_id}] {line}")
