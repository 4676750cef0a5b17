"""Questions about many runs at once: which are stuck, idle, owing or old."""

from collections.abc import Iterator

from realm_grammar.diagnostics import RealmError
from realm_runtime.engine import Engine
from realm_runtime.store.logs import Summary
from realm_runtime.system import clock
from realm_runtime.views import Finding

FINAL_PHASES = ("completed", "failed", "aborted", "abandoned")


def stuck(
    engine: Engine, idle_ms: int, workflow_id: str | None = None
) -> Iterator[tuple[Summary, list[Finding]]]:
    for summary in engine.runs(workflow_id=workflow_id, unfinished=True):
        try:
            found = engine.view(summary.run_id).findings(idle_ms)
        except RealmError as error:
            found = [Finding("record_unreadable", error.diagnostic.message)]
        if found:
            yield summary, found


def idle(engine: Engine, idle_ms: int) -> list[Summary]:
    """Open runs that are neither at a gate nor being worked on."""
    since = clock.now() - idle_ms
    quiet = (run for run in engine.runs(phases=["running"]) if run.updated_at <= since)
    return [run for run in quiet if not engine.live_fences(run.run_id)]


def ended_before(engine: Engine, age_ms: int, workflow_id: str | None = None) -> list[Summary]:
    since = clock.now() - age_ms
    ended = engine.runs(workflow_id=workflow_id, phases=FINAL_PHASES)
    return [run for run in ended if run.updated_at <= since and not run.unfinished]
