"""How a run is driven."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.ledger import Observer

if TYPE_CHECKING:
    from realm_runtime.workers.agent.budget import Budget


def _ignore(*_arguments: object) -> None:
    pass


@dataclass(frozen=True, slots=True)
class DriveOptions:
    agent: AgentOptions | None = None
    """Without it, agent steps are left for someone else to answer."""
    concurrency: int = 4
    observer: Observer = _ignore
    on_server_stderr: Callable[[str, str], None] = _ignore
    wait_at_gates: bool = False
    """With this, a drive also waits at each `wait` step."""
    is_draining: Callable[[], bool] = bool
    """Once it says so, work in flight finishes and no more is taken."""
    budget: "Budget | None" = None
    """One that the run shares with others, beside its own."""
    skip_waits: bool = False
    """Skip the pause before a retry, and that of a `wait`, as a test wants."""
