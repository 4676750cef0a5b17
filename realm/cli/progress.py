"""The lines that a drive prints as it goes."""

from collections.abc import Sequence

from realm.cli.diagnostics import plain
from realm.cli.stops import gate_text
from realm.cli.terminal import one_line, say, tell
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.gates import pending_gates


class Progress:
    def __init__(self) -> None:
        self._last_named: ev.Work | None = None
        self._gates_shown: dict[str, str] = {}

    def __call__(self, run: RunState, entries: Sequence[ev.Entry]) -> None:
        self._show_answers(run)
        for entry in entries:
            if not _is_scaffolding(run, entry.event):
                self._show(run, entry.event)
        if any(gate.opened.gate_id not in self._gates_shown for gate in run.open_gates.values()):
            for gate in pending_gates(run):
                if gate["gate_id"] not in self._gates_shown:
                    self._gates_shown[gate["gate_id"]] = gate["step_name"]
                    self._say(gate_text(gate))

    def _show(self, run: RunState, event: ev.Event) -> None:
        match event:
            case ev.StepClaimed():
                step = run.plan.steps[event.step]
                self._say(f"→ [{step.execution}] {event.work}\n  {one_line(step.description)}")
                self._last_named = event.work
            case ev.Prompted(warnings=warnings):
                for warning in warnings or ():
                    tell(plain(Diagnostic.from_json(warning)))
            case ev.Warned():
                tell(plain(Diagnostic.from_json(event.warning)))
            case ev.AnswerRefused():
                self._about(event.work, "↻", "the answer was refused by the step's schema")
            case ev.RequestFailed() if "kind" in event.error.get("details", ()):
                self._about(event.work, "↻", f"a request failed ({event.error['details']['kind']})")
            case ev.AttemptFailed():
                self._about(event.work, "↻", f"will try again: {one_line(event.error['message'])}")
            case ev.Produced():
                for text in event.warnings or ():
                    self._about(event.work, "⚠", one_line(text))
                if isinstance(event, ev.StepCompleted):
                    self._about(event.work, "✓", "→ completed")
            case ev.StepFailed(error=error):
                self._about(
                    event.work, "✗", f"→ failed: {error['code']}: {one_line(error['message'])}"
                )
            case ev.StepSkipped():
                self._about(event.work, "-", f"→ skipped: {one_line(event.reason)}")

    def _show_answers(self, run: RunState) -> None:
        """From the state, because an answer may have been stored by another process."""
        for gate_id, name in list(self._gates_shown.items()):
            if name not in run.open_gates:
                del self._gates_shown[gate_id]
                answer, gate = run.settled[ev.Work(name)].event, run.plan.steps[name].gate
                if gate and isinstance(answer, ev.GateAnswered):
                    by = answer.actor["by"] if answer.actor else "its expiry"
                    said = gate.resolution_messages.get(answer.choice, "")
                    self._about(answer.work, "✓", f"→ '{answer.choice}', by {by}. {said}".rstrip())

    def _about(self, work: ev.Work, mark: str, text: str) -> None:
        """A line names its step unless it stands right under that step's heading."""
        is_under_heading = work == self._last_named
        self._say(f"  {mark} {text}" if is_under_heading else f"  {mark} {text} ({work})")
        self._last_named = work if is_under_heading else None

    def _say(self, text: str) -> None:
        self._last_named = None
        say(text)


def _is_scaffolding(run: RunState, event: ev.Event) -> bool:
    is_unneeded = isinstance(event, ev.StepSkipped) and event.kind == "round_not_needed"
    return is_unneeded or (
        isinstance(event, ev.WorkEvent) and run.plan.steps[event.step].is_scaffolding
    )
