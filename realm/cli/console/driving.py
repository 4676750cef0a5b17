"""A drive from the command line: its progress, its signals, and what is printed at its end."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from typing import TextIO

from realm import Diagnostic, DriveOptions, Realm, RealmError
from realm.cli.console.gate_prompt import GatePrompt
from realm.cli.console.next_commands import explain
from realm.cli.console.progress import Progress
from realm.cli.console.signals import Signals
from realm.cli.console.terminal import say, tell
from realm.text.plain import some_of
from realm.text.runs import describe_cost, describe_effect
from realm_compiler.program.actions import Write
from realm_compiler.program.plan import Step
from realm_grammar.limits import MAX_ELEMENTS_SHOWN
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.system import settings
from realm_runtime.views import GateView, RunView
from realm_runtime.views.gates import displayed

_MOST_LINES = 100
_FEW_GATES = 3


def drive(
    store: Realm,
    run_id: str,
    options: DriveOptions,
    stream: TextIO,
    known_gates: Collection[str] = (),
) -> RunView:
    """An interruption or a store's failure comes back in the view's reasons."""
    runtime, before = store.runtime, store.view(run_id)
    run_id = before.run_id
    progress, prompt = Progress(sys.stdout.isatty(), known_gates), GatePrompt(store, run_id, stream)

    def watch(run: RunView) -> None:
        # A reader that has gone, as `head` does, must not cut off a step that was just claimed.
        with suppress(BrokenPipeError):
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
    store: Realm,
    run_id: str,
    flags: Sequence[str],
    concurrency: int = 4,
    answered: GateView | None = None,
) -> RunView:
    """Whoever has `answered` a gate is told its effect, and is not shown many others again."""
    others = store.view(run_id).gate_ids if answered else []
    known = others if len(others) > _FEW_GATES else ()
    run = drive(store, run_id, DriveOptions(concurrency=concurrency), sys.stdout, known)
    if answered and (effect := run.effect_of(answered)):
        say(describe_effect(answered, effect))
    say(f"Phase: {run.phase}")
    explain(run, flags)
    exit_if_signalled(run)
    return run


def left_to_owner(store: Realm, run_id: str) -> bool:
    """Say so if a listener or a worker is to go on, with its own keys and variables."""
    if queue := store.runtime.outbox.owner(run_id):
        say(f"Phase: {store.view(run_id).phase}")
        tell(
            f"{'A worker' if queue == 'workers' else 'Its listener'} goes on with the run. "
            f"If there is none any more: realm run advance {run_id}"
        )
    return bool(queue)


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
        say(f"It went on after these failed: {some_of(failed)}")
    if run.refused:
        say(f"It went on after these were refused: {some_of([each.name for each in run.refused])}")
    done = (each for each in run.settled if each.state == "completed")
    if files := [
        each.output["path"]
        for each in done
        if isinstance(run.plan.steps[each.work.step].action, Write) and "path" in each.output
    ]:
        say(f"Wrote: {some_of(list(dict.fromkeys(files)))}")
    if run.plan.outputs is not None:
        say(f"\nOutputs:\n{_bounded(json.dumps(run.outputs, indent=2, ensure_ascii=False))}")
        return
    outputs = {each.name: each.output for each in run.settled if each.state == "completed"}
    steps = (run.plan.steps[name] for name in reversed(run.plan.dag.order) if name in outputs)
    if last := next((step for step in steps if step.execution == "agent"), None):
        say(f"\nResult ({last.name}):\n{_as_result(last, outputs[last.name])}")


def _as_result(step: Step, answer: JsonObject) -> str:
    if shown := displayed(step.display, answer):
        return shown
    if step.is_plain_text and list(answer) == ["text"]:
        return str(answer["text"])
    if step.for_each and len(answer["results"]) > MAX_ELEMENTS_SHOWN:
        return f"{len(answer['results']):,} results. To see them, use realm run inspect --json."
    return json.dumps(answer, indent=2, ensure_ascii=False)


def _bounded(text: str) -> str:
    lines = text.split("\n")
    more = f"… and {len(lines) - _MOST_LINES:,} more lines. For all of it, use --json."
    return "\n".join([*lines[:_MOST_LINES], more]) if lines[_MOST_LINES:] else text


def _print_server_line(server_id: str, line: str) -> None:
    tell(f"[{server_id}] {line}")
