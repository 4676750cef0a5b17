"""The lines that a drive prints as it goes."""

from collections.abc import Sequence
from typing import TextIO

from realm.cli.diagnostics import plain
from realm.cli.terminal import one_line, say, tell
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter.events import (
    AnswerRefused,
    Entry,
    Prompted,
    StepClaimed,
    StepCompleted,
    StepFailed,
    StepSkipped,
    Work,
)
from realm_runtime.interpreter.state import RunState


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._last_named: Work | None = None

    def __call__(self, run: RunState, entries: Sequence[Entry]) -> None:
        for entry in entries:
            match event := entry.event:
                case StepClaimed():
                    step = run.plan.steps[event.step]
                    heading = f"→ [{step.execution}] {event.work}"
                    say(f"{heading}\n  {one_line(step.description)}", self._stream)
                    self._last_named = event.work
                case Prompted():
                    for warning in event.warnings or ():
                        tell(plain(Diagnostic.from_json(warning)))
                case AnswerRefused():
                    self._about(event.work, "↻", "the answer was refused by the step's schema")
                case StepCompleted():
                    self._about(event.work, "✓", "→ completed")
                case StepFailed():
                    self._about(event.work, "✗", f"→ failed: {one_line(event.error['message'])}")
                case StepSkipped():
                    self._about(event.work, "–", f"→ skipped: {one_line(event.reason)}")

    def _about(self, work: Work, mark: str, text: str) -> None:
        """A line names its step unless it stands right under that step's heading."""
        if work != self._last_named:
            text, self._last_named = f"{text} ({work})", None
        say(f"  {mark} {text}", self._stream)
