"""A step that waits for its time to pass, or for an event."""

from dataclasses import dataclass

from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock


@dataclass(frozen=True, slots=True)
class WaitView:
    work: Work
    until: int | None
    event: str | None = None
    key: str | None = None

    @property
    def name(self) -> str:
        return str(self.work)

    @property
    def text(self) -> str:
        """These words follow "waiting"."""
        event = self.event and f"for the event '{self.event}' with the key '{self.key}'"
        until = f"until {clock.to_text(self.until)}" if self.until else None
        return ", ".join(filter(None, (event, until)))


def waits(run: RunState) -> dict[Work, WaitView]:
    """The one that ends first comes first. Gates are left out."""
    own = (work for work in run.waits if work not in run.open_gates)
    return {
        work: WaitView(work, run.waits[work], *run.awaited.get(work, ()))
        for work in sorted(own, key=lambda work: run.waits[work] or float("inf"))
    }
