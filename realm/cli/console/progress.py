"""The lines that a drive prints as it goes."""

from realm.cli.console.diagnostics import plain
from realm.cli.console.terminal import say, tell
from realm.text.plain import one_line
from realm.text.runs import gate_text
from realm_grammar.limits import MAX_GATES_SHOWN
from realm_runtime.system import clock
from realm_runtime.views import GateView, Happening, RunView, Work


class Progress:
    def __init__(self) -> None:
        self._last_named: Work | None = None
        self.gates: dict[str, GateView] = {}
        """The open ones that were shown, oldest first. Others follow as these are answered."""

    def __call__(self, run: RunView) -> None:
        still_open = run.gate_ids
        for gate_id in sorted(self.gates.keys() - still_open):
            self._show_answer(run, self.gates.pop(gate_id))
        for each in run.news:
            if each.kind == "warned" and each.error:
                tell(plain(each.error))
            elif each.work:
                self._show(run, each, each.work)
        for gate in filter(None, map(run.gate, still_open[len(self.gates) : MAX_GATES_SHOWN])):
            self.gates[gate.gate_id] = gate
            self._say(gate_text(gate))

    def _show(self, run: RunView, happening: Happening, work: Work) -> None:
        error, text = happening.error, one_line(happening.text)
        match happening.kind:
            case "claimed":
                step = run.plan.steps[work.step]
                self._say(f"→ [{step.execution}] {work}\n  {one_line(step.description)}")
                self._last_named = work
            case "waiting" if at := run.timers.get(work.step):
                self._say(f"⏸ Waiting at '{work}' until {clock.to_text(at)}")
            case "refused":
                self._about(work, "↻", f"the answer was refused by the step's {text}")
            case "request_failed" if error and "kind" in error.details:
                self._about(work, "↻", f"a request failed ({error.details['kind']})")
            case "retrying" if error:
                self._about(work, "↻", f"will try again: {one_line(error.message)}")
            case "call_refused":
                self._about(work, "⚠", f"a call of '{text}' was not made")
            case "reused":
                self._about(work, "=", f"reused {text}")
            case "remarked":
                self._about(work, "⚠", text)
            case "completed":
                self._about(work, "✓", "→ completed")
            case "failed" if error:
                self._about(work, "✗", f"→ failed: {error.code}: {one_line(error.message)}")
            case "skipped" | "aborted":
                self._about(work, "-", f"→ skipped: {text}")

    def _show_answer(self, run: RunView, gate: GateView) -> None:
        """From the state, because an answer may have been stored by another process."""
        if answer := run.answer_at(gate):
            by = answer.actor["by"] if answer.actor else "its expiry"
            said = gate.settings.resolution_messages.get(answer.choice, "")
            mark = "✗" if gate.settings.refuses(answer.choice) else "✓"
            self._about(answer.work, mark, f"→ '{answer.choice}', by {by}. {said}".rstrip())

    def _about(self, work: Work, mark: str, text: str) -> None:
        """A line names its step unless it stands right under that step's heading."""
        is_under_heading = work == self._last_named
        self._say(f"  {mark} {text}" if is_under_heading else f"  {mark} {text} ({work})")
        self._last_named = work if is_under_heading else None

    def _say(self, text: str) -> None:
        self._last_named = None
        say(text)
