"""The lines that a drive prints as it goes."""

from collections import Counter
from collections.abc import Collection

from realm.cli.console.diagnostics import plain
from realm.cli.console.terminal import say, tell
from realm.text.plain import one_line
from realm.text.runs import gate_text, list_text
from realm_compiler.program.names import parse
from realm_grammar.limits import MAX_GATES_SHOWN
from realm_runtime.views import GateView, Happening, ListView, RunView, Work

_SETBACKS = ("failed", "remarked", "aborted")
_MOST_OF_LONG_LISTS = 10
_MOST_IN_ALL = 300


def _is_of_element(name: str | None) -> bool:
    return any(level.element is not None for level in parse(name or ""))


class Progress:
    def __init__(self, has_bar: bool, known_gates: Collection[str] = ()) -> None:
        """With `has_bar`, something else shows how far a long list has got."""
        self._last_named: Work | None = None
        self._tenths_told: dict[str, int] = {}
        self._lines_about_elements = Counter[int]()
        self._has_bar, self._known_gates = has_bar, set(known_gates)
        self.gates: dict[str, GateView] = {}
        """The open ones that were shown, oldest first. Others follow as these are answered."""

    def __call__(self, run: RunView) -> None:
        still_open = run.gate_ids
        if self._known_gates:
            still_open = [each for each in still_open if each not in self._known_gates]
        for gate_id in sorted(self.gates.keys() - still_open):
            self._show_answer(run, self.gates.pop(gate_id))
        lists: dict[str, ListView] = {}
        for each in run.news:
            if each.work and each.work.element is None and each.work.step in lists:
                self._show_list(lists.pop(each.work.step))
            if each.kind == "warned" and each.error:
                if not _is_of_element(each.error.step) or self._count_line():
                    tell(plain(each.error))
            elif each.kind == "batched":
                self._say(f"⏸ {one_line(each.text)}")
            elif each.work and (long := run.long_list_around(each.work)):
                lists[long.name] = long
                if each.kind in _SETBACKS and self._count_line():
                    self._show(run, each, each.work)
            elif each.work and (
                not _is_of_element(str(each.work)) or self._count_line(_MOST_IN_ALL)
            ):
                self._show(run, each, each.work)
        for long in lists.values():
            self._show_list(long)
        for gate in filter(None, map(run.gate, still_open[len(self.gates) : MAX_GATES_SHOWN])):
            self.gates[gate.gate_id] = gate
            self._say(gate_text(gate))

    def _count_line(self, most: int = _MOST_OF_LONG_LISTS) -> bool:
        """Count a line about an element, and say whether it is still to be printed."""
        self._lines_about_elements[most] += 1
        if self._lines_about_elements[most] == most + 1:
            self._say("  … For more on single elements, see realm run inspect.")
        return self._lines_about_elements[most] <= most

    def _show_list(self, long: ListView) -> None:
        """A pipe gets a line for each tenth, of as many lists as a person could follow."""
        tenths, told = 10 * long.settled // long.total, self._tenths_told.get(long.name)
        is_due = told is None or tenths == 10 or not self._has_bar
        if tenths != told and is_due and self._count_line(_MOST_IN_ALL):
            self._say(f"→ {list_text(long)}")
        self._tenths_told[long.name] = tenths

    def _show(self, run: RunView, happening: Happening, work: Work) -> None:
        error, text = happening.error, one_line(happening.text)
        match happening.kind:
            case "claimed":
                step = run.plan.steps[work.step]
                self._say(f"→ [{step.execution}] {work}\n  {one_line(step.description)}".rstrip())
                self._last_named = work
            case "waiting" if wait := run.waits.get(work):
                self._say(one_line(f"⏸ Waiting at '{work}' {wait.text}"))
            case "refused":
                self._about(work, "↻", f"the answer was refused by the step's {text}")
            case "request_failed" if error and "kind" in error.details:
                self._about(work, "↻", f"a request failed ({error.details['kind']})")
            case "retrying" if error:
                self._about(work, "↻", f"will try again: {one_line(error.message)}")
            case "call_refused":
                self._about(work, "⚠", f"a call of '{text}' was not made")
            case "left_out":
                self._about(work, "=", text)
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
