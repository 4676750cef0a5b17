"""On a terminal, each running step or long list has a line that is kept up to date."""

import sys
import time
from dataclasses import dataclass, field

from rich.console import Console
from rich.live import Live
from rich.text import Text

from realm.text.plain import counted, one_line
from realm.text.runs import list_text
from realm_runtime.views import ListView, RunView, Spending, Work

_MOST_LINES = 10
_BAR_WIDTH = 30


@dataclass
class _Running:
    began: float = field(default_factory=time.monotonic)
    tool_calls: int = 0
    spent: Spending = field(default_factory=Spending)

    def __str__(self) -> str:
        facts = [f"{time.monotonic() - self.began:.0f}s"]
        if self.spent.requests:
            price = (
                "cost unknown" if self.spent.unpriced_requests else f"${self.spent.priced_usd:.4f}"
            )
            facts += [counted(self.tool_calls, "tool call"), f"{self.spent.tokens:,} tokens", price]
        return "  ".join(facts)


def _bar(long: ListView) -> str:
    return f"  [{'#' * (_BAR_WIDTH * long.settled // long.total):<{_BAR_WIDTH}}] {list_text(long)}"


class LiveSteps:
    def __init__(self) -> None:
        self._running: dict[Work, _Running] = {}
        self._lists: dict[str, ListView] = {}
        self._live = Live(
            console=Console(file=sys.stdout, soft_wrap=True),
            get_renderable=self._lines,
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
        )

    def __call__(self, run: RunView) -> None:
        for each in run.news:
            if each.work and each.kind == "claimed":
                self._running[each.work] = _Running()
            elif each.work and (running := self._running.get(each.work)):
                running.tool_calls += each.kind == "tool_called"
                running.spent.add([each.reply] if each.reply else [])
        held = {claim.work for claim in run.claims}
        self._running = {work: each for work, each in self._running.items() if work in held}
        around = {work: run.long_list_around(work) for work in held}
        self._lists = {each.name: each for each in around.values() if each}
        self._running = {work: each for work, each in self._running.items() if not around[work]}
        # Redrawing would wipe out what a person is typing at a gate.
        if (self._running or self._lists) and run.phase != "gate_waiting":
            self._live.start()
        else:
            self.close()

    def close(self) -> None:
        self._live.stop()

    def _lines(self) -> Text:
        running = list(self._running.items())
        lines = [f"  … {one_line(str(work), 30)}  {each}" for work, each in running[:_MOST_LINES]]
        if len(running) > _MOST_LINES:
            lines.append(f"  … and {len(running) - _MOST_LINES} more")
        lines += map(_bar, list(self._lists.values())[:_MOST_LINES])
        return Text("\n".join(lines), style="dim")
